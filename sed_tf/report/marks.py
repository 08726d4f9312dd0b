"""Hits, misses and false alarms as runs of frames, and which of them deserve a look first."""

import collections
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from sed_tf.evaluation.predictions import Prediction
from sed_tf.events import frame_ranges

T = TypeVar("T")
FALSE_ALARM, MISS, HIT, DETECTION = KINDS = ("false_alarm", "miss", "hit", "detection")
_EDGE_SECONDS = 1.0


class Mark(NamedTuple):
    """Frames of one class in one stretch, over which reference and estimate do not change.

    `probability` is the mean, and None for a class that the model lacks. An `edge` is a short
    disagreement about where a detected event starts or ends: it is drawn, but not listed.
    """

    stretch: int
    start: int
    stop: int
    label: str
    kind: str
    probability: float | None
    edge: bool


def find_marks(
    stretch: int, prediction: Prediction, columns: dict[str, int], hop: float, labelled: bool
) -> Iterator[Mark]:
    scored = prediction.scored
    assert scored.probabilities is not None
    frames, whole = min(prediction.segment.frames, len(scored.probabilities)), set()
    # class -> frame -> change in the number of active [reference, estimated] events
    changes: dict[str, dict[int, list[int]]] = collections.defaultdict(dict)
    for side, events in enumerate((scored.reference, scored.estimate)):
        ranges = frame_ranges([event[:2] for event in events], hop).clip(0, frames).tolist()
        for event, (start, stop) in zip(events, ranges, strict=True):
            changes[event.label].setdefault(start, [0, 0])[side] += 1
            changes[event.label].setdefault(stop, [0, 0])[side] -= 1
            whole.add((event.label, start, stop))
    for label, at in changes.items():
        wanted = given = 0
        for start, stop in itertools.pairwise(sorted(at)):
            wanted, given = wanted + at[start][0], given + at[start][1]
            if not (wanted or given):
                continue
            kind = (HIT if given else MISS) if wanted else FALSE_ALARM if labelled else DETECTION
            mean = None
            if label in columns:
                total = float(scored.probabilities[start:stop, columns[label]].sum())
                mean = round(total / (stop - start), 3)
            part = kind != HIT and (label, start, stop) not in whole
            edge = part and (stop - start) * hop < _EDGE_SECONDS
            yield Mark(stretch, start, stop, label, kind, mean, edge)


def ranked(marks: Iterable[Mark]) -> dict[str, list[Mark]]:
    """The marks to list, by kind: those the model is surest of first, and of these the longest."""

    def order(mark: Mark) -> tuple[float, int]:
        if mark.probability is None:  # That an unknown class is missed is no news.
            return 2, mark.start - mark.stop
        return mark.probability * (1 if mark.kind == MISS else -1), mark.start - mark.stop

    listed = sorted((mark for mark in marks if not mark.edge), key=order)
    return {kind: [mark for mark in listed if mark.kind == kind] for kind in KINDS}


def in_turn(queues: Iterable[Iterable[T]]) -> Iterator[T]:
    """The first of each queue, then the second of each, and so on."""
    waiting = collections.deque(map(iter, queues))
    while waiting:
        queue = waiting.popleft()
        for item in itertools.islice(queue, 1):
            waiting.append(queue)
            yield item


def by_class(marks: Sequence[Mark]) -> Iterator[Mark]:
    """Each class's first mark before any class's second, so that one cannot fill the page."""
    queues = collections.defaultdict(list)
    for mark in marks:
        queues[mark.label].append(mark)
    return in_turn(queues.values())
