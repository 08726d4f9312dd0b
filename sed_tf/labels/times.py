"""Times as people write them."""

import re
import unicodedata
from collections.abc import Iterable

from sed_tf.errors import SedError

UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
}
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?")
_CLOCK = re.compile(r"(?:(\d{1,6}):(?=[0-5]?\d:))?(\d{1,6}):([0-5]?\d(?:[.,]\d*)?)")
# Thousands that cannot be decimals: set off by spaces, or with the other mark after them.
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '’])\d{3}(\1\d{3})*(?!\1)[.,]\d+|\d{1,3}([ '’]\d{3})+")
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_UNIT = re.compile(rf"(.*\d) ?({'|'.join(UNITS)})")
MAX_SECONDS = 1e9


def number(text: str, unit: float = 1.0) -> float | None:
    """The value of a number or clock time, or None. `unit` scales a bare number."""
    if not _NUMBER.fullmatch(text):
        text = " ".join(unicodedata.normalize("NFKC", text).lower().replace("−", "-").split())
        if clock := _CLOCK.fullmatch(text):
            minutes = int(clock[1] or 0) * 60 + int(clock[2])
            return round(minutes * 60 + float(clock[3].replace(",", ".")), 9)
        if named := _UNIT.fullmatch(text):
            text, unit = named[1], UNITS[named[2]]
        if grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped[1] or grouped[3][0], "")
        if not _NUMBER.fullmatch(text):
            return None
    value = float(text.replace(",", "."))
    return value if unit == 1 else round(value * unit, 9)


def parse_seconds(text: str, where: str, unit: float = 1.0) -> float:
    """Seconds from `1.5`, `1,5`, `mm:ss.f` or `h:mm:ss.f`. `where` starts the error message."""
    value = number(text, unit)
    if value is None:
        cause = f"{text[:40]!r} is not a time" if text else "a time is missing"
        raise SedError(f"{where}: {cause}; write seconds, mm:ss or h:mm:ss")
    if not 0 <= value < MAX_SECONDS:
        raise SedError(
            f"{where}: the time {text[:40]} is {'negative' if value < 0 else 'too large'}; "
            "count from the start of the recording"
        )
    return value + 0.0  # Turns -0.0 into 0.0.


def check_decimal_marks(path: object, cells: Iterable[tuple[int, str]], unit: float = 1.0) -> None:
    """Refuse `1,234` or `1.234` where the file gives reason to think that it means thousands."""
    has_decimals = False
    seen: dict[str, str] = {}
    doubtful: dict[str, tuple[int, str]] = {}
    for line, text in cells:
        if (at := max(text.rfind("."), text.rfind(","))) >= 0:
            seen.setdefault(text[at], text)
            if _EITHER.fullmatch(text):
                doubtful.setdefault(text[at], (line, text))
            else:
                has_decimals = True
    for mark, other in (",.", ".,"):
        if mark in doubtful and (other in seen or (unit < 1 and not has_decimals)):
            line, text = doubtful[mark]
            reason = f"also has {seen[other]}" if other in seen else "is in milliseconds"
            raise SedError(
                f"{path}, line {line}: {text} may be decimals or thousands, as the file "
                f"{reason}; save it with one decimal mark and no thousands separators"
            )
