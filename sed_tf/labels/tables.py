"""Delimited text as people save it: any separator, heading style, title, blank row or line end."""

import csv
import itertools
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from sed_tf.errors import LabelError
from sed_tf.labels.cells import (
    TOP_ROWS,
    Row,
    Rows,
    Table,
    cell,
    header_index,
    is_data,
    numbers_in,
    trimmed,
)
from sed_tf.labels.headings import heading, keys
from sed_tf.labels.names import is_audio_name
from sed_tf.labels.spreadsheets import unguarded
from sed_tf.labels.text import HEAD_BYTES, TextFile


def _separator(file: TextFile, known: Collection[str]) -> str:
    """The separator that sets free the most headings and numbers near the top."""
    filled = (line[:20_000].lstrip().rstrip("\n") for line in file if not line.isspace())
    lines = list(itertools.islice(filled, TOP_ROWS))

    def score(separator: str) -> float:
        total = 0.0
        for line in (line for line in lines if separator in line):
            cells = [part.strip(' "') for part in line.split(separator, 40)]
            numbers = numbers_in(cells)
            names = 0 if numbers else sum(heading(part).key in known for part in cells)
            # Capped, since one cell may hold a long list of numbers.
            total += min(numbers, 2) + 3 * min(names, 2) + (0.5 if separator != " " else -0.5)
        return total

    present = [mark for mark in "\t;,| " if any(mark in line for line in lines)]
    # Under a header with known headings, cells may hold any number of other separators.
    for line in lines:
        for mark in (mark for mark in present if mark != " "):
            if sum(heading(part).key in known for part in line.split(mark)) >= 2:
                return mark
    return max(["\t", *present], key=score) if present not in ([], ["\t"]) else "\t"


def _split(file: TextFile, separator: str, quotes: bool) -> Iterator[Row]:
    reader = csv.reader(
        file,
        delimiter=separator,
        skipinitialspace=True,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
        strict=True,
    )
    line = 1
    try:
        for raw in reader:
            if reader.line_num > line and any("\t" in c and "\n" in c for c in raw):
                raise csv.Error("a quote takes in the next row")
            if cells := trimmed(raw):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        cause = "a cell is too long" if "limit" in str(error) else "a quote is not closed"
        raise LabelError(f"{file.path}, line {line}: {cause}; correct that row") from None


def _has_quoting(file: TextFile) -> bool:
    """Whether quotes enclose tab-separated cells. Audacity and Raven write them as characters."""
    if not any('"' in block for block in file.blocks()):
        return False
    try:
        deque(_split(file, "\t", quotes=True), 0)
    except LabelError:
        return False
    return True


def _is_comment(row: list[str]) -> bool:
    if len(row) == 1 and re.fullmatch(r"```\w*|[-=_*]{3,}", row[0]):
        return True  # A rule, or the fence around pasted text.
    if not row[0].startswith("#") or is_audio_name(row[0]):
        return False
    error_value = re.fullmatch(r"#([A-Z/0]+[!?]|N/A|#+)", row[0]) and len(row) > 1
    return not error_value and numbers_in(row[1:]) < 2


def load(file: TextFile, headings: Sequence[str] = ()) -> Table:
    """Split a file into rows. `headings` are those to look for, to find the header."""
    known = keys(headings)
    separator = _separator(file, known)
    quotes = separator != "\t" or _has_quoting(file)
    top = list(itertools.islice(_split(file, separator, quotes), TOP_ROWS))
    at = header_index(top, headings)
    if at is not None and separator == " " and not known & keys(top[at][1]):
        at = None  # The words of a title.
    header = [] if at is None else top[at][1]

    def rows() -> Iterator[Row]:
        below = itertools.islice(_split(file, separator, quotes), 0 if at is None else at + 1, None)
        for line, row in below:
            if not is_data(row, header) or (row[0][:1] in "#`-=_*" and _is_comment(row)):
                continue
            yield line, list(map(unguarded, row)) if "'" in "".join(row) else row

    kept: Iterable[Row] = list(rows()) if file.size <= HEAD_BYTES else Rows(rows)
    return Table(str(file.path), header, kept, separator)


def load_columns(
    path: Path,
    required: Mapping[str, Sequence[str]],
    optional: Mapping[str, Sequence[str]] = {},
    encoding: str = "",
) -> tuple[Table, dict[str, int | None]]:
    """A table, and the column of each name. The mappings give other accepted headings."""
    spellings = {name: (name, *others) for name, others in {**required, **optional}.items()}
    table = load(TextFile(path, encoding), list(itertools.chain(*spellings.values())))
    if not table.header and table.top and all(len(row) == 1 for _, row in table.top):
        first, *rest = table.rows
        table = Table(table.source, first[1], rest)
    columns = {name: table.column(others) for name, others in spellings.items()}
    if missing := [name for name in required if columns[name] is None]:
        found = table.describe() if table.header else "no header row was found"
        raise LabelError(
            f"{path}: has no {missing[0]} column ({found}); head the columns {', '.join(required)}"
        )
    return table, columns


def read_table(
    path: Path,
    required: Mapping[str, Sequence[str]],
    optional: Mapping[str, Sequence[str]] = {},
    encoding: str = "",
) -> list[tuple[int, dict[str, str]]]:
    """Each row's line number and cells, by column name. An absent optional cell is empty.

    The mappings give each column's other accepted headings, best first.
    """
    table, columns = load_columns(path, required, optional, encoding)
    rows = table.checked_rows()
    return [(line, {name: cell(row, i) for name, i in columns.items()}) for line, row in rows]
