"""The rows of a table whose columns are known: events, verdicts or tags."""

import re
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from sed_tf.errors import LabelError
from sed_tf.events import Event
from sed_tf.labels import headings
from sed_tf.labels.annotation import ACTIVE_PROBABILITY, WHOLE, Band
from sed_tf.labels.cells import NO_VALUE, Table, cell
from sed_tf.labels.files import recording_names
from sed_tf.labels.formats import confidences, verdicts
from sed_tf.labels.formats.columns import Layout
from sed_tf.labels.headings import heading
from sed_tf.labels.label_text import class_name, split_classes
from sed_tf.labels.names import in_folder
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import OWN, Sheet, Verdict
from sed_tf.labels.text import NotLabels
from sed_tf.labels.times import UNITS, TimeReader, number
from sed_tf.spans import Span

_COUNTED = ("samples", "frames")
_UNLIKELY_SECONDS = 1000  # As the typical length of an event.


class TimedRow(NamedTuple):
    """A row with its recording's name as written. `span` is None if its times are empty."""

    where: str
    name: str
    span: Span | None
    cells: list[str]


def _unit(table: Table, column: int | None, reading: Reading, path: Path) -> str:
    """The unit of a column of times: by its heading, a flag or the file's format."""
    unit = heading(cell(table.header, column)).unit
    given = reading.options.time_unit
    if column is None or (unit and UNITS.get(unit, unit) != UNITS.get(given, given)):
        return unit or "s"
    reading.use("time_unit")
    timit = path.suffix.lower() in (".phn", ".wrd")
    return given if given != "auto" else "samples" if timit else "s"


def _scale(unit: str, table: Table, reading: Reading, path: Path) -> Callable[[str], float]:
    """Seconds for each unit, as a function of the recording's name."""
    if unit not in _COUNTED or reading.use("label_rate"):
        scale = UNITS.get(unit) or 1 / (reading.options.label_rate or 1)
        return lambda name: scale
    if unit == "frames" or not reading.sample_rates:
        raise LabelError(
            f"{table.source}: its times are counted in {unit}; give --time_unit={unit} and say how "
            "many there are in a second with --label_rate=NUMBER"
        )

    def by_recording(name: str) -> float:
        found = reading.recording(*([name] if name else recording_names("/".join(path.parts[-2:]))))
        found = found or reading.recording(*recording_names(path.name))
        # Labels that match no recording are reported later.
        return 1 / reading.sample_rates.get(found or "", max(reading.sample_rates.values()))

    return by_recording


def _check_seconds(table: Table, at: Layout) -> None:
    """Refuse whole numbers that are far too large for seconds, where no audio can show it."""
    pairs = [(cell(row, at.onset), cell(row, at.second)) for _, row in table.top]
    pairs = [pair for pair in pairs if any(pair)]
    if pairs and all(first.isdecimal() and second.isdecimal() for first, second in pairs):
        lengths = (
            float(second) - (0 if at.is_duration else float(first)) for first, second in pairs
        )
        if (typical := statistics.median(lengths)) >= _UNLIKELY_SECONDS:
            raise LabelError(
                f"{table.source}: in seconds, its events would last about {typical:.0f} s each; "
                "give --time_unit=samples with --label_rate=HZ, --time_unit=ms, or --time_unit=s"
            )


def timed_rows(table: Table, at: Layout, reading: Reading, path: Path) -> Iterator[TimedRow]:
    """Each row that says something, with its times in seconds."""
    units = [_unit(table, column, reading, path) for column in (at.onset, at.second)]
    scales = [_scale(unit, table, reading, path) for unit in units]
    guessed = reading.options.time_unit == "auto" and not heading(cell(table.header, at.onset)).unit
    if guessed and units[0] == "s" and reading.index is None:
        _check_seconds(table, at)
    times, last, first_unit, second_unit = TimeReader(table.source), None, 1.0, 1.0
    for line, row in table.checked_rows():
        where = table.where(line)
        first, second = cell(row, at.onset), cell(row, at.second)
        timeless = first.lower() in NO_VALUE and second.lower() in NO_VALUE
        name = OWN
        if at.file is not None:
            if timeless and not cell(row, at.file) and cell(row, at.label).lower() in NO_VALUE:
                continue
            name = in_folder(cell(row, at.folder), table.file_name(line, row, at.file))
        if timeless:
            yield TimedRow(where, name, None, row)
            continue
        if name != last:
            last, (first_unit, second_unit) = name, (scale(name) for scale in scales)
        onset = times.seconds(first, line, first_unit)
        to_the_end = second == "inf" and not {"checked", "doubt"}.isdisjoint(row)
        offset = WHOLE.offset if to_the_end else times.seconds(second, line, second_unit)
        if at.is_duration:
            offset = round(onset + offset, 9)
        elif offset < onset:
            times.check()
            raise _reversed(table, at, where, first, second)
        if at.file_offset is not None:
            start = times.seconds(cell(row, at.file_offset), line)
            if abs(start - onset) > 1e-3:  # It is rounded more coarsely.
                onset, offset = start, round(start + offset - onset, 9)
        yield TimedRow(where, name, (onset, offset), row)
    times.check()


