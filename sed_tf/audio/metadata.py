"""What a field recorder wrote into its file: GUANO, or AudioMoth's comment."""

import contextlib
import datetime
import re
from collections.abc import Iterator
from typing import NamedTuple

from sed_tf.audio.pauses import Pauses, find_pauses
from sed_tf.audio.sources import ByteView, Source, name_of, opened

TRIGGERED_NAME = re.compile(r"(?<!\d)\d{6}T\.(\w+)(#\d+)?$", re.IGNORECASE)  # As AudioMoth gives.
_YEARS = range(1900, 2100)  # Programs write the year 1 or 9999 for a time that they lack.
_MAX_CHUNKS = 100
_MAX_CHUNK_BYTES = 1 << 20
_TAG_BYTES = 1 << 16  # Converters copy a WAV's comment to the tags at the start of other formats.
_GUANO_FIELD = re.compile(rb"^[ \t]*(Timestamp|TE)[ \t]*:([^\r\n\0]*)", re.MULTILINE)
_AUDIOMOTH = re.compile(
    rb"Recorded at (\d\d:\d\d:\d\d) (\d\d)/(\d\d)/(\d{4}) \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)"
)


class Metadata(NamedTuple):
    """A recorder's notes on one file.

    Attributes:
        start: In ISO 8601, with the offset from UTC if the recorder gave one. Empty if not noted.
        time_expansion: How many seconds of the file make a second of real time.
        pauses: Where a triggered AudioMoth left quiet time out.
    """

    start: str = ""
    time_expansion: float = 1.0
    pauses: Pauses = ()


def _texts(file: ByteView) -> Iterator[bytes]:
    """The parts of a file that may hold a recorder's notes."""
    if file.at(0, 4) not in (b"RIFF", b"RF64"):
        yield file.at(0, _TAG_BYTES)
        return
    position, long_size = 12, None
    for _ in range(_MAX_CHUNKS):
        if len(head := file.at(position, 24)) < 8:
            return
        name, size = head[:4], int.from_bytes(head[4:8], "little")
        if name in (b"guan", b"LIST"):
            yield file.at(position + 8, min(size, _MAX_CHUNK_BYTES))
        elif name == b"ds64":
            long_size = int.from_bytes(head[16:], "little")
        elif name == b"data":
            size = long_size or size
        position += 8 + size
        if size % 2 and file.at(position, 1) == b"\0":  # Some programs leave out the pad byte.
            position += 1


def _guano(text: bytes) -> dict[bytes, str]:
    fields = _GUANO_FIELD.findall(text.partition(b"GUANO|Version")[2])
    return {key: value.decode("ascii", "replace").strip() for key, value in fields}


def _audiomoth(text: bytes) -> str:
    if not (match := _AUDIOMOTH.search(text)):
        return ""
    time, day, month, year, sign, hours, minutes = (part.decode() for part in match.groups(b""))
    return f"{year}-{month}-{day}T{time}{sign or '+'}{hours:0>2}:{minutes:0>2}"


def read_metadata(source: Source) -> Metadata:
    """A recorder's notes on a file. GUANO's start comes before AudioMoth's."""
    with opened(source) as file:
        text = b"\n".join(_texts(file))
        # Finding pauses reads the whole file, so only its name or comment can call for that.
        triggered = TRIGGERED_NAME.search(name_of(source)) or b"threshold" in text
        pauses = find_pauses(file) if triggered and file.at(0, 4) == b"RIFF" else ()
    guano = _guano(text)
    factor = re.fullmatch(r"[1-9]\d{0,2}(\.\d+)?", guano.get(b"TE", ""))
    expansion = float(factor[0]) if factor else 1.0
    for start in filter(None, (guano.get(b"Timestamp"), _audiomoth(text))):
        with contextlib.suppress(ValueError):  # A damaged time counts as none.
            if (time := datetime.datetime.fromisoformat(start)).year in _YEARS:
                return Metadata(time.isoformat(), expansion, pauses)
    return Metadata("", expansion, pauses)
