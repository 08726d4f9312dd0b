"""Sets of time, each a list of (start, end) in seconds."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Span = tuple[float, float]


def merge(ranges: NDArray[Any], min_gap: float = 0) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Join ranges [ranges, 2] that overlap, or that are less than `min_gap` apart.

    The ranges are in order of their starts, in any unit. Returns the joined ranges, and the index
    of the first range that went into each.
    """
    reach = np.maximum.accumulate(ranges[:, 1])
    is_first = np.ones(len(ranges), bool)
    is_first[1:] = ranges[1:, 0] - reach[:-1] >= min_gap
    firsts = is_first.nonzero()[0]
    joined = ranges[firsts]
    joined[:-1, 1], joined[-1:, 1] = reach[firsts[1:] - 1], reach[-1:]
    return joined, firsts


def runs(active: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The first index of each run of True values, and the index after its last, as [runs, 2]."""
    padded = np.zeros(len(active) + 2, bool)
    padded[1:-1] = active
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def union(spans: Iterable[Span]) -> list[Span]:
    """The same time in order, with spans that overlap or touch joined and empty ones dropped."""
    ordered = sorted((start, end) for start, end in spans if end > start)
    if len(ordered) < 2:
        return ordered
    joined, _ = merge(np.array(ordered), min_gap=sys.float_info.min)
    return [(start, end) for start, end in joined.tolist()]


def difference(spans: Iterable[Span], removed: Iterable[Span]) -> list[Span]:
    """The time that is in `spans` and not in `removed`, in order."""
    holes, kept = union(removed)[::-1], []
    for start, end in union(spans):
        while holes and holes[-1][0] < end:
            if holes[-1][0] > start:
                kept.append((start, holes[-1][0]))
            start = max(start, holes[-1][1])
            if start >= end:  # This hole may reach into the next span.
                break
            holes.pop()
        if start < end:
            kept.append((start, end))
    return kept


def intersection(spans: Iterable[Span], others: Iterable[Span]) -> list[Span]:
    """The time that is in both, in order."""
    spans = list(spans)
    return difference(spans, difference(spans, others))


def seconds(spans: Iterable[Span]) -> float:
    """The summed length of the spans."""
    return sum(end - start for start, end in spans)


def overlap(ranges: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
    """How much of each of `ranges` [ranges, 2] lies inside `others`, which are ordered and apart.

    No time is negative.
    """
    begun = np.searchsorted(others[:, 0], ranges, "right")
    lengths = np.concatenate([[0], others[:, 1] - others[:, 0]]).cumsum()
    still_to_come = np.maximum(np.concatenate([[0], others[:, 1]])[begun] - ranges, 0)
    so_far = lengths[begun] - still_to_come
    return np.asarray(so_far[:, 1] - so_far[:, 0])