def _reversed(table: Table, at: Layout, where: str, first: str, second: str) -> LabelError:
    """The error for a row that ends before it starts. It is a slip if most rows do not."""
    pairs = [(number(cell(row, at.onset)), number(cell(row, at.second))) for _, row in table.top]
    backwards = [end < start for start, end in pairs if start is not None and end is not None]
    remedy = "if it is a duration give --second_time=duration, or else correct the row"
    share = statistics.mean(backwards or [1])
    if share <= 0.5 if table.header else len(backwards) >= 5 and share < 0.3:
        remedy = "correct the row"
    return LabelError(
        f"{where}: the second time, {second}, is less than the first, {first}; {remedy}"
    )


def _band(table: Table, at: Layout) -> Callable[[list[str]], Band | None]:
    """A function from a row to its frequency bounds in Hz."""
    if at.low_frequency is None or at.high_frequency is None:
        return lambda row: None
    scale = 1000.0 if heading(cell(table.header, at.high_frequency)).unit == "khz" else 1.0

    times = "".join(cell(row, at.onset) + cell(row, at.second) for _, row in table.top)
    # Whichever mark the times do not have for their decimals sets off thousands.
    marks = [mark for mark in ".," if mark not in times]
    grouped = re.compile(rf"[1-9]\d{{0,2}}[{marks[0]}]\d{{3}}") if len(marks) == 1 else None

    def frequency(text: str) -> float | None:
        return number(text.replace(marks[0], "") if grouped and grouped.fullmatch(text) else text)

    def band(row: list[str]) -> Band | None:
        low, high = frequency(cell(row, at.low_frequency)), frequency(cell(row, at.high_frequency))
        return None if low is None or high is None else (low * scale, high * scale)

    return band


def _has_lists(table: Table, at: Layout) -> bool:
    return at.label in table.columns(headings.CLASS_LISTS)


def read_rows(table: Table, at: Layout, reading: Reading, path: Path) -> Sheet:
    """The events and verdicts in a table or, if it has no times, its tags."""
    if at.correction is not None and verdicts.holds_answers(table, at.correction):
        at = at._replace(correction=None)
    if at.confidence is None:
        at = confidences.find(table, at, reading)
    review = verdicts.find(table, at, reading)
    if (
        at.label is None
        and at.correction is None
        and table.top
        and not reading.options.default_label
    ):
        error = NotLabels if at.onset is None else LabelError
        raise error(
            f"{table.source}: has no label column; {table.describe()}; choose one with "
            "--label_column=NAME, or if every row is of one class, give --default_label=NAME"
        )
    soft = confidences.is_soft(table, at, reading, review.partial, path)
    sheet = Sheet(
        path,
        reading,
        covers=() if review.partial or at.onset is None else (WHOLE,),
        by_detector=at.by_detector and not review.partial,
        reviewed=review.partial,
        maybe_metadata=at.onset is None and not _has_lists(table, at) and not review.partial,
    )
    if at.file is None:
        sheet.mention(OWN, table.source)
    reader = _RowReader(table, at, sheet, review, soft)
    for row in timed_rows(table, at, reading, path):
        reader.read(row)
    return sheet


