"""Start times in file names."""

import contextlib
import re
from datetime import datetime, timedelta

from sed_tf.clock.zones import fixed_zone
from sed_tf.errors import SettingError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CODES = {
    **dict.fromkeys("ymdHMS", r"\d\d"),
    "Y": r"\d{4}",
    "j": r"\d{3}",
    "f": r"\d{1,6}",
    "b": f"(?i:{'|'.join(_MONTHS)})",
    "z": r"Z|[+-]\d\d:?\d\d",
}
# The time is in the file's own name, as a folder's time is that of its first recording at best.
# After an underscore, "-0700" is more often the time at which a recording ends than an offset.
USUAL = re.compile(
    r"(?<!\d)(?P<Y>(?:19|20)\d\d)[-_./]?(?P<m>\d\d)[-_./]?(?P<d>\d\d)(?:(?P<iso>T)|[-_ $./]{0,2})"
    r"(?P<H>\d\d)[-_.:h]?(?P<M>\d\d)[-_.:m]?(?P<S>\d\d)(?:\.(?P<f>\d{1,6}))?(?!\d)"
    r"(?:_?(?P<z>(?:Z|UTC)(?![A-Za-z\d+-])|(?(iso)[+-]\d\d:?\d\d(?!\d)|(?!))))?(?=[^/]*$)"
)


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """The expression for a pattern of strftime codes, in which `*` stands for any text."""
    pieces = re.findall(r"%.?|.", pattern)
    codes = [piece[1:] for piece in pieces if piece[0] == "%" and piece != "%%"]
    if wrong := [code for code in codes if code not in _CODES or codes.count(code) > 1]:
        raise SettingError(
            f"time_pattern={pattern} cannot have %{wrong[0]} there; "
            f"use each of {' '.join('%' + code for code in _CODES)} once at most"
        )
    has_day = "j" in codes or ("d" in codes and {"m", "b"} & set(codes))
    if not ({"Y", "y"} & set(codes) and has_day and "H" in codes):
        raise SettingError(
            f"time_pattern={pattern} lacks the year, month, day or hour; "
            "write it as in %d.%m.%Y_%H%M, or give the times in a table with recordings=FILE"
        )
    special = {"*": ".*?", "%%": "%"} | {f"%{c}": f"(?P<{c}>{_CODES[c]})" for c in codes}
    expression = "".join(special.get(piece) or re.escape(piece) for piece in pieces)
    # A match never starts or ends inside a longer number.
    edge = r"(?:(?<!\d)|(?!\d))"
    return re.compile(edge + expression + edge)


def _time(fields: dict[str, str]) -> datetime:
    year = int(fields.get("Y") or "20" + fields["y"])
    if "j" in fields:
        day = datetime(year, 1, 1) + timedelta(int(fields["j"]) - 1)
        if day.year != year:
            raise ValueError("no such day")
        month, date = day.month, day.day
    else:
        month = int(fields.get("m") or _MONTHS.index(fields["b"].lower()) + 1)
        date = int(fields["d"])
    hour, minute, second = int(fields["H"]), int(fields.get("M", 0)), int(fields.get("S", 0))
    zone = fixed_zone(fields["z"]) if fields.get("z") else None
    fraction = int((fields.get("f") or "").ljust(6, "0"))
    return datetime(year, month, date, hour, minute, second, fraction, zone)


def time_in_name(name: str, pattern: re.Pattern[str] = USUAL) -> datetime | None:
    """The first time in a name or path, with a zone if it gives one. None if there is none."""
    path, position = name.replace("\\", "/"), 0
    while match := pattern.search(path, position):
        with contextlib.suppress(ValueError):  # A serial number can look like a date.
            return _time(match.groupdict())
        position = match.start() + 1
    return None


def before_time(file: str) -> str:
    """What stands before the time in a name such as SITE_20240501_053000.wav."""
    match = USUAL.search(file)
    return file[: match.start()].rstrip("-_ .") if match else ""
