"""Frame probabilities: average precision, precision-recall curves, and sed_scores_eval's tables.

A frame is detected at a threshold if its probability is at least that. Average precision is the
mean, over a class's reference frames, of the precision at each one's probability.
"""

import csv
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np

from sed_tf.errors import SedError
from sed_tf.events import frame_counts
from sed_tf.metrics.grid import on_frames
from sed_tf.metrics.inputs import Events, Scored, class_names

# Columns copied at a time: one cache line of float32, and a bound on the extra memory.
_COLUMNS = 16


class Tracks:
    """The items' probabilities end to end, a class at a time, with the reference beside them."""

    def __init__(self, items: Sequence[Scored], classes: Sequence[str], hop_seconds: float):
        self.arrays, self.classes, self.hop_seconds = [], len(classes), hop_seconds
        durations = []
        for item in items:
            values = item.probabilities
            if values is None or values.ndim != 2 or values.shape[1] != len(classes):
                raise SedError(f"{item.name}: give probabilities as [frames, {len(classes)}]")
            self.arrays.append(values)
            durations.append(len(values) * hop_seconds if item.duration is None else item.duration)
        self.durations = np.array(durations, np.float64)
        self.frames = frame_counts(self.durations, hop_seconds)
        self.names = [item.name for item in items]
        self.reference = Events.of([i.reference for i in items], class_names(items, classes))

    def __iter__(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Index, probabilities and reference roll of each class that has reference frames."""
        active = on_frames(self.reference, self.frames, self.hop_seconds).joined()
        for first in range(0, self.classes, _COLUMNS):
            block = self._block(first, min(first + _COLUMNS, self.classes))
            for label, values in enumerate(block, first):
                if len(ranges := active.times[active.label == label]):
                    yield label, values, fill(ranges, len(values))

    def _block(self, first: int, last: int) -> np.ndarray:
        """[classes, frames]. Frames past an item's duration are dropped, missing ones are 0."""
        block, start = np.zeros((last - first, self.frames.sum()), np.float32), 0
        for values, frames in zip(self.arrays, self.frames.tolist(), strict=True):
            # Transposing in pieces that fit the cache is several times faster.
            for at in range(0, min(frames, len(values)), 1024):
                piece = values[at : min(at + 1024, frames), first:last]
                block[:, start + at : start + at + len(piece)] = piece.T
            start += frames
        if not np.isfinite(block).all():
            frame = np.isfinite(block).all(axis=0).argmin()
            name = self.names[np.searchsorted(np.cumsum(self.frames), frame, "right")]
            raise SedError(f"{name}: some probabilities are not finite; check the model and audio")
        return block


def fill(ranges: np.ndarray, length: int) -> np.ndarray:
    """Booleans that are true inside ordered, disjoint ranges [ranges, 2]."""
    runs = np.diff(ranges.ravel(), prepend=0, append=length)
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs)


def ranked(values: np.ndarray, roll: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Threshold, precision and recall at each reference frame's probability, highest first."""
    positives = np.sort(values[roll])
    hits = len(positives) - np.searchsorted(positives, positives)
    detected = len(values) - np.searchsorted(np.sort(values), positives)
    return positives[::-1], (hits / detected)[::-1], hits[::-1] / len(positives)


def precision_recall_curves(
    items: Sequence[Scored], classes: Sequence[str], hop_seconds: float, points: int = 100
) -> dict[str, dict[str, list[float]]]:
    """Class -> lists `threshold`, `precision`, `recall`, at up to `points` even steps of recall.

    Classes without reference frames are left out.
    """
    curves = {}
    for label, values, roll in Tracks(items, classes, hop_seconds):
        curve = np.stack(ranked(values, roll))
        steps = np.linspace(0, curve.shape[1] - 1, points).round().astype(np.int64)
        _, distinct = np.unique(curve[2, steps], return_index=True)
        lists = curve[:, steps[distinct]].round(5).tolist()
        curves[classes[label]] = dict(zip(("threshold", "precision", "recall"), lists, strict=True))
    return curves


class SedScoresWriter:
    """Writes a recording's probabilities as a table that sed_scores_eval reads."""

    def __init__(self, file: IO[str], classes: Sequence[str], hop_seconds: float) -> None:
        self._file, self._hop_seconds, self._frames = file, hop_seconds, 0
        # Nine digits bring every float32 back unchanged, so no ties are made.
        self._formats = ["%.6f"] * 2 + ["%.9g"] * len(classes)
        header = ["onset", "offset", *classes]
        csv.writer(file, delimiter="\t", lineterminator="\n").writerow(header)

    def write(self, block: np.ndarray) -> None:
        """Add the next probabilities [frames, classes]."""
        edges = np.arange(self._frames, self._frames + len(block) + 1) * self._hop_seconds
        np.savetxt(self._file, np.column_stack([edges[:-1], edges[1:], block]), self._formats, "\t")
        self._frames += len(block)
