"""From a labelled corpus to a folder of features, redoing only what is stale."""

import collections
import contextlib
import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from data_prep import choice, shards
from data_prep import splits as splitting
from sed_tf import audio as audio_files
from sed_tf import folders, presets, records, workers
from sed_tf.corpus import Corpus
from sed_tf.errors import SedError
from sed_tf.frontend import FrontEnd, LogMel, mel_filterbank
from sed_tf.labels import LabelOptions
from sed_tf.labels.splits import Assignment, read_splits
from sed_tf.model import Model
from sed_tf.records import FILTERBANK, MANIFEST, SHARDS, Features, Recording

log = logging.getLogger(__name__)
_JOURNAL = "journal.jsonl"
_SKETCH_SAMPLES = 8192


def extract_features(
    audio: str | Path,
    out: str | Path,
    labels: str | Path | None = None,
    splits: str | Path | None = None,
    preset: str = "default",
    *,
    like: str | Path | None = None,
    front_end: choice.Request = choice.Request(),
    label_options: LabelOptions = LabelOptions(),
    seed: int = 0,
    workers_count: int | None = None,
) -> Features:
    """Write the features of a corpus. Unreadable files raise an error once the rest are done."""
    family, out = presets.preset(preset).front_end, Path(out)
    model = Model.load(like) if like else None
    if model and (
        front_end != choice.Request() or family not in ("default", model.front_end.preset)
    ):
        raise SedError(
            "--like takes the whole front end from the model; drop the other flags for it"
        )
    corpus = Corpus.find(Path(audio), Path(labels) if labels else None, label_options)
    if not (classes := corpus.labels.classes):
        raise SedError(
            f"{labels or audio}: the labels hold no events; check them with sed-tf labels"
        )
    assigned = read_splits(Path(splits), corpus.paths) if splits else {}
    with folders.claim(out, "features"):
        old = Features.load(out) if (out / MANIFEST).exists() else None
        before = {recording.name: recording for recording in old.recordings} if old else {}
        planned = _recordings(corpus, assigned, before, workers_count)
        given = {name: row.split for name, row in assigned.items() if row.split}
        earlier = {n: r.parts for n, r in before.items()} if old and old.split_seed == seed else {}
        planned = splitting.assign(planned, given, earlier, seed)
        chosen = model.front_end if model else _choose(family, front_end, corpus, planned)
        log.info("Front end: %s.", chosen.describe())
        filterbank = model.filterbank() if model else mel_filterbank(chosen)
        new = Features(out, chosen, classes, [], str(Path(audio).resolve()), seed)
        new.recordings.extend(_extract(new, old, corpus, planned, filterbank, workers_count))
        if new.recordings:
            _commit(new, filterbank)
    workers.raise_failures(corpus.failures, len(corpus.failures) + len(new.recordings))
    return new


def _recordings(
    corpus: Corpus,
    assigned: Mapping[str, Assignment],
    before: Mapping[str, Recording],
    count: int | None,
) -> list[Recording]:
    """The recordings as far as they are known before extraction.

    The splits must know which are identical, yet come first, since they decide the front end. So
    each file's opening is hashed, and all of it only where openings agree.
    """
    names = list(corpus.infos)
    if any(row.split for row in assigned.values()):
        names = [name for name in names if name in assigned]
        if left_out := len(corpus.infos) - len(names):
            log.warning(
                "warning: left out %d recordings that the splits file does not name", left_out
            )
    stamps = {name: folders.digest(name, folders.stamp(corpus.paths[name])) for name in names}

    def fingerprint(name: str, stop: int | None = None) -> str:
        if stop is None and name in before and before[name].stamp == stamps[name]:
            return before[name].content_hash
        blocks = audio_files.read_blocks(corpus.paths[name], corpus.infos[name], 0, stop)
        return audio_files.Fingerprint(blocks).hex

    failures = corpus.failures
    hashes = dict(workers.each(lambda n: fingerprint(n, _SKETCH_SAMPLES), names, failures, count))
    alike = collections.Counter(hashes.values())
    twins = [name for name, sketch in hashes.items() if alike[sketch] > 1]
    hashes |= workers.each(fingerprint, twins, failures, count, "comparing")
    recordings = []
    for name in (name for name in names if name not in failures):
        info, row = corpus.infos[name], assigned.get(name, Assignment())
        if not (spans := corpus.spans(name, info.seconds)):
            failures[name] = f"{corpus.paths[name]}: holds no labelled samples; remove it"
            continue
        events = [event._replace(confidence=None) for event in corpus.labels.events[name]]
        context = row.context or corpus.labels.contexts.get(name, "")
        recordings.append(
            Recording(
                name, stamps[name], hashes[name], info.seconds, events, spans, context, row.group
            )
        )
    if not recordings:
        workers.raise_failures(failures, len(failures))
        raise SedError("no labelled recording is named in the splits file; check its file names")
    return recordings


