"""Keeping users' text from being run as a formula when a table is opened in a spreadsheet."""

import csv
import re
from collections.abc import Iterable
from typing import IO

_FORMULA = re.compile(r"'*[=+\-@]")
# YouTube's ids may start with a dash, and DCASE's tools must find them in a TSV as they are.
# Such a name calls nothing in a spreadsheet.
_PLAIN_NAME = re.compile(r"-[\w./#-]*")


def guarded(text: str, separator: str = "\t") -> str:
    """A cell, behind an apostrophe if a spreadsheet would run it."""
    if not _FORMULA.match(text) or (separator == "\t" and _PLAIN_NAME.fullmatch(text)):
        return text
    return "'" + text


def unguarded(text: str) -> str:
    """A cell without the apostrophe that `guarded` put before it."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_rows(stream: IO[str], rows: Iterable[Iterable[object]], separator: str = "\t") -> None:
    """Write rows as TSV or CSV, with their text guarded."""
    csv.writer(stream, delimiter=separator, lineterminator="\n").writerows(
        [guarded(cell, separator) if isinstance(cell, str) else cell for cell in row]
        for row in rows
    )
