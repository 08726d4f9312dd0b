"""The validation split in memory, on which checkpoints, rules and needed bands are chosen."""

import collections

import numpy as np

from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import Segment
from sed_tf.datasets.shards import SHARD_FRAMES
from sed_tf.errors import SedError
from sed_tf.models.decoding import Rule, decode
from sed_tf.models.windows import Predict, Windows, predict_many

MAX_CELLS = 20_000_000  # Frames times classes.
MAX_FRAMES = 400_000
_SPARE_CELLS = 80_000_000
_EVENTS_PER_CLASS, _EVENT_FRAMES = 8, 256


def _sample(segments: list[Segment], frames: int, spare: int, hop: float) -> list[Segment]:
    """About `frames` of a large split, evenly drawn, and up to `spare` more around rare classes."""
    if sum(segment.frames for segment in segments) <= frames:
        return segments
    size = min(SHARD_FRAMES // 4, frames)
    pieces = [
        Segment(recording, first, min(first + size, stop))
        for recording, start, stop in segments
        for first in range(start, stop, size)
    ]
    order = np.random.default_rng(0).permutation(len(pieces))
    filled = np.cumsum([pieces[index].frames for index in order])
    chosen = [pieces[index] for index in order[filled <= frames]]
    held = collections.Counter(event.label for piece in chosen for event in piece.events(hop))
    extras = []
    for piece in (pieces[index] for index in order[filled > frames]):
        for event in piece.events(hop):
            if held[event.label] < _EVENTS_PER_CLASS:
                first = piece.start + max(int(event.onset / hop) - _EVENT_FRAMES // 2, 0)
                extra = piece._replace(start=first, stop=min(first + _EVENT_FRAMES, piece.stop))
                extras.append((held[event.label], extra))
                held.update(event.label for event in extra.events(hop))
    # Each class gets its first event before any gets another.
    extras.sort(key=lambda pair: pair[0])
    return chosen + [extra for _, extra in extras[: spare // _EVENT_FRAMES]]


def micro_f1(reference: np.ndarray, estimate: np.ndarray) -> float:
    return float(2 * (reference & estimate).sum() / max(reference.sum() + estimate.sum(), 1))


class Validation:
    """`classes` must be the first of the network's outputs, or be picked out by `predict`."""

    def __init__(
        self, features: Features, classes: list[str], windows: Windows, frames: int = MAX_FRAMES
    ) -> None:
        self.classes, self._windows = classes, windows
        self.front_end, hop = features.front_end, features.front_end.hop_seconds
        frames, spare = min(frames, MAX_CELLS // len(classes)), _SPARE_CELLS // len(classes)
        self.segments = _sample(features.segments("val"), frames, spare, hop)
        self.log_mels = [np.concatenate(list(features.blocks(*s))) for s in self.segments]
        self.roll = np.concatenate(
            [s.recording.roll(classes, s.start, s.frames, hop) for s in self.segments]
        )
        if not self.roll.any():
            raise SedError(
                f"{features.folder}: the val split has no events of the model's classes; "
                "put recordings with events into it with --splits and extract again"
            )

    def predict(self, predict: Predict, bands: int | None = None) -> list[np.ndarray]:
        """Each segment's probabilities; with `bands`, as if the higher ones were missing."""
        kept = np.arange(self.front_end.mel_bands) < (bands or self.front_end.mel_bands)
        inputs = (np.where(kept, x, np.float32(self.front_end.silence)) for x in self.log_mels)
        return [p[:, : len(self.classes)] for p in predict_many(predict, self._windows, inputs)]

    def best_f1(self, probabilities: np.ndarray, threshold: float | None = None) -> float:
        """Micro frame F1 at a threshold, or at the best one from 0.05 up."""
        if threshold is not None:
            return micro_f1(self.roll, probabilities >= threshold)
        bins = (probabilities * 100).astype(np.uint8)
        given, hits = (
            np.bincount(b, minlength=101)[::-1].cumsum() for b in (bins.ravel(), bins[self.roll])
        )
        return float((2 * hits / (given + self.roll.sum()))[:-5].max())

    def detections(self, probabilities: list[np.ndarray], rules: list[Rule]) -> np.ndarray:
        roll, first = np.zeros_like(self.roll), 0
        for block in probabilities:
            for start, stop, column, _ in decode([block], rules):
                roll[first + start : first + (stop or 0), column] = True
            first += len(block)
        return roll

    def needed_bands(self, predict: Predict, rules: list[Rule]) -> tuple[int, dict[str, int]]:
        """How many of the lowest bands the model needs, and each class that it detects well.

        A class is lost with 70% of its F1 above chance; the model with half, or with a quarter of
        its classes.
        """

        def scores(bands: int) -> np.ndarray:
            found = self.detections(self.predict(predict, bands), rules)
            # A deaf network guesses, and guessing scores well on a common class.
            lucky = self.roll.sum(0) * found.mean(0)
            hits, sizes = (self.roll & found).sum(0) - lucky, self.roll.sum(0) + found.sum(0)
            return 2 * np.append(hits, hits.sum()) / np.maximum(np.append(sizes, sizes.sum()), 1)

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
