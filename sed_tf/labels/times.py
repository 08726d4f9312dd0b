"""Times as people write them."""

import re
import unicodedata

from sed_tf.errors import LabelError

UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
}
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?")
_CLOCK = re.compile(r"(?:(\d{1,6}):(?=[0-5]?\d:))?(\d{1,6}):([0-5]?\d(?:[.,]\d*)?)")
# Thousands that cannot be decimals: set off by spaces, or with the other mark after them.
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '’])\d{3}(\1\d{3})*(?!\1)[.,]\d+|\d{1,3}([ '’]\d{3})+")
_PLAIN = re.compile(r"\d{1,9}\.\d{4,}")
_POINTED = re.compile(r"\d{1,9}\.\d+")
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
        raise LabelError(f"{where}: {cause}; write seconds, mm:ss or h:mm:ss")
    if not 0 <= value < MAX_SECONDS:
        raise LabelError(
            f"{where}: the time {text[:40]} is {'negative' if value < 0 else 'too large'}; "
            "count from the start of the recording"
        )
    return value + 0.0  # Turns -0.0 into 0.0.


class TimeReader:
    """Parses the times of one table, and watches for thousands that could pass for decimals."""

    def __init__(self, source: object) -> None:
        self._source = source
        # Times recur, so remembering them saves both parsing and memory.
        self._parsed: dict[str | tuple[str, float], float] = {}
        self._marks: dict[str, str] = {}
        self._doubtful: dict[str, tuple[int, str]] = {}
        self._has_decimals = self._small_unit = False
        self._settled: re.Pattern[str] | None = None  # Times from which no more can be learned.

    def seconds(self, text: str, line: int, unit: float = 1.0) -> float:
        """The time in a cell, in seconds. `unit` scales a bare number."""
        key = text if unit == 1 else (text, unit)
        value = self._parsed.get(key)
        if value is None:
            if len(self._parsed) > 100_000:
                self._parsed.clear()
            if unit == 1 and self._settled and self._settled.fullmatch(text):
                value = float(text)
            else:
                self._note(text, line, unit)
                value = parse_seconds(text, f"{self._source}, line {line}", unit)
            self._parsed[key] = value
        return value

    def _note(self, text: str, line: int, unit: float) -> None:
        if (at := max(text.rfind("."), text.rfind(","))) < 0:
            return
        self._marks.setdefault(text[at], text)
        if len(text) - at == 4 and _EITHER.fullmatch(text):
            self._doubtful.setdefault(text[at], (line, text))
            self._small_unit |= unit < 1
        else:
            self._has_decimals = True
        if self._has_decimals and "." in self._marks:
            self._settled = _POINTED if "." in self._doubtful else _PLAIN

    def check(self) -> None:
        """Refuse `1,234` or `1.234` if the times so far suggest that it means thousands."""
        for mark, other in ((",", "."), (".", ",")):
            mixed = other in self._marks
            if mark in self._doubtful and (mixed or (self._small_unit and not self._has_decimals)):
                line, text = self._doubtful[mark]
                reason = f"also has {self._marks[other]}" if mixed else "counts in small units"
                raise LabelError(
                    f"{self._source}, line {line}: {text} may be decimals or thousands, as the "
                    f"file {reason}; save it with one decimal mark and no thousands separators"
                )
