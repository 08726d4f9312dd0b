"""Running a model on labelled audio, with exactly the events that `detect` would give."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sed_tf import audio as audio_files
from sed_tf.datasets.features import Features
from sed_tf.datasets.fingerprints import Fingerprint, Fingerprinter
from sed_tf.datasets.recordings import Recording, Segment, segments_of, stretches_of
from sed_tf.evaluation.segments import to_items
from sed_tf.events import Event, frame_count
from sed_tf.inference.detector import Detector
from sed_tf.labels.audio_corpus import Corpus
from sed_tf.metrics import Scored
from sed_tf.metrics.tables import Array
from sed_tf.parallel import workers


class Prediction(NamedTuple):
    """A stretch of audio, with its labels and the model's output in `scored`.

    `seen` is whether the model was trained or tuned on any of it.
    """

    segment: Segment
    scored: Scored
    seen: bool = False

    @property
    def probabilities(self) -> Array:
        """[frames, classes]. They are not kept for a folder of background audio."""
        assert self.scored.probabilities is not None
        return self.scored.probabilities


class RangeCopier:
    """Copies the rows in each range from blocks that come in order: a night may hold few labels."""

    def __init__(self, ranges: Sequence[tuple[int, int]]) -> None:
        self._ranges, self._position = np.array(ranges, np.int64).reshape(-1, 2), 0
        self.kept: list[list[Array]] = [[] for _ in ranges]

    def add(self, block: Array) -> None:
        inside = np.clip(self._ranges - self._position, 0, len(block))
        for index in np.flatnonzero(inside[:, 1] > inside[:, 0]):
            self.kept[index].append(block[slice(*inside[index])].copy())
        self._position += len(block)


def predict_features(detector: Detector, features: Features, split: str) -> list[Prediction]:
    """A prediction for each labelled stretch of a split."""
    return predict_segments(detector, features, features.segments(split))


def predict_segments(
    detector: Detector, features: Features, segments: Sequence[Segment]
) -> list[Prediction]:
    """A prediction for each of some stored segments, grouped by recording."""
    detector.model.check_features(features)
    by_name: dict[str, list[Segment]] = {}
    for segment in segments:
        by_name.setdefault(segment.recording.name, []).append(segment)

    def work(name: str) -> list[Prediction]:
        own = by_name[name]
        copier = RangeCopier([(segment.start, segment.stop) for segment in own])
        found = detector.analyze_stored(features, own[0].recording, on_probabilities=copier.add)
        return _predictions(detector, own, found.events, [np.concatenate(k) for k in copier.kept])

    results = workers.each(work, by_name, None, None, "scoring")
    predictions = [prediction for _, own in results for prediction in own]
    fingerprints = features.fingerprints(own[0].recording for own in by_name.values())
    return _marked_seen(detector, predictions, fingerprints)


def predict_audio(detector: Detector, corpus: Corpus) -> list[Prediction]:
    """A prediction for each labelled stretch, and for the whole of each unlabelled recording.

    Recordings that fail are added to the corpus's failures.
    """
    hop, fingerprints = detector.hop_seconds, dict[str, Fingerprint]()

    def segments(name: str, content_hash: str, duration: float, frames: int) -> list[Segment]:
        recording = Recording(
            name=name,
            stamp="",
            content_hash=content_hash,
            duration=duration,
            annotation=corpus.labels.annotations[name],
            context=corpus.labels.contexts.get(name, ""),
            parts={"test": [(0.0, duration)]},
            frames=frames,
            channel=corpus.infos[name].channel,
            background=name in corpus.background,
        )
        stretches = segments_of if recording.annotation.labelled else stretches_of
        return stretches([recording], "test", hop)

    def work(name: str) -> list[Prediction]:
        # The exact length is known only at the end, so the ranges get a frame to spare.
        seconds, samples = corpus.infos[name].seconds, audio_files.SampleHash()
        sound, background = Fingerprinter(detector.model.front_end), name in corpus.background
        planned = [] if background else segments(name, "", seconds, frame_count(seconds, hop))
        copier = RangeCopier([(segment.start, segment.stop + 1) for segment in planned])
        found = detector.analyze(
            corpus.paths[name],
            channel=corpus.infos[name].channel,
            on_samples=samples.add,
            on_log_mel=sound.add,
            on_probabilities=copier.add,
        )
        fingerprints[name] = sound.result()
        final = segments(name, samples.hex, found.duration, found.frames)
        if background:
            return _predictions(detector, final, found.events, None)
        pairs = zip(final, copier.kept, strict=False)
        kept = [np.concatenate(pieces)[: segment.frames] for segment, pieces in pairs]
        return _predictions(detector, final[: len(kept)], found.events, kept)

    results = workers.each(work, corpus.infos, corpus.failures, None, "scoring")
    predictions = [prediction for _, own in results for prediction in own]
    return _marked_seen(detector, predictions, fingerprints)


def _predictions(
    detector: Detector,
    segments: Sequence[Segment],
    events: Sequence[Event],
    probabilities: Sequence[Array] | None,
) -> list[Prediction]:
    items = to_items(segments, detector.hop_seconds, probabilities, events)
    return [Prediction(segment, item) for segment, item in zip(segments, items, strict=True)]


def _marked_seen(
    detector: Detector, predictions: Sequence[Prediction], fingerprints: Mapping[str, Fingerprint]
) -> list[Prediction]:
    model, segments = detector.model, [prediction.segment for prediction in predictions]
    seen = model.heard.includes(segments, fingerprints, model.front_end)
    return [p._replace(seen=flag) for p, flag in zip(predictions, seen, strict=True)]
