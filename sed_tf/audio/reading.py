"""Finding recordings, and decoding them in blocks of mono float32 samples."""

import contextlib
import dataclasses
import itertools
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr
import xxhash

from sed_tf import storage
from sed_tf.errors import SedError

log = logging.getLogger(__name__)
SOUNDFILE_SUFFIXES = {
    *(".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".ogg", ".oga", ".opus", ".mp3"),
    *(".aif", ".aiff", ".aifc", ".au", ".caf"),
}
PYAV_SUFFIXES = {".m4a", ".aac", ".wma", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".3gp"}
SUFFIXES = SOUNDFILE_SUFFIXES | PYAV_SUFFIXES
MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 100, 2_000_000
MAX_CHANNELS = 256
BLOCK_SAMPLES = 1 << 18
_HEADER_BYTES = 4096
_SEEK_SECONDS = 5


@dataclasses.dataclass(frozen=True)
class AudioInfo:
    """What a file's header says. For compressed audio the length is an estimate."""

    sample_rate: int
    samples: int
    truncated: bool = False
    use_pyav: bool = False

    @property
    def seconds(self) -> float:
        return self.samples / self.sample_rate


def find_audio(folder: Path) -> dict[str, Path]:
    """The recordings under a folder, by their path from it. Hidden files are passed over."""
    if not folder.is_dir():
        raise SedError(f"{folder}: no such folder; give a folder of recordings")
    files = storage.files_under(folder)
    found = {name: path for name, path in files.items() if path.suffix.lower() in SUFFIXES}
    if not found:
        raise SedError(
            f"{folder}: no recordings here; give a folder of WAV, FLAC, MP3 or M4A files"
        )
    return dict(sorted(found.items()))


def check_shape(where: object, sample_rate: int, channels: int = 1) -> None:
    """Refuse rates and channel counts past the limits."""
    if not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE:
        raise SedError(
            f"{where}: a sample rate of {sample_rate} Hz is outside the limits; "
            f"use {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz"
        )
    if not 1 <= channels <= MAX_CHANNELS:
        raise SedError(f"{where}: {channels} channels; give 1 to {MAX_CHANNELS}")


@contextlib.contextmanager
def _decoding(path: Path, kind: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (kind, OSError, UnicodeError) as error:
        cause = getattr(error, "error_string", None) or getattr(error, "strerror", None) or error
        raise SedError(
            f"{path}: cannot be read as audio ({str(cause).rstrip('.')}); replace or remove it"
        ) from None


@contextlib.contextmanager
def _container(path: Path) -> Iterator:
    import av

    # A playlist posing as audio must not reach the network.
    options = {"protocol_whitelist": "none"}
    with (
        _decoding(path, av.FFmpegError),
        path.open("rb") as file,
        av.open(file, options=options) as container,
    ):
        if not container.streams.audio:
            raise SedError(f"{path}: has no sound track; remove it")
        yield container


@contextlib.contextmanager
def _sound_file(path: Path) -> Iterator[soundfile.SoundFile]:
    with (
        _decoding(path, soundfile.SoundFileError),
        storage.readable(path) as source,
        soundfile.SoundFile(source) as file,
    ):
        yield file


def probe(path: Path) -> AudioInfo:
    """Read a recording's header."""
    unfinished = False
    if path.suffix.lower() not in PYAV_SUFFIXES:
        with _sound_file(path) as file:
            check_shape(path, file.samplerate, file.channels)
            claim = re.search(r"(?:data|SSND) : (\d+) \(should be (\d+)", file.extra_info)
            cut = bool(claim and int(claim[1]) > int(claim[2]) + 1)
            cut |= "wasn't closed properly" in file.extra_info
            # A recorder that loses power may leave a length of 0, which only FFmpeg reads past.
            unfinished = file.frames == 0 and path.stat().st_size > _HEADER_BYTES
            if not unfinished:
                return AudioInfo(file.samplerate, file.frames, cut)
    with _container(path) as container:
        stream = container.streams.audio[0]
        check_shape(path, stream.rate, stream.channels)
        rate, samples = stream.rate, round((container.duration or 0) / 1e6 * stream.rate)
    # Streamed files state no length, and that of bare AAC is a guess from its bit rate.
    if not samples or path.suffix.lower() == ".aac":
        samples = sum(len(block) for _, block in _pyav_blocks(path, rate, 0))
    return AudioInfo(rate, samples, unfinished, use_pyav=True)


def to_mono(samples: np.ndarray) -> np.ndarray:
    """The mean of the channels in [samples] or [samples, channels], with integers scaled to ±1."""
    columns = samples[:, None] if samples.ndim == 1 else samples
    mono = columns[:, 0].astype(np.float32, copy=columns.shape[1] > 1)
    for channel in range(1, columns.shape[1]):
        mono += columns[:, channel]
    full_scale = 1 if samples.dtype.kind == "f" else 2 ** (8 * samples.itemsize - 1)
    if full_scale * columns.shape[1] != 1:
        mono *= np.float32(1 / (full_scale * columns.shape[1]))
    return mono - 1 if samples.dtype.kind == "u" else mono


def _pyav_blocks(path: Path, rate: int, start: int) -> Iterator[tuple[int, np.ndarray]]:
    """Blocks with their positions, from a little before `start`."""
    import av

    with _container(path) as container:
        stream, position = container.streams.audio[0], None
        origin = float((stream.start_time or 0) * stream.time_base)
        if seeking := start > _SEEK_SECONDS * rate:
            container.seek(round((origin + start / rate - 1) * av.time_base))
        # A broadcast may change its channels or rate on the way.
        by_shape = itertools.groupby(
            container.decode(stream), lambda f: (f.layout.name, f.sample_rate, f.format.name)
        )
        for _, frames in by_shape:
            resampler = av.AudioResampler("flt", rate=rate, frame_size=BLOCK_SAMPLES // 4)
            for decoded in itertools.chain(frames, [None]):
                if position is None:
                    position = round((decoded.time - origin) * rate) if decoded and seeking else 0
                for frame in resampler.resample(decoded):
                    yield position, frame.to_ndarray().reshape(frame.samples, -1)
                    position += frame.samples


def _soundfile_blocks(path: Path, start: int, size: int) -> Iterator[tuple[int, np.ndarray]]:
    with _sound_file(path) as file:
        if start:
            file.seek(start)
        # NumPy scales 16-bit samples several times faster than libsndfile does.
        dtype = "int16" if file.subtype == "PCM_16" else "float32"
        while len(block := file.read(max(size // max(file.channels // 8, 1), 1), dtype)):
            yield start, block
            start += len(block)


def read_blocks(
    path: Path, info: AudioInfo, start: int = 0, stop: int = 1 << 62
) -> Iterator[np.ndarray]:
    """Mono blocks at the file's own rate, from sample `start` to `stop`."""
    if info.use_pyav:
        blocks = _pyav_blocks(path, info.sample_rate, start)
    else:
        blocks = _soundfile_blocks(path, start, min(BLOCK_SAMPLES, stop - start))
    for position, block in blocks:
        if len(wanted := block[max(start - position, 0) : max(stop - position, 0)]):
            yield to_mono(wanted)
        if position + len(block) >= stop:
            return


def load(path: Path, sample_rate: int, start: float = 0, end: float | None = None) -> np.ndarray:
    """A short recording, or a stretch of one in seconds, as mono samples at the given rate."""
    info = probe(path)
    times = (start,) if end is None else (start, end)
    blocks = read_blocks(path, info, *(round(time * info.sample_rate) for time in times))
    samples = np.concatenate([np.zeros(0, np.float32), *blocks])
    if info.sample_rate == sample_rate:
        return samples
    return soxr.resample(samples, info.sample_rate, sample_rate)


def peak(blocks: Iterable[np.ndarray]) -> float:
    """The largest absolute sample."""
    return float(max((max(b.max(initial=0), -b.min(initial=0)) for b in blocks), default=0))


class Counter:
    """Counts decoded samples, as only these give the true length of compressed audio."""

    def __init__(self) -> None:
        self.samples = 0

    def add(self, block: np.ndarray) -> None:
        self.samples += len(block)


class Fingerprint(Counter):
    """Also hashes the samples, so that a renamed or losslessly re-encoded copy is known."""

    def __init__(self, blocks: Iterable[np.ndarray] = ()) -> None:
        super().__init__()
        self._hash = xxhash.xxh3_128()
        for block in blocks:
            self.add(block)

    def add(self, block: np.ndarray) -> None:
        super().add(block)
        self._hash.update(np.ascontiguousarray(block).data)

    @property
    def hex(self) -> str:
        return self._hash.hexdigest()


def note_truncated(path: Path, info: AudioInfo) -> None:
    if info.truncated:
        log.warning("warning: %s was cut short; using the %.1f s that it holds", path, info.seconds)
