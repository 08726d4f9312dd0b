"""Scores by detection and by file, as someone who listens to the detections would count them.

A detection is correct if it overlaps a reference event of its class, and an event is found if a
detection overlaps it. One that is not correct and lies mostly in unknown time is not counted.
"""

from collections.abc import Sequence

import numpy as np

from sed_tf import spans
from sed_tf.metrics.items import Scored
from sed_tf.metrics.tables import Array, Counts, Events


class Reference:
    """Reference events and unknown time, against which detections are checked.

    `ends` gives each item's length in seconds. No event may end later.
    """

    def __init__(self, events: Events, unknown: Events, ends: Array) -> None:
        lengths = np.ceil(ends * 1e6).astype(np.int64) + 2
        self._starts, self._total = np.cumsum(lengths) - lengths, lengths.sum()
        self._events = self._ranges(events)
        self._active, self._unknown = _merged(self._events), _merged(self._ranges(unknown))

    def _ranges(self, events: Events) -> Array:
        """Microseconds on one axis for all items and classes. A point lasts for one."""
        ranges = np.round(events.times * 1e6).astype(np.int64)
        ranges[:, 1] = np.maximum(ranges[:, 1], ranges[:, 0] + 1)
        return np.asarray(
            ranges + (self._starts[events.item] + events.label * self._total)[:, None]
        )

    def correct(self, estimate: Events) -> Array:
        """Whether each detection overlaps an event."""
        return spans.overlap(self._ranges(estimate), self._active) > 0

    def found(self, estimate: Events) -> Array:
        """Whether a detection overlaps each event."""
        return spans.overlap(self._events, _merged(self._ranges(estimate))) > 0

    def separately_found(self, estimate: Events) -> int:
        """How many events have a detection of their own: each stands for the first it overlaps."""
        onsets = self._ranges(estimate.select(self.correct(estimate)))[:, 0]
        return len(np.unique(np.searchsorted(self._active[:, 1], onsets, "right")))

    def countable(self, estimate: Events) -> Events:
        """The detections that can be checked, with any ends that lie in unknown time cut off."""
        if not len(self._unknown):
            return estimate
        ranges, edges = self._ranges(estimate), self._unknown.ravel()
        mostly_known = 2 * spans.overlap(ranges, self._unknown) <= ranges[:, 1] - ranges[:, 0]
        # After an odd number of edges, a time is unknown.
        first = np.searchsorted(edges, ranges[:, 0], "right")
        last = np.searchsorted(edges, ranges[:, 1], "left")
        onsets = np.where(first % 2, edges.take(first, mode="clip"), ranges[:, 0])
        offsets = np.where(last % 2, edges[last - 1], ranges[:, 1])
        moves = (np.stack([onsets, offsets], axis=1) - ranges) * (onsets < offsets)[:, None]
        cut = estimate._replace(times=estimate.times + moves / 1e6)
        return cut.select(mostly_known | self.correct(estimate))


def _merged(ranges: Array) -> Array:
    return spans.merge(ranges[np.argsort(ranges[:, 0], kind="stable")])[0]


class Files:
    """Which classes each recording holds, as far as its scored stretches show.

    Attributes:
        recording: The index of each item's recording.
        timed, tagged: Whether a class has an event, or else a tag, as [recordings, classes].
        present: Whether it has either.
        known: Whether it is present, or absent throughout.
    """

    def __init__(
        self, items: Sequence[Scored], names: Sequence[str], reference: Events, unknown: Events
    ) -> None:
        _, self._first_item, self.recording = np.unique(
            [item.name for item in items], return_index=True, return_inverse=True
        )
        self._shape = len(self._first_item), len(names)
        self.timed, self.tagged = self.holding(reference), np.zeros(self._shape, bool)
        column = {name: index for index, name in enumerate(names)}
        for item, row in zip(items, self.recording.tolist(), strict=True):
            for name in item.tags & column.keys() if item.tags else ():
                self.tagged[row, column[name]] = True
        self.tagged &= ~self.timed
        self.present = self.timed | self.tagged
        self.known = self.present | ~self.holding(unknown)

    def holding(self, events: Events) -> Array:
        """Whether each recording has a row of each class, as [recordings, classes]."""
        table = np.zeros(self._shape, bool)
        table[self.recording[events.item], events.label] = True
        return table

    def compare(self, estimate: Events) -> dict[str, Counts]:
        """Counts of recordings, under the names that the grids use."""
        detected = self.holding(estimate) & self.known
        tables = {
            "reference": self.present,
            "estimate": detected,
            "either": self.present | detected,
            "tags": self.tagged,
            "unknown": ~self.known,
        }
        counts = {"cells": Counts(self._first_item, np.ones(len(self._first_item)))}
        for name, table in tables.items():
            rows, labels = table.nonzero()
            counts[name] = Counts(self._first_item[rows], np.ones(len(rows)), labels)
        return counts
