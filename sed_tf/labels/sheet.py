"""What one label file says, whatever its format."""

import enum
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from sed_tf.errors import LabelError
from sed_tf.events import Event
from sed_tf.labels.annotation import WHOLE, Band, Stretch
from sed_tf.labels.files import recording_names
from sed_tf.labels.label_text import class_name, is_placeholder
from sed_tf.labels.names import parts
from sed_tf.labels.packed import PackedEvents
from sed_tf.labels.reading import Reading
from sed_tf.spans import Span

Item = TypeVar("Item")
OWN = ""  # Stands for the recording that the label file is named after.
_LENGTH_ROUNDING = 0.1  # Seconds by which tools may disagree on a recording's length.


def widen(bands: dict[str, Band], label: str, band: Band) -> None:
    """Make a label's band hold another. One of no height means that none was given."""
    if 0 <= band[0] < band[1] < math.inf:
        low, high = bands.get(label, band)
        bands[label] = min(low, band[0]), max(high, band[1])


def _appended(items: Sequence[Item], item: Item) -> list[Item]:
    if not isinstance(items, list):
        return [*items, item]
    items.append(item)
    return items


class Verdict(enum.StrEnum):
    """What a row says of its stretch. Where columns disagree, the earliest here wins."""

    REJECTED = "rejected"
    DOUBT = "doubt"
    UNREVIEWED = "unreviewed"
    CHECKED = "checked"
    TAG = "tag"
    TAGGED = "tagged"
    ACCEPTED = "accepted"


_UNSETTLED = (Verdict.UNREVIEWED, Verdict.DOUBT)


@dataclass(slots=True)
class Entry:
    """What a file says of one recording, as in an `Annotation`, but with the labels as typed.

    Attributes:
        where: The file and line of the label that ends last, for messages.
        covered: Where the kind of file implies that every sound was timed. Unlike `checked`,
            this gives way to `--spans`.
        path: A longer path that the file also gives, which is better for finding the audio.
        end: The latest time in any label.
        bands: The frequencies that each label's events span.
    """

    where: str
    covered: tuple[Stretch, ...]
    events: PackedEvents = field(default_factory=PackedEvents)
    # Most entries have none of these, and an empty tuple takes no memory.
    checked: Sequence[Stretch] = ()
    doubts: Sequence[Stretch] = ()
    tags: Sequence[Stretch] = ()
    tagged: Sequence[Span] = ()
    context: str = ""
    path: str = ""
    end: float = 0.0
    bands: dict[str, Band] = field(default_factory=dict)


@dataclass
class Sheet:
    """A file's entries, by the recording's name as written.

    Attributes:
        covers: What each new entry has as `covered`.
        by_detector: The rows are a detector's, and carry no verdicts.
        reviewed: The rows carry verdicts, which overrule the same rows in other files.
        final_classes: The labels are a model's classes, which a label map has already made.
        maybe_metadata: The file has classes and no times, and may not be meant as labels.
        named_after_recording: The file's own name will do if the name in it finds no audio.
        channel: The one channel that the rows are for, from 1, if channels are read apart.
    """

    path: Path
    reading: Reading
    covers: tuple[Stretch, ...] = (WHOLE,)
    by_detector: bool = False
    reviewed: bool = False
    final_classes: bool = False
    maybe_metadata: bool = False
    named_after_recording: bool = False
    channel: int | None = None
    entries: dict[str, Entry] = field(default_factory=dict)

    def mention(self, name: str, where: str, context: str = "") -> Entry:
        """The entry of a recording, which counts as labelled even if no event follows."""
        entry = self.entries.get(name)
        if entry is None:
            entry = self.entries[name] = Entry(where, self.covers)
        if context and entry.context not in ("", context):
            raise LabelError(
                f"{where}: the recording is in both the scenes {entry.context!r} and "
                f"{context!r}; give it one, or choose another column with --context_column"
            )
        entry.context = context or entry.context
        return entry

    def add(
        self,
        name: str,
        where: str,
        event: Event,
        verdict: Verdict = Verdict.ACCEPTED,
        band: Band | None = None,
    ) -> None:
        """Check a row and keep it. For doubt and checked stretches, no label means all classes."""
        onset, offset, text, confidence = event
        if offset < onset:
            raise LabelError(f"{where}: ends at {offset:g}, before its start {onset:g}; correct it")
        entry, label = self.entries.get(name) or self.mention(name, where), class_name(text)
        if self.reading.detections and verdict in _UNSETTLED and label:
            verdict = Verdict.ACCEPTED
        if verdict is Verdict.UNREVIEWED:
            self.reading.count("Rows that say nothing, as nobody reviewed them", self.path)
            return
        if not label and verdict in (Verdict.ACCEPTED, Verdict.REJECTED, Verdict.TAG):
            label = self._default_label(where, onset)
        # A placeholder may have a fixed length, whatever the recording's.
        if entry.end < offset < math.inf and not is_placeholder(label):
            entry.end, entry.where = offset, where
        if verdict is Verdict.ACCEPTED:
            entry.events.append(event if label is text else Event(onset, offset, label, confidence))
            if band:
                widen(entry.bands, label, band)
        elif verdict is Verdict.TAGGED:
            entry.tagged = _appended(entry.tagged, (onset, offset))
        elif verdict is Verdict.TAG:
            entry.tags = _appended(entry.tags, Stretch(onset, offset, label))
        elif verdict is Verdict.DOUBT:
            entry.doubts = _appended(entry.doubts, Stretch(onset, offset, label or None))
        else:
            entry.checked = _appended(entry.checked, Stretch(onset, offset, label or None))

    def cover(self, name: str, where: str, start: float, end: float, exact: bool = False) -> None:
        """Say that every sound was timed between two times, and nowhere else in the recording.

        Unless `exact`, a stretch from 0 is taken as whole where the audio is not at hand.
        """
        new = name not in self.entries
        entry = self.mention(name, where)
        seconds = self.reading.duration(name, *recording_names(self.path.name))
        whole = end >= seconds - _LENGTH_ROUNDING if seconds else start == 0 and not exact
        entry.covered = (
            *(() if new else entry.covered),
            Stretch(start, math.inf if whole else end),
        )

    def tag(self, name: str, where: str, labels: Iterable[str], within: Stretch = WHOLE) -> None:
        """Say that a stretch holds these classes somewhere, and no others."""
        self.add(name, where, Event(within.onset, within.offset, ""), Verdict.TAGGED)
        for label in labels:
            self.add(name, where, Event(within.onset, within.offset, label), Verdict.TAG)

    def _default_label(self, where: str, onset: float) -> str:
        if not self.reading.options.default_label:
            raise LabelError(
                f"{where}: the event at {onset:g} s has no label; give it one, name all such "
                "events with --default_label=NAME, or mark them as doubt with --default_label='?'"
            )
        return class_name(self.reading.options.default_label)

    def shorten_names(self) -> None:
        """Name recordings by file name alone, unless two share one. The paths still find them."""
        short = {(parts(name) or (OWN,))[-1]: name for name in self.entries}
        if len(short) == len(self.entries):
            for name, entry in self.entries.items():
                entry.path = name
            self.entries = {name: self.entries[path] for name, path in short.items()}

    def labels(self) -> set[str]:
        """The text of every label in the file."""
        found: set[str | None] = set()
        for entry in self.entries.values():
            found.update(entry.events.labels)
            for items in (entry.checked, entry.doubts, entry.tags, entry.covered):
                found.update(item.label for item in items)
        return {label for label in found if label}
