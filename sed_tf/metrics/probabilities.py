"""Frame probabilities: average precision and precision-recall curves.

A frame is detected at a threshold if its probability is at least that. Average precision is the
mean, over a class's reference frames, of the precision at each one's probability. Frames that are
not scored by time are left out.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sed_tf.errors import DataError
from sed_tf.events import frame_counts
from sed_tf.metrics.grid import on_frames
from sed_tf.metrics.items import Scored, class_names
from sed_tf.metrics.tables import Array, Events

# Columns copied at a time: one cache line of float32, and a bound on the extra memory.
_COLUMNS = 16


class Curve(NamedTuple):
    """A point at each reference frame's probability, from the highest down."""

    threshold: Array
    precision: Array
    recall: Array


class Tracks:
    """The items' probabilities end to end, a class at a time, with the reference beside them.

    Attributes:
        durations: Each item's seconds.
        lengths: The same in microseconds.
        frames: How many probabilities each item has for a class.
        edges: The start of each frame and the end of each item, in microseconds on one axis.
    """

    def __init__(self, items: Sequence[Scored], classes: Sequence[str], hop_seconds: float) -> None:
        self.hop_seconds, self._classes, self._items = hop_seconds, len(classes), items
        self._arrays, durations = [], []
        for item in items:
            values = item.probabilities
            if values is None or values.ndim != 2 or values.shape[1] != len(classes):
                raise DataError(f"{item.name}: give probabilities as [frames, {len(classes)}]")
            self._arrays.append(values)
            durations.append(len(values) * hop_seconds if item.duration is None else item.duration)
        self.durations = np.array(durations, np.float64)
        self.lengths = np.round(self.durations * 1e6).astype(np.int64)
        self._grid = frame_counts(self.durations, hop_seconds)
        own = [item.frame_edges for item in items]
        self.frames = np.array(
            [count if e is None else len(e) - 1 for count, e in zip(self._grid, own, strict=True)]
        )
        self.edges = self._edges()
        names = class_names(items, classes)
        self.reference = Events.of([item.reference for item in items], names)
        self.unknown = Events.left_out(items, names, Scored.untimed_time, self.durations)
        self._active = on_frames(self.reference, self._grid, hop_seconds).joined()
        self._hidden = on_frames(self.unknown, self._grid, hop_seconds).joined()
        self._hidden = self._hidden.without(self._active)
        self._on_grid = slice(None) if all(e is None for e in own) else self._frames_at_centres()

    def _edges(self) -> Array:
        item, frame = positions(self.frames + 1)
        seconds, starts = frame * self.hop_seconds, np.flatnonzero(frame == 0)
        for start, own in zip(starts, (item.frame_edges for item in self._items), strict=True):
            if own is not None:
                seconds[start : start + len(own)] = own
        edges = np.minimum(np.round(seconds * 1e6).astype(np.int64), self.lengths[item])
        return np.asarray(edges + (np.cumsum(self.lengths) - self.lengths)[item])

    def _frames_at_centres(self) -> Array:
        """For frames of any length: the one that holds the centre of each frame of the grid."""
        item, frame = positions(self._grid)
        centres = np.minimum((frame + 0.5) * self.hop_seconds * 1e6, self.lengths[item] - 1)
        centres += (np.cumsum(self.lengths) - self.lengths)[item]
        found = np.searchsorted(self.edges, centres, "right") - 1 - item
        ends = np.cumsum(self.frames)[item]
        return np.asarray(np.clip(found, ends - self.frames[item], ends - 1))

    def __iter__(self) -> Iterator[tuple[int, Array]]:
        """The index and the probabilities [frames] of each class that has reference frames."""
        wanted = set(self._active.label.tolist())
        for first in range(0, self._classes, _COLUMNS):
            block = self._block(first, min(first + _COLUMNS, self._classes))
            yield from (pair for pair in enumerate(block, first) if pair[0] in wanted)

    def _block(self, first: int, last: int) -> Array:
        """[classes, frames]. Frames past an item's duration are dropped, missing ones are 0."""
        block, start = np.zeros((last - first, self.frames.sum()), np.float32), 0
        for values, frames in zip(self._arrays, self.frames.tolist(), strict=True):
            # Transposing in pieces that fit the cache is several times faster.
            for at in range(0, min(frames, len(values)), 1024):
                piece = values[at : min(at + 1024, frames), first:last]
                block[:, start + at : start + at + len(piece)] = piece.T
            start += frames
        if not np.isfinite(block).all():
            frame = np.isfinite(block).all(axis=0).argmin()
            name = self._items[int(np.searchsorted(np.cumsum(self.frames), frame, "right"))].name
            raise DataError(f"{name}: some probabilities are not finite; check the model and audio")
        return block

    def curve(self, label: int, values: Array) -> Curve:
        """One class's precision-recall curve, from its probabilities."""
        values = values[self._on_grid]
        active, hidden = (e.times[e.label == label] for e in (self._active, self._hidden))
        positives = np.sort(values[fill(active, len(values))])
        known = values[~fill(hidden, len(values))] if len(hidden) else values
        hits = len(positives) - np.searchsorted(positives, positives)
        detected = len(known) - np.searchsorted(np.sort(known), positives)
        return Curve(positives[::-1], (hits / detected)[::-1], hits[::-1] / len(positives))


def positions(sizes: Array) -> tuple[Array, Array]:
    """For parts of these sizes laid end to end: each element's part, and its index in that part."""
    part = np.repeat(np.arange(len(sizes)), sizes)
    return part, np.arange(len(part)) - (np.cumsum(sizes) - sizes)[part]


def padding(frames: Array, margin: int) -> tuple[Array, Array]:
    """For items of these lengths laid end to end: indices that repeat each one's first and last
    frame `margin` more times, and which of those indices are not repeats."""
    item, position = positions(frames + 2 * margin * (frames > 0))
    frame = np.clip(position - margin, 0, frames[item] - 1)
    return (np.cumsum(frames) - frames)[item] + frame, frame == position - margin


def fill(ranges: Array, length: int) -> Array:
    """Booleans that are true inside ordered, disjoint ranges [ranges, 2]."""
    runs = np.diff(ranges.ravel(), prepend=0, append=length)
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs)


def precision_recall_curves(
    items: Sequence[Scored], classes: Sequence[str], hop_seconds: float, points: int = 100
) -> dict[str, dict[str, list[float]]]:
    """Class -> lists `threshold`, `precision`, `recall`, at up to `points` even steps of recall.

    These are for plain thresholds on any system's probabilities. `sed_tf.evaluation.curves` has
    the curves of a model's own decoding. Classes without reference frames are left out.
    """
    tracks, curves = Tracks(items, classes, hop_seconds), {}
    for label, values in tracks:
        curve = np.stack(tracks.curve(label, values))
        steps = np.linspace(0, curve.shape[1] - 1, points).round().astype(np.int64)
        _, distinct = np.unique(curve[2, steps], return_index=True)
        lists = curve[:, steps[distinct]].round(5).tolist()
        curves[classes[label]] = dict(zip(Curve._fields, lists, strict=True))
    return curves
