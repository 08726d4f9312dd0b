"""The user's verdicts: a plain table that `sed-tf features --labels` reads."""

import io
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from sed_tf import spans, storage
from sed_tf.errors import DataError, LabelError
from sed_tf.events import Event
from sed_tf.labels.label_text import class_name
from sed_tf.labels.spreadsheets import write_rows
from sed_tf.labels.tables import read_table
from sed_tf.labels.times import parse_seconds

Kind = Literal["accepted", "rejected", "doubt", "checked"]
ACCEPTED, REJECTED, DOUBT, CHECKED = KINDS = get_args(Kind)
# In place of a queue, it marks a check that came with an answer and is deleted with it.
_WITH_ANSWER = "with answer"
_DIGITS = 6


class Verdict(NamedTuple):
    """A row of the table. An empty `event_label` means every class.

    `queue` is the queue that asked, and `asked_by` the model that was in use. Together they tell
    which verdicts are a fair sample of a model's detections.
    """

    filename: str
    onset: float
    offset: float
    event_label: str
    verdict: str
    queue: str = ""
    asked_by: str = ""

    @property
    def subject(self) -> tuple[str, float, float, str, bool]:
        """Two verdicts on one subject cannot both stand."""
        return *self[:4], self.verdict == CHECKED


class Change(NamedTuple):
    """What one action did to the table. Swapping the two lists undoes it."""

    added: list[Verdict]
    removed: list[Verdict]


class ContradictionError(DataError):
    """A verdict contradicts one that the page had not seen, as when two tabs are open."""


def checked_class_name(text: str) -> str:
    """A new class's name, tidied. Raises an error if a table could not hold it as one class."""
    name = class_name(text)
    if not name or not name.isprintable() or name.endswith("?") or set(name) & set(",;|"):
        raise LabelError("give a class a name without , ; or |, that does not end in ?")
    return name


def rows_for(
    answer: Verdict, detection: Event | None, standing: Iterable[Verdict], nothing_else: bool
) -> list[Verdict]:
    """The rows for an answer about a detection, or about a stretch that the user drew.

    Accepting a detection as another class rejects it, and what is cut off its ends counts as
    checked. Both spare the events that the recording's `standing` verdicts accept. With
    `nothing_else`, the stretch is also checked for all classes.
    """
    rows, heard = [answer], [(answer.onset, answer.offset)]
    if detection and answer.verdict == ACCEPTED:
        kept = _times([answer, *standing], detection)[ACCEPTED]
        rest = CHECKED if answer.event_label == detection.label else REJECTED
        if rest == REJECTED:
            rows = [answer._replace(queue="")]  # No queue asked about the new class.
        rows += [
            answer._replace(onset=onset, offset=end, event_label=detection.label, verdict=rest)
            for onset, end in spans.difference([detection[:2]], kept)
        ]
        heard.append(detection[:2])
    if nothing_else and answer.verdict in (ACCEPTED, REJECTED):
        rows += [
            Verdict(answer.filename, *span, "", CHECKED, _WITH_ANSWER, answer.asked_by)
            for span in spans.union(heard)
        ]
    rows = [
        r._replace(onset=round(r.onset, _DIGITS), offset=round(r.offset, _DIGITS)) for r in rows
    ]
    return [row for row in rows if row.offset > row.onset]


def deleting(row: Verdict, standing: Iterable[Verdict]) -> Change:
    """Delete a row, with the checks for other classes that came with it.

    Left behind, such a check would say that the deleted event's own class is absent.
    """
    checks = (other for other in standing if other.queue == _WITH_ANSWER)
    own = [check for check in checks if check.onset < row.offset and check.offset > row.onset]
    return Change([], [row] if row.verdict == CHECKED else [row, *own])


def count_verdicts(rows: Iterable[Verdict]) -> int:
    """How many stretches are accepted, rejected or in doubt. Each may take several rows."""
    return len({row[:3] for row in rows if row.verdict != CHECKED})


def naming_classes(verdicts: Iterable[Verdict], classes: Sequence[str]) -> Change:
    """Turn each check for all classes into one for each of these, before another is added.

    Nobody was listening for the new class, so it stays unknown there.
    """
    general = [row for row in verdicts if row.verdict == CHECKED and not row.event_label]
    named = [row._replace(event_label=name) for row in general for name in classes]
    return Change(named, general if classes else [])


def _times(verdicts: Iterable[Verdict], detection: Event) -> dict[str, list[spans.Span]]:
    """By kind, the times of the verdicts that concern a detection."""
    times: dict[str, list[spans.Span]] = {kind: [] for kind in KINDS}
    for row in verdicts:
        overlaps = row.onset < detection.offset and row.offset > detection.onset
        if overlaps and row.event_label in ("", detection.label):
            times[row.verdict].append((row.onset, row.offset))
    return times


