"""Decoding a recording into blocks of mono float32 samples."""

import contextlib
import logging
from collections.abc import Generator, Iterable, Iterator

import numpy as np
import soxr

from sed_tf.audio import formats
from sed_tf.audio.decoders import decode
from sed_tf.audio.formats import mpeg
from sed_tf.audio.info import AudioInfo, Part, check_shape
from sed_tf.audio.mixing import Mixer, Samples, check_channel
from sed_tf.audio.sources import ByteView, Source, name_of, opened

log = logging.getLogger(__name__)
_END = 1 << 62


def probe(source: Source, channel: int | None = None) -> AudioInfo:
    """A recording's rate, channels and true length. Raises AudioError if it is not audio.

    `channel`, counted from 1, makes `read_blocks` give that channel instead of the mix.
    """
    with opened(source) as file:
        parts = tuple(formats.find_parts(file))
    for part in parts:
        check_shape(name_of(source), part.sample_rate, part.channels)
    rate, channels = max(p.sample_rate for p in parts), max(p.channels for p in parts)
    check_channel(name_of(source), channel, channels)
    return AudioInfo(rate, sum(_length(part, rate) for part in parts), channels, channel, parts)


def log_warnings(source: Source, info: AudioInfo) -> None:
    """Say how a file's header misled or its end was damaged, if so."""
    if warnings := info.warnings:
        name, faults = name_of(source), " and ".join(warnings)
        log.warning("warning: %s %s; using the %.1f s that it holds", name, faults, info.seconds)


def read_blocks(
    source: Source, info: AudioInfo, start: int = 0, stop: int = _END, *, approximate: bool = False
) -> Iterator[Samples]:
    """Mono blocks [samples] at `info.sample_rate`, from sample `start` to `stop`.

    They equal that stretch of one whole read. For AAC, Opus and the like, that takes decoding from
    the start; `approximate` seeks instead, which gives the same sound but not the same bits.
    """
    with opened(source) as file:
        for part in info.parts:
            length = _END if part is info.parts[-1] else _length(part, info.sample_rate)
            if max(start, 0) < min(stop, length):
                view, stretch = file.view(part.pieces), (max(start, 0), min(stop, length))
                if part.sample_rate == info.sample_rate:
                    yield from _mono(view, part, info.channel, *stretch, approximate)
                else:
                    yield from _cut(_resampled(view, part, info), 0, *stretch)
            start, stop = start - length, stop - length


def load(
    source: Source,
    sample_rate: int,
    start: float = 0,
    end: float | None = None,
    channel: int | None = None,
    *,
    info: AudioInfo | None = None,
    approximate: bool = False,
) -> Samples:
    """A short recording, or the seconds from `start` to `end` of one, as mono [samples].

    For many excerpts of one file, give its `info` from `probe`, which also names the channel.
    """
    info = info or probe(source, channel)
    first = round(start * info.sample_rate)
    stop = _END if end is None else round(end * info.sample_rate)
    blocks = read_blocks(source, info, first, stop, approximate=approximate)
    samples = np.concatenate([np.zeros(0, np.float32), *blocks])
    if info.sample_rate != sample_rate:
        samples = soxr.resample(samples, info.sample_rate, sample_rate)
    return samples


def _length(part: Part, sample_rate: int) -> int:
    return round(part.samples * sample_rate / part.sample_rate)


def _mono(
    view: ByteView, part: Part, channel: int | None, start: int, stop: int, approximate: bool
) -> Iterator[Samples]:
    # A mono part of a joined file is heard on every channel.
    mixer = Mixer(part.sample_rate, part.channels, channel and min(channel, part.channels))
    first = mixer.lead_in(start)

    def mixed() -> Generator[Samples, None, None]:
        if approximate and first and part.decoder == "sndfile" and mpeg.starts_stream(view, 0):
            blocks = mpeg.excerpt(view, part, first, stop + mixer.delay_samples)
        else:
            blocks = decode(view, part, first, stop + mixer.delay_samples, approximate)
        with contextlib.closing(blocks):
            yield from map(mixer.push, blocks)
        yield mixer.push(np.zeros(0, np.float32), last=True)

    with contextlib.closing(mixed()) as blocks:
        yield from _cut(blocks, first, start, stop)


def _resampled(view: ByteView, part: Part, info: AudioInfo) -> Iterator[Samples]:
    resampler = soxr.ResampleStream(part.sample_rate, info.sample_rate, 1)
    for block in _mono(view, part, info.channel, 0, _END, False):
        yield resampler.resample_chunk(np.ascontiguousarray(block))
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def _cut(blocks: Iterable[Samples], position: int, start: int, stop: int) -> Iterator[Samples]:
    """The samples from `start` to `stop` of blocks that begin at `position`."""
    for block in blocks:
        if len(wanted := block[max(start - position, 0) : stop - position]):
            yield wanted
        position += len(block)
        if position >= stop:
            return