class _RowReader:
    """Adds one table's rows to its sheet."""

    def __init__(
        self, table: Table, at: Layout, sheet: Sheet, review: verdicts.Review, soft: bool
    ) -> None:
        self._table, self._at, self._sheet, self._review = table, at, sheet, review
        self._soft = soft
        self._band = _band(table, at)
        plural = heading(cell(table.header, at.label)).key == "labels" and at.onset is None
        self._lists = _has_lists(table, at) or plural or at.secondary is not None
        self._uncorrected = None if at.correction is None else self._uncorrected_verdict()

    def _uncorrected_verdict(self) -> Verdict | None:
        """What a row with no correction means, where no column of verdicts says."""
        at, table = self._at, self._table
        assert at.correction is not None
        if self._review.columns or "" not in table.values[at.correction]:
            return None
        if given := self._sheet.reading.use("verdicts").get("blank"):
            return Verdict(given)
        pairs = ((cell(row, at.label), cell(row, at.correction)) for _, row in table.rows)
        confirms = any(new and new.casefold() == old.casefold() for old, new in pairs)
        manual = "manual" in heading(table.name(at.correction)).words
        if confirms or manual or at.label is None or self._sheet.reading.detections:
            return Verdict.UNREVIEWED
        raise verdicts.blank_error(table, at.correction)

    def read(self, row: TimedRow) -> None:
        at, sheet, cells = self._at, self._sheet, row.cells
        label, verdict = cell(cells, at.label), Verdict.ACCEPTED
        if at.context is not None:
            sheet.mention(row.name, row.where, class_name(cell(cells, at.context)))
        if self._review.columns:
            verdict = self._review.verdict(cells)
        if at.correction is not None:
            label, verdict = self._corrected(row, label, verdict)
        confidence = None
        if at.confidence is not None and (self._soft or sheet.reading.detections):
            confidence = confidences.value(cell(cells, at.confidence))
            if self._soft and confidence is not None and confidence < ACTIVE_PROBABILITY:
                if sheet.reading.detections or confidence == 0 or row.span is None:
                    verdict = Verdict.REJECTED
            elif self._soft and confidence == 1:
                confidence = None
        if row.span is None:
            self._read_timeless(row, label, verdict)
            return
        for name in self._classes(row, label) or [""] if self._lists else [label]:
            event = Event(*row.span, class_name(name), confidence)
            sheet.add(row.name, row.where, event, verdict, self._band(cells))

    def _classes(self, row: TimedRow, label: str) -> list[str]:
        separator = self._sheet.reading.options.class_separator
        cells = (label, cell(row.cells, self._at.secondary))
        return [c for t in cells if t.lower() not in NO_VALUE for c in split_classes(t, separator)]

    def _corrected(self, row: TimedRow, label: str, verdict: Verdict) -> tuple[str, Verdict]:
        """A row's class and verdict after its correction. The class that it replaces is absent."""
        correction = cell(row.cells, self._at.correction)
        if (judged := verdicts.in_place_of_class(correction, label)) is not None:
            return label, judged
        if not verdicts.word(correction):
            return label, self._uncorrected or verdict
        if label and label.casefold() != correction.casefold():
            if "?" not in correction:
                old = Event(*(row.span or WHOLE[:2]), label)
                self._sheet.add(row.name, row.where, old, Verdict.REJECTED)
            verdict = verdict if verdict is Verdict.DOUBT else Verdict.ACCEPTED
        return correction, Verdict.ACCEPTED if verdict is Verdict.UNREVIEWED else verdict

    def _read_timeless(self, row: TimedRow, label: str, verdict: Verdict) -> None:
        """A row with no times: a tag, a verdict on the whole recording, or only its name."""
        sheet, tags = self._sheet, self._at.onset is None
        sheet.mention(row.name, row.where)
        if label.startswith(("[{", "{")):
            raise LabelError(f"{row.where}: the label is a JSON object; export the labels as JSON")
        named = label.lower() not in NO_VALUE
        if named and not tags and not sheet.reviewed:
            raise LabelError(f"{row.where}: a time is missing; write seconds, mm:ss or h:mm:ss")
        labels = self._classes(row, label) if self._lists else [label] * named
        if tags and self._at.label is None and not labels:
            labels = [sheet.reading.options.default_label]
        if verdict is Verdict.ACCEPTED and tags and not sheet.reviewed:
            sheet.tag(row.name, row.where, labels)
            return
        if verdict in (Verdict.CHECKED, Verdict.TAGGED, Verdict.DOUBT):
            labels = labels or [""]
        for name in labels:
            kind = Verdict.TAG if verdict is Verdict.ACCEPTED else verdict
            sheet.add(row.name, row.where, Event(*WHOLE[:2], name), kind)
