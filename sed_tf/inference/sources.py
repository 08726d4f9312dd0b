"""The audio that `Detector` takes, in whatever form, as blocks of mono samples."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sed_tf import audio as audio_files
from sed_tf.audio.frontend import Floats
from sed_tf.errors import AudioError, SettingError

Audio = str | os.PathLike[str] | bytes | IO[bytes] | NDArray[Any]
_STEREO_LIKENESS = 0.3  # Two rows that correlate less than this may be two clips.
_ONE_CLIP = "give one clip at a time, or the channels of one as [samples, channels]"


class Source(NamedTuple):
    """A recording. `name` is for messages, and each call of `blocks` reads it from the start."""

    name: str
    sample_rate: int
    blocks: Callable[[], Iterable[Floats]]


def as_samples(given: Any) -> NDArray[Any]:
    """An array of [samples] or [samples, channels], of a type that audio has."""
    try:
        samples = np.asarray(given)
    except ValueError:
        raise AudioError(f"the list holds clips of different lengths; {_ONE_CLIP}") from None
    if samples.ndim not in (1, 2) or not (
        samples.dtype.kind == "f" or samples.dtype.name in ("uint8", "int16", "int32")
    ):
        raise AudioError(
            f"the array is {samples.dtype} {list(samples.shape)}; "
            "give one clip of floats, int16 or int32, as [samples] or [samples, channels]"
        )
    return samples


def _is_one_recording(rows: NDArray[Any]) -> bool:
    """Whether [rows, samples] is mono, or stereo as librosa and PyTorch lay it out."""
    if len(rows) != 2:
        return len(rows) == 1
    some = rows[:, :: rows.shape[1] >> 16 | 1].astype(np.float64)
    left, right = some - some.mean(axis=1, keepdims=True)
    return not abs(left @ right) < _STEREO_LIKENESS * np.sqrt((left @ left) * (right @ right))


def _array_source(samples: NDArray[Any], sample_rate: int, channel: int | None) -> Source:
    if samples.ndim == 1 or not samples.size:
        samples = samples.reshape(-1, 1)
    elif len(samples) < samples.shape[1]:
        if channel is None and not _is_one_recording(samples):
            raise AudioError(
                f"the array {list(samples.shape)} may be a stack of clips; {_ONE_CLIP}"
            )
        samples = samples.T
    audio_files.check_shape("the array", sample_rate, samples.shape[1])
    audio_files.check_channel("the array", channel, samples.shape[1])

    def blocks() -> Iterator[Floats]:
        mixer = audio_files.Mixer(sample_rate, samples.shape[1], channel)
        size = audio_files.BLOCK_SAMPLES
        for start in range(0, len(samples), size):
            yield mixer.push(samples[start : start + size], last=start + size >= len(samples))

    return Source("the array", sample_rate, blocks)


def open_source(audio: Audio, sample_rate: int | None, channel: int | None) -> Source:
    """A recording, ready to be read. `channel` counts from 1, and None mixes them."""
    if isinstance(audio, list | tuple) or hasattr(audio, "__array__"):
        samples = as_samples(audio)
        if sample_rate is None:
            raise SettingError("an array has no sample rate of its own; give sample_rate")
        return _array_source(samples, sample_rate, channel)
    file = audio_files.as_source(audio)
    name, info = audio_files.name_of(file), audio_files.probe(file, channel)
    if sample_rate not in (None, info.sample_rate):
        raise SettingError(
            f"{name}: is at {info.sample_rate} Hz, so sample_rate={sample_rate} can have no "
            "effect; give it only with an array"
        )
    audio_files.log_warnings(file, info)
    return Source(name, info.sample_rate, lambda: audio_files.read_blocks(file, info))
