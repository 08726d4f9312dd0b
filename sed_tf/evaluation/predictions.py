"""Running a model on labelled audio, with exactly the events that `detect` would give."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sed_tf import audio as audio_files
from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import Recording, Segment, segments_of
from sed_tf.events import Timeline, within
from sed_tf.inference.detector import Detector
from sed_tf.labels.audio_corpus import Corpus
from sed_tf.metrics import Scored
from sed_tf.parallel import workers


class Prediction(NamedTuple):
    """A labelled stretch and the model's answer. `seen` marks audio it was trained or tuned on."""

    segment: Segment
    scored: Scored
    seen: bool


class RangeCopier:
    """Copies the rows in each range from blocks that come in order: a night may hold few labels."""

    def __init__(self, ranges: Sequence[tuple[int, int]]) -> None:
        self._ranges, self._position = ranges, 0
        self.kept: list[list[np.ndarray]] = [[] for _ in ranges]

    def add(self, block: np.ndarray) -> None:
        position = self._position
        for (start, stop), pieces in zip(self._ranges, self.kept, strict=True):
            if start < position + len(block) and stop > position:
                pieces.append(block[max(start - position, 0) : stop - position].copy())
        self._position += len(block)


def _predictions(
    detector: Detector, segments: Sequence[Segment], events: list, kept: list
) -> list[Prediction]:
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
            seen = detector.model.heard.includes(recording, (start, end))
            found.append(Prediction(segment, scored, seen))
    return found


def predict_features(detector: Detector, features: Features, split: str) -> list[Prediction]:
    detector.model.check_features(features)
    by_name: dict[str, list[Segment]] = {}
    for segment in features.segments(split):
        by_name.setdefault(segment.recording.name, []).append(segment)

    def work(name: str) -> list[Prediction]:
        segments = by_name[name]
        copier = RangeCopier([segment[1:] for segment in segments])
        found = detector.analyze_stored(
            features, segments[0].recording, on_probabilities=copier.add
        )
        return _predictions(detector, segments, found.events, copier.kept)

    return [
        item for _, items in workers.each(work, by_name, None, None, "scoring") for item in items
    ]


def predict_audio(detector: Detector, corpus: Corpus) -> list[Prediction]:
    """Recordings that fail are added to the corpus's failures."""
    labels = corpus.labels

    def segments(name: str, content_hash: str, duration: float, frames: int) -> list[Segment]:
        spans, context = corpus.spans(name, duration), labels.contexts.get(name, "")
        recording = Recording(
            *(name, "", content_hash, duration, labels.annotations[name], context),
            parts={"test": spans},
            frames=frames,
        )
        return segments_of([recording], "test", detector.hop_seconds)

    def work(name: str) -> list[Prediction]:
        fingerprint = audio_files.Fingerprint()
        # The true length is known only at the end, so the ranges are first left open.
        copier = RangeCopier([(s.start, s.stop + 1) for s in segments(name, "", 1e12, 1 << 62)])
        found = detector.analyze(
            corpus.paths[name], on_samples=fingerprint.add, on_probabilities=copier.add
        )
        final = segments(name, fingerprint.hex, found.duration, found.frames)
        return _predictions(detector, final, found.events, copier.kept[: len(final)])

    results = workers.each(work, corpus.infos, corpus.failures, None, "scoring")
    return [item for _, items in results for item in items]
