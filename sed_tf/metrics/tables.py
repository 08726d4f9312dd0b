"""The flat arrays that the metrics work on.

No metric builds a roll: the events of all items lie in one table, so the cost follows the number
of events.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sed_tf import spans
from sed_tf.events import Event
from sed_tf.metrics.items import Scored
from sed_tf.spans import Span

Array = NDArray[Any]


class Events(NamedTuple):
    """Times of all items, a row each, with the index of its item and of its class."""

    item: Array
    label: Array
    times: Array  # [events, 2]

    @classmethod
    def of(cls, lists: Sequence[Sequence[Event]], names: Sequence[str]) -> "Events":
        """Flatten a list of events per item. Labels become indices into `names`."""
        index = {name: i for i, name in enumerate(names)}
        flat = [event for events in lists for event in events]
        return cls(
            np.repeat(np.arange(len(lists)), np.array([len(e) for e in lists], np.int64)),
            np.array([index[event.label] for event in flat], np.int64),
            np.array([event[:2] for event in flat], np.float64).reshape(-1, 2),
        )

    @classmethod
    def left_out(
        cls,
        items: Sequence[Scored],
        names: Sequence[str],
        time_of: Callable[[Scored, str], Sequence[Span]],
        ends: Array,
    ) -> "Events":
        """Flatten `Scored.unknown_time` or `Scored.untimed_time`, cut off at each item's end."""
        rows = (
            (index, label, *span)
            for index, item in enumerate(items)
            if item.unknown or item.untimed
            for label, name in enumerate(names)
            for span in time_of(item, name)
        )
        table = np.fromiter(rows, np.dtype((np.float64, 4)))
        item, label = table[:, :2].astype(np.int64).T
        times = np.minimum(table[:, 2:], ends[item, None])
        return cls(item, label, times).select(times[:, 1] > times[:, 0])

    @property
    def lengths(self) -> Array:
        return np.asarray(self.times[:, 1] - self.times[:, 0])

    def select(self, rows: Array) -> "Events":
        """Some of the rows."""
        return Events(self.item[rows], self.label[rows], self.times[rows])

    def placed(self, times: Array, lengths: Array) -> "Events":
        """With integer `times`, cut to their items, on one axis where the items lie end to end."""
        starts = np.cumsum(lengths) - lengths
        times = np.clip(times.astype(np.int64), 0, lengths[self.item, None])
        moved = self._replace(times=times + starts[self.item, None])
        return moved.select(times[:, 1] > times[:, 0])

    def joined(self) -> "Events":
        """Placed events by class and onset, with overlaps joined. Events that only touch stay."""
        rows = self.select(np.lexsort((self.times[:, 0], self.label)))
        shift = rows.label[:, None] * rows.times.max(initial=0)
        times, firsts = spans.merge(rows.times + shift)
        return rows.select(firsts)._replace(times=times - shift[firsts])

    def without(self, holes: "Events") -> "Events":
        """The parts of joined events that no joined hole of the same class covers."""
        if not len(holes.item):
            return self
        size = max(self.times.max(initial=0), holes.times.max())
        own, other = ((e.times + e.label[:, None] * size).ravel() for e in (self, holes))
        cuts = np.unique(np.concatenate([own, other]))
        # After an odd number of edges, a piece lies inside a row.
        edges, other_edges = (np.searchsorted(side, cuts[:-1], "right") for side in (own, other))
        kept = np.flatnonzero((edges % 2 == 1) & (other_edges % 2 == 0))
        pieces = self.select(edges[kept] // 2)
        return pieces._replace(times=cuts[kept[:, None] + (0, 1)] - pieces.label[:, None] * size)


class Counts(NamedTuple):
    """Amounts to be summed over any grouping of the items, by class if they have labels."""

    item: Array
    amount: Array
    label: Array | None = None

    @classmethod
    def of(cls, events: Events, amount: Array | None = None) -> "Counts":
        """An amount for each row of a table, which is 1 unless given."""
        return cls(
            events.item, np.ones(len(events.item)) if amount is None else amount, events.label
        )

    def sum(self, group: Array, classes: int) -> Array:
        """Totals [groups, classes] or [groups], given each item's group."""
        groups = int(group.max(initial=0)) + 1
        if self.label is None:
            return np.bincount(group[self.item], self.amount, groups)
        cells = group[self.item] * classes + self.label
        return np.bincount(cells, self.amount, groups * classes).reshape(groups, classes)
