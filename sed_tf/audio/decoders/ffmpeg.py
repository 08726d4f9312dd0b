"""FFmpeg, through PyAV: video, AAC, WavPack, and whatever libsndfile cannot read."""

import collections
import contextlib
import itertools
import logging
from collections.abc import Iterable, Iterator
from typing import Any

import av
import numpy as np

from sed_tf.audio.info import CUT_SHORT, Part, check_shape, unreadable
from sed_tf.audio.mixing import Samples
from sed_tf.audio.sources import ByteView, name_of
from sed_tf.errors import AudioError

log = logging.getLogger(__name__)
# These formats state a length. For the rest FFmpeg guesses it from the bit rate.
_WITH_LENGTH = ("mov", "matroska", "asf", "wv", "ape", "tta", "caf")
_FORMATS = (
    *_WITH_LENGTH,
    *("aac", "ac3", "eac3", "aiff", "amr", "au", "avi", "flac", "flv", "loas", "mp3", "mpeg"),
    *("mpegts", "ogg", "w64", "wav"),
)
# Only formats that hold their own sound: a playlist must not open other files or the network.
_OPTIONS = {"format_whitelist": ",".join(_FORMATS), "protocol_whitelist": "none"}
_JITTER_SECONDS = 0.05  # Timestamps may stray this far from the count of samples.
_LONGEST_OVERLAP_SECONDS, _LONGEST_GAP_SECONDS = 0.5, 6 * 3600  # Past these, the clock was reset.
_END_PACKETS = 32
_GROUP_SAMPLES, _GROUP_FRAMES = 1 << 16, 16


class _Track:
    """The first sound track of an open container, on the container's clock."""

    def __init__(self, view: ByteView, container: Any) -> None:
        if not container.streams.audio or not container.streams.audio[0].codec_context:
            raise AudioError(f"{name_of(view.source)}: has no sound track; give one with sound")
        self.container, self.stream = container, container.streams.audio[0]
        self.damaged_packets = 0
        self.origin: float | None = None  # The timestamp of the recording's first sample.

    def packets(self) -> Iterator[Any]:
        """The packets up to the end of the file, or up to where it cannot be parsed."""
        try:
            yield from (packet for packet in self.container.demux(self.stream) if packet.size)
        except (av.FFmpegError, IndexError):  # The second is for a stream that starts late.
            self.damaged_packets += 1

    def frames(self, packets: Iterable[Any]) -> Iterator[Any]:
        """Decoded frames. Damaged packets are counted, and leave a gap in the timestamps."""
        codec = self.stream.codec_context
        for packet in itertools.chain(packets, [None]):
            try:
                frames = codec.decode(packet)
            except av.FFmpegError:
                self.damaged_packets += 1
                continue
            yield from frames

    def timestamp(self, item: Any) -> float | None:
        """A packet's or frame's timestamp in seconds."""
        base = self.stream.time_base
        return None if item.pts is None else float(item.pts * base.numerator / base.denominator)

    def place(
        self, frames: Iterable[Any], seeked: bool = False
    ) -> Iterator[tuple[int, float, Any]]:
        """Each frame with the number and start, in seconds, of the unbroken run that it is in."""
        run, run_start, expected = 0, 0.0, 0.0
        for frame in frames:
            if (stamp := self.timestamp(frame)) is not None:
                if self.origin is None:
                    self.origin, seeked = self._origin(stamp), True
                drift = stamp - self.origin - expected
                if not seeked and not -_LONGEST_OVERLAP_SECONDS < drift < _LONGEST_GAP_SECONDS:
                    self.origin += drift
                elif seeked or abs(drift) > _JITTER_SECONDS:
                    run, run_start, expected = run + 1, expected + drift, expected + drift
                seeked = False
            yield run, run_start, frame
            expected += frame.samples / frame.sample_rate

    def _origin(self, first_sound: float) -> float:
        """A video's time starts with its picture, if that comes before its sound."""
        pictures = [
            float(video.start_time * video.time_base)
            for video in self.container.streams.video
            if video.start_time is not None
            and not video.disposition & av.stream.Disposition.attached_pic
        ]
        start = min(pictures, default=first_sound)
        return start if 0 < first_sound - start < _LONGEST_GAP_SECONDS else first_sound

    def end(self, frames: Iterable[Any], seeked: bool = False) -> float:
        """Where the last of the frames ends, in seconds."""
        end = 0.0
        for (_, start), placed in itertools.groupby(self.place(frames, seeked), lambda p: p[:2]):
            end = start + sum(frame.samples / frame.sample_rate for *_, frame in placed)
        return end

    def end_by_timestamps(self) -> float | None:
        """The length, by decoding only the two ends. None if timestamps are missing or go back."""
        packets = self.packets()
        head = list(itertools.islice(packets, _END_PACKETS))
        tail, latest = collections.deque[Any](maxlen=_END_PACKETS), -np.inf
        longest_gap = _LONGEST_GAP_SECONDS / self.stream.time_base
        for packet in packets:
            if packet.pts is None or tail and not latest <= packet.pts < latest + longest_gap:
                return None
            tail.append(packet)
            latest = packet.pts
        if len(tail) < _END_PACKETS:
            return self.end(self.frames([*head, *tail]))
        self.end(self.frames(head))
        self.stream.codec_context.flush_buffers()
        return self.end(self.frames(tail), seeked=True) or None

    def stated_seconds(self) -> float:
        """The sound's length by the header, or 0 if that gives none."""
        name, alone = self.container.format.name, len(self.container.streams) == 1
        # Only MP4 states the length of each track.
        if not name.startswith(_WITH_LENGTH if alone else "mov"):
            return 0
        if self.stream.duration:
            return float(self.stream.duration * self.stream.time_base)
        return float((self.container.duration or 0) / av.time_base - (self.origin or 0))


