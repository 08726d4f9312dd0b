"""FLAC: checking the header's length against the last frame."""

import dataclasses
import itertools
import re
from typing import Literal, NamedTuple

from sed_tf.audio.formats import tags
from sed_tf.audio.info import CUT_SHORT, JOINED, Part, wrong_length
from sed_tf.audio.sources import ByteView

_MAX_FRAME_BYTES = 1 << 18
_MAX_CANDIDATES = 64
_METADATA_BYTES = 1 << 14  # As much as an ordinary file has.
_STREAM_START, _SEARCH_BYTES = re.compile(rb"fLaC[\0\x80]\0\0\x22"), 1 << 22


def _checksum_holds(frame: bytes) -> bool:
    """Whether a frame's CRC-16 is right: (x + 1)(x^15 + x + 1) divides its bits.

    Big integers do this in microseconds, since x^15k = x^k + 1 where k is a power of two.
    """
    bits = int.from_bytes(frame)
    if bits.bit_count() % 2:
        return False
    while bits.bit_length() > 15:
        k = 1 << ((bits.bit_length() - 1) // 15).bit_length() - 1
        high = bits >> 15 * k
        bits = bits & (1 << 15 * k) - 1 ^ high ^ high << k
    return not bits


def _frame_end(frame: bytes, usual_samples: int) -> int:
    """The number of the sample after a frame, from its header (RFC 9639, section 9.1)."""
    ones = 8 - (~frame[4] & 0xFF).bit_length()  # The frame's number is coded as in UTF-8.
    number, after = frame[4] & 0x7F >> ones, 4 + max(ones, 1)
    for byte in frame[5:after]:
        number = number << 6 | byte & 0x3F
    code = frame[2] >> 4
    if code in (6, 7):
        samples = int.from_bytes(frame[after : after + code - 5]) + 1
    else:
        samples = 192 if code == 1 else 144 << code if code < 6 else 1 << code
    return (number if frame[1] & 1 else number * usual_samples) + samples


class _StreamInfo(NamedTuple):
    shortest_samples: int  # Of a frame.
    longest_samples: int
    largest_bytes: int  # Of a frame, or 0 if unknown.
    part: Part  # As stated. Its length is 0 if unknown.


def _stream_info(file: ByteView, start: int) -> _StreamInfo:
    """The STREAMINFO block (RFC 9639, section 8.2)."""
    data = file.at(start + 8, 18)
    packed = int.from_bytes(data[10:])
    rate, channels, bits = packed >> 44, (packed >> 41 & 7) + 1, (packed >> 36 & 31) + 1
    decoder: Literal["sndfile", "ffmpeg"] = "sndfile" if bits in (16, 24) else "ffmpeg"
    part = Part(decoder, file.pieces, rate, channels, packed % (1 << 36), f"PCM_{bits}")
    return _StreamInfo(
        int.from_bytes(data[:2]), int.from_bytes(data[2:4]), int.from_bytes(data[7:10]), part
    )


def _samples_held(file: ByteView, info: _StreamInfo) -> int | None:
    """The length by the last frame, or None if the file does not end with a whole one."""
    end = tags.end_of_stream(file)
    size = min(info.largest_bytes or _MAX_FRAME_BYTES, end)
    tail, fixed = file.at(end - size, size), info.shortest_samples == info.longest_samples
    for sync in (b"\xff\xf8", b"\xff\xf9")[:: 1 if fixed else -1]:
        position = len(tail) - 6
        for _ in range(_MAX_CANDIDATES):
            if (position := tail.rfind(sync, 0, max(position, 0))) < 0:
                break
            if _checksum_holds(tail[position:]):
                return _frame_end(tail[position:], info.longest_samples)
    return None


def _stream_starts(file: ByteView) -> list[int]:
    """Where each of several joined files begins."""
    return [
        position + match.start()
        for position in range(0, file.size, _SEARCH_BYTES)
        for match in _STREAM_START.finditer(file.at(position, _SEARCH_BYTES + 7))
    ]


def _measured(file: ByteView, stated: Part, held: int | None) -> Part:
    if held == stated.samples:
        return stated
    # libsndfile stops at the stated length, and refuses a damaged end.
    from sed_tf.audio.decoders import ffmpeg

    part = ffmpeg.describe(file, count=True)
    if part.samples == stated.samples:  # Other data follows the last frame.
        return stated
    if held is None:
        return dataclasses.replace(part, warnings=(CUT_SHORT,))
    return part.warn(wrong_length(stated.samples / part.sample_rate))


def find_parts(file: ByteView, start: int) -> list[Part]:
    """A part for the file, or for each of several that were joined."""
    info = _stream_info(file, start)
    stated, held = info.part, _samples_held(file, info)
    # Joined files of one length end as the first would, but are too large for its frames.
    frames = stated.samples // max(info.shortest_samples, 1) + 1
    too_large = info.largest_bytes and file.size - _METADATA_BYTES > frames * info.largest_bytes
    if (held != stated.samples or too_large) and len(starts := _stream_starts(file)) > 1:
        views = [file.view([range(*span)]) for span in itertools.pairwise([*starts, file.size])]
        return [part.warn(JOINED) for view in views for part in find_parts(view, 0)]
    return [_measured(file, stated, held)]
