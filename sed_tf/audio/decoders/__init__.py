"""Decoders: the bytes of one stream in, blocks of [samples, channels] out."""

from collections.abc import Generator
from typing import Any

import numpy.typing as npt

from sed_tf.audio.decoders import linear, sndfile
from sed_tf.audio.info import Part
from sed_tf.audio.sources import ByteView


def decode(
    view: ByteView, part: Part, start: int, stop: int, approximate: bool
) -> Generator[npt.NDArray[Any], None, None]:
    """Blocks of floats or integers from sample `start`, to `stop` or a little past it."""
    if part.decoder == "linear":
        yield from linear.decode(view, part, start, stop)
        return
    if part.decoder == "sndfile":
        for block in sndfile.decode(view, part, start, stop, approximate):
            yield block
            start += len(block)
        if start >= min(stop, part.samples):
            return
    # FFmpeg also takes over where libsndfile gave up at damage, as it can find the next frame.
    from sed_tf.audio.decoders import ffmpeg

    yield from ffmpeg.decode(view, part, start, approximate)
