"""JSON Lines, or a JSON list, with an object for each event."""

import contextlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from sed_tf.errors import LabelError
from sed_tf.labels.cells import Rows, Table, trimmed
from sed_tf.labels.text import NotLabels

Json = dict[str, Any]
_SPACE = re.compile(r"\s*")


def values(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """The items of a list or the values in a row of them, one at a time, each with its line."""
    decode = json.JSONDecoder().raw_decode
    at = counted = 0
    line, in_list, previous = 1, False, ""
    try:
        while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            line, counted, mark = line + text.count("\n", counted, at), at, text[at]
            if mark == ("]" if in_list else "["):
                at, in_list, previous = at + 1, not in_list, mark
            elif in_list and previous == "value":
                if mark != ",":
                    raise json.JSONDecodeError("Expecting ',' delimiter", text, at)
                at, previous = at + 1, mark
            else:
                value, at = decode(text, at)
                previous = "value"
                yield line, value
        if in_list:
            raise json.JSONDecodeError("The list is not closed", text, at)
    except (ValueError, RecursionError) as error:
        line, cause = getattr(error, "lineno", line), getattr(error, "msg", "too deep or long")
        raise NotLabels(
            f"{path}, line {line}: is not valid JSON ({cause}); export it again"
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
