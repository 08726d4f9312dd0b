"""Bringing a folder of features up to date, redoing only what is stale."""

import base64
import contextlib
import dataclasses
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from data_prep import embeddings, shards
from data_prep.shards import Measured, Source
from sed_tf import storage
from sed_tf.audio.frontend import LogMel
from sed_tf.datasets import leases
from sed_tf.datasets.features import FILTERBANK, FINGERPRINTS, LABELS, MANIFEST, Features
from sed_tf.datasets.fingerprints import QUARTERS, Fingerprint
from sed_tf.datasets.recordings import Recording
from sed_tf.datasets.shards import SHARDS, shard_name
from sed_tf.errors import StorageError
from sed_tf.labels.annotation import Stretch
from sed_tf.parallel import workers
from sed_tf.spans import Span

log = logging.getLogger(__name__)
_JOURNAL = "journal.jsonl"


class Store:
    """A folder of features that is being written. The caller holds its lock.

    Attributes:
        old: The features that the folder held, if any. They stay whole until `commit`.
        failures: A message for each recording that could not be read, by name.
    """

    def __init__(
        self,
        folder: Path,
        failures: dict[str, str],
        workers_count: int | None = None,
        beam_args: Sequence[str] = (),
    ) -> None:
        self.folder, self.failures = folder, failures
        self.workers_count, self.beam_args = workers_count, beam_args
        self.old = Features.load(folder, lease=False) if (folder / MANIFEST).exists() else None

    def extract(
        self, planned: Sequence[Recording], sources: Mapping[str, Source], log_mel: LogMel
    ) -> tuple[list[Recording], dict[str, Fingerprint]]:
        """Write the shards that are missing. Returns the recordings, and fingerprints by name."""
        folder, settings = self.folder, storage.digest(vars(log_mel.front_end))
        keys = {
            r.name: storage.digest(r.name, r.stamp, r.channel, r.excerpt, settings) for r in planned
        }
        done = {r.key: _measured(r) for r in (self.old.recordings if self.old else ())}
        known = {}
        with contextlib.suppress(StorageError):  # They can be made again from the shards.
            known = dict(self.old.stored_fingerprints) if self.old else {}

        def work(name: str) -> tuple[Measured, str]:
            return shards.extract(sources[name], folder, keys[name], log_mel)

        with storage.journal(folder / _JOURNAL) as journal:
            done |= {key: journal[key] for key in keys.values() if key in journal}
            stale = [name for name, key in keys.items() if not self._intact(key, done.get(key))]
            log.info("%d recordings to extract, %d up to date.", len(stale), len(keys) - len(stale))
            results = workers.each(
                work, stale, self.failures, self.workers_count, "features", self.beam_args, True
            )
            with contextlib.closing(results):
                for name, (measured, text) in results:
                    done[keys[name]] = journal[keys[name]] = measured
                    rows = np.frombuffer(base64.b64decode(text), np.uint8)
                    known[keys[name]] = rows.reshape(-1, 2, QUARTERS)
        recordings = [
            _completed(r, keys[r.name], done[keys[r.name]])
            for r in planned
            if r.name not in self.failures
        ]
        return recordings, Features(folder, log_mel.front_end).fingerprints(recordings, known)

    def _intact(self, key: str, measured: Measured | None) -> bool:
        with contextlib.suppress(FileNotFoundError):
            return measured is not None and all(
                (self.folder / shard_name(key, index)).stat().st_size == size
                for index, size in enumerate(measured["shard_bytes"])
            )
        return False

    def commit(
        self, features: Features, fingerprints: Mapping[str, Fingerprint], log_mel: LogMel
    ) -> Features:
        """Switch the folder to the new features, and only then drop what nobody needs."""
        with storage.replacing(self.folder / FILTERBANK, "wb") as file:
            np.lib.format.write_array(file, log_mel.filterbank)
        features = features.save(fingerprints)
        (self.folder / _JOURNAL).unlink()
        readers = leases.has_readers(self.folder)
        # Where readers cannot be seen, the features that they may have opened are kept.
        needed = [features, self.old] if readers is None and self.old else [features]
        unused = self._unused(needed) + embeddings.unused_embeddings(needed)
        embeddings.note_dropped(self.old, features)
        if readers and unused:
            log.info("The earlier features are in use, so their files stay until the next run.")
        for path in () if readers else unused:
            path.unlink()
        return features.leased()

    def _unused(self, needed: Sequence[Features]) -> list[Path]:
        keys = {recording.key for features in needed for recording in features.recordings}
        files = {self.folder / n for f in needed for n in (f.labels_file, f.fingerprints_file)}
        old_shards = (self.folder / SHARDS).glob("*/*")
        return [path for path in old_shards if path.name.partition("-")[0] not in keys] + [
            path
            for kind in (LABELS, FINGERPRINTS)
            for path in (self.folder / kind).glob("*")
            if path not in files
        ]


def _measured(recording: Recording) -> Measured:
    return Measured(
        content_hash=recording.content_hash,
        duration=recording.duration,
        frames=recording.frames,
        shard_bytes=recording.shard_bytes,
    )


def _completed(planned: Recording, key: str, measured: Measured) -> Recording:
    """A decoded recording. Stretches that reached its expected end now reach its true end."""
    end, known, parts = measured["duration"], planned.annotation, planned.parts

    def corrected(span: Span) -> Span:
        return span[0], end if span[1] >= planned.duration else min(span[1], end)

    if end != planned.duration:
        parts = {split: [*map(corrected, times)] for split, times in parts.items()}
        known = dataclasses.replace(
            known,
            checked=[Stretch(*corrected(s[:2]), s.label) for s in known.checked],
            tagged=[*map(corrected, known.tagged)],
        )
    return dataclasses.replace(planned, annotation=known, parts=parts, key=key, **measured)