def _covers_half(times: list[spans.Span], detection: Event) -> bool:
    covered = spans.seconds(spans.intersection(times, [detection[:2]]))
    return bool(times) and 2 * covered >= detection.offset - detection.onset


def outcome(verdicts: Iterable[Verdict], detection: Event) -> bool | None:
    """Whether a recording's verdicts say that a detection is right, or None if they do not say.

    It is right if it overlaps an accepted event of its class, and wrong if that class is absent
    for half of its length or more.
    """
    times = _times(verdicts, detection)
    if times[ACCEPTED]:
        return True
    absent = spans.difference(times[REJECTED] + times[CHECKED], times[DOUBT])
    return False if _covers_half(absent, detection) else None


def is_settled(verdicts: Iterable[Verdict], detection: Event) -> bool:
    """Whether a recording's verdicts leave nothing to ask about a detection. Doubt counts."""
    times = _times(verdicts, detection)
    others = times[REJECTED] + times[CHECKED] + times[DOUBT]
    return bool(times[ACCEPTED]) or _covers_half(others, detection)


def _line(cells: Sequence[object]) -> str:
    """One line of the table. A spreadsheet must not take a name for a formula."""
    text = io.StringIO()
    write_rows(text, [cells], ",")
    return text.getvalue()


def _write(path: Path, lines: Iterable[str]) -> None:
    with storage.replacing(path) as file:
        file.write(_line(Verdict._fields) + "".join(lines))
        file.flush()
        os.fsync(file.fileno())


def write_verdicts(path: Path, verdicts: Iterable[Verdict]) -> None:
    """Write a table of verdicts, which appears whole or not at all."""
    _write(path, map(_line, verdicts))


def read_verdicts(path: Path) -> list[Verdict]:
    """The rows of a table of verdicts, which the user may have edited."""
    columns = dict.fromkeys(Verdict._fields, ())
    optional = {name: columns.pop(name) for name in Verdict._field_defaults}
    verdicts = []
    for line, cells in read_table(path, columns, optional):
        where = f"{path}, line {line}"
        if (kind := cells["verdict"].lower()) not in KINDS:
            raise LabelError(f"{where}: {kind!r} is not a verdict; write {', '.join(KINDS)}")
        onset, offset = (parse_seconds(cells[name], where) for name in ("onset", "offset"))
        verdicts.append(
            Verdict(
                *(cells["filename"], onset, offset, cells["event_label"], kind),
                queue=cells["queue"],
                asked_by=cells["asked_by"],
            )
        )
    return verdicts


class VerdictTable:
    """The table on disk, and its rows by recording. A change is on disk before it takes effect."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[Verdict, str] = {}
        self._by_recording: dict[str, list[Verdict]] = {}
        self._stamp = ""
        self.reload()

    def __len__(self) -> int:
        return len(self._lines)

    def all(self) -> list[Verdict]:
        return list(self._lines)

    def classes(self) -> set[str]:
        return {row.event_label for row in self._lines} - {""}

    def of(self, recording: str) -> list[Verdict]:
        return self._by_recording.get(recording, [])

    def reload(self) -> bool:
        """Read the file again if something else has changed it. Returns whether it had."""
        if not self.path.exists():
            self._store(self._lines)
        if (stamp := storage.stamp(self.path)) == self._stamp:
            return False
        self._lines = {row: _line(row) for row in read_verdicts(self.path)}
        self._by_recording, self._stamp = {}, stamp
        for row in self._lines:
            self._by_recording.setdefault(row.filename, []).append(row)
        return True

    def apply(self, change: Change) -> Change:
        """Make a change, and return the part of it that was not already so.

        Raises `ContradictionError` if an added row contradicts one that stays.
        """
        removed = dict.fromkeys(row for old in change.removed for row in self._standing_for(old))
        names = {row.filename for row in change.added + change.removed}
        staying = {name: [row for row in self.of(name) if row not in removed] for name in names}
        subjects = {row.subject: row for rows in staying.values() for row in rows}
        added = []
        for row in change.added:
            if (same := subjects.get(row.subject)) is None:
                added.append(subjects.setdefault(row.subject, row))
            elif same.verdict != row.verdict:
                raise ContradictionError(
                    f"this already has the verdict “{same.verdict}”, perhaps from another tab"
                )
        lines = dict(self._lines)
        for row in removed:
            del lines[row]
        self._store(lines | {row: _line(row) for row in added})
        for row in added:
            staying[row.filename].append(row)
        self._by_recording |= staying
        return Change(added, list(removed))

    def _standing_for(self, row: Verdict) -> list[Verdict]:
        """A row if it is in the table, or else those that `naming_classes` has made of it."""
        if row in self._lines:
            return [row]
        return [own for own in self.of(row.filename) if own._replace(event_label="") == row]

    def _store(self, lines: dict[Verdict, str]) -> None:
        _write(self.path, lines.values())
        self._lines, self._stamp = lines, storage.stamp(self.path)
