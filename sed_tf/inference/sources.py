"""The audio that `Detector` takes, in whatever form, as blocks of mono samples."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sed_tf import audio as audio_files
from sed_tf import storage
from sed_tf.errors import AudioError, SettingError

Audio = str | Path | NDArray[Any]


class Source(NamedTuple):
    """A recording. `name` is for messages, and each call of `blocks` reads it from the start."""

    name: str
    sample_rate: int
    blocks: Callable[[], Iterable[NDArray[np.float32]]]


def check_samples(samples: NDArray[Any]) -> None:
    """Refuse an array whose type or number of axes is not that of audio."""
    if samples.ndim not in (1, 2) or not (
        samples.dtype.kind == "f" or samples.dtype.name in ("uint8", "int16", "int32")
    ):
        raise AudioError(
            f"the array is {samples.dtype} {list(samples.shape)}; "
            "give floats, int16 or int32, as [samples] or [samples, channels]"
        )


def _array_source(samples: NDArray[Any], sample_rate: int) -> Source:
    check_samples(samples)
    channels = 1
    if samples.ndim == 2 and any(samples.shape):
        channels = min(size for size in samples.shape if size)
        if samples.shape[1] != channels:
            samples = samples.T  # librosa and PyTorch put the channels first.
    audio_files.check_shape("the array", sample_rate, channels)
    size = audio_files.BLOCK_SAMPLES
    starts = range(0, len(samples), size)
    return Source(
        "the array",
        sample_rate,
        lambda: (audio_files.to_mono(samples[start : start + size]) for start in starts),
    )


def open_source(audio: Audio, sample_rate: int | None) -> Source:
    """A file, or an array with its sample rate, ready to be read."""
    if isinstance(audio, np.ndarray | list):
        if sample_rate is None:
            raise SettingError("an array has no sample rate of its own; give sample_rate")
        return _array_source(np.asarray(audio), sample_rate)
    path = storage.as_path(audio)
    info = audio_files.probe(path)
    audio_files.note_truncated(path, info)
    return Source(str(path), info.sample_rate, lambda: audio_files.read_blocks(path, info))
