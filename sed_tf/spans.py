"""Sets of time, each a list of (start, end) in seconds."""

from collections.abc import Iterable

Span = tuple[float, float]


def union(spans: Iterable[Span]) -> list[Span]:
    """The same time in order, with spans that overlap or touch joined and empty ones dropped."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        elif end > start:
            joined.append((start, end))
    return joined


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
