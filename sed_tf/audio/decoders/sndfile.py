"""libsndfile, the quickest decoder for FLAC, MP3, Vorbis and Opus."""

import contextlib
import io
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

import numpy.typing as npt
import soundfile

from sed_tf.audio.info import CUT_SHORT, UNKNOWN_BYTES, Part
from sed_tf.audio.sources import ByteView

_LEAD_IN_SAMPLES = 1 << 16  # Enough frames to refill an MP3's bit reservoir after a seek.
_LOSSLESS = ("PCM_", "FLOAT", "DOUBLE", "ULAW", "ALAW")


class _ForwardFile(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after each read of a seekable file, which loses an MP3's bit reservoir."""

    def seekable(self) -> bool:
        return False


@contextlib.contextmanager
def opened(view: ByteView) -> Iterator[soundfile.SoundFile]:
    """Open a view. Raises soundfile.SoundFileError if libsndfile cannot read it."""
    view.seek(0)
    buffered = io.BufferedReader(view)  # MP3s are read a few bytes at a time.
    source: io.BufferedReader[ByteView] | str | bytes = buffered
    # soundfile would take the extension .raw for a file without a header.
    if (path := view.local_path) and path.suffix.lower() != ".raw":
        # Windows opens any name as text. Elsewhere, a name need not be valid text.
        name = str(path.absolute())
        source = name if sys.platform == "win32" else os.fsencode(name)
    try:
        with _ForwardFile(source) as file:
            yield file
    finally:
        buffered.detach()  # It would close the view.
        view.check()


def describe(view: ByteView) -> Part:
    """The stream as its header states it. Raises soundfile.SoundFileError if it is unreadable."""
    with opened(view) as file:
        shape = file.samplerate, file.channels, file.frames
        part = Part("sndfile", view.pieces, *shape, file.subtype)
        sizes = re.findall(r"(\d+) \(should be (\d+)\)", file.extra_info)
    # Only libsndfile's log tells of this. A size near 2 GB or above stands for an unknown one.
    is_cut = any(int(held) + 1 < int(stated) < UNKNOWN_BYTES for stated, held in sizes)
    return part.warn(CUT_SHORT) if is_cut else part


def decode(
    view: ByteView, part: Part, start: int, stop: int, approximate: bool
) -> Iterator[npt.NDArray[Any]]:
    """Blocks [samples, channels] from `start` to `stop`. They end early at damage."""
    position, stop = 0, min(stop, part.samples)
    if start >= stop:
        return
    if part.encoding.startswith(_LOSSLESS):
        position = start
    elif approximate or part.encoding.startswith("MPEG"):
        position = max(start - _LEAD_IN_SAMPLES, 0)
    # NumPy scales 16-bit samples several times faster than libsndfile does.
    dtype = "int16" if part.encoding == "PCM_16" else "float32"
    with contextlib.suppress(soundfile.SoundFileError), opened(view) as file:
        if position:
            file.seek(position)
        while position < stop:
            count = min(part.block_samples, (start if position < start else stop) - position)
            block = file.read(count, dtype, always_2d=True)
            view.check()
            if not len(block):
                return
            if position >= start:
                yield block
            position += len(block)
