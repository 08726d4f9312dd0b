"""Events in seconds, and their frame rolls.

Frame `i` stands for the time from `i * hop` to `(i + 1) * hop`. An event covers the frames whose
centres it holds. One that holds no centre takes the frame around its middle, so it is not lost.
"""

import array
import bisect
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sed_tf.spans import Span, merge

# In frames. A time on a frame's edge or centre then rounds the same way at any magnitude.
_FLOAT_ERROR = 1e-6


class Event(NamedTuple):
    """One sound, with times in seconds from the start of its recording."""

    onset: float
    offset: float
    label: str
    confidence: float | None = None


# A recording with an empty list is known to hold no events.
EventTable = dict[str, list[Event]]
Timed = TypeVar("Timed", Event, Span)


class Timeline(Generic[Timed]):
    """Finds the events or spans around a stretch without reading them all, if they are in order."""

    def __init__(self, items: Sequence[Timed]) -> None:
        self._items: Sequence[Timed] = items
        starts, ends = [item[0] for item in items], [item[1] for item in items]
        self._latest_end = array.array("d", itertools.accumulate(ends, max))
        self._earliest_start = array.array("d", itertools.accumulate(starts[::-1], min))[::-1]

    def __call__(self, start: float, end: float) -> Sequence[Timed]:
        """All that touch the stretch, and perhaps some that do not."""
        first = bisect.bisect_left(self._latest_end, start)
        return self._items[first : bisect.bisect_right(self._earliest_start, end)]


def join_overlaps(events: Iterable[Event]) -> list[Event]:
    """Events in onset order, with overlaps inside a class joined. Events that only touch stay."""
    by_class: dict[str, list[Event]] = {}
    for event in dict.fromkeys(events):
        by_class.setdefault(event.label, []).append(event)
    joined: list[Event] = []
    for own in by_class.values():
        own.sort(key=lambda e: e[:2])
        if any(b.onset <= a.offset for a, b in itertools.pairwise(own)):
            times, firsts = merge(np.array([e[:2] for e in own]))
            if len(firsts) < len(own):
                ends = times[:, 1].tolist()
                own = [own[i]._replace(offset=end) for i, end in zip(firsts, ends, strict=True)]
        joined += own
    return sorted(joined, key=lambda e: e[:3])


def frame_counts(seconds: ArrayLike, hop_seconds: float) -> NDArray[np.int64]:
    """How many frames it takes to cover each of some lengths of time."""
    return np.ceil(np.divide(seconds, hop_seconds) - _FLOAT_ERROR).astype(np.int64)


def frame_count(seconds: float, hop_seconds: float) -> int:
    """How many frames it takes to cover a length of time."""
    return int(frame_counts(seconds, hop_seconds))


def whole_frames(span: Span, duration: float, frames: int, hop_seconds: float) -> tuple[int, int]:
    """The first frame that lies wholly in a span, and the frame after the last that does.

    The recording lasts `duration` and has `frames`. Its last, partial frame counts as whole.
    """
    stop = frames if span[1] >= duration else math.floor(span[1] / hop_seconds + _FLOAT_ERROR)
    return frame_count(span[0], hop_seconds), stop


def frame_ranges(spans: ArrayLike, hop_seconds: float) -> NDArray[np.int64]:
    """The first frame of each span and the frame after its last, as integers [spans, 2]."""
    times = np.array(spans, np.float64).reshape(-1, 2) / hop_seconds
    ranges = np.ceil(times - 0.5 - _FLOAT_ERROR).astype(np.int64)
    if (empty := ranges[:, 0] == ranges[:, 1]).any():
        middle = np.floor(times[empty].mean(axis=1)).astype(np.int64)
        ranges[empty] = np.stack([middle, middle + 1], axis=1)
    return ranges


def to_roll(
    events: Sequence[Event], classes: Sequence[str], frames: int, hop_seconds: float, start: int = 0
) -> NDArray[np.bool_]:
    """Activity as booleans [frames, classes], from frame `start` on. Other classes are ignored."""
    column = {name: index for index, name in enumerate(classes)}
    ranges = frame_ranges([event[:2] for event in events], hop_seconds) - start
    roll = np.zeros((frames, len(classes)), bool)
    for index in np.flatnonzero((ranges[:, 1] > 0) & (ranges[:, 0] < frames)).tolist():
        if events[index].label in column:
            roll[max(ranges[index, 0], 0) : ranges[index, 1], column[events[index].label]] = True
    return roll


def within(events: Iterable[Event], start: float, end: float) -> list[Event]:
    """The parts of events between two times, counted from the first."""
    return [
        e._replace(onset=max(e.onset, start) - start, offset=min(e.offset, end) - start)
        for e in events
        if e.onset < end and (e.offset > start or e.onset == start)
    ]
