"""A folder of stored features: a manifest, the filterbank, and log-mel and label TFRecords.

No TFRecord depends on the splits, so folds share them. docs/storage.md has the layout.
"""

import dataclasses
import functools
import io
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from sed_tf import storage
from sed_tf.audio.frontend import FrontEnd
from sed_tf.datasets import manifest, shards
from sed_tf.datasets.fingerprints import (
    Fingerprint,
    fingerprint,
    read_fingerprints,
    write_fingerprints,
)
from sed_tf.datasets.leases import Lease
from sed_tf.datasets.recordings import (
    SPLITS,
    Parts,
    Recording,
    Segment,
    segments_of,
    stretches_of,
    unlabelled_of,
)
from sed_tf.datasets.shards import SHARD_FRAMES
from sed_tf.errors import DataError, SettingError

MANIFEST, FILTERBANK = "manifest.json", "filterbank.npy"
LABELS, FINGERPRINTS = "labels", "fingerprints"


@dataclasses.dataclass(frozen=True)
class Features:
    """A folder of features. Its files are kept while this object lasts, even if it is rewritten.

    Attributes:
        split_history: Each name's content hash and parts, kept even after its file has gone.
        front_end_request: The values that the user set; the rest were left to the preset and the
            training audio. None if the front end is a model's, and in format 1.
        renamed: The new name of each class that a label map changed, or "" if it was dropped.
        encoders: Those whose embeddings are stored, which `sed_tf.encoders.stored` reads.
        labels_file: The label TFRecords, from `folder`. Where it is empty, as in format 1, the
            records are made from the recordings' annotations.
        fingerprints_file: Likewise the fingerprints, which are otherwise made from the log-mels.
    """

    folder: Path
    front_end: FrontEnd
    classes: list[str] = dataclasses.field(default_factory=list)
    recordings: list[Recording] = dataclasses.field(default_factory=list, repr=False)
    audio_folder: str = ""
    split_seed: int = 0
    split_history: dict[str, tuple[str, Parts]] = dataclasses.field(
        default_factory=dict, repr=False
    )
    front_end_request: dict[str, Any] | None = None
    renamed: dict[str, str] = dataclasses.field(default_factory=dict)
    encoders: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    labels_file: str = ""
    fingerprints_file: str = ""
    _filterbank: bytes = dataclasses.field(default=b"", compare=False, repr=False)
    _lease: Lease | None = dataclasses.field(default=None, compare=False, repr=False)

    @classmethod
    def load(cls, folder: "str | Path | Features", *, lease: bool = True) -> "Features":
        """Open a folder of any format. Features that are already open are returned as they are.

        Without `lease`, the next extraction into the folder may delete the files.
        """
        if isinstance(folder, Features):
            return folder
        path = storage.as_path(folder) / MANIFEST
        held = Lease(path.parent) if lease else None  # Before the manifest can go out of date.
        version, hook = manifest.FORMAT_VERSION, manifest.read_events
        with storage.stored(path, "features", version, "features", hook) as stored:
            features = cls(path.parent, **manifest.read_fields(stored))
        return features.leased(held) if lease else features

    def leased(self, lease: Lease | None = None) -> "Features":
        """These features, safe from a later extraction into their folder."""
        try:
            filterbank = (self.folder / FILTERBANK).read_bytes()
        except OSError:
            raise shards.damaged(self.folder / FILTERBANK) from None
        return dataclasses.replace(self, _filterbank=filterbank, _lease=lease or Lease(self.folder))

    def save(self, fingerprints: Mapping[str, Fingerprint]) -> "Features":
        """Write the labels, the fingerprints (given by name) and last the manifest.

        Returns the features as stored. Files are named by their content, so none that a reader
        has been promised is replaced.
        """
        records, keys = list(self._encode_labels()), [r.key for r in self.recordings]
        labels_digest = xxhash.xxh3_128_hexdigest(b"".join(records))
        features = dataclasses.replace(
            self,
            labels_file=f"{LABELS}/{labels_digest}.tfrecord",
            fingerprints_file=f"{FINGERPRINTS}/{storage.digest(keys)}.npz",
        )
        shards.write_records(self.folder / features.labels_file, records)
        by_key = {recording.key: fingerprints[recording.name] for recording in self.recordings}
        write_fingerprints(self.folder / features.fingerprints_file, by_key)
        names = [f.name for f in dataclasses.fields(self) if f.compare and f.name != "folder"]
        stored = {name: getattr(features, name) for name in names} | {
            "front_end": vars(self.front_end),
            "recordings": [manifest.recording_entry(recording) for recording in self.recordings],
        }
        stored = {"format_version": manifest.FORMAT_VERSION, **stored}
        storage.write_json(self.folder / MANIFEST, stored, indent=None)
        return features

    def filterbank(self) -> NDArray[np.float32]:
        """The mel filters [bins, bands]."""
        try:
            return np.asarray(np.load(io.BytesIO(self._filterbank)))
        except (ValueError, EOFError):
            raise shards.damaged(self.folder / FILTERBANK) from None

    @property
    def front_end_measured(self) -> bool:
        """Whether the hop or the frequency range was chosen from the training audio."""
        asked = self.front_end_request
        if asked is None or self.front_end.preset == "thesis":
            return False
        return not (asked.keys() & {"hop_ms", "frame_ms"} and asked.keys() >= {"min_hz", "max_hz"})

    def audio_path(self, recording: Recording) -> Path:
        """Where a recording's audio file was when it was extracted."""
        if recording.background:
            return storage.as_path(recording.file)
        return storage.as_path(self.audio_folder) / recording.file_name

    def segments(self, split: str) -> list[Segment]:
        """The audio in a split of which anything is known. There must be some."""
        if split not in SPLITS:
            raise SettingError(f"no split is named {split!r}; choose from {', '.join(SPLITS)}")
        found = segments_of(self.recordings, split, self.front_end.hop_seconds)
        if not found:
            raise DataError(
                f"{self.folder}: the {split} split is empty; name its recordings in the "
                "splits file, or add labelled audio, and extract the features again"
            )
        return found

    def unlabelled(self) -> list[Segment]:
        """The training audio of which nothing is known. There may be none."""
        return unlabelled_of(self.recordings, "train", self.front_end.hop_seconds)

    def stretches(self, split: str) -> list[Segment]:
        """All the audio in a split, labelled or not, unbroken where the one meets the other."""
        return stretches_of(self.recordings, split, self.front_end.hop_seconds)

    def identity(self, *splits: str) -> str:
        """Changes with what these splits hold, but not with where or when the audio was stored."""
        held = [
            (
                r.content_hash,
                vars(r.annotation) | {"events": list(r.annotation.events)},
                r.context,
                [r.parts.get(s) for s in splits],
            )
            for r in self.recordings
            if r.parts.keys() & splits
        ]
        return storage.digest(vars(self.front_end), self.classes, held)

    def blocks(
        self, recording: Recording, start: int = 0, stop: int | None = None
    ) -> Iterator[NDArray[np.float32]]:
        """A recording's log-mels [frames, bands] from one frame to another, a shard at a time."""
        stop = recording.frames if stop is None else stop
        for index in range(start // SHARD_FRAMES, -(-stop // SHARD_FRAMES)):
            first = index * SHARD_FRAMES
            path = self.folder / shards.shard_name(recording.key, index)
            frames = min(recording.frames - first, SHARD_FRAMES)
            log_mel = shards.read_shard(path, frames, self.front_end.mel_bands)
            yield log_mel[max(start - first, 0) : stop - first]

    def fingerprints(
        self, recordings: Iterable[Recording], known: Mapping[str, Fingerprint] | None = None
    ) -> dict[str, Fingerprint]:
        """Each recording's fingerprint, by name. `known`, by key, replaces the stored ones."""
        known = self.stored_fingerprints if known is None else known
        return {
            r.name: known[r.key] if r.key in known else fingerprint(self.blocks(r), self.front_end)
            for r in recordings
        }

    @property
    def stored_fingerprints(self) -> dict[str, Fingerprint]:
        """The fingerprints on disk, by key. They take over 1 MB an hour, so they are not kept."""
        stored = self.fingerprints_file
        return read_fingerprints(self.folder / stored) if stored else {}

    def label_records(self, shard_names: Iterable[str]) -> list[bytes]:
        """The serialised label record of each of these shards."""
        return [self._label_records[name] for name in shard_names]

    @functools.cached_property
    def _label_records(self) -> dict[str, bytes]:
        stored = self.labels_file
        records = shards.read_records(self.folder / stored) if stored else self._encode_labels()
        return {shards.labelled_shard(record): record for record in records}

    def _encode_labels(self) -> Iterator[bytes]:
        for recording in self.recordings:
            for index, start in enumerate(range(0, recording.frames, SHARD_FRAMES)):
                frames = min(recording.frames - start, SHARD_FRAMES)
                codes = recording.frame_labels(
                    self.classes, start, frames, self.front_end.hop_seconds
                )
                yield shards.label_record(shards.shard_name(recording.key, index), codes)
