"""MP3: counting the frames, finding where files were joined, and seeking.

libsndfile stops at the length in the first Xing header, or else at a guess from the first frame.
"""

import dataclasses
import functools
import itertools
import re
from collections.abc import Generator, Iterator
from typing import NamedTuple

from sed_tf.audio.decoders import sndfile
from sed_tf.audio.formats import tags
from sed_tf.audio.info import CUT_SHORT, JOINED, Part, wrong_length
from sed_tf.audio.mixing import Samples
from sed_tf.audio.sources import ByteView, Piece

_KILOBITS = {  # By whether the version is MPEG-1, and the layer.
    (True, 3): (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    (True, 2): (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    (False, 3): (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
    (False, 2): (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
}
_SYNC_OR_TAG = re.compile(rb"\xff[\xe2-\xe5\xf2-\xf5\xfa-\xfd]|ID3[\x02-\x04]|APETAGEX")
_WINDOW_BYTES = 1 << 20
_PADDING = bytes(1 << 16)
_DECODER_DELAY_SAMPLES = 529
_LEAD_IN_FRAMES = 28  # Enough to refill the bit reservoir at the lowest bit rate.
_SEEK_POINT_FRAMES = 256


class _Frame(NamedTuple):
    size: int
    samples: int
    shape: tuple[int, int, int]  # Layer, sample rate and channels.
    xing_offset: int  # Where a Xing header would be.


@functools.lru_cache(4096)
def _frame(head: bytes) -> _Frame | None:
    """A frame's header from its four bytes, or None if they are not one."""
    if len(head) < 4 or head[0] != 0xFF or head[1] < 0xE0:
        return None
    version, layer = head[1] >> 3 & 3, 4 - (head[1] >> 1 & 3)
    bit_rate, rate_index, channels = head[2] >> 4, head[2] >> 2 & 3, 1 if head[3] >= 0xC0 else 2
    if version == 1 or layer not in (2, 3) or bit_rate in (0, 15) or rate_index == 3:
        return None
    mpeg1 = version == 3
    rate = (44100, 48000, 32000)[rate_index] >> {3: 0, 2: 1, 0: 2}[version]
    samples = 1152 if mpeg1 or layer == 2 else 576
    size = samples * 125 * _KILOBITS[mpeg1, layer][bit_rate - 1] // rate + (head[2] >> 1 & 1)
    side_info = (17, 32)[channels - 1] if mpeg1 else (9, 17)[channels - 1]
    return _Frame(size, samples, (layer, rate, channels), 4 + side_info)


def starts_stream(file: ByteView, position: int) -> bool:
    """Whether three like frames start here, or fewer that end the file."""
    shapes = set()
    for _ in range(3):
        if not (frame := _frame(file.at(position, 4))):
            return False
        shapes.add(frame.shape)
        if (position := position + frame.size) == file.size:
            break
    return len(shapes) == 1


@dataclasses.dataclass
class _Stream:
    """The frames of one file that may have been joined to others."""

    first: _Frame
    runs: list[range]
    count_at: int | None = None  # Where a Xing header states the number of frames.
    stated_frames: int = 0
    stated_bytes: int = 0
    delay_samples: int = 0  # What libsndfile drops from the start.
    frames: int = 0
    damaged: bool = False

    @classmethod
    def at(cls, file: ByteView, position: int, first: _Frame) -> "_Stream":
        stream, xing = cls(first, []), file.at(position + first.xing_offset, 16)
        if xing[:4] in (b"Xing", b"Info") and len(xing) == 16:
            stream.frames = -1  # The Xing frame holds no sound.
            if xing[7] & 1:
                stream.count_at = position + first.xing_offset + 8
                stream.stated_frames = int.from_bytes(xing[8:12])
                stream.stated_bytes = int.from_bytes(xing[12:]) if xing[7] & 2 else 0
                # The encoder's own delay is in LAME's tag, after the fields that the flags list.
                sizes = (size for bit, size in enumerate((4, 4, 100, 4)) if xing[7] >> bit & 1)
                encoder_delay = int.from_bytes(file.at(stream.count_at + sum(sizes) + 21, 2)) >> 4
                stream.delay_samples = encoder_delay + _DECODER_DELAY_SAMPLES
        return stream


def _extend(file: ByteView, stream: _Stream, start: int, end: int) -> int:
    """Add the unbroken run of frames at `start` to a stream, and return where it ends."""
    position, shape = start, stream.first.shape
    while True:
        window, offset, count = file.at(position, min(_WINDOW_BYTES, end - position)), 0, 0
        while (frame := _frame(window[offset : offset + 4])) and frame.shape == shape:
            xing = offset + frame.xing_offset
            joined = window[xing : xing + 4] in (b"Xing", b"Info") and position + offset > start
            if joined or offset + frame.size > len(window):
                break
            offset, count = offset + frame.size, count + 1
        if not count:
            break
        position, stream.frames = position + offset, stream.frames + count
    stream.runs.append(range(start, position))
    return position


def _next_frame(file: ByteView, position: int, end: int) -> tuple[int, int]:
    """Where frames go on after tags or damage, and how many bytes of damage lie before that."""
    damage = 0
    while position < end and not starts_stream(file, position):
        if size := tags.size_at(file, position):
            position += size
            continue
        window = file.at(position, min(1 << 14, end - position))
        match = _SYNC_OR_TAG.search(window, 1)
        skipped = match.start() if match else max(len(window) - 8, 1)
        position, damage = position + skipped, damage + skipped
    return position, damage


def _streams(file: ByteView, position: int, end: int) -> list[_Stream]:
    streams: list[_Stream] = []
    while True:
        position, damage = _next_frame(file, position, end)
        first = _frame(file.at(position, 4))
        if position >= end or not first or position + first.size > end:
            return streams
        stream = _Stream.at(file, position, first)
        if streams and not stream.frames and first.shape == streams[-1].first.shape:
            stream = streams[-1]
            stream.damaged |= damage >= first.size
        else:
            streams.append(stream)
        position = _extend(file, stream, position, end)


def _describe(file: ByteView, stream: _Stream) -> Part:
    pieces: list[Piece] = [*stream.runs]
    if stream.count_at is None:
        # Bytes that are never read, so that libsndfile's guess from the size is not too short.
        runs_bytes = sum(map(len, stream.runs))
        spare = (stream.frames + 2) * (stream.first.size + 1) - runs_bytes
        pieces += [_PADDING] * (spare // len(_PADDING) + 1)
    elif stream.frames != stream.stated_frames:
        run, at = stream.runs[0], stream.count_at
        pieces[:1] = range(run.start, at), stream.frames.to_bytes(4), range(at + 4, run.stop)
    part = sndfile.describe(file.view(pieces))
    samples = min(part.samples, stream.frames * stream.first.samples)
    part = dataclasses.replace(part, samples=samples)
    if stream.damaged:
        part = part.warn("has lost frames in the middle, so later times may be early")
    if stream.frames < stream.stated_frames - 1:
        return part.warn(CUT_SHORT)
    if stream.count_at and stream.frames > stream.stated_frames + 1:
        stated = stream.stated_frames * stream.first.samples / part.sample_rate
        return part.warn(wrong_length(stated))
    return part


def find_parts(file: ByteView, start: int) -> list[Part]:
    """A part for each MP3 in the file. Empty if FFmpeg should read it."""
    end = tags.end_of_stream(file)
    if first := _frame(file.at(start, 4)):
        stream = _Stream.at(file, start, first)
        if stream.stated_frames and stream.stated_bytes == end - start:
            return [sndfile.describe(file.view([range(start, end)]))]
    streams = [stream for stream in _streams(file, start, end) if stream.frames > 0]
    parts = [_describe(file, stream) for stream in streams]
    return [part.warn(JOINED) for part in parts] if parts[1:] else parts


def _frames(view: ByteView, position: int, shape: tuple[int, int, int]) -> Iterator[range]:
    """Where each frame lies, from the one at `position` on."""
    while position < view.size:
        window, offset = view.at(position, 1 << 15), 0
        while (frame := _frame(window[offset : offset + 4])) and frame.shape == shape:
            yield range(position + offset, position + offset + frame.size)
            offset += frame.size
        position = position + offset if offset else _next_frame(view, position + 1, view.size)[0]


def excerpt(view: ByteView, part: Part, start: int, stop: int) -> Generator[Samples, None, None]:
    """Blocks [samples, channels] from `start` to `stop` of a part that `find_parts` gave.

    libsndfile would go through the file for every excerpt, and print errors for valid frames.
    """
    from sed_tf.audio.decoders import ffmpeg

    first = _frame(view.at(0, 4))
    assert first
    stream, points = _Stream.at(view, 0, first), part.seek_points
    points[0] = first.size if stream.frames < 0 else 0
    wanted = max((start + stream.delay_samples) // first.samples - _LEAD_IN_FRAMES, 0)
    known = min(wanted // _SEEK_POINT_FRAMES, len(points) - 1) * _SEEK_POINT_FRAMES
    frames = _frames(view, points[known], first.shape)
    for number, frame in zip(range(known, wanted), frames, strict=False):
        if not number % _SEEK_POINT_FRAMES:
            points[number] = frame.start
    position, stop = wanted * first.samples - stream.delay_samples, min(stop, part.samples)
    needed = itertools.islice(frames, max(-((position - stop) // first.samples), 0))
    data = (view.at(frame.start, len(frame)) for frame in needed)
    for block in ffmpeg.decode_mpeg(data, first.samples, part.channels):
        yield block[max(start - position, 0) : stop - position]
        position += len(block)
