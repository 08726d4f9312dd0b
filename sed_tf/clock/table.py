"""The user's table of recordings: each one's start, site or length."""

import contextlib
import math
import re
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from sed_tf import storage
from sed_tf.clock.zones import fixed_zone
from sed_tf.errors import LabelError
from sed_tf.labels import headings, tables
from sed_tf.labels.cells import NO_VALUE, cell
from sed_tf.labels.names import NameIndex
from sed_tf.labels.times import number

_COLUMNS = {
    "start": ("start time", "start date time", "date time", "timestamp", "recording start", "time"),
    "date": ("start date", "day"),
    "time_zone": ("zone", "tz", "utc offset"),
    "site": ("station", "location"),
    "seconds": ("duration", "length", "recorded"),
}
_TYPED = re.compile(
    r"(\d{1,4})([-/.])(\d\d?)\2(\d{1,4})[T ,]+(\d\d?)[:.](\d\d)(?:[:.](\d\d)(?:[.,](\d+))?)?"
    r" *([AP]M)? *(.*)",
    re.IGNORECASE,
)


class Row(NamedTuple):
    """What the table says of a recording. `zone` is the text of its zone, if it has that column."""

    where: str = ""
    start: datetime | None = None
    zone: str = ""
    site: str = ""
    seconds: float | None = None


def _day_first(texts: Iterable[str]) -> bool | None:
    """Whether dates that end with the year start with the day. None if they do not show it."""
    dates = [match for match in map(_TYPED.fullmatch, texts) if match and len(match[4]) == 4]
    day_first = any(match[2] == "." or int(match[1]) > 12 for match in dates)
    month_first = any(int(match[3]) > 12 for match in dates)
    return None if day_first == month_first else day_first


def _start(text: str, day_first: bool | None, where: str) -> datetime:
    with contextlib.suppress(ValueError):
        if re.match(r"\d{8}[T_ ]\d{4}", text):
            return datetime.fromisoformat(text)
        if match := _TYPED.fullmatch(text):
            return _typed(match, day_first, where)
    raise LabelError(f"{where}: {text!r} is not a date and time; write it as 2024-05-01 05:30:00")


def _typed(match: re.Match[str], day_first: bool | None, where: str) -> datetime:
    first, _, middle, last, hour, minute, second, fraction, half, offset = match.groups("")
    if len(first) == 4:
        year, month, day = first, middle, last
    elif len(last) == 4 and day_first is not None:
        year, month, day = (last, middle, first) if day_first else (last, first, middle)
    else:
        raise LabelError(
            f"{where}: in {match[0]!r} the order of day, month and year is unclear; "
            "write dates as 2024-05-01"
        )
    zone = fixed_zone(offset)
    if offset and not zone:
        raise ValueError("unknown zone")
    hours = int(hour) % 12 + 12 * (half.upper() == "PM") if half else int(hour)
    time = hours, int(minute), int(second or 0), int(fraction[:6].ljust(6, "0"))
    return datetime(int(year), int(month), int(day), *time, tzinfo=zone)


def _seconds(text: str, where: str) -> float:
    if (seconds := number(text)) is None or not 0 <= seconds < math.inf:
        raise LabelError(f"{where}: {text!r} is not a length; write a number of seconds")
    return seconds


def _cells(given: str) -> list[tuple[str, dict[str, str]]]:
    """Where each row stands, and its cells by column, with the date joined to the start."""
    path = storage.as_path(given)
    table, at = tables.load_columns(path, {"filename": headings.FILES}, _COLUMNS)
    if at["start"] is at["date"] is at["site"] is at["seconds"] is None:
        raise LabelError(f"{given}: has no start, site or seconds column; {table.describe()}")
    if (length := at["seconds"]) is not None:
        unit = headings.heading(table.header[length]).unit
        if not "seconds".startswith(unit.removesuffix("s")):
            raise LabelError(f"{given}: has lengths in {unit}; give them in seconds")
    rows = []
    for line, row in table.checked_rows():
        texts = {name: cell(row, column) for name, column in at.items()}
        cells = {name: "" if t.lower() in NO_VALUE else t for name, t in texts.items()}
        if not re.match(r"\d{4}[-/]|\d+[-/.]\d+[-/.]\d{4}|\d{8}", cells["start"]):
            cells["start"] = f"{cells['date']} {cells['start']}".strip()
        rows.append((f"{given}, line {line}", cells))
    return rows


def read_recordings(given: str, names: Iterable[str]) -> dict[str, Row]:
    """The rows of the table at `given`, by which of `names` each is for.

    A row for a file applies to all its channels.
    """
    cells = _cells(given)
    day_first = _day_first(row["start"] for _, row in cells)
    index = NameIndex(names, by_channel=True)
    matched = index.match(given, {row["filename"]: where for where, row in cells})
    rows: dict[str, Row] = {}
    for where, text in cells:
        start = _start(text["start"], day_first, where) if text["start"] else None
        seconds = _seconds(text["seconds"], where) if text["seconds"] else None
        row = Row(where, start, text["time_zone"], text["site"], seconds)
        for name in index.expand(matched[text["filename"]]) if text["filename"] in matched else ():
            if rows.setdefault(name, row)[1:] != row[1:]:
                raise LabelError(f"{where}: {text['filename']} has an earlier row too; keep one")
    return rows
