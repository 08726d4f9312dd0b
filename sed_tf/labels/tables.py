"""Delimited text as people save it: any separator, heading style, title, blank row or line end."""

import csv
import functools
import io
import itertools
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from sed_tf.errors import SedError
from sed_tf.labels.names import is_audio_name, listed
from sed_tf.labels.times import UNITS, number, parse_seconds

__all__ = ["parse_seconds", "read_table"]

MAX_BYTES = 200_000_000
TOP_ROWS = 40  # The header, and the evidence for a separator, lie within these.
FILE_HEADINGS = (
    *("filename", "path", "file path", "file", "audio filename", "audio file", "audio path"),
    *("wav filename", "wav file", "sound file", "sound files", "recording", "recording id"),
    *("segment id", "audio id", "file id", "fname", "audio", "wav", "clip"),
)
CONTEXT_HEADINGS = ("context", "scene label", "scene")
# A spreadsheet would run such a cell, so CSV files carry it behind an apostrophe.
FORMULA = re.compile(r"'*[=+\-@]")
Row = tuple[int, list[str]]


class NotLabels(SedError):
    """The file is something else, so a search through a folder may pass over it."""


def read_text(path: Path) -> str:
    """A file's text, with Unix line ends."""
    if not path.exists() or path.is_dir():
        cause = "is a folder" if path.is_dir() else "does not exist"
        raise SedError(f"{path}: {cause}; give the path of a file")
    size = path.stat().st_size
    with path.open("rb") as file:
        # The size on disk refuses at once; the bounded read covers pipes.
        data = b"" if size > MAX_BYTES else file.read(size if path.is_file() else MAX_BYTES + 1)
    if max(size, len(data)) > MAX_BYTES:
        raise SedError(f"{path}: is over the limit of {MAX_BYTES // 10**6} MB; split it")
    # Label files hold too little prose to judge by, so sample next to none of it: the first
    # of these encodings that is valid wins.
    match = charset_normalizer.from_bytes(
        data,
        steps=1,
        chunk_size=4,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in (text := str(match)):
        raise NotLabels(
            f"{path}: holds NUL or other bytes that are not text in UTF-8, Windows-1252 or UTF-16 "
            "with a byte-order mark; save it as UTF-8 text (from a spreadsheet, as CSV)"
        )
    # Files that were joined together have byte-order marks in the middle.
    return re.sub(r"\r+\n?", "\n", text).replace("\ufeff", "").rstrip("\x1a")


@functools.lru_cache(4096)
def heading(text: str) -> tuple[str, float | None]:
    """A heading without case, punctuation or time unit, and that unit in seconds."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text).casefold())
    if len(words) > 1 and words[-1] in UNITS:
        return "".join(words[:-1]).removesuffix("in" * (words[-2] == "in")), UNITS[words[-1]]
    return "".join(words), None


@functools.lru_cache(64)
def _keys(headings: tuple[str, ...]) -> frozenset[str]:
    return frozenset(heading(text)[0] for text in headings) - {""}


@dataclass
class Table:
    """Rows that hold something, with their line numbers. `header` is empty if there is none."""

    path: Path
    separator: str
    header: list[str]
    rows: list[Row]

    def where(self, line: int) -> str:
        """The start of a message about a row."""
        return f"{self.path}, line {line}"

    def columns(self, spellings: Iterable[str]) -> list[int]:
        """The columns with these headings, in the order of the spellings."""
        keys = [heading(text)[0] for text in self.header]
        wanted = dict.fromkeys(heading(text)[0] for text in spellings)
        return [i for want in wanted if want in keys for i, key in enumerate(keys) if key == want]

    def column(self, spellings: Iterable[str]) -> int | None:
        """The column with the earliest of these spellings."""
        found = self.columns(spellings)
        for twin in found[1:]:
            same_name = self.header[twin].casefold() == self.header[found[0]].casefold()
            if same_name and any(cell(row, twin) != cell(row, found[0]) for _, row in self.rows):
                raise SedError(
                    f"{self.path}: two columns are headed {self.header[twin]!r}; rename one"
                )
        return found[0] if found else None

    def describe(self) -> str:
        """The columns, for a message."""
        return f"its columns are {listed(filter(None, self.header), 30)}"


def cell(row: list[str], column: int | None) -> str:
    """A cell's text, which is empty where the row is short or the column absent."""
    return row[column] if column is not None and column < len(row) else ""


def _separator(text: str, known: Collection[str]) -> str:
    """The separator that sets free the most headings and numbers near the top."""
    lines = [m[0] for m in itertools.islice(re.finditer(r"\S.*", text[:200_000]), TOP_ROWS)]

    def score(separator: str) -> float:
        total = 0.0
        for line in (line for line in lines if separator in line):
            cells = [part.strip(' "') for part in line.split(separator, 40)]
            numbers = sum(number(part) is not None for part in cells)
            names = 0 if numbers else sum(heading(part)[0] in known for part in cells)
            # Capped, since one cell may hold a long list of numbers.
            total += min(numbers, 2) + 3 * min(names, 2) + (0.5 if separator != " " else -0.5)
        return total

    present = [mark for mark in "\t;,| " if any(mark in line for line in lines)]
    return max(["\t", *present], key=score) if present not in ([], ["\t"]) else "\t"


def _split(path: Path, text: str, separator: str, quotes: bool = True) -> list[Row]:
    reader = csv.reader(
        io.StringIO(text),
        delimiter=separator,
        skipinitialspace=True,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
        strict=True,
    )
    rows, line = [], 1
    try:
        for raw in reader:
            cells = [part.strip() for part in raw]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append((line, cells))
            if reader.line_num > line and any("\t" in c and "\n" in c for c in raw):
                raise csv.Error("a quote takes in the next row")
            line = reader.line_num + 1
    except csv.Error as error:
        if quotes and separator == "\t":  # Audacity and Raven write quotes as plain characters.
            return _split(path, text, separator, quotes=False)
        cause = "a cell is too long" if "limit" in str(error) else "a quote is not closed"
        raise SedError(f"{path}, line {line}: {cause}; correct that row") from None
    return rows


def numbers_in(row: list[str]) -> int:
    """How many cells hold a number or a time."""
    return sum(number(text) is not None for text in row)


def _header_index(rows: list[Row], known: Collection[str]) -> int | None:
    """The row above the data with the most known headings, or failing that, as wide as the data."""
    best, most = None, 0
    for index, (_, row) in enumerate(rows[:TOP_ROWS]):
        numbers = numbers_in(row)
        if numbers >= 2:
            above = rows[index - 1][1] if index else []
            wide = len(above) >= len(row) and not numbers_in(above)
            if best is None and wide and not is_audio_name(above[0]):
                return index - 1
            break
        count = sum(heading(text)[0] in known for text in row)
        if count > most and len(row) > 1 and not any(map(is_audio_name, row)):
            best, most = index, count
    return best


def _is_comment(row: list[str]) -> bool:
    if len(row) == 1 and re.fullmatch(r"```\w*|[-=_*]{3,}", row[0]):
        return True  # A rule, or the fence around pasted text.
    if re.fullmatch(r"#([A-Z/0]+[!?]|N/A|#+)", row[0]) and len(row) > 1:
        return False  # A spreadsheet's error value, in a row of data.
    return row[0].startswith("#") and not is_audio_name(row[0]) and numbers_in(row[1:]) < 2


def load(path: Path, headings: Iterable[str] = (), text: str | None = None) -> Table:
    """Split a file into rows. `headings` are those to look for, to find the header."""
    text = read_text(path) if text is None else text
    known = _keys(tuple(headings))
    separator = _separator(text, known)
    rows = _split(path, text, separator)
    at = _header_index(rows, known) if known else None
    if at is not None and separator == " " and not known & _keys(tuple(rows[at][1])):
        at = None  # The words of a title.
    header = [] if at is None else rows[at][1]
    below = rows if at is None else rows[at + 1 :]
    table = Table(path, separator, header, [])
    for line, row in below:
        if row == header or _is_comment(row):
            continue
        if separator != "\t":
            row = [c[1:] if c[:1] == "'" and FORMULA.match(c) else c for c in row]
        table.rows.append((line, row))
    return table


def check_widths(table: Table) -> None:
    """Refuse a row that a stray separator has made longer than the header."""
    for line, row in table.rows if table.separator != "\t" and table.header else ():
        if len(row) > len(table.header):
            raise SedError(
                f"{table.where(line)}: has {len(row)} cells under {len(table.header)} headings; "
                f"put quotes around cells that hold {table.separator!r}, and head every column"
            )


def read_table(
    path: Path,
    required: Mapping[str, Sequence[str]],
    optional: Mapping[str, Sequence[str]] = {},
) -> list[tuple[int, dict[str, str]]]:
    """Each row's line number and cells, by canonical column. An absent optional cell is empty.

    The mappings give each canonical column's other accepted headings, best first. Times under a
    heading such as `onset (ms)` come back in seconds.
    """
    spellings = {name: (name, *others) for name, others in {**required, **optional}.items()}
    table = load(path, itertools.chain(*spellings.values()))
    if not table.header and table.rows and all(len(row) == 1 for _, row in table.rows):
        table.header = table.rows.pop(0)[1]
    columns = {name: table.column(others) for name, others in spellings.items()}
    if missing := [name for name in required if columns[name] is None]:
        found = table.describe() if table.header else "no header row was found"
        raise SedError(
            f"{path}: has no {missing[0]} column ({found}); head the columns {', '.join(required)}"
        )
    check_widths(table)
    for i in {i for i in columns.values() if i is not None}:
        if (unit := heading(table.header[i])[1]) and unit != 1:
            for _, row in table.rows:
                if (value := number(cell(row, i), unit)) is not None:
                    row[i] = f"{value:.9f}"
    return [(n, {name: cell(row, i) for name, i in columns.items()}) for n, row in table.rows]
