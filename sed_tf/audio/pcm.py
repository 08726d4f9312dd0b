"""Live audio from a pipe, as WAV or as raw PCM."""

import dataclasses
import io
import logging
import re
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sed_tf.audio.decoders.linear import unpack
from sed_tf.audio.formats import signatures
from sed_tf.audio.info import MAX_CHANNELS, UNKNOWN_BYTES, check_shape
from sed_tf.audio.sources import opened
from sed_tf.errors import AudioError, SettingError
from sed_tf.settings import Settings, setting

log = logging.getLogger(__name__)
_ENCODINGS = {
    **{"u8": "<u1", "s16le": "<i2", "s24le": "<i3", "s32le": "<i4"},
    **{"f32le": "<f4", "f64le": "<f8"},
}
# By the WAV header's format tag and bytes a sample.
_WAV_ENCODINGS = {
    **{(1, 1): "u8", (1, 2): "s16le", (1, 3): "s24le", (1, 4): "s32le"},
    **{(3, 4): "f32le", (3, 8): "f64le"},
}
_EXTENSIBLE = 0xFFFE
_WAV = re.compile(rb"(RIFF|RF64|BW64)....WAVE", re.DOTALL)
_METADATA = re.compile(rb"\0?[A-Za-z_][\w ]{3}...\0", re.DOTALL)
_OPENING_BYTES, _READ_BYTES, _MAX_HEADER_BYTES = 4096, 1 << 16, 1 << 24
_REMEDY = "pipe it through ffmpeg -i - -f wav -"


@dataclasses.dataclass(frozen=True)
class Pcm(Settings):
    """The form of raw input. A WAV header gives its own."""

    sample_rate: int | None = setting(None, "Rate of raw input.", low=1)
    channels: int | None = setting(
        None, "Channels of raw input, if not 1.", low=1, high=MAX_CHANNELS
    )
    encoding: str | None = setting(
        None, "Samples of raw input, if not s16le.", choices=tuple(_ENCODINGS)
    )


class Chunk(NamedTuple):
    """Floats or integers [samples, channels], with their rate."""

    samples: NDArray[Any]
    sample_rate: int


class _Pipe:
    """A pipe that can be looked into. `read` waits only until there are some bytes."""

    def __init__(self, raw: io.RawIOBase, name: str) -> None:
        self._raw, self._ahead, self.name = raw, b"", name

    def peek(self, count: int) -> bytes:
        while len(self._ahead) < count and (more := self._raw.read(_READ_BYTES)):
            self._ahead += more
        return self._ahead[:count]

    def read(self, count: int) -> bytes:
        self.peek(1)
        data, self._ahead = self._ahead[:count], self._ahead[count:]
        return data


class _Header(NamedTuple):
    """`encoding` is None for samples that need FFmpeg, and `data_bytes` for an unknown length."""

    sample_rate: int
    channels: int
    encoding: str | None
    size: int
    data_bytes: int | None


def read_chunks(raw: io.RawIOBase, pcm: Pcm, name: str) -> Iterator[Chunk]:
    """Samples as they arrive, until the pipe closes. The first chunk is empty, and gives the form.

    `raw` is an unbuffered pipe, and `name` what messages call it.
    """
    pipe = _Pipe(raw, name)
    if _WAV.match(pipe.peek(12)):
        yield from _wav_chunks(pipe, pcm)
        return
    encoding, channels = pcm.encoding or "s16le", pcm.channels or 1
    if not (opening := pipe.peek(_OPENING_BYTES)):
        raise AudioError(f"{name}: is empty; check the program that should write to it")
    if _is_encoded(opening, int(_ENCODINGS[encoding][-1])):
        raise AudioError(f"{name}: is not PCM or WAV, but compressed or other data; {_REMEDY}")
    if pcm.sample_rate is None:
        raise SettingError("raw audio does not say its rate; give --sample_rate, or send WAV")
    yield Chunk(np.zeros((0, channels), np.float32), pcm.sample_rate)
    yield from _linear_chunks(pipe, _Header(pcm.sample_rate, channels, encoding, 0, None))


