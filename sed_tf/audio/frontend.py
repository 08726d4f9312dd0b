"""Samples in, log-mel frames out.

Frame `i` is centred on the middle of hop `i`, with zeros outside the recording, so `n` samples
give `ceil(n / hop)` frames. A full-scale sine has a magnitude of 1 at any rate and frame length.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import soxr

from sed_tf import audio
from sed_tf.errors import SedError

_FFT_BLOCK_SAMPLES = 1 << 18  # A block and its spectrum stay in the processor's cache.
_BAND_GROUP = 8


def audible(silence: float) -> float:
    """Log-mels above this are sound, whatever rounding did to those of digital silence."""
    return silence + 0.1


@dataclasses.dataclass(frozen=True)
class FrontEnd:
    """A front end in whole samples. `preset` names the family that it was chosen from."""

    preset: str
    sample_rate: int
    frame_samples: int
    hop_samples: int
    fft_samples: int
    mel_bands: int
    min_hz: float
    max_hz: float
    window: str
    peak_normalize: bool
    magnitude_floor: float

    @property
    def hop_seconds(self) -> float:
        return self.hop_samples / self.sample_rate

    @property
    def lead_samples(self) -> int:
        """The zeros before the first sample that centre the frames."""
        return (self.frame_samples - self.hop_samples) // 2

    @property
    def silence(self) -> float:
        """The log-mel value of digital silence."""
        return math.log(self.magnitude_floor)

    def window_weights(self) -> np.ndarray:
        shape = {"hann": np.hanning, "hamming": np.hamming}[self.window]
        weights = shape(self.frame_samples + 1)[:-1]
        return (2 * weights / weights.sum()).astype(np.float32)

    def band_edges_hz(self) -> np.ndarray:
        """Band `i` rises from edge `i`, peaks at `i + 1` and ends at `i + 2` (equation 2.5)."""
        low, high = 700 + self.min_hz, 700 + self.max_hz
        return np.geomspace(low, high, self.mel_bands + 2) - 700

    def bands_within(self, sample_rate: float) -> int:
        """How many of the bands a recording at this rate holds."""
        if sample_rate >= self.sample_rate or 0.45 * sample_rate >= self.max_hz:
            return self.mel_bands
        # Resamplers and recorders roll off below half the rate.
        return int(np.sum(self.band_edges_hz()[1:-1] <= 0.45 * sample_rate))

    def describe(self) -> str:
        return (
            f"{self.sample_rate} Hz, {1000 * self.frame_samples / self.sample_rate:.3g} ms frames "
            f"every {1000 * self.hop_seconds:.3g} ms, {self.mel_bands} mel bands from "
            f"{self.min_hz:g} to {self.max_hz:g} Hz"
            + (", peak-normalised" if self.peak_normalize else "")
        )


def mel_filterbank(front_end: FrontEnd) -> np.ndarray:
    """Triangular filters [bins, bands]. They are stored, as librosa is slow to load."""
    import warnings

    import librosa

    with warnings.catch_warnings(action="ignore"):
        filters = librosa.filters.mel(
            sr=front_end.sample_rate,
            n_fft=front_end.fft_samples,
            n_mels=front_end.mel_bands,
            fmin=front_end.min_hz,
            fmax=front_end.max_hz,
            htk=True,
            norm=None,
        )
    if not filters.any(axis=1).all():
        raise SedError(
            f"some mel bands are narrower than a frequency bin ({front_end.describe()}); "
            "lower --mel_bands, or raise --frame_ms or --min_hz"
        )
    return np.ascontiguousarray(filters.T, np.float32)


class LogMel:
    """The transform, which threads may share."""

    def __init__(self, front_end: FrontEnd, filterbank: np.ndarray) -> None:
        self.front_end = front_end
        self.filterbank = filterbank
        self._window = front_end.window_weights()

    @functools.cached_property
    def _groups(self) -> list[tuple[slice, slice, np.ndarray]]:
        """Neighbouring bands touch few bins, so a product per group skips most of the zeros."""
        groups = []
        for first in range(0, self.front_end.mel_bands, _BAND_GROUP):
            bands = slice(first, first + _BAND_GROUP)
            used = np.flatnonzero(self.filterbank[:, bands].any(axis=1))
            bins = slice(used[0], used[-1] + 1)
            groups.append((bins, bands, self.filterbank[bins, bands].copy()))
        return groups

    def transform(self, samples: np.ndarray, frames: int) -> np.ndarray:
        """Log-mels [frames, bands] of frames that start at sample 0, one hop apart."""
        import scipy.fft

        size, hop = self.front_end.frame_samples, self.front_end.hop_samples
        mels = np.empty((frames, self.front_end.mel_bands), np.float32)
        strides = (hop * samples.itemsize, samples.itemsize)
        framed = np.lib.stride_tricks.as_strided(samples, (frames, size), strides)
        step = max(_FFT_BLOCK_SAMPLES // size, 8)
        for first in range(0, frames, step):
            block = framed[first : first + step] * self._window
            magnitudes = np.abs(scipy.fft.rfft(block, self.front_end.fft_samples))
            for bins, bands, weights in self._groups:
                np.matmul(magnitudes[:, bins], weights, out=mels[first : first + step, bands])
        mels += np.float32(self.front_end.magnitude_floor)
        return np.log(mels, out=mels)

    def frames(
        self,
        read: Callable[[], Iterable[np.ndarray]],
        sample_rate: int,
        where: object,
        counter: audio.Counter,
    ) -> Iterator[np.ndarray]:
        """Blocks of frames for a whole recording. Peak normalisation calls `read` twice."""
        peak = audio.peak(read()) if self.front_end.peak_normalize else 0
        stream = LogMelStream(self, sample_rate, where)
        for block in read():
            counter.add(block)
            yield stream.push(block / np.float32(peak) if peak else block)
        yield stream.push(np.zeros(0, np.float32), last=True)


class LogMelStream:
    """Resamples and frames one recording as it arrives."""

    def __init__(self, log_mel: LogMel, sample_rate: int, where: object) -> None:
        self._log_mel, self._where = log_mel, where
        front_end = self._front_end = log_mel.front_end
        self._resampler = None
        if sample_rate != front_end.sample_rate:
            self._resampler = soxr.ResampleStream(sample_rate, front_end.sample_rate, 1)
        self._bands = front_end.bands_within(sample_rate)
        self._pending = np.zeros(front_end.lead_samples, np.float32)

    def push(self, samples: np.ndarray, last: bool = False) -> np.ndarray:
        """The frames that these samples complete."""
        size, hop = self._front_end.frame_samples, self._front_end.hop_samples
        if self._resampler:
            samples = self._resampler.resample_chunk(np.ascontiguousarray(samples), last)
        pending = np.concatenate([self._pending, samples])
        if last:
            frames = -((self._front_end.lead_samples - len(pending)) // hop)
            pending = np.pad(pending, (0, size))
        else:
            frames = max((len(pending) - size) // hop + 1, 0)
        with np.errstate(invalid="ignore", over="ignore"):
            # With a buffer longer than a frame, NumPy copies the frames before it windows them.
            np.setbufsize(max(size // 32 * 16, 16))
            mels = self._log_mel.transform(pending, frames)
        if not np.isfinite(mels).all():
            raise SedError(f"{self._where}: holds NaN or infinite samples; repair or remove it")
        # Networks take a band of digital silence as missing.
        mels[:, self._bands :] = self._front_end.silence
        self._pending = pending[frames * hop :]
        return mels
