"""The page's lists of marks: their order, their totals, and which marks most deserve an excerpt."""

import collections
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

from sed_tf.report.marks import DETECTION, FALSE_ALARM, HIT, MISS, Mark

T = TypeVar("T")
EDGE = "edge"
LISTS = (FALSE_ALARM, MISS, EDGE, HIT, DETECTION)
LISTED = 100  # The rows that a list shows, for all classes or for one.
_PAIRS = 12
# The rows of each class, or of each confused pair, that get an excerpt if there is room.
_PLAYABLE = {FALSE_ALARM: 5, MISS: 5, EDGE: 1, HIT: 2, DETECTION: 5}
_PLAYABLE_OF_PAIR = 3


class Confusion(NamedTuple):
    """The false alarms of one class that lie on labels of another, most confident first."""

    labelled: str
    detected: str
    marks: list[Mark]


def list_of(mark: Mark) -> str:
    """The name of the one list that a mark belongs to."""
    return EDGE if mark.edge else mark.kind


def total_frames(marks: Iterable[Mark]) -> int:
    return sum(mark.stop - mark.start for mark in marks)


def _rank(mark: Mark) -> tuple[float, int]:
    """Edges go by length. Other marks go by how sure the model was, and then by length."""
    if mark.edge:
        sureness = 0.0
    elif mark.probability is None:
        sureness = -1.0  # That a class which the model lacks is missed is no news.
    else:
        sureness = 1 - mark.probability if mark.kind == MISS else mark.probability
    return -sureness, mark.start - mark.stop


def _in_turn(queues: Iterable[Iterable[T]]) -> Iterator[T]:
    """The first of each queue, then the second of each, and so on."""
    return (item for row in itertools.zip_longest(*queues) for item in row if item is not None)


class Lists:
    """All the marks, ranked in each list, for all classes together and for each alone."""

    def __init__(self, marks: Iterable[Mark]) -> None:
        self.ranked: dict[str, list[Mark]] = {name: [] for name in LISTS}
        self.by_class: dict[str, dict[str, list[Mark]]] = {name: {} for name in LISTS}
        pairs = collections.defaultdict(list)
        for mark in sorted(marks, key=_rank):
            self.ranked[list_of(mark)].append(mark)
            self.by_class[list_of(mark)].setdefault(mark.label, []).append(mark)
            if mark.labelled_as is not None:
                pairs[mark.labelled_as, mark.label].append(mark)
        longest = sorted(pairs, key=lambda pair: -total_frames(pairs[pair]))
        self.confusions = [Confusion(*pair, pairs[pair]) for pair in longest[:_PAIRS]]
        self.confusion_count = len(pairs)

    def rows(self, name: str) -> list[Mark]:
        """The marks of a list that are among the first `LISTED` under some filter, in order."""
        filtered = [*self.by_class[name].values(), *(pair.marks for pair in self.confusions)]
        kept = {mark for marks in filtered for mark in marks[:LISTED]}
        return [mark for mark in self.ranked[name] if mark in kept]

    def by_priority(self) -> Iterator[Mark]:
        """The marks that should be playable. Every list's head comes before any list's tail."""
        heads = [
            marks[: _PLAYABLE[name]]
            for marks, name in _in_turn(
                [(marks, name) for marks in self.by_class[name].values()] for name in LISTS
            )
        ]
        mistakes = [head for head in heads if list_of(head[0]) in (FALSE_ALARM, MISS)]
        pairs = [pair.marks[:_PLAYABLE_OF_PAIR] for pair in self.confusions]
        yield from (head[0] for head in mistakes)
        yield from _in_turn([*pairs, *heads])
