"""Events in 32 bytes each, a quarter of what a list of them takes."""

import array
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from sed_tf.events import Event

_BATCH = 10_000


class PackedEvents(Sequence[Event]):
    """A sequence of events that equals a list of the same ones. Each is made when it is read."""

    __slots__ = ("_numbers", "labels")

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self._numbers = array.array("d")  # Onset, offset and confidence, which is NaN for None.
        self.labels: list[str] = []
        for event in events:
            self.append(event)

    def append(self, event: Event) -> None:
        onset, offset, label, confidence = event
        self._numbers.fromlist([onset, offset, math.nan if confidence is None else confidence])
        self.labels.append(label)

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[Event]:
        numbers, new = iter(self._numbers), tuple.__new__  # Twice as fast as calling Event.
        for onset, offset, p, label in zip(numbers, numbers, numbers, self.labels, strict=True):
            yield new(Event, (onset, offset, label, p if p == p else None))

    def __getitem__(self, index: Any) -> Any:
        at = range(len(self))[index]
        if isinstance(at, range):
            return [self[i] for i in at]
        onset, offset, p = self._numbers[3 * at : 3 * at + 3]
        return Event(onset, offset, self.labels[at], p if p == p else None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | PackedEvents) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))

    def batches(self) -> Iterator[list[Event]]:
        """The events as lists that do not overlap each other in time, earliest first."""
        if len(self) <= _BATCH:
            yield list(self)
            return
        batch, end = list[Event](), 0.0
        for index in np.argsort(np.frombuffer(self._numbers)[::3], kind="stable"):
            event = self[index]
            if len(batch) >= _BATCH and event.onset > end:
                yield batch
                batch = []
            batch.append(event)
            end = max(end, event.offset)
        yield batch
