"""The validation audio on which checkpoints and needed bands are chosen."""

from collections.abc import Sequence

import numpy as np

from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import Segment
from sed_tf.errors import DataError
from sed_tf.evaluation.counting import Labelled
from sed_tf.evaluation.segments import MAX_FRAMES, sample, to_items
from sed_tf.metrics.tables import Array
from sed_tf.models.decoding import Rule, decode
from sed_tf.models.windows import Predict, Windows, predict_many


class Validation:
    """The val split, or a sample of it if it is large. Only its labels are kept in memory.

    Args:
        classes: The first of the network's outputs.
        frames: The most frames to hold, apart from a few around rare classes.
        segments: Audio to use in place of the val split, such as a fold.

    Attributes:
        roll: Where each class is active, as booleans [frames, classes] over all the segments.
        known: Where it is known to be either active or absent, in the same shape.
    """

    def __init__(
        self,
        features: Features,
        classes: list[str],
        windows: Windows,
        frames: int = MAX_FRAMES,
        segments: Sequence[Segment] | None = None,
    ) -> None:
        self.classes, self._windows = classes, windows
        self.front_end, hop = features.front_end, features.front_end.hop_seconds
        chosen = features.segments("val") if segments is None else list(segments)
        self.segments = sample(chosen, len(classes), hop, frames)
        lengths = np.array([segment.frames for segment in self.segments])
        self._labelled = labelled = Labelled(to_items(self.segments, hop), lengths, classes, hop)
        require_examples(labelled, features)
        self._features = features
        self.roll = labelled.roll(labelled.active)
        self.known = ~labelled.roll(labelled.on_frames(labelled.unknown))
        self._timed = ~labelled.roll(labelled.hidden)
        files, columns = labelled.files, slice(len(classes))
        self._present, self._known_files = files.present[:, columns], files.known[:, columns]
        self._tag_share = files.tagged[:, columns].sum() / self._present.sum()

    def predict(self, predict: Predict, bands: int | None = None) -> list[Array]:
        """Each segment's probabilities; with `bands`, as if the higher ones were missing."""
        kept = np.arange(self.front_end.mel_bands) < (bands or self.front_end.mel_bands)
        log_mels = (np.concatenate(list(self._features.blocks(*s))) for s in self.segments)
        inputs = (np.where(kept, x, np.float32(self.front_end.silence)) for x in log_mels)
        return [p[:, : len(self.classes)] for p in predict_many(predict, self._windows, inputs)]

    def best_f1(self, probabilities: Array, threshold: float | None = None) -> float:
        """Micro F1 of probabilities [frames, classes] at a threshold, or at the best from 0.05 up.

        Events are scored by frame and tags by clip. Each counts by its share of the examples.
        """
        by_frame = by_clip = 0.0
        if self._tag_share < 1:
            by_frame = _f1(self._class_counts(probabilities, threshold).sum(axis=0))
        if self._tag_share > 0:
            known = self._known_files
            peaks = self._peaks(probabilities)[known]
            by_clip = _f1(_counts(peaks, self._present[known], threshold))
        return float((1 - self._tag_share) * by_frame + self._tag_share * by_clip)

    def mean_class_f1(self, probabilities: Array) -> float:
        """The mean frame F1 of the classes that have events, each at its best threshold."""
        by_class = self._class_counts(probabilities, None)
        return float(np.mean([_f1(counts) for counts in by_class if counts[1].any()] or [0]))

    def _class_counts(self, probabilities: Array, threshold: float | None) -> Array:
        """Each class's `_counts` by frame. One at a time, they need little memory."""
        columns = zip(probabilities.T, self.roll.T, self._timed.T, strict=True)
        return np.array([_counts(p[timed], roll[timed], threshold) for p, roll, timed in columns])

    def _peaks(self, values: Array) -> Array:
        """The highest of values [frames, classes] in each recording."""
        peaks = np.zeros(self._present.shape, values.dtype)
        by_segment = np.maximum.reduceat(values, self._labelled.starts)
        np.maximum.at(peaks, self._labelled.files.recording, by_segment)
        return peaks

    def _f1_above_chance(self, probabilities: list[Array], rules: list[Rule]) -> Array:
        """For each class, and last for all. A deaf network guesses well at a common class."""
        found = np.zeros_like(self.roll)
        for block, first in zip(probabilities, self._labelled.starts, strict=True):
            for start, stop, column, _ in decode([block], rules):
                found[first + start : first + (stop or 0), column] = True
        wanted, known = self.roll, self._timed
        if self._tag_share > 0.5:
            found, wanted, known = self._peaks(found), self._present, self._known_files
        found &= known
        lucky = wanted.sum(0) * found.sum(0) / np.maximum(known.sum(0), 1)
        hits, sizes = (wanted & found).sum(0) - lucky, wanted.sum(0) + found.sum(0)
        return np.asarray(2 * np.r_[hits, hits.sum()] / np.maximum(np.r_[sizes, sizes.sum()], 1))

    def needed_bands(self, predict: Predict, rules: list[Rule]) -> tuple[int, dict[str, int]]:
        """How many of the lowest bands the model needs, and each class that it detects well.

        A class is lost with 70% of its F1 above chance; the model with half, or with a quarter of
        its classes.
        """

        def scores(bands: int) -> Array:
            return self._f1_above_chance(self.predict(predict, bands), rules)

        total = self.front_end.mel_bands
        full, step = scores(total), total // 16 + 1
        floors = np.append(0.3 * full[:-1], 0.5 * full[-1])
        needed, alive = np.full(len(full), total), np.ones(len(full), bool)
        for bands in range(total - step, 0, -step):
            alive &= scores(bands) >= floors
            needed[alive] = bands
            if not alive[-1]:
                break
        by_class = {name: int(needed[i]) for i, name in enumerate(self.classes) if full[i] > 0.35}
        quarter = np.quantile([*by_class.values()] or [0], 0.75, method="higher")
        return int(max(needed[-1], quarter)), by_class


def require_examples(labelled: Labelled, features: Features) -> None:
    """Refuse validation audio that holds none of the classes."""
    if not labelled.files.present[:, : len(labelled.classes)].any():
        raise DataError(
            f"{features.folder}: the val split has no events or tags of the model's classes; "
            "name recordings that have some as val in the splits file, and extract again"
        )


def _counts(probabilities: Array, wanted: Array, threshold: float | None) -> Array:
    """The answers, and the right ones [2, thresholds], at 0 and then at each threshold to try."""
    if threshold is None:
        levels, size = np.maximum((probabilities * 100).astype(np.uint8), 4) - 4, 97
    else:
        levels, size = (probabilities >= threshold).astype(np.uint8), 2
    at_level = [np.bincount(part, minlength=size) for part in (levels, levels[wanted])]
    return np.cumsum(np.array(at_level)[:, ::-1], axis=1)[:, ::-1]


def _f1(counts: Array) -> float:
    given, hits = counts
    return float((2 * hits / np.maximum(given + hits[0], 1))[1:].max())
