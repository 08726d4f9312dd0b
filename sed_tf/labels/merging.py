"""Putting together what several files say of one recording."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from sed_tf import spans
from sed_tf.events import Event, Timeline
from sed_tf.labels.annotation import WHOLE, Annotation, Stretch, spans_of
from sed_tf.labels.classes import Classes
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import Entry, Sheet
from sed_tf.spans import Span


@dataclasses.dataclass
class Merger:
    """Makes each recording's annotation from its entries.

    Attributes:
        late_classes: Classes that only verdicts or other partial labels name. Whoever labelled
            a recording throughout may not have listened for them.
    """

    classes: Classes
    reading: Reading
    late_classes: Collection[str] = ()

    def merge(
        self, found: Sequence[tuple[Sheet, Entry]], given: list[Stretch] | None
    ) -> Annotation:
        """One recording's annotation. `given` holds its rows in the spans table, if any."""
        covered = self._checks(
            [s for _, entry in found for s in entry.covered] if given is None else given
        )
        checked = self._checks([s for _, entry in found for s in entry.said.checked])
        known = Annotation()
        overruled = self._overruled(found)
        for sheet, entry in found:
            events = self._events(entry, known)
            if overruled and not sheet.reviewed:
                events = self._drop_overruled(events, overruled)
            if given and entry.covered:
                events = self._within_spans(events, covered)
            known.events.extend(events)
            self._add_stretches(entry.said, known)
            if given is None:
                known.tagged.extend(entry.said.tagged)
        if given is None and known.events and WHOLE in covered:
            for label in self.late_classes:
                unknown = spans.difference([WHOLE[:2]], spans_of(checked, label))
                known.doubts.extend(Stretch(*span, label) for span in unknown)
        self._doubt_untimed_tags(known, covered)
        known.checked.extend(covered + checked)
        return known

    def _events(self, entry: Entry, known: Annotation) -> list[Event]:
        """An entry's events under their final classes. Doubt and absences go into `known`."""
        labels = {event.label for event in entry.said.events}
        if all(self.classes.meanings[label] == [(label, False)] for label in labels):
            return entry.said.events
        events = []
        for event in entry.said.events:
            meanings = self.classes.meanings[event.label]
            if len(meanings) > 1:
                self.reading.count("Labels that name several classes", event.label)
            elif event.label in self.classes.placeholders:
                self.reading.count("Placeholders, which are no class", event.label)
                if not entry.covered:
                    known.checked.append(Stretch(event.onset, event.offset))
            elif not meanings:
                self.reading.count("Events dropped by --label_map", event.label)
            for label, doubtful in meanings:
                if doubtful or label is None:
                    known.doubts.append(Stretch(event.onset, event.offset, label))
                else:
                    events.append(event if label == event.label else event._replace(label=label))
        return events

    def _add_stretches(self, said: Annotation, known: Annotation) -> None:
        for stretch in said.doubts:
            meanings = self.classes.meanings[stretch.label] if stretch.label else [(None, True)]
            known.doubts.extend(stretch._replace(label=label) for label, _ in meanings)
        for tag in said.tags:
            for label, doubtful in self.classes.meanings[tag.label or ""]:
                (known.doubts if doubtful else known.tags).append(tag._replace(label=label))

    def _checks(self, stretches: list[Stretch]) -> list[Stretch]:
        """Checked stretches under their final classes.

        A class that merges several was checked only where all of them were.
        """
        if all(stretch.label is None for stretch in stretches):
            return stretches
        by_part: dict[str, list[Span]] = defaultdict(list)
        final: set[str] = set()
        for onset, offset, text in stretches:
            if text is not None:
                final.update(label for label, _ in self.classes.meanings[text] if label)
                for part in self.classes.parts[text]:
                    by_part[part].append((onset, offset))
        checks = [stretch for stretch in stretches if stretch.label is None]
        for label in sorted(final):
            each = (spans.union(by_part[part]) for part in self.classes.members[label])
            checks += (Stretch(*s, label) for s in functools.reduce(spans.intersection, each))
        return checks

    def _overruled(self, found: Iterable[tuple[Sheet, Entry]]) -> set[Stretch]:
        """The rows that a reviewer rejected or doubted."""
        return {
            _rounded(row.onset, row.offset, label)
            for sheet, entry in found
            if sheet.reviewed
            for row in (*entry.said.checked, *entry.said.doubts)
            if row.label
            for label, _ in self.classes.meanings[row.label]
        }

    def _drop_overruled(self, events: list[Event], overruled: set[Stretch]) -> list[Event]:
        kept = []
        for event in events:
            if _rounded(*event[:3]) in overruled:
                self.reading.count("Events dropped by a verdict in another file", event.label)
            else:
                kept.append(event)
        return kept

    def _within_spans(self, events: list[Event], covered: list[Stretch]) -> list[Event]:
        """The parts of events in the spans of their class. A class with no spans keeps all."""
        by_class = {label: spans_of(covered, label) for label in {e.label for e in events}}
        near = {label: Timeline(found) for label, found in by_class.items() if found}
        kept = []
        for event in events:
            if event.label not in near:
                kept.append(event)
                continue
            pieces = [
                event._replace(onset=max(event.onset, start), offset=min(event.offset, end))
                for start, end in near[event.label](event.onset, event.offset)
                if event.onset < end and (event.offset > start or event.onset == start)
            ]
            if pieces != [event]:
                action = "clipped to" if pieces else "dropped, as they lie outside"
                self.reading.count(f"Events {action} --spans", event.label)
            kept += pieces
        return kept

    def _doubt_untimed_tags(self, known: Annotation, covered: list[Stretch]) -> None:
        """A tag says that its class is there, even where the timed labels left it out."""
        for tag in known.tags if covered else ():
            timed = any(
                e.label == tag.label and e.onset <= tag.offset and e.offset >= tag.onset
                for e in known.events
            )
            if not timed and not spans.difference([tag[:2]], spans_of(covered, tag.label)):
                known.doubts.append(tag)


def _rounded(onset: float, offset: float, label: str | None) -> Stretch:
    return Stretch(round(onset, 3), round(offset, 3), label)
