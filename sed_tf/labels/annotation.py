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
import functools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sed_tf import spans
from sed_tf.events import Event, EventTable, join_overlaps
from sed_tf.spans import Span

ACTIVE_PROBABILITY = 0.5
Band = tuple[float, float]  # The lowest and highest frequency, in Hz.


class Stretch(NamedTuple):
    """A time in seconds that concerns one class, or every class if `label` is None."""

    onset: float
    offset: float
    label: str | None = None


WHOLE = Stretch(0.0, math.inf)  # Every class, throughout a recording whose length is not known.


def is_likely(event: Event) -> bool:
    """Whether an event counts when events are listed or scored."""
    return event.confidence is None or event.confidence >= ACTIVE_PROBABILITY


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

    events: Sequence[Event] = dataclasses.field(default_factory=list)
    checked: list[Stretch] = dataclasses.field(default_factory=list)
    doubts: list[Stretch] = dataclasses.field(default_factory=list)
    tags: list[Stretch] = dataclasses.field(default_factory=list)
    tagged: list[Span] = dataclasses.field(default_factory=list)

    @classmethod
    def absent(cls, seconds: float = math.inf) -> "Annotation":
        """The annotation of a recording that holds none of the classes."""
        return cls(checked=[Stretch(0.0, seconds)])

    @property
    def labelled(self) -> bool:
        """Whether anything is known."""
        return bool(self.events or self.checked or self.tags or self.tagged)

    @property
    def classes(self) -> set[str]:
        """The classes that occur."""
        return {event.label for event in self.events} | {t.label for t in self.tags if t.label}

    @property
    def likely_events(self) -> Sequence[Event]:
        """The events that count when they are listed or scored."""
        if all(event.confidence is None for event in self.events):
            return self.events
        return join_overlaps(filter(is_likely, self.events))

    def found_nothing(self, classes: Iterable[str]) -> bool:
        """Whether someone listened for all of `classes`, and heard none of them."""
        if self.likely_events or self.tags:
            return False
        checked = {stretch.label for stretch in self.checked if stretch.onset == 0}
        everywhere = any(stretch.label is None for stretch in self.checked) or bool(self.tagged)
        return everywhere or (bool(checked) and checked >= set(classes))

    def known(self, label: str) -> list[Span]:
        """The time in which a class is known to be either active or absent."""
        untagged = spans.difference(self.tagged, spans_of(self.tags, label))
        absent = spans.difference(
            spans_of(self.checked, label) + untagged, spans_of(self.doubts, label)
        )
        return spans.union(absent + [event[:2] for event in self.events if event.label == label])


@dataclasses.dataclass
class Labels:
    """What is known of the recordings of a corpus.

    Attributes:
        annotations: By recording. Without the audio, a stretch that lasts to the end of its
            recording ends at infinity.
        contexts: The scene of each recording for which the label files give one.
        bands: By recording and then by class, the lowest and highest frequency in Hz, where the
            files give bounds.
        renamed: The new name of each class that was renamed. It is empty if the class was dropped.
    """

    annotations: dict[str, Annotation]
    contexts: dict[str, str] = dataclasses.field(default_factory=dict)
    bands: dict[str, dict[str, Band]] = dataclasses.field(default_factory=dict)
    renamed: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def classes(self) -> list[str]:
        """The classes that occur, sorted."""
        return sorted({name for known in self.annotations.values() for name in known.classes})

    @functools.cached_property
    def events(self) -> EventTable:
        """Each recording's likely events."""
        return {name: list(known.likely_events) for name, known in self.annotations.items()}