def _choose(
    family: str, request: choice.Request, corpus: Corpus, planned: list[Recording]
) -> FrontEnd:
    samples = []
    for recording in planned:
        low, high = recording.parts.get("train", (0, 0))
        for start, end in ((max(a, low), min(b, high)) for a, b in recording.spans):
            if start < end:
                events = [event for event in recording.events if start <= event.onset < end]
                path, info = corpus.paths[recording.name], corpus.infos[recording.name]
                samples.append(choice.Sample(path, info, (start, end), events))
    if not samples:
        raise SedError(
            "no recording is in the train split; mark some as train, "
            "or extract test audio for a model with --like=MODEL"
        )
    return choice.choose(family, request, samples)


def _intact(folder: Path, recording: Recording) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return all(
            (folder / records.shard_name(recording.key, index)).stat().st_size == size
            for index, size in enumerate(recording.shard_bytes)
        )
    return False


def _extract(
    new: Features,
    old: Features | None,
    corpus: Corpus,
    planned: list[Recording],
    filterbank: np.ndarray,
    count: int | None,
) -> list[Recording]:
    settings = folders.digest(vars(new.front_end), new.classes)
    wanted = {
        r.name: dataclasses.replace(r, key=folders.digest(r.stamp, settings, r.events, r.spans))
        for r in planned
    }
    reusable = (
        {r.stamp: r for r in old.recordings} if old and old.front_end == new.front_end else {}
    )
    log_mel = LogMel(new.front_end, filterbank)

    def work(name: str) -> Recording:
        recording = wanted[name]
        if old and (source := reusable.get(recording.stamp)):
            with contextlib.suppress(
                SedError
            ):  # Only the labels changed, unless a shard is damaged.
                measured = {"content_hash": source.content_hash, "duration": source.duration}
                return dataclasses.replace(
                    shards.write(
                        new.folder,
                        recording,
                        old.blocks(source),
                        new.classes,
                        new.front_end.hop_seconds,
                    ),
                    **measured,
                )
        return shards.extract(corpus.paths[name], new.folder, recording, log_mel, new.classes)

    journal = folders.Journal(new.folder / _JOURNAL)
    done = {recording.key: _measured(recording) for recording in reusable.values()}
    done |= {r.key: journal[r.key] for r in wanted.values() if r.key in journal}
    stale = [
        name
        for name, r in wanted.items()
        if r.key not in done or not _intact(new.folder, dataclasses.replace(r, **done[r.key]))
    ]
    log.info("%d recordings to extract, %d up to date.", len(stale), len(wanted) - len(stale))
    for _, recording in workers.each(work, stale, corpus.failures, count, "features"):
        done[recording.key] = journal[recording.key] = _measured(recording)
    return [_settle(r, done[r.key]) for name, r in wanted.items() if name not in corpus.failures]


def _measured(recording: Recording) -> dict:
    return {k: getattr(recording, k) for k in ("content_hash", "duration", "frames", "shard_bytes")}


def _settle(planned: Recording, measured: dict) -> Recording:
    """Stretches that reached the end by the header now reach the true end."""
    end = measured["duration"]

    def settle(span: tuple[float, float]) -> tuple[float, float]:
        return span[0], end if span[1] >= planned.duration else min(span[1], end)

    parts = {split: settle(span) for split, span in planned.parts.items()}
    return dataclasses.replace(
        planned, spans=[*map(settle, planned.spans)], parts=parts, **measured
    )


def _commit(features: Features, filterbank: np.ndarray) -> None:
    """Switch to the new manifest, and only then drop what the old one needed."""
    with folders.replacing(features.folder / FILTERBANK, "wb") as file:
        np.save(file, filterbank)
    features.save()
    (features.folder / _JOURNAL).unlink()
    keys = {recording.key for recording in features.recordings}
    for path in (features.folder / SHARDS).glob("*/*"):
        if path.name.partition("-")[0] not in keys:
            path.unlink()
    hop, sizes = features.front_end.hop_seconds, []
    for split in records.SPLITS:
        segments = records.segments_of(features.recordings, split, hop)
        sizes.append(f"{split} {sum(segment.frames for segment in segments) * hop / 60:.1f}")
    log.info("%d classes; minutes of audio: %s.", len(features.classes), ", ".join(sizes))
