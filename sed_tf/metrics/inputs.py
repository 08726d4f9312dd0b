"""What is scored, and the flat arrays that the metrics work on.

No metric loops over recordings or builds a roll: all events lie in one table, so the cost follows
the number of events.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sed_tf import spans
from sed_tf.events import Event
from sed_tf.settings import Settings, setting


@dataclasses.dataclass
class Scored:
    """One stretch of fully labelled audio, with times from its own start."""

    name: str  # of the recording; its stretches are resampled together
    duration: float | None
    reference: list[Event]
    estimate: list[Event]
    context: str = ""
    probabilities: np.ndarray | None = None  # [frames, classes]


@dataclasses.dataclass(frozen=True)
class ScoreOptions(Settings):
    """Tolerances, with DCASE's usual values."""

    segment_seconds: float = setting(1.0, "Segment length for segment-based scores.", low=0.001)
    collar_seconds: float = setting(0.2, "How far an event's onset or offset may be off.", low=0)
    offset_ratio: float = setting(
        0.2, "An offset may also be off by this share of the reference event's length.", low=0
    )
    bootstrap: int = setting(
        1000, "Resamples of the recordings for 95% intervals; 0 for none.", low=0, high=100_000
    )


DEFAULTS = ScoreOptions()


class Events(NamedTuple):
    """The events of all items, a row each."""

    item: np.ndarray
    label: np.ndarray
    times: np.ndarray  # [events, 2]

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

    def select(self, rows: np.ndarray) -> "Events":
        """Some of the rows."""
        return Events(self.item[rows], self.label[rows], self.times[rows])

    def placed(self, times: np.ndarray, lengths: np.ndarray) -> "Events":
        """With integer `times`, cut to their items, on one axis where the items lie end to end."""
        starts = np.cumsum(lengths) - lengths
        times = np.clip(times.astype(np.int64), 0, lengths[self.item, None])
        moved = self._replace(times=times + starts[self.item, None])
        return moved.select(times[:, 1] > times[:, 0])

    def joined(self) -> "Events":
        """Placed events by class and onset, with overlaps joined. Events that only touch stay."""
        rows = self.select(np.lexsort((self.times[:, 0], self.label)))
        if not len(rows.item):
            return rows
        shift = rows.label[:, None] * rows.times.max()
        times, firsts = spans.merge(rows.times + shift)
        return rows.select(firsts)._replace(times=times - shift[firsts])


class Counts(NamedTuple):
    """Amounts to be summed over any grouping of the items, by class if they have labels."""

    item: np.ndarray
    amount: np.ndarray
    label: np.ndarray | None = None

    def sum(self, group: np.ndarray, classes: int) -> np.ndarray:
        """Totals [groups, classes] or [groups], given each item's group."""
        groups = int(group.max(initial=0)) + 1
        if self.label is None:
            return np.bincount(group[self.item], self.amount, groups)
        cells = group[self.item] * classes + self.label
        return np.bincount(cells, self.amount, groups * classes).reshape(groups, classes)


def class_names(items: Sequence[Scored], classes: Sequence[str]) -> list[str]:
    """`classes`, then any other labels of the events."""
    seen = {e.label for item in items for events in (item.reference, item.estimate) for e in events}
    return [*classes, *sorted(seen - set(classes))]
