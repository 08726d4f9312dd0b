"""Time zones, and elapsed time across changes of the clocks.

A datetime with no zone is the reading of a clock that never changes for daylight saving.
"""

import re
import zoneinfo
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from sed_tf.errors import SettingError

MICROSECONDS = 1_000_000  # In a second.
_OFFSET = re.compile(r"(?:UTC|GMT)?(?:([+-])(0?\d|1[0-4])(?::?([0-5]\d))?)|UTC|GMT|Z", re.I)


def fixed_zone(text: str) -> timezone | None:
    """The zone that text such as UTC, UTC+2, +0530 or -07:00 means, or None."""
    if not (match := _OFFSET.fullmatch(text.replace(" ", ""))):
        return None
    sign, hours, minutes = match.groups("0")
    offset = timedelta(hours=int(hours), minutes=int(minutes))
    return timezone(-offset if sign == "-" else offset)


def parse_zone(text: str, setting: str) -> tzinfo:
    """A fixed offset, or a zone such as Europe/Helsinki. `setting` is named in the error."""
    if zone := fixed_zone(text):
        return zone
    # Abbreviations are refused: several places share them, and only some imply summer time.
    places = {name.casefold(): name for name in zoneinfo.available_timezones() if "/" in name}
    if place := places.get(text.strip().replace(" ", "_").casefold()):
        return zoneinfo.ZoneInfo(place)
    raise SettingError(
        f"{setting}={text} is not a time zone; give a place such as Europe/Helsinki, "
        "or a fixed offset such as UTC or UTC+2"
    )


def after(start: datetime, seconds: float) -> datetime:
    """The clock time when `seconds` have passed, in the zone of `start`."""
    elapsed = timedelta(seconds=seconds)
    if start.tzinfo is None:
        return start + elapsed
    return (start.astimezone(UTC) + elapsed).astimezone(start.tzinfo)


def clock_hours(start: datetime, length: int) -> Iterator[tuple[int, datetime]]:
    """Cut `length` microseconds into pieces that each lie within one hour of the clock.

    Yields each piece's start: in microseconds from `start`, and as a clock time.
    """
    elapsed, now = 0, start
    while True:
        yield elapsed, now
        to_minute = (60 - now.second) * MICROSECONDS - now.microsecond
        step = min(to_minute + (59 - now.minute) * 60 * MICROSECONDS, length - elapsed)
        # A few zones change their clocks part of the way through an hour.
        if now.tzinfo and after(now, (step - 1) / MICROSECONDS).utcoffset() != now.utcoffset():
            step = to_minute
        if (elapsed := elapsed + step) >= length:
            return
        now = after(now, step / MICROSECONDS)
