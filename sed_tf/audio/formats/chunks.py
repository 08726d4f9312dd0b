"""WAV, RF64 and AIFF: where the samples really end.

A recorder that loses power leaves an old length in the header, and a WAV's length wraps at 4 GB.
"""

import re
import struct
from typing import NamedTuple

from sed_tf.audio.decoders import linear, sndfile
from sed_tf.audio.formats import tags
from sed_tf.audio.info import CUT_SHORT, JOINED, NO_LENGTH, UNKNOWN_BYTES, Part, wrong_length
from sed_tf.audio.sources import ByteView

_NAME = re.compile(rb"[A-Za-z_][\w ]{3}")
_SMALL_CHUNK = {
    "<": re.compile(rb"(?=[A-Za-z_][\w ]{3}...\x00)", re.DOTALL),
    ">": re.compile(rb"(?=[A-Za-z_][\w ]{3}\x00)"),
}
_METADATA = (b"LIST", b"id3 ", b"ID3 ", b"guan", b"wamd", b"bext", b"iXML", b"cue ", b"JUNK")
_MAX_METADATA_BYTES, _MAX_PADDING_BYTES = 1 << 20, 1 << 16
_MAX_CHUNKS = 1000
_PLAIN = {(1, 16): "i2", (1, 24): "i3", (3, 32): "f4"}  # By format tag and bits.


class _Header(NamedTuple):
    order: str  # "<" or ">", as in struct.
    data_start: int
    data_bytes: int
    size_field: range  # Where the length is stated.
    size_extra: int  # What the stated length counts besides the samples.
    file_end: int  # As stated.
    fmt: bytes = b""  # The start of a WAV's format chunk.


def _read_header(file: ByteView, start: int) -> _Header | None:
    opening, position, long_size, fmt = file.at(start, 8), start + 12, None, b""
    order = ">" if opening[:4] in (b"RIFX", b"FORM") else "<"
    file_end = start + 8 + struct.unpack(f"{order}I", opening[4:])[0]
    for _ in range(_MAX_CHUNKS):
        if len(head := file.at(position, 24)) < 8:
            break
        name, size = struct.unpack_from(f"{order}4sI", head)
        field = range(position + 4, position + 8)
        if name == b"fmt ":
            fmt = head[8:]
        elif name == b"ds64" and len(head) == 24:
            long_size = int.from_bytes(head[16:], "little"), range(position + 16, position + 24)
        elif name == b"data":
            size, field = long_size or (size, field)
            return _Header(order, position + 8, size, field, 0, file_end, fmt)
        elif name == b"SSND":
            extra = 8 + int.from_bytes(head[8:12])
            return _Header(
                order, position + 8 + extra, max(size - extra, 0), field, extra, file_end
            )
        position += 8 + size + size % 2
    return None


def _is_wav(file: ByteView, position: int) -> bool:
    head = file.at(position, 12)
    return head[:4] == b"RIFF" and head[8:] == b"WAVE"


def _after_metadata(file: ByteView, header: _Header, position: int, end: int) -> int | None:
    """Where the file ends or a joined WAV begins, if only metadata lies between here and there."""
    for _ in range(_MAX_CHUNKS):
        head = file.at(position, 9)
        if head[:1] == b"\0" and _NAME.match(head, 1):  # The pad byte after an odd length.
            position, head = position + 1, head[1:]
        if end - position < 8:
            return end
        if _is_wav(file, position):
            return position
        name, size = struct.unpack_from(f"{header.order}4sI", head)
        if tag_size := tags.size_at(file, position) * (name != b"ID3 "):
            position += tag_size
        elif _NAME.match(name) and position + 8 + size <= end:
            position += 8 + size
        elif name in _METADATA:  # It was cut short.
            return end
        else:
            padding = end - position <= _MAX_PADDING_BYTES
            return end if padding and not any(file.at(position, end - position)) else None
        if position == header.file_end and not _is_wav(file, position + position % 2):
            return end
    return None


