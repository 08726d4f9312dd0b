"""Tables with no header, told apart by where their two times stand.

onset offset label                      Audacity, TUT .ann, DCASE 2016
onset duration label                    Sonic Visualiser
file onset offset label                 DCASE system output
file scene onset offset label ...       TUT meta.txt
"""

import itertools

from sed_tf.errors import SedError
from sed_tf.labels.formats.columns import Layout, chosen, read_rows
from sed_tf.labels.names import is_audio_name
from sed_tf.labels.options import LabelOptions
from sed_tf.labels.sheet import Sheet
from sed_tf.labels.tables import NotLabels, Table, cell, numbers_in
from sed_tf.labels.times import number

# Durations soon fall below their onsets, so this many rows where none does are offsets.
_CONVINCING_ROWS = 10
_FLAGS = {
    "onset": "onset_column",
    "second": "offset_column",
    "label": "label_column",
    "file": "file_column",
    "context": "context_column",
}


def _first_time(table: Table) -> int | None:
    """The column at which two times first stand side by side."""
    for _, row in table.rows:
        for column in range(min(3, len(row) - 1)):
            if numbers_in(row[column : column + 2]) == 2:
                return column
    return None


def _layout(table: Table, options: LabelOptions) -> Layout:
    given = {name: chosen(table, options, flag) for name, flag in _FLAGS.items()}
    onset = _first_time(table) if given["onset"] is None else given["onset"]
    if onset is None:
        raise NotLabels(
            f"{table.path}, line {table.rows[0][0]}: neither a header nor a row with a start and "
            "an end time was found; give a table with the columns filename, onset, offset, label"
        )
    line, widest = max(table.rows, key=lambda item: len(item[1]) * (numbers_in(item[1][:4]) > 1))
    named = onset > 0 and (is_audio_name(widest[0]) or (onset == 1 and len(widest) > 3))
    tut = named and onset == 2
    usual = tut or (onset == named and len(widest) <= onset + 3)
    if not usual and given["label"] is None:
        raise NotLabels(
            f"{table.where(line)}: has {len(widest)} columns and no header to explain them; add "
            "one, or number them with --label_column, --onset_column, --offset_column and "
            "--file_column"
        )
    found = Layout(onset, onset + 1, onset + 2, 0 if named else None, 1 if tut else None)
    columns: dict = {name: column for name, column in given.items() if column is not None}
    return found._replace(is_duration=options.second_time == "duration", **columns)


def _is_title(row: list[str], at: Layout) -> bool:
    """Whether a row above the data is no event, not even one with a mistyped time."""
    if is_audio_name(row[0]) or number(row[0]) is not None:
        return False
    times = numbers_in([cell(row, at.onset), cell(row, at.second)])
    return times == 0 or (times == 1 and len(row) < 3)


def read(table: Table, options: LabelOptions) -> Sheet:
    """Read a table by the position of its columns. An empty file holds no events."""
    # Audacity follows a label with a row for its frequency range.
    table.rows = [(line, row) for line, row in table.rows if row[0] != "\\"]
    if not table.rows:
        return read_rows(table, Layout(0, 1, 2), options)
    if table.separator == " " and not options.label_column:
        end = (_first_time(table) or 0) + 2
        table.rows = [(line, [*row[:end], " ".join(row[end:])]) for line, row in table.rows]
    at = _layout(table, options)
    table.rows = list(itertools.dropwhile(lambda item: _is_title(item[1], at), table.rows))
    sheet = read_rows(table, at, options)
    in_doubt = table.separator == "," and at.file is None and len(table.rows) < _CONVINCING_ROWS
    if in_doubt and options.second_time == "ask":
        raise SedError(
            f"{table.where(table.rows[0][0])}: with no header, the second time may be an end or, "
            "as Sonic Visualiser writes it, a duration; give --second_time=offset or "
            "--second_time=duration"
        )
    return sheet
