"""What is known of one recording, whatever files it came from.

For each class, the first of these that covers a moment decides:

    events    active, perhaps with an annotator's probability
    doubts    unknown
    checked   absent
    tags      active somewhere within, so unknown at any one moment
    tagged    absent

Any other moment is unknown, which is never taken for absent.
"""

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

from sed_tf import spans
from sed_tf.events import Event
from sed_tf.spans import Span

ACTIVE_PROBABILITY = 0.5


class Stretch(NamedTuple):
    """A time in seconds that concerns one class, or every class if `label` is None."""

    onset: float
    offset: float
    label: str | None = None


def spans_of(stretches: Iterable[Stretch], label: str | None) -> list[Span]:
    """The time that the stretches cover for a class; with None, for every class at once."""
    return spans.union(s[:2] for s in stretches if s.label in (None, label))


@dataclasses.dataclass(frozen=True)
class Annotation:
    """One recording's labels. An empty annotation says nothing: the recording is unlabelled.

    Attributes:
        events: Timed sounds. A `confidence` is an annotator's probability, and a soft target.
        checked: Where every sound of the class was timed. A rejected detection is one of these.
        doubts: Where the annotator could not tell.
        tags: Where a class occurs, at a time that nobody noted.
        tagged: Where every class that occurs has a tag.
    """

    events: list[Event] = dataclasses.field(default_factory=list)
    checked: list[Stretch] = dataclasses.field(default_factory=list)
    doubts: list[Stretch] = dataclasses.field(default_factory=list)
    tags: list[Stretch] = dataclasses.field(default_factory=list)
    tagged: list[Span] = dataclasses.field(default_factory=list)

    @property
    def labelled(self) -> bool:
        """Whether anything is known."""
        return bool(self.events or self.checked or self.tags or self.tagged)

    @property
    def classes(self) -> set[str]:
        """The classes that occur."""
        return {event.label for event in self.events} | {t.label for t in self.tags if t.label}

    @property
    def likely_events(self) -> list[Event]:
        """The events that count when they are listed or scored."""
        return [
            e for e in self.events if e.confidence is None or e.confidence >= ACTIVE_PROBABILITY
        ]

    def known(self, label: str) -> list[Span]:
        """The time in which a class is known to be either active or absent."""
        untagged = spans.difference(self.tagged, spans_of(self.tags, label))
        absent = spans.difference(
            spans_of(self.checked, label) + untagged, spans_of(self.doubts, label)
        )
        return spans.union(absent + [event[:2] for event in self.events if event.label == label])
