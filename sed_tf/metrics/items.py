"""What is scored: stretches of audio, each with its labels and a system's output."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from sed_tf import spans
from sed_tf.events import Event, Timeline, within
from sed_tf.labels.annotation import Annotation
from sed_tf.spans import Span

# Time by class. The key None stands for every class that has no entry of its own.
TimeByClass = Mapping[str | None, Sequence[Span]]


@dataclasses.dataclass
class Scored:
    """One stretch of audio, with times in seconds from its own start.

    Attributes:
        name: The recording. Its stretches are resampled together.
        duration: None if it is not known.
        probabilities: [frames, classes], if the system gives them.
        unknown: Where a class is not known to be either active or absent.
        tags: The classes that occur at a time that nobody noted.
        untimed: What the scores by time leave out, if that is more than `unknown`. A tagged clip
            can show false alarms but no hits, so it would bias them.
        frame_edges: Where the frames of `probabilities` start and end [frames + 1], if they are
            not a hop apart.
    """

    name: str
    duration: float | None
    reference: list[Event]
    estimate: list[Event]
    context: str = ""
    probabilities: NDArray[Any] | None = None
    unknown: TimeByClass = dataclasses.field(default_factory=dict)
    tags: frozenset[str] = frozenset()
    untimed: TimeByClass | None = None
    frame_edges: NDArray[Any] | None = None

    def unknown_time(self, label: str) -> Sequence[Span]:
        """Where a class is not known to be either active or absent."""
        return self.unknown.get(label, self.unknown.get(None, ()))

    def untimed_time(self, label: str) -> Sequence[Span]:
        """Where a class is not scored by time."""
        times = self.unknown if self.untimed is None else self.untimed
        return times.get(label, times.get(None, ()))


def items_of(
    name: str,
    annotation: Annotation,
    stretches: Iterable[Span],
    duration: float | None,
    hop_seconds: float,
    estimate: Sequence[Event] = (),
    context: str = "",
) -> list[Scored]:
    """An item for each of some stretches of one recording, with the events cut to it.

    A stretch may end at infinity if the recording's `duration` is not known.
    """
    last = math.inf if duration is None else duration
    reference, detections = Timeline(annotation.likely_events), Timeline(estimate)
    unknown, untimed = _unknown(annotation, last), None
    if annotation.tags:
        untimed = _unknown(dataclasses.replace(annotation, tagged=[]), last)
    items = []
    for start, end in stretches:
        item = Scored(
            name,
            None if math.isinf(end) else end - start,
            within(reference(start, end), start, end),
            within(detections(start, end), start, end),
            context,
            unknown=_cut(unknown, start, end, hop_seconds),
            untimed=None if untimed is None else _cut(untimed, start, end, hop_seconds),
        )
        # A tag says nothing about a part of its stretch, and adds nothing to a full check.
        item.tags = frozenset(
            label
            for onset, offset, label in annotation.tags
            if label and item.unknown_time(label)
            if start - hop_seconds <= onset and min(offset, last) <= end + hop_seconds
        )
        items.append(item)
    return items


def _unknown(annotation: Annotation, duration: float) -> dict[str | None, Timeline[Span]]:
    def unknown(label: str) -> list[Span]:
        return spans.difference([(0.0, duration)], annotation.known(label))

    others = unknown("")  # No class has this name, so only what holds for all classes applies.
    named = {s.label for s in (*annotation.checked, *annotation.doubts, *annotation.tags)}
    if others:
        named |= {event.label for event in annotation.events}
    return {None: Timeline(others)} | {label: Timeline(unknown(label)) for label in named if label}


def _cut(
    times: Mapping[str | None, Timeline[Span]], start: float, end: float, hop_seconds: float
) -> TimeByClass:
    """The time inside a stretch, but for the slivers that rounding to frames leaves at its ends."""
    cut = {
        label: [
            (first - start, last - start)
            for first, last in spans.intersection(near(start, end), [(start, end)])
            if last - first >= hop_seconds or (first == start) == (last == end)
        ]
        for label, near in times.items()
    }
    return cut if any(cut.values()) else {}


def class_names(items: Sequence[Scored], classes: Sequence[str]) -> list[str]:
    """`classes`, then any other labels of the events and tags."""
    seen = {e.label for item in items for events in (item.reference, item.estimate) for e in events}
    return [*classes, *sorted(seen.union(*(item.tags for item in items)) - set(classes))]
