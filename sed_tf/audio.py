"""Finding recordings, and decoding them in blocks of mono float32 samples."""

import contextlib
import dataclasses
import logging
import os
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


def _local_files(folder: Path) -> dict[str, Path]:
    found, visited = dict[str, Path](), set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:  # Links can form a loop.
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        here, prefix = Path(parent), f"{Path(parent).relative_to(folder).as_posix()}/"
        found |= {prefix.removeprefix("./") + n: here / n for n in files if not n.startswith(".")}
    return found


def find_audio(folder: Path) -> dict[str, Path]:
    """The recordings under a folder, by their path from it. Hidden files are passed over."""
    if not folder.is_dir():
        raise SedError(f"{folder}: no such folder; give a folder of recordings")
    files = storage.remote_files(folder) if storage.is_remote(folder) else _local_files(folder)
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
    except (kind, OSError) as error:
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
        av.open(file, options=options, metadata_errors="ignore") as container,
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
        samples = round((container.duration or 0) / 1e6 * stream.rate)
        return AudioInfo(stream.rate, samples, unfinished, use_pyav=True)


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


def _pyav_blocks(path: Path, sample_rate: int) -> Iterator[np.ndarray]:
    import av

    resampler = av.AudioResampler(format="flt", rate=sample_rate, frame_size=BLOCK_SAMPLES // 4)
    with _container(path) as container:
        for decoded in container.decode(audio=0):
            for frame in resampler.resample(decoded):
                yield frame.to_ndarray().reshape(frame.samples, -1)
        for frame in resampler.resample(None):
            yield frame.to_ndarray().reshape(frame.samples, -1)


def _soundfile_blocks(path: Path, start: int, size: int) -> Iterator[np.ndarray]:
    with _sound_file(path) as file:
        if start:
            file.seek(start)
        # NumPy scales 16-bit samples several times faster than libsndfile does.
        dtype = "int16" if file.subtype == "PCM_16" else "float32"
        while len(block := file.read(size // max(file.channels // 8, 1), dtype)):
            yield block


def read_blocks(
    path: Path, info: AudioInfo, start: int = 0, stop: int | None = None
) -> Iterator[np.ndarray]:
    """Mono blocks at the file's own rate, from sample `start` to `stop`."""
    if info.use_pyav:
        position, blocks = 0, _pyav_blocks(path, info.sample_rate)
    else:
        size = BLOCK_SAMPLES if stop is None else max(min(BLOCK_SAMPLES, stop - start), 1)
        position, blocks = start, _soundfile_blocks(path, start, size)
    for block in blocks:
        wanted = block[max(start - position, 0) : None if stop is None else stop - position]
        if len(wanted):
            yield to_mono(wanted)
        position += len(block)
        if stop is not None and position >= stop:
            return


def load(path: Path, sample_rate: int, start: float = 0, end: float | None = None) -> np.ndarray:
    """A short recording, or a stretch of one in seconds, as mono samples at the given rate."""
    info = probe(path)
    stop = None if end is None else round(end * info.sample_rate)
    blocks = read_blocks(path, info, round(start * info.sample_rate), stop)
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
