"""A second opinion from a network's own hidden units: their likeness to each class's mean.

From a few recordings, an output layer learns whatever tells those apart. The mean of a class's
examples, in units whitened over all the audio, ranks other recordings better.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import ndimage

from sed_tf.audio.frontend import Floats
from sed_tf.datasets.features import Features
from sed_tf.datasets.frame_labels import UNKNOWN
from sed_tf.datasets.recordings import Segment
from sed_tf.evaluation.segments import sample
from sed_tf.models.windows import Predict, Windows, predict_many
from sed_tf.training.scarce.clips import CLIP_FRAMES
from sed_tf.training.scarce.estimation import is_active

_MOST_FRAMES = 100_000  # Of labelled audio, and again of unlabelled.
_STEP = 4  # Neighbouring frames say much the same.
_SHRINKAGE, _POWER = 0.1, 0.75
_EVIDENCE_FRAMES = 48


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6), np.float32)


def _matching_gain(scores: Floats, probabilities: Floats) -> float:
    """The factor that brings the highest scores to the level of the highest probabilities."""
    if not scores.any():
        return 1.0
    rest = 1 - float(np.square(probabilities).mean())
    return float(np.quantile(probabilities, rest) / (np.quantile(scores, rest) + 1e-6))


class Prototypes:
    """Each class's mean direction among the `hidden` units, from a sample of the train split.

    Classes without timed examples get none. Nor do `steady` ones, whose level the units lack.
    """

    def __init__(
        self,
        features: Features,
        windows: Windows,
        predict: Predict,
        hidden: Predict,
        frames: int,
        steady: Sequence[str] = (),
    ) -> None:
        self._features, self._windows, self._hidden = features, windows, hidden
        classes, hop = features.classes, features.front_end.hop_seconds
        # Tagged recordings cannot be sampled in part, and hold no example unless they have events.
        timed = [
            segment
            for segment in features.segments("train")
            if not segment.recording.annotation.tags or segment.events(hop)
        ]
        segments = [
            segment
            for own in (timed, features.unlabelled())
            for segment in sample(own, len(classes), hop, min(frames, _MOST_FRAMES))
        ]
        codes = np.concatenate([s.frame_labels(classes, hop)[::_STEP] for s in segments])
        units = list(self._units(segments))
        every = np.concatenate(units)
        self._mean = every.mean(axis=0)
        variances, axes = np.linalg.eigh(np.cov(every.T, bias=True))
        scales = np.sqrt(variances.clip(0) + _SHRINKAGE * variances.mean() + 1e-9)
        self._whitening = (axes / scales).astype(np.float32)
        active = is_active(codes)
        self._directions = _unit(active.T @ self._whitened(every))
        self._has_prototype = active.any(axis=0) & ~np.isin(classes, steady)

        outputs = predict_many(predict, windows, self._log_mels(segments))
        probabilities = np.concatenate([output[::_STEP] for output in outputs])
        scores = np.sqrt(probabilities) * np.concatenate([self._likeness(own) for own in units])
        unknown = (codes == UNKNOWN) & self._has_prototype
        self._gain = _matching_gain(scores[unknown], probabilities[unknown])

    def correct(self, segment: Segment, probabilities: Floats) -> Floats:
        """Better probabilities [frames, classes] for a segment than the network's own."""
        (units,) = self._units([segment])
        likeness = self._likeness(units).repeat(_STEP, axis=0)[: len(probabilities)]
        scores = np.minimum(self._gain * np.sqrt(probabilities) * likeness, 1)
        return np.where(self._has_prototype, scores, probabilities)

    def _log_mels(self, segments: Sequence[Segment]) -> Iterator[Floats]:
        return (np.concatenate(list(self._features.blocks(*segment))) for segment in segments)

    def _units(self, segments: Sequence[Segment]) -> Iterator[Floats]:
        """Each segment's hidden units [steps, units]."""

        def by_frame(windows: Floats) -> Floats:
            steps = self._hidden(windows).astype(np.float32)
            return steps.repeat(windows.shape[1] // steps.shape[1], axis=1)

        outputs = predict_many(by_frame, self._windows, self._log_mels(segments))
        return (output[::_STEP].copy() for output in outputs)

    def _whitened(self, units: Floats) -> Floats:
        return _unit((units - self._mean) @ self._whitening)

    def _likeness(self, units: Floats) -> Floats:
        """The cosines [steps, classes], weighted by the best that the clip around them holds."""
        cosines = np.maximum(self._whitened(units) @ self._directions.T, 0)
        lasting = ndimage.uniform_filter1d(cosines, _EVIDENCE_FRAMES // _STEP, axis=0)
        best = ndimage.maximum_filter1d(lasting, CLIP_FRAMES // _STEP, axis=0)
        return np.asarray((cosines * best**2) ** _POWER)
