"""Bringing a folder's shards and manifest up to date, redoing only what is stale."""

import contextlib
import dataclasses
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from data_prep import shards
from sed_tf.audio.frontend import LogMel
from sed_tf.datasets.features import FILTERBANK, LABELS, Features
from sed_tf.datasets.recordings import SPLITS, Recording, segments_of
from sed_tf.datasets.shards import SHARDS, shard_name
from sed_tf.labels.annotation import Stretch
from sed_tf.labels.audio_corpus import Corpus
from sed_tf.parallel import workers
from sed_tf.spans import Span
from sed_tf.storage import folders

log = logging.getLogger(__name__)
_JOURNAL = "journal.jsonl"


def _measured(recording: Recording) -> dict[str, Any]:
    """What only extraction can tell."""
    return {k: getattr(recording, k) for k in ("content_hash", "duration", "frames", "shard_bytes")}


def _settle(planned: Recording, measured: dict[str, Any]) -> Recording:
    """Stretches that reached the end by the header now reach the true end."""
    end = measured["duration"]

    def settle(span: Span) -> Span:
        return span[0], end if span[1] >= planned.duration else min(span[1], end)

    parts = {split: [*map(settle, spans)] for split, spans in planned.parts.items()}
    known = planned.annotation
    checked = [Stretch(*settle(stretch[:2]), stretch.label) for stretch in known.checked]
    known = dataclasses.replace(known, checked=checked, tagged=[*map(settle, known.tagged)])
    return dataclasses.replace(planned, annotation=known, parts=parts, **measured)


def _intact(features: Features, key: str, sizes: list[int]) -> bool:
    with contextlib.suppress(FileNotFoundError):
        paths = (features.folder / shard_name(key, index) for index in range(len(sizes)))
        return [path.stat().st_size for path in paths] == sizes
    return False


def update(
    new: Features,
    old: Features | None,
    corpus: Corpus,
    planned: Sequence[Recording],
    filterbank: np.ndarray,
    count: int | None,
    beam_args: Sequence[str],
) -> Features:
    """Fill `new` with the planned recordings, and store it in place of `old`."""
    earlier = old.recordings if old and old.front_end == new.front_end else []
    keys = {(r.name, r.stamp): r.key for r in earlier}
    settings, log_mel = folders.digest(vars(new.front_end)), LogMel(new.front_end, filterbank)
    wanted = {
        r.name: dataclasses.replace(
            r, key=keys.get((r.name, r.stamp)) or folders.digest(r.name, r.stamp, settings)
        )
        for r in planned
    }
    paths, infos, failures = corpus.paths, corpus.infos, corpus.failures

    def work(name: str) -> dict[str, Any]:
        recording = shards.extract(new.folder, wanted[name], paths[name], infos[name], log_mel)
        return _measured(recording)

    with folders.journal(new.folder / _JOURNAL) as journal:
        done = {recording.key: _measured(recording) for recording in earlier}
        done |= {r.key: journal[r.key] for r in wanted.values() if r.key in journal}
        stale = [
            name
            for name, r in wanted.items()
            if r.key not in done or not _intact(new, r.key, done[r.key]["shard_bytes"])
        ]
        log.info("%d recordings to extract, %d up to date.", len(stale), len(wanted) - len(stale))
        results = workers.each(work, stale, failures, count, "features", beam_args, may_fork=True)
        with contextlib.closing(results):
            for name, measured in results:
                done[wanted[name].key] = journal[wanted[name].key] = measured
    new.recordings.extend(
        _settle(r, done[r.key]) for r in wanted.values() if r.name not in failures
    )
    return _commit(new, filterbank) if new.recordings else new


def _commit(features: Features, filterbank: np.ndarray) -> Features:
    """Switch to the new manifest, and only then drop what the old one needed."""
    with folders.replacing(features.folder / FILTERBANK, "wb") as file:
        np.lib.format.write_array(file, filterbank)
    features = features.save()
    (features.folder / _JOURNAL).unlink()
    keys = {recording.key for recording in features.recordings}
    for path in (features.folder / SHARDS).glob("*/*"):
        if path.name.partition("-")[0] not in keys:
            path.unlink()
    for path in (features.folder / LABELS).glob("*"):
        if path != features.folder / features.labels_file:
            path.unlink()
    hop, sizes = features.front_end.hop_seconds, []
    for split in SPLITS:
        segments = segments_of(features.recordings, split, hop)
        sizes.append(f"{split} {sum(segment.frames for segment in segments) * hop / 60:.1f}")
    log.info("%d classes; minutes of audio: %s.", len(features.classes), ", ".join(sizes))
    return features