def _metadata_start(file: ByteView, header: _Header, end: int) -> int:
    """The start of the chunks that run exactly to the end of the file, or that end."""
    first = max(end - _MAX_METADATA_BYTES, header.data_start)
    tail = file.at(first, end - first)
    starts = {len(tail)}
    for match in reversed(list(_SMALL_CHUNK[header.order].finditer(tail[:-1]))):
        if len(tail) - match.start() >= 8:
            (size,) = struct.unpack_from(f"{header.order}I", tail, match.start() + 4)
            if size and starts & {match.start() + 8 + size + pad for pad in (0, size % 2)}:
                starts.add(match.start())
    return first + min(starts)


def _extent(file: ByteView, header: _Header) -> tuple[int, int]:
    """The bytes of samples that the file holds, and where a joined file begins or this one ends."""
    if header.data_start + header.data_bytes == file.size:
        return header.data_bytes, file.size
    for stop in range(header.data_start + header.data_bytes, file.size + 1, 1 << 32):
        if following := _after_metadata(file, header, stop, file.size):
            return stop - header.data_start, following
    stop = _metadata_start(file, header, max(tags.end_of_stream(file), header.data_start))
    return max(min(stop, file.size) - header.data_start, 0), file.size


def _linear(header: _Header, held: int, rate: int, channels: int, encoding: str) -> Part:
    data = range(header.data_start, header.data_start + held)
    return Part("linear", (data,), rate, channels, held // (int(encoding[-1]) * channels), encoding)


def _plain_wav(header: _Header, held: int) -> Part | None:
    """The commonest WAVs. Opening one with libsndfile takes longer than reading a second of it."""
    if len(header.fmt) < 16:
        return None
    tag, channels, rate, _, width, bits = struct.unpack(f"{header.order}HHIIHH", header.fmt)
    if (encoding := _PLAIN.get((tag, bits))) and 0 < width * 8 == channels * bits:
        return _linear(header, held, rate, channels, header.order + encoding)
    return None


def _by_sndfile(file: ByteView, whole: range, header: _Header, held: int) -> Part | None:
    view, field = file.view([whole]), header.size_field
    if held != header.data_bytes:
        size = min(held + header.size_extra, UNKNOWN_BYTES)
        mended = size.to_bytes(len(field), "little" if header.order == "<" else "big")
        rest = range(field.stop, header.data_start + held)
        view = file.view([range(whole.start, field.start), mended, rest])
    with sndfile.opened(view) as sound:
        rate, channels = sound.samplerate, sound.channels
        if encoding := linear.ENCODINGS.get(sound.subtype):
            order = {"LITTLE": "<", "BIG": ">"}.get(sound.endian, header.order)
            return _linear(header, held, rate, channels, order + encoding)
        if sound.subtype.startswith("MPEG"):  # libsndfile would guess its length.
            return None
        return Part("sndfile", view.pieces, rate, channels, sound.frames, sound.subtype)


def _with_warning(part: Part, header: _Header, held: int) -> Part:
    if held == header.data_bytes:
        return part
    if header.data_bytes > held:
        return part.warn(NO_LENGTH if header.data_bytes >= UNKNOWN_BYTES else CUT_SHORT)
    stated = header.data_bytes / held * part.samples / max(part.sample_rate, 1)
    return part.warn(wrong_length(stated))


def find_parts(file: ByteView, start: int) -> list[Part]:
    """A part for the file, and for each WAV joined to it. Empty if FFmpeg should read it."""
    parts: list[Part] = []
    while start < file.size and (header := _read_header(file, start)):
        held, end = _extent(file, header)
        part = _plain_wav(header, held) or _by_sndfile(file, range(start, end), header, held)
        if not part:
            return []
        part = _with_warning(part, header, held)
        parts.append(part.warn(JOINED) if parts else part)
        start = end
    return parts
