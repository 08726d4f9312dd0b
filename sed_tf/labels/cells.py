"""Rows under headings, whatever file they came from."""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from sed_tf.errors import LabelError
from sed_tf.labels.headings import LABELS, heading, keys
from sed_tf.labels.names import is_audio_name, listed
from sed_tf.labels.times import number

TOP_ROWS = 40  # The header, and the evidence for a separator, lie within these.
MAX_VALUES = 20_000
NO_VALUE = frozenset(("", "na", "nan", "n/a", "#n/a", "<na>", "none", "null", "-"))
Row = tuple[int, list[str]]  # A line number, and the cells up to the last that holds something.


@dataclass(frozen=True)
class Rows:
    """Rows that are made anew for each pass, so that a large table is never held whole."""

    make: Callable[[], Iterable[Row]]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.make())


@dataclass
class Table:
    """The rows that hold something. `header` is empty if there is none.

    `source` names the table in messages.
    """

    source: str
    header: list[str]
    rows: Iterable[Row]
    separator: str = "\t"

    @functools.cached_property
    def top(self) -> list[Row]:
        """The first rows."""
        return list(itertools.islice(self.rows, TOP_ROWS))

    @functools.cached_property
    def values(self) -> list[Counter[str]]:
        """How often each value occurs, by column. Counting stops past `MAX_VALUES` values."""
        counts: list[Counter[str]] = [Counter() for _ in self.header]
        rows = (row for _, row in self.rows)
        while block := list(itertools.islice(rows, 10_000)):
            counts += [Counter() for _ in range(len(counts), max(map(len, block)))]
            columns = itertools.zip_longest(*block, fillvalue="")
            for count, cells in itertools.zip_longest(counts, columns, fillvalue=[""] * len(block)):
                if isinstance(count, Counter) and len(count) <= MAX_VALUES:
                    count.update(cells)
        return counts

    def filled(self, column: int) -> list[str]:
        """A column's distinct values, without those that stand for an empty cell."""
        return [text for text in self.values[column] if text.lower() not in NO_VALUE]

    def where(self, line: int) -> str:
        """The start of a message about a row."""
        return f"{self.source}, line {line}"

    def name(self, column: int) -> str:
        """A column's heading, or its number if it has none."""
        return cell(self.header, column) or str(column + 1)

    def columns(self, spellings: Iterable[str]) -> list[int]:
        """The columns with these headings, in the order of the spellings."""
        found = [heading(text).key for text in self.header]
        wanted = dict.fromkeys(heading(text).key for text in spellings)
        return [i for want in wanted if want in found for i, key in enumerate(found) if key == want]

    def column(self, spellings: Iterable[str]) -> int | None:
        """The column with the earliest of these spellings."""
        found = self.columns(spellings)
        for twin in found[1:]:
            same_name = self.header[twin].casefold() == self.header[found[0]].casefold()
            if same_name and self.differ(twin, found[0]):
                raise LabelError(
                    f"{self.source}: two columns are headed {self.header[twin]!r}; rename one"
                )
        return found[0] if found else None

    def file_name(self, line: int, row: list[str], column: int | None) -> str:
        """The cell that names a row's recording, which may not be empty."""
        if not (name := cell(row, column)):
            raise LabelError(f"{self.where(line)}: the file name is missing; give one in every row")
        return name

    def differ(self, column: int, other: int) -> bool:
        """Whether two columns differ in any row."""
        return any(cell(row, column) != cell(row, other) for _, row in self.rows)

    def describe(self) -> str:
        """The columns, for a message."""
        return f"its columns are {listed(filter(None, self.header), 30)}"

    def checked_rows(self) -> Iterator[Row]:
        """The rows. One that a stray separator made too long is refused."""
        width = len(self.header) if self.separator != "\t" else 0
        for line, row in self.rows:
            if len(row) > width > 0:
                raise LabelError(
                    f"{self.where(line)}: has {len(row)} cells under {width} headings; put quotes "
                    f"around cells that hold {self.separator!r}, and head every column"
                )
            yield line, row


def cell(row: list[str], column: int | None) -> str:
    """A cell's text, which is empty where the row is short or the column absent."""
    return row[column] if column is not None and column < len(row) else ""


def trimmed(cells: Iterable[str]) -> list[str]:
    """Cells without spaces around them, up to the last that holds something."""
    row = list(map(str.strip, cells))
    while row and not row[-1]:
        row.pop()
    return row


def numbers_in(row: list[str]) -> int:
    """How many cells hold a number or a time."""
    return sum(number(text) is not None for text in row)


def is_data(row: list[str], header: list[str]) -> bool:
    """Whether a row below the header is neither that header again nor a spreadsheet's totals."""
    if row[0].lower().rstrip("s:") != "total" or heading(cell(header, 0)).key in keys(LABELS):
        return row != header
    return any(text and number(text) is None for text in row[1:])


def header_index(top: list[Row], headings: Iterable[str]) -> int | None:
    """The row above the data with the most known headings, or failing that, as wide as the data."""
    known, best, most = keys(headings), None, 0
    for index, (_, row) in enumerate(top if known else ()):
        if numbers_in(row) >= 2:
            above = top[index - 1][1] if index else []
            wide = len(above) >= len(row) and not numbers_in(above)
            if best is None and wide and not is_audio_name(above[0]):
                return index - 1
            # Classes may be numbers, and head a column each.
            if best is not None or sum(heading(text).key in known for text in row) < 3:
                break
        count = sum(heading(text).key in known for text in row)
        if count > most and len(row) > 1 and not any(map(is_audio_name, row)):
            best, most = index, count
    return best