def _is_encoded(opening: bytes, sample_bytes: int) -> bool:
    """Whether bytes start like an audio file, or would be white noise at full scale."""
    with opened(opening) as view:
        kind = signatures.identify(view).kind
    # MP3, AAC and AC-3 frames start with bytes that samples could equal by chance, but seldom do.
    sync = {b"\xff": opening[:3], b"\x0b": opening[:2]}.get(opening[:1])
    if kind and (not sync or opening.count(sync) > 2):
        return True
    top = np.frombuffer(opening, np.int8)[sample_bytes - 1 :: sample_bytes] / 128
    if len(opening) < _OPENING_BYTES or len(np.unique(top)) < 200:
        return False
    likeness = max(abs(top[lag:] @ top[:-lag]) for lag in (1, 2, 3, 4)) / (top @ top)
    return bool(top.std() > 0.45 and likeness < 0.2)


def _peek_header(pipe: _Pipe) -> _Header:
    position, form = 12, b""
    while position < _MAX_HEADER_BYTES and len(head := pipe.peek(position + 8)[position:]) == 8:
        name, size = struct.unpack("<4sI", head)
        if name == b"data" and len(form) >= 16:
            tag, channels, rate, _, frame_bytes = struct.unpack_from("<HHIIH", form)
            check_shape(pipe.name, rate, channels)
            tag = int.from_bytes(form[24:26], "little") if tag == _EXTENSIBLE else tag
            encoding = _WAV_ENCODINGS.get((tag, frame_bytes // channels))
            known = 0 < size < UNKNOWN_BYTES
            return _Header(rate, channels, encoding, position + 8, size if known else None)
        if name == b"fmt ":
            form = pipe.peek(position + 8 + min(size, 40))[position + 8 :]
        position += 8 + size + size % 2
    raise AudioError(f"{pipe.name}: its WAV header is damaged or cut short; send it from its start")


def _wav_chunks(pipe: _Pipe, pcm: Pcm) -> Iterator[Chunk]:
    first = header = _peek_header(pipe)
    for name, given in vars(pcm).items():
        if given not in (None, getattr(header, name)):
            raise SettingError(f"{name}={given} contradicts the input's WAV header; leave it out")
    yield Chunk(np.zeros((0, header.channels), np.float32), header.sample_rate)
    if header.encoding is None:
        yield from _decoded_chunks(pipe, header)
        return
    while True:
        pipe.read(header.size)
        yield from _linear_chunks(pipe, header)
        _skip_metadata(pipe)
        if len(following := pipe.peek(12)) < 12:
            return
        if not _WAV.match(following):
            log.warning("warning: %s goes on past the length in its header; reading on", pipe.name)
            header = header._replace(size=0, data_bytes=None)
        elif (header := _peek_header(pipe))[:3] != first[:3]:
            raise AudioError(f"{pipe.name}: goes on with a WAV of another form; send only one form")


def _skip_metadata(pipe: _Pipe) -> None:
    """Pass over the chunks after a WAV's samples, up to a WAV that is joined to it."""
    while found := _METADATA.match(head := pipe.peek(13)) or _WAV.match(head, 1):
        padding = int(head[0] == 0)
        pipe.read(padding)
        if _WAV.match(head, padding):
            return
        size = int.from_bytes(found[0][-4:], "little")
        pipe.read(len(pipe.peek(8 + size)))


def _linear_chunks(pipe: _Pipe, header: _Header) -> Iterator[Chunk]:
    encoding, left, pending = _ENCODINGS[header.encoding or ""], header.data_bytes or 1 << 62, b""
    frame_bytes = int(encoding[-1]) * header.channels
    while left and (data := pipe.read(min(left, _READ_BYTES))):
        pending, left = pending + data, left - len(data)
        if whole := len(pending) - len(pending) % frame_bytes:
            yield Chunk(unpack(pending[:whole], encoding, header.channels), header.sample_rate)
            pending = pending[whole:]


def _decoded_chunks(pipe: _Pipe, header: _Header) -> Iterator[Chunk]:
    """A-law, ADPCM and the other codecs that a WAV may hold."""
    import av

    options = {"probesize": "32", "analyzeduration": "1"}
    if header.data_bytes is None:
        options["ignore_length"] = "1"
    resampler = av.AudioResampler("flt", rate=header.sample_rate)
    try:
        with av.open(pipe, "r", "wav", options, metadata_errors="replace") as container:
            for decoded in container.decode(audio=0):
                for frame in resampler.resample(decoded):
                    yield Chunk(frame.to_ndarray().reshape(frame.samples, -1), header.sample_rate)
    except (av.FFmpegError, ValueError) as error:
        raise AudioError(f"{pipe.name}: cannot be decoded ({error}); {_REMEDY}") from None
