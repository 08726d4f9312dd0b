"""Tables with no header, told apart by where their two times stand.

onset offset label                      Audacity, TUT .ann, DCASE 2016, TIMIT
onset offset label probability          MAESTRO; with a confidence, BirdNET
onset offset label;confidence           HawkEars
onset duration label                    Sonic Visualiser
file onset offset label                 DCASE system output
file scene onset offset label ...       TUT meta.txt
"""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from sed_tf.errors import LabelError
from sed_tf.labels.cells import Row, Rows, Table, cell, numbers_in
from sed_tf.labels.formats import file_column
from sed_tf.labels.formats.columns import Layout, chosen, ignored
from sed_tf.labels.formats.rows import read_rows
from sed_tf.labels.label_text import class_name
from sed_tf.labels.names import is_audio_name
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import OWN, Sheet, widen
from sed_tf.labels.text import NotLabels
from sed_tf.labels.times import number

# Durations soon fall below their onsets, so this many rows where none does are offsets.
_CONVINCING_ROWS = 10
_FLAGS = {
    "onset": "onset_column",
    "second": "offset_column",
    "label": "label_column",
    "file": "file_column",
    "folder": "folder_column",
    "context": "context_column",
}
# A scientific and a common name, or the name of another sound twice.
_BIRDNET_LABEL = re.compile(r"[A-Z][a-z]+ [a-z]+(, |_)\w|(.+)(, |_)\2$")
_SCORED_LABEL = re.compile(r"[^;]+;[01]\.\d+")


def _first_time(table: Table) -> int | None:
    """The column at which two times first stand side by side."""
    for _, row in table.rows:
        for column in range(min(3, len(row) - 1)):
            if numbers_in(row[column : column + 2]) == 2:
                return column
    return None


def _is_fraction(text: str) -> bool:
    return 0 <= (value if (value := number(text)) is not None else -1) <= 1


def _confidence(table: Table, label: int, reading: Reading) -> int | None:
    """The column after the class, if it is the last and holds numbers from 0 to 1."""
    rows = [row for _, row in table.top if numbers_in(row[:4]) > 1]
    found = all(len(row) == label + 2 and _is_fraction(row[-1]) for row in rows)
    counted = all(text.isdecimal() for row in rows for text in row)
    usable = rows and found and not counted and label + 1 not in ignored(table, reading)
    return label + 1 if usable else None


def _layout(table: Table, reading: Reading) -> Layout:
    given = {name: chosen(table, reading, flag) for name, flag in _FLAGS.items()}
    onset = _first_time(table) if given["onset"] is None else given["onset"]
    if onset is None:
        raise NotLabels(
            f"{table.where(table.top[0][0])}: neither a header nor a row with a start and an end "
            "time was found; head the columns filename, onset, offset and event_label, or for "
            "tags filename and event_labels"
        )
    timed = (item for item in table.rows if len(item[1]) > onset + 1)
    line, widest = max(
        itertools.islice(timed, 1000),
        key=lambda item: len(item[1]) * (numbers_in(item[1][:4]) > 1),
        default=table.top[0],
    )
    named = onset > 0 and (is_audio_name(widest[0]) or (onset == 1 and len(widest) > 3))
    tut = named and onset == 2
    label = onset + 2 if given["label"] is None else given["label"]
    confidence = _confidence(table, label, reading)
    extra = set(range(onset + 3, len(widest))) - ignored(table, reading) - {confidence}
    judged = chosen(table, reading, "verdict_column")
    if not (tut or (onset == named and extra <= {judged})) and given["label"] is None:
        raise NotLabels(
            f"{table.where(line)}: has {len(widest)} columns and no header to explain them; add "
            "one that says what each holds, such as filename, onset, offset and event_label, or "
            "number them with --label_column, --onset_column, --offset_column and --file_column "
            "(and if the times are not seconds, give --time_unit)"
        )
    found = Layout(onset, onset + 1, label, 0 if named else None, context=1 if tut else None)
    return found._replace(
        is_duration=reading.use("second_time") == "duration",
        confidence=confidence,
        **{name: column for name, column in given.items() if column is not None},  # type: ignore[arg-type]
    )


def _is_title(row: list[str], at: Layout) -> bool:
    """Whether a row above the data is no event, not even one with a mistyped time."""
    if is_audio_name(row[0]) or number(row[0]) is not None:
        return False
    times = numbers_in([cell(row, at.onset), cell(row, at.second)])
    return times == 0 or (times == 1 and len(row) < 3)


def _rejoined(table: Table) -> Table:
    """A table with spaces between cells, whose labels may hold spaces too."""
    end = (_first_time(table) or 0) + 2
    timed = [row for _, row in table.top if numbers_in(row[:end]) > 1]
    soft = all(len(row) > end + 1 and _is_fraction(row[-1]) and len(row[-1]) > 1 for row in timed)

    def rows() -> Iterator[Row]:
        for line, row in table.rows:
            stop = len(row) - (soft and len(row) > end + 1)
            yield line, [*row[:end], " ".join(row[end:stop]), *row[stop:]]

    return Table(table.source, [], Rows(rows), " ")


def _scores_apart(table: Table) -> Table:
    rows = Rows(lambda: ((n, [*r[:2], *cell(r, 2).split(";"), *r[3:]]) for n, r in table.rows))
    return Table(table.source, [], rows, table.separator)


def _keep_bands(table: Table, at: Layout, sheet: Sheet) -> None:
    """Audacity follows a label with a row for its frequency range, which is -1 where not set."""
    for (_, row), (_, below) in itertools.pairwise(table.rows):
        if below[0] == "\\" and (label := class_name(cell(row, at.label))):
            low, high = number(cell(below, 1)), number(cell(below, 2))
            widen(sheet.entries[OWN].bands, label, (max(low or 0, 0), high or 0))


def read(table: Table, reading: Reading, path: Path) -> Sheet:
    """Read a table by the position of its columns. An empty file holds no events."""
    spectral = any(row[0] == "\\" for _, row in table.rows)
    labels = table
    if spectral:
        rows = Rows(lambda: (item for item in table.rows if item[1][0] != "\\"))
        labels = Table(table.source, [], rows, table.separator)
    if not labels.top:
        return read_rows(labels, Layout(0, 1, 2), reading, path)
    if table.separator == " " and not reading.options.label_column:
        labels = _rejoined(labels)
    if scored := all(_SCORED_LABEL.fullmatch(cell(row, 2)) for _, row in labels.top):
        labels = _scores_apart(labels)
    at = _layout(labels, reading)
    below = Rows(lambda: itertools.dropwhile(lambda item: _is_title(item[1], at), labels.rows))
    data = Table(table.source, [], below, table.separator)
    birdnet = all(_BIRDNET_LABEL.match(cell(row, at.label)) for _, row in data.top)
    if at.confidence is not None and (scored or birdnet or ".birdnet." in path.name.lower()):
        at = at._replace(by_detector=True)
    sheet = read_rows(data, file_column.find(data, at, reading, path), reading, path)
    if spectral and OWN in sheet.entries:
        _keep_bands(table, at, sheet)
    in_doubt = table.separator == "," and at.file is None and len(data.top) < _CONVINCING_ROWS
    if in_doubt and reading.options.second_time == "ask" and at.confidence is None:
        raise LabelError(
            f"{data.where(data.top[0][0])}: with no header, the second time may be an end or, "
            "as Sonic Visualiser writes it, a duration; give --second_time=offset or "
            "--second_time=duration"
        )
    return sheet
