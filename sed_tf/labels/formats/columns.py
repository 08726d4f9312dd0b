"""Event tables with a header: DCASE, DESED, AudioSet strong, and any CSV or TSV like them.

The other delimited formats find their own `Layout`, and share `read_rows`.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sed_tf.errors import SedError
from sed_tf.events import Event
from sed_tf.labels.names import is_audio_name, listed
from sed_tf.labels.options import LabelOptions
from sed_tf.labels.sheet import OWN, Sheet, class_name
from sed_tf.labels.tables import (
    CONTEXT_HEADINGS,
    FILE_HEADINGS,
    NotLabels,
    Table,
    cell,
    check_widths,
    heading,
)
from sed_tf.labels.times import UNITS, check_decimal_marks, number, parse_seconds

ONSETS = (
    *("onset", "event onset", "onset time", "event start time", "start time", "begin time"),
    *("event start", "start", "begin", "t start", "time start", "tmin", "xmin", "from", "time"),
)
OFFSETS = (
    *("offset", "event offset", "offset time", "event end time", "end time", "stop time"),
    *("event end", "end", "stop", "t end", "time end", "tmax", "xmax", "finish", "to"),
)
DURATIONS = ("duration", "event duration", "dur", "length", "delta time")
LABELS = (
    *("event label", "label", "labels", "class", "class name", "class label", "event"),
    *("event type", "event class", "sound event", "annotation", "species", "species code"),
    *("common name", "scientific name", "category", "call type", "sound type", "tag"),
)
# Columns that hold the class only when none of the above is there.
_WEAKER_LABELS = ("event labels", "sound", "type", "name", "text")
CONFIDENCES = ("confidence", "score", "probability")
_NO_VALUE = {"", "na", "nan", "n/a", "#n/a", "none", "null", "-"}


class Layout(NamedTuple):
    """Which column holds what."""

    onset: int
    second: int
    label: int | None
    file: int | None = None
    context: int | None = None
    confidence: int | None = None
    is_duration: bool = False


def headings(options: LabelOptions) -> tuple[str, ...]:
    """Every heading that marks a row as the header of an event table."""
    named = (options.label_column, options.file_column, options.onset_column, options.offset_column)
    usual = (*FILE_HEADINGS, *ONSETS, *OFFSETS, *DURATIONS, *LABELS, "event labels")
    return (*usual, *(name for name in named if not name.isdecimal()))


def chosen(table: Table, options: LabelOptions, flag: str) -> int | None:
    """The column that a flag names. A heading does not apply to a file that has none."""
    name = getattr(options, flag)
    if name in table.header and name:
        return table.header.index(name)
    if name.isdecimal():
        width = max([len(table.header), *(len(row) for _, row in table.rows)])
        if table.rows and not 1 <= int(name) <= width:
            raise SedError(f"{table.path}: has no column {name}; give --{flag} from 1 to {width}")
        return int(name) - 1
    if not (name and table.header):
        return None
    column = table.column([name])
    if column is None and table.rows:
        error = NotLabels if flag == "onset_column" else SedError
        raise error(f"{table.path}: has no column {name!r} for --{flag}; {table.describe()}")
    return column


def _find(table: Table, options: LabelOptions, flag: str, spellings: Sequence[str]) -> int | None:
    column = chosen(table, options, flag)
    return table.column(spellings) if column is None else column


def label_column(table: Table, options: LabelOptions) -> int | None:
    """The column of classes. Several that could be it, or none, need a flag."""
    if (column := _find(table, options, "label_column", LABELS[:1])) is not None:
        return column
    found = table.columns(LABELS) or table.columns(_WEAKER_LABELS)
    # Columns that are empty, or say the same, leave no doubt.
    contents = {tuple(cell(row, i) for _, row in table.rows): i for i in found}
    filled = [i for values, i in contents.items() if any(values)]
    if len(filled) > 1:
        raise SedError(
            f"{table.path}: the classes may be in {listed(table.header[i] for i in filled)}; "
            "choose one with --label_column=NAME"
        )
    if not found and table.rows and not options.default_label:
        raise SedError(
            f"{table.path}: has no label column; {table.describe()}; choose one with "
            "--label_column=NAME, or give every event one class with --default_label=NAME"
        )
    return next(iter(filled or found), None)


def layout(table: Table, options: LabelOptions) -> Layout:
    """Find the columns by their headings."""
    onset = _find(table, options, "onset_column", ONSETS)
    second = _find(table, options, "offset_column", OFFSETS)
    if second is None or second == onset:
        second = table.column(DURATIONS)
    file = _find(table, options, "file_column", FILE_HEADINGS)
    if onset is None and second is None and file is not None and table.columns(("event labels",)):
        raise NotLabels(
            f"{table.path}: holds weak labels, which say what is in a clip but not when; "
            "give labels with onsets and offsets"
        )
    if onset is None or second is None:
        raise NotLabels(
            f"{table.path}: has no column of {'start' if onset is None else 'end'} times; "
            f"{table.describe()}; name them with --onset_column and --offset_column"
        )
    found = Layout(
        onset,
        second,
        label_column(table, options),
        file,
        _find(table, options, "context_column", CONTEXT_HEADINGS),
        table.column(CONFIDENCES),
        second in table.columns(DURATIONS) or options.second_time == "duration",
    )
    if file is None and table.rows:
        # Under a heading that is not known, file names must not pass as one recording's events.
        names = (i for i, text in enumerate(table.rows[0][1]) if is_audio_name(text))
        return found._replace(file=next((i for i in names if i != found.label), None))
    return found


def read_rows(table: Table, at: Layout, options: LabelOptions) -> Sheet:
    """The events in a table whose columns are known."""
    sheet = Sheet(table.path, options)
    if at.file is None:
        sheet.mention(OWN, str(table.path))
    check_widths(table)
    times = (at.onset, at.second)
    units = [heading(cell(table.header, i))[1] or UNITS[options.time_unit] for i in times]
    cells = ((line, cell(row, i)) for line, row in table.rows for i in times)
    check_decimal_marks(table.path, cells, min(units))
    for line, row in table.rows:
        where, name, label = table.where(line), cell(row, at.file), cell(row, at.label)
        first, second = cell(row, at.onset), cell(row, at.second)
        empty = {first.lower(), second.lower(), label.lower()} <= _NO_VALUE
        if at.file is not None and not name:
            if empty:
                continue
            raise SedError(f"{where}: the file name is missing; give one in every row")
        if not label and row[0].lower().rstrip("s:") == "total":
            continue
        sheet.mention(name, where, class_name(cell(row, at.context)))
        if empty:
            continue
        onset = parse_seconds(first, where, units[0])
        offset = parse_seconds(second, where, units[1])
        if at.is_duration:
            offset = round(onset + offset, 9)
        elif offset < onset and options.second_time == "ask":
            raise SedError(
                f"{where}: the second time, {second}, is less than the first, {first}; "
                "if it is a duration give --second_time=duration, or else correct the row"
            )
        confidence = None if at.confidence is None else number(cell(row, at.confidence))
        sheet.add(name, where, Event(onset, offset, label, confidence))
    return sheet
