"""Putting together what several files say of one recording."""

import dataclasses
import functools
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from sed_tf import spans
from sed_tf.events import Timeline
from sed_tf.labels import coverage
from sed_tf.labels.annotation import WHOLE, Annotation, Stretch, spans_of
from sed_tf.labels.classes import Classes
from sed_tf.labels.matching import Match
from sed_tf.labels.packed import PackedEvents
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import Entry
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
        self, found: Sequence[Match], given: list[Stretch] | None, name: str, seconds: float
    ) -> Annotation:
        """The annotation of a recording of `seconds`. `given` holds its rows in the spans table."""
        entries = [match.entry for match in found]
        covered = self._checks([s for e in entries for s in e.covered] if given is None else given)
        checked = self._checks([s for e in entries for s in e.checked])
        known, overruled, parts = Annotation(), self._overruled(found), []
        for _, sheet, entry in found:
            events = self._events(entry, known)
            if overruled and not sheet.reviewed:
                events = self._drop_overruled(events, overruled)
            if given and entry.covered:
                events = self._within_spans(events, covered)
            parts.append(events)
            self._add_stretches(entry, known)
        events = parts[0] if len(parts) == 1 else PackedEvents(itertools.chain(*parts))
        if given is None and events and WHOLE in covered:
            for label in self.late_classes:
                unknown = spans.difference([WHOLE[:2]], spans_of(checked, label))
                known.doubts.extend(Stretch(*span, label) for span in unknown)
        known.doubts.extend(_untimed(known.tags, events, covered))
        tagged = (span for entry in entries for span in entry.tagged if given is None)
        return Annotation(
            coverage.fit_events(events, name, seconds, self.reading) or [],
            coverage.fit_stretches(known.checked + covered + checked, seconds),
            coverage.fit_stretches(known.doubts, seconds),
            coverage.fit_stretches(known.tags, seconds),
            spans.union((start, min(end, seconds)) for start, end in tagged),
        )

    def _events(self, entry: Entry, known: Annotation) -> PackedEvents:
        """An entry's events under their final classes. Doubt and absences go into `known`."""
        labels = set(entry.events.labels)
        if all(self.classes.meanings[label] == [(label, False)] for label in labels):
            return entry.events
        events = PackedEvents()
        for event in entry.events:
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

    def _add_stretches(self, entry: Entry, known: Annotation) -> None:
        for stretch in entry.doubts:
            meanings = self.classes.meanings[stretch.label] if stretch.label else [(None, True)]
            known.doubts.extend(stretch._replace(label=label) for label, _ in meanings)
        for tag in entry.tags:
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

    def _overruled(self, found: Iterable[Match]) -> set[Stretch]:
        """The rows that a reviewer rejected or doubted."""
        return {
            _rounded(row.onset, row.offset, label)
            for _, sheet, entry in found
            if sheet.reviewed
            for row in (*entry.checked, *entry.doubts)
            if row.label
            for label, _ in self.classes.meanings[row.label]
        }

    def _drop_overruled(self, events: PackedEvents, overruled: set[Stretch]) -> PackedEvents:
        kept = PackedEvents()
        for event in events:
            if _rounded(*event[:3]) in overruled:
                self.reading.count("Events dropped by a verdict in another file", event.label)
            else:
                kept.append(event)
        return kept

    def _within_spans(self, events: PackedEvents, covered: list[Stretch]) -> PackedEvents:
        """The parts of events in the spans of their class. A class with no spans keeps all."""
        by_class = {label: spans_of(covered, label) for label in set(events.labels)}
        near = {label: Timeline(found) for label, found in by_class.items() if found}
        kept = PackedEvents()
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
            for piece in pieces:
                kept.append(piece)
        return kept


def _untimed(
    tags: list[Stretch], events: PackedEvents, covered: list[Stretch]
) -> Iterator[Stretch]:
    """The tags that say that their class is there, where the timed labels left it out."""
    for tag in tags if covered else ():
        timed = any(
            e.label == tag.label and e.onset <= tag.offset and e.offset >= tag.onset for e in events
        )
        if not timed and not spans.difference([tag[:2]], spans_of(covered, tag.label)):
            yield tag


def _rounded(onset: float, offset: float, label: str | None) -> Stretch:
    return Stretch(round(onset, 3), round(offset, 3), label)