@contextlib.contextmanager
def _opened(view: ByteView) -> Iterator[_Track]:
    view.seek(0)
    try:
        with av.open(view, "r", options=_OPTIONS, metadata_errors="replace") as container:
            yield _Track(view, container)
    except av.FFmpegError as error:
        unknown = isinstance(error, av.InvalidDataError | av.ArgumentError | av.EOFError)
        cause = "its format is unknown, or its header is damaged" if unknown else error.strerror
        raise unreadable(name_of(view.source), cause) from None
    finally:
        view.check()


def describe(view: ByteView, count: bool = False) -> Part:
    """The first sound track, with the length that its last timestamps give.

    With `count`, all of it is decoded, for streams whose timestamps cannot be trusted.
    """
    with _opened(view) as track:
        rate, channels = track.stream.rate, track.stream.channels
        if not rate:
            raise unreadable(name_of(view.source), "it holds no sound that can be decoded")
        check_shape(name_of(view.source), rate, channels)
        seconds = track.end(track.frames(track.packets())) if count else track.end_by_timestamps()
        if seconds is None:
            return describe(view, count=True)
        if not seconds and track.damaged_packets:
            raise unreadable(name_of(view.source), "it holds no sound that can be decoded")
        cut = track.damaged_packets or seconds < track.stated_seconds() - 0.5
    part = Part("ffmpeg", view.pieces, rate, channels, round(seconds * rate))
    return part.warn(CUT_SHORT) if cut else part


def _converted(frames: Iterable[Any], part: Part, layout: Any) -> Iterator[Samples]:
    """Frames as blocks [samples, channels]. A broadcast may change its channels or rate midway."""
    shapes = itertools.groupby(frames, lambda f: (f.layout.nb_channels, f.sample_rate))
    for (channels, _), alike in shapes:
        target = None if channels in (1, part.channels) else layout
        resampler = av.AudioResampler("flt", target, part.sample_rate, _GROUP_SAMPLES)
        for frame in itertools.chain(alike, [None]):
            for group in resampler.resample(frame):
                block = group.to_ndarray().reshape(group.samples, -1).astype(np.float32, copy=False)
                yield np.broadcast_to(block, (group.samples, part.channels))


def decode(view: ByteView, part: Part, start: int, approximate: bool) -> Iterator[Samples]:
    """Blocks [samples, channels] from sample `start`. Gaps in the timestamps become silence."""
    with _opened(view) as track:
        rate, layout, position = part.sample_rate, track.stream.layout, start
        if seeking := approximate and start > 5 * rate:
            track.end(track.frames(itertools.islice(track.packets(), 4)))  # This finds the origin.
            track.container.seek(round(((track.origin or 0) + start / rate - 1) * av.time_base))
        placed = track.place(track.frames(track.packets()), seeking)
        for (_, seconds), run in itertools.groupby(placed, lambda item: item[:2]):
            at = round(seconds * rate)
            while position < at:
                count = min(at - position, part.block_samples)
                yield np.zeros((count, part.channels), np.float32)
                position += count
            for block in _converted((frame for *_, frame in run), part, layout):
                view.check()
                if at + len(block) > position:
                    yield block[position - at :]
                    position = at + len(block)
                at += len(block)
    missing = position < part.samples - _LONGEST_OVERLAP_SECONDS * rate
    damaged = track.damaged_packets or missing or part.decoder != "ffmpeg"
    if damaged and CUT_SHORT not in part.warnings:
        name = name_of(view.source)
        log.warning("warning: %s is damaged, and some of its sound could not be decoded", name)


def decode_mpeg(frames: Iterable[bytes], frame_samples: int, channels: int) -> Iterator[Samples]:
    """Bare MP3 or MP2 frames as blocks [samples, channels]. A damaged frame gives silence."""
    codec: Any = av.CodecContext.create("mp3float", "r")

    def decoded(frame: bytes) -> Any:
        with contextlib.suppress(av.FFmpegError, IndexError):
            return codec.decode(av.Packet(frame))[0].to_ndarray().T
        return np.zeros((frame_samples, channels), np.float32)

    blocks = map(decoded, frames)
    while group := list(itertools.islice(blocks, _GROUP_FRAMES)):
        yield np.concatenate(group)
