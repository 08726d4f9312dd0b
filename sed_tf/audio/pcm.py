"""Raw or WAV samples from a pipe, as they arrive."""

import dataclasses
import io
import math
import wave
from collections.abc import Iterator

import numpy as np

from sed_tf import audio
from sed_tf.errors import SedError
from sed_tf.settings import Settings, setting

_TYPES = {"u8": "u1", "s16le": "<i2", "s32le": "<i4", "f32le": "<f4"}
_WAV_ENCODINGS = {1: "u8", 2: "s16le", 4: "s32le"}
# Recorders that cannot know the length write 0, or a size near the largest possible.
_UNKNOWN_BYTES = 0x7FFF0000
_COMPRESSED = (b"fLaC", b"OggS", b"ID3\x03", b"ID3\x04", b"FORM", b"RF64")


@dataclasses.dataclass(frozen=True)
class Pcm(Settings):
    sample_rate: int | None = setting(None, "Rate of raw input. A WAV header gives its own.", low=1)
    channels: int = setting(1, "Channels of raw input.", low=1, high=audio.MAX_CHANNELS)
    encoding: str = setting("s16le", "Samples of raw input.", choices=tuple(_TYPES))


def read_pcm(pipe: io.BufferedReader, pcm: Pcm) -> tuple[int, Iterator[np.ndarray]]:
    """The sample rate, and mono blocks until the pipe closes."""
    opening, limit = pipe.peek(4)[:4], math.inf
    remedy = "pipe it through ffmpeg -i - -f s16le -ac 1 - and give --sample_rate"
    if opening in _COMPRESSED:
        raise SedError(f"standard input is not PCM; {remedy}")
    if opening == b"RIFF":
        try:
            header = wave.open(pipe).getparams()  # noqa: SIM115
            pcm = Pcm(header.framerate, header.nchannels, _WAV_ENCODINGS[header.sampwidth])
        except (wave.Error, EOFError, KeyError):
            raise SedError(f"standard input is not plain 8, 16 or 32-bit WAV; {remedy}") from None
        if 0 < (size := header.nframes * header.nchannels * header.sampwidth) < _UNKNOWN_BYTES:
            limit = size
    if pcm.sample_rate is None:
        raise SedError("raw audio does not say its rate; give --sample_rate, or send WAV")
    return pcm.sample_rate, _blocks(pipe, pcm, limit)


def _blocks(pipe: io.BufferedReader, pcm: Pcm, limit: float) -> Iterator[np.ndarray]:
    dtype, pending = np.dtype(_TYPES[pcm.encoding]), b""
    while limit and (data := pipe.read1(int(min(limit, 1 << 16)))):
        pending, limit = pending + data, limit - len(data)
        whole = len(pending) - len(pending) % (dtype.itemsize * pcm.channels)
        yield audio.to_mono(np.frombuffer(pending[:whole], dtype).reshape(-1, pcm.channels))
        pending = pending[whole:]
