"""JSON Lines, or a JSON list, with an object for each event."""

import contextlib
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from sed_tf.errors import LabelError
from sed_tf.labels.cells import Rows, Table, trimmed
from sed_tf.labels.text import BLOCK_CHARACTERS, NotLabels, TextFile

Json = dict[str, Any]
_MARK = re.compile(r"\S")


class _Scanner:
    """Reads JSON from a file, holding little more of it than the value at hand."""

    def __init__(self, file: TextFile) -> None:
        self._blocks = file.blocks(longest_line=0)
        self._decode = json.JSONDecoder().raw_decode
        self._text, self._at, self.line = "", 0, 1

    def _read_more(self) -> bool:
        """Double the text that is left, unless the file has ended."""
        left = self._text[self._at :]
        more = "".join(itertools.islice(self._blocks, len(left) // BLOCK_CHARACTERS + 1))
        if more:
            self._text, self._at = left + more, 0
        return bool(more)

    def _move(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to

    def peek(self) -> str:
        """The next character that is not a space, which is empty at the end."""
        while not (mark := _MARK.search(self._text, self._at)):
            self._move(len(self._text))
            if not self._read_more():
                return ""
        self._move(mark.start())
        return mark[0]

    def take(self, mark: str) -> bool:
        """Pass over a mark if it comes next."""
        found = self.peek() == mark
        self._at += found
        return found

    def value(self) -> tuple[int, Any]:
        """The next value, with its line."""
        self.peek()
        while True:  # Until the text at hand holds all of it.
            try:
                value, end = self._decode(self._text, self._at)
                break
            except json.JSONDecodeError as error:
                cut_off = error.pos > len(self._text) - 20 or "Unterminated" in error.msg
                if not (cut_off and self._read_more()):
                    self._move(error.pos)
                    raise
        line = self.line
        self._move(end)
        return line, value


def values(file: TextFile) -> Iterator[tuple[int, Any]]:
    """The items of a list or the values in a row of them, one at a time, each with its line."""
    scanner = _Scanner(file)
    try:
        while scanner.peek():
            if not scanner.take("["):
                yield scanner.value()
                continue
            while not scanner.take("]"):
                yield scanner.value()
                if not scanner.take(",") and scanner.peek() != "]":
                    raise json.JSONDecodeError("Expecting ',' or ']'", "", 0)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "too deep or long")
        raise NotLabels(
            f"{file.path}, line {scanner.line}: is not valid JSON ({cause}); export it again"
        ) from None


@contextlib.contextmanager
def laid_out_as(tool: str, where: object) -> Iterator[None]:
    """Turn the errors that a missing or mistyped field causes into one that users can act on."""
    try:
        yield
    except (AttributeError, TypeError, LookupError, ValueError, RecursionError) as error:
        cause = f" ({error} is missing)" if isinstance(error, KeyError) else ""
        raise LabelError(
            f"{where}: is not laid out as {tool} does{cause}; export it again"
        ) from None


def as_table(source: object, items: Callable[[], Iterable[tuple[int, Any]]]) -> Table:
    """Objects as rows under their keys, so that they are read like any table."""
    keys: dict[str, None] = {}
    for _, item in items():
        if not isinstance(item, dict):
            raise NotLabels(f"{source}: holds no labels in a known form; give an object per event")
        keys.update(dict.fromkeys(item))
    header = (
        list(keys) if set(keys) - {"filename"} else ["filename", "onset", "offset", "event_label"]
    )
    rows = Rows(
        lambda: (
            (line, row)
            for line, item in items()
            if (row := trimmed(cell_text(item.get(key)) for key in header))
        )
    )
    return Table(str(source), [str(key) for key in header], rows)


def cell_text(value: Any) -> str:
    """A value as a table's cell would hold it."""
    if isinstance(value, list | tuple | set):
        return ";".join(map(cell_text, value))
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return "" if value is None or value != value else str(value)
