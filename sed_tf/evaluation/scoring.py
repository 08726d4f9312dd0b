"""Scoring a model on stored features or on audio, with exactly the events that it detects."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sed_tf import audio as audio_files
from sed_tf.datasets.records import Features, Recording, Segment, segments_of
from sed_tf.errors import SedError
from sed_tf.events import Timeline, within
from sed_tf.inference.detector import Detector
from sed_tf.labels import LabelOptions
from sed_tf.labels.audio_corpus import Corpus
from sed_tf.metrics import Scored, ScoreOptions, score
from sed_tf.models.decoding import Overrides
from sed_tf.models.model import Model
from sed_tf.parallel import workers
from sed_tf.storage import as_path

log = logging.getLogger(__name__)
SEEN = ("refuse", "skip", "include")


class Judged(NamedTuple):
    """A labelled stretch and the model's answer. `seen` marks audio it was trained or tuned on."""

    segment: Segment
    scored: Scored
    seen: bool


def keeping(
    blocks: Iterable[np.ndarray], ranges: Sequence[tuple[int, int]], kept: list[list[np.ndarray]]
) -> Iterator[np.ndarray]:
    """Pass blocks on, and copy the frames in each range: a night may hold minutes of labels."""
    position = 0
    for block in blocks:
        for (start, stop), pieces in zip(ranges, kept, strict=True):
            if start < position + len(block) and stop > position:
                pieces.append(block[max(start - position, 0) : stop - position].copy())
        position += len(block)
        yield block


def _judged(
    detector: Detector, segments: Sequence[Segment], events: list, kept: list
) -> list[Judged]:
    hop, near, found = detector.hop_seconds, Timeline(events), []
    for segment, pieces in zip(segments, kept, strict=True):
        recording, (start, end) = segment.recording, segment.seconds(hop)
        if pieces:
            estimate, context = within(near(start, end), start, end), recording.context
            scored = Scored(
                recording.name,
                end - start,
                segment.events(hop),
                estimate,
                context,
                np.concatenate(pieces),
            )
            seen = detector.model.has_seen(recording.content_hash, (start, end))
            found.append(Judged(segment, scored, seen))
    return found


def judge_features(detector: Detector, features: Features, split: str) -> list[Judged]:
    detector.model.check_features(features)
    by_name: dict[str, list[Segment]] = {}
    for segment in features.segments(split):
        by_name.setdefault(segment.recording.name, []).append(segment)

    def work(name: str) -> list[Judged]:
        segments = by_name[name]
        recording, kept = segments[0].recording, [list[np.ndarray]() for _ in segments]
        blocks = detector.from_frames(features.blocks(recording))
        blocks = keeping(blocks, [segment[1:] for segment in segments], kept)
        return _judged(
            detector, segments, detector.events(blocks, lambda: recording.duration), kept
        )

    return [
        item for _, items in workers.each(work, by_name, None, None, "scoring") for item in items
    ]


def judge_audio(detector: Detector, corpus: Corpus) -> list[Judged]:
    """Recordings that fail are added to the corpus's failures."""
    labels = corpus.labels

    def segments(name: str, content_hash: str, duration: float, frames: int) -> list[Segment]:
        spans, context = corpus.spans(name, duration), labels.contexts.get(name, "")
        recording = Recording(
            *(name, "", content_hash, duration, labels.events[name], spans, context),
            parts={"test": spans},
            frames=frames,
        )
        return segments_of([recording], "test", detector.hop_seconds)

    def work(name: str) -> list[Judged]:
        fingerprint = audio_files.Fingerprint()
        blocks, duration = detector.run(corpus.paths[name], counter=fingerprint)
        # The true length is known only at the end, so the ranges are first left open.
        ranges = [(s.start, s.stop + 1) for s in segments(name, "", 1e12, 1 << 62)]
        kept: list[list[np.ndarray]] = [[] for _ in ranges]
        events = detector.events(keeping(blocks, ranges, kept), duration)
        frames = int(np.ceil(duration() / detector.hop_seconds - 1e-6))
        final = segments(name, fingerprint.hex, duration(), frames)
        return _judged(detector, final, events, kept[: len(final)])

    results = workers.each(work, corpus.infos, corpus.failures, None, "scoring")
    return [item for _, items in results for item in items]


def check_seen(seen: str) -> None:
    if seen not in SEEN:
        raise SedError(f"--seen={seen} is unknown; choose from {', '.join(SEEN)}")


def unseen(judged: list[Judged], seen: str) -> list[Judged]:
    """Apply the choice about audio that the model has met before."""
    names = sorted({item.scored.name for item in judged if item.seen})
    what = f"the model was trained or tuned on {len(names)} of these recordings, such as "
    if names and (seen == "refuse" or seen == "skip" and all(item.seen for item in judged)):
        raise SedError(
            f"{what}{names[0]}, so they are not test data; "
            "use other audio, --seen=skip to leave them out, or --seen=include"
        )
    if names:
        fate = "they are left out" if seen == "skip" else "these are not test scores"
        log.warning("warning: %s%s; %s", what, names[0], fate)
    return [item for item in judged if seen == "include" or not item.seen]


def summarize(model: Model, judged: list[Judged], options: ScoreOptions) -> dict[str, Any]:
    labelled = {event.label for item in judged for event in item.scored.reference}
    if labelled and not labelled & set(model.classes):
        raise SedError(
            f"the labels ({', '.join(sorted(labelled)[:5])}) have none of the model's classes "
            f"({', '.join(model.classes[:5])}); rename them with --label_map"
        )
    if unknown := sorted(labelled - set(model.classes)):
        log.warning("warning: not classes of the model, so all missed: %s", ", ".join(unknown))
    items = [item.scored for item in judged]
    scores = score(items, model.classes, model.front_end.hop_seconds, options)
    return scores | {"seen_recordings": len({item.scored.name for item in judged if item.seen})}


def evaluate(
    model: str | Path,
    features: str | Path | Features | None = None,
    split: str = "test",
    *,
    audio: str | Path | None = None,
    labels: str | Path | None = None,
    seen: str = "refuse",
    overrides: Overrides = Overrides(),
    options: ScoreOptions = ScoreOptions(),
    label_options: LabelOptions = LabelOptions(),
) -> dict[str, Any]:
    """Every score of a model, on a split of stored features or on a folder of labelled audio."""
    if bool(features) == bool(audio) or features and (labels or label_options != LabelOptions()):
        raise SedError("give either --features, or --audio with its labels")
    check_seen(seen)
    detector = Detector(Model.load(model), overrides, threads=1)
    if features:
        stored = features if isinstance(features, Features) else Features.load(features)
        judged = judge_features(detector, stored, split)
        judged = unseen(judged, seen) if split == "test" else judged
    else:
        corpus = Corpus.find(
            as_path(audio or ""), as_path(labels) if labels else None, label_options
        )
        judged = judge_audio(detector, corpus)
        # Scores over fewer files than the user named would pass for the real ones.
        workers.raise_failures(corpus.failures, len(corpus.paths))
        judged = unseen(judged, seen)
    return summarize(detector.model, judged, options) | {"split": split if features else None}
