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
from numpy.typing import NDArray

from sed_tf import audio
from sed_tf.audio.bandwidth import Bandwidth
from sed_tf.errors import AudioError, SettingError

Floats = NDArray[np.float32]
_FFT_BLOCK_SAMPLES = 1 << 18  # A block and its spectrum stay in the processor's cache.
_BAND_GROUP = 8
USABLE_SHARE = 0.45  # Of the sample rate: resamplers and recorders roll off below half.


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

    def window_weights(self) -> Floats:
        shape = {"hann": np.hanning, "hamming": np.hamming}[self.window]
        weights = shape(self.frame_samples + 1)[:-1]
        return np.asarray(2 * weights / weights.sum(), np.float32)

    def band_edges_hz(self) -> NDArray[np.float64]:
        """Band `i` rises from edge `i`, peaks at `i + 1` and ends at `i + 2` (equation 2.5)."""
        low, high = 700 + self.min_hz, 700 + self.max_hz
        return np.geomspace(low, high, self.mel_bands + 2) - 700

    def bands_within(self, sample_rate: float) -> int:
        """How many of the bands a recording at this rate holds."""
        if sample_rate >= self.sample_rate or USABLE_SHARE * sample_rate >= self.max_hz:
            return self.mel_bands
        return int(np.sum(self.band_edges_hz()[1:-1] <= USABLE_SHARE * sample_rate))

    def rate_for(self, bands: int) -> int:
        """The lowest sample rate that holds this many of the bands."""
        return min(math.ceil(self.band_edges_hz()[bands] / USABLE_SHARE), self.sample_rate)

    def describe(self) -> str:
        return (
            f"{self.sample_rate} Hz, {1000 * self.frame_samples / self.sample_rate:.3g} ms frames "
            f"every {1000 * self.hop_seconds:.3g} ms, {self.mel_bands} mel bands from "
            f"{self.min_hz:g} to {self.max_hz:g} Hz"
            + (", peak-normalised" if self.peak_normalize else "")
        )


def mel_filterbank(front_end: FrontEnd) -> Floats:
    """Triangular filters [bins, bands] with peaks of 1, as librosa's `htk=True, norm=None`."""
    edges = front_end.band_edges_hz()
    hertz = np.fft.rfftfreq(front_end.fft_samples, 1 / front_end.sample_rate)[:, None]
    rising = (hertz - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - hertz) / (edges[2:] - edges[1:-1])
    filters = np.maximum(np.minimum(rising, falling), 0).astype(np.float32)
    if not filters.any(axis=0).all():
        raise SettingError(
            f"some mel bands are narrower than a frequency bin ({front_end.describe()}); "
            "lower --mel_bands, or raise --frame_ms or --min_hz"
        )
    return filters


class LogMel:
    """The transform, which threads may share.

    `rounding_noise` [bands] is the log-mel of the noise that rounding to 16 bits adds, and
    `noise_deviations` [bands] how far the log-mels of any steady noise vary between frames.
    """

    def __init__(self, front_end: FrontEnd, filterbank: Floats) -> None:
        self.front_end = front_end
        self.filterbank = filterbank
        self._window = front_end.window_weights()
        per_bin = np.linalg.norm(self._window) * 2**-15 / math.sqrt(12)
        sums = filterbank.sum(axis=0)
        self.rounding_noise = np.log(sums * per_bin + front_end.magnitude_floor)
        # The log of one bin's magnitude varies by 0.64; a window makes 1.5 bins move as one.
        bins = sums**2 / np.square(filterbank).sum(axis=0)
        independent = bins * front_end.frame_samples / front_end.fft_samples / 1.5
        self.noise_deviations = 0.64 / np.sqrt(np.maximum(independent, 1))
        silence = front_end.silence
        self.bandwidth = Bandwidth(self.rounding_noise, silence, audible(silence))

    @functools.cached_property
    def _groups(self) -> list[tuple[slice, slice, Floats]]:
        """Neighbouring bands touch few bins, so a product per group skips most of the zeros."""
        groups = []
        for first in range(0, self.front_end.mel_bands, _BAND_GROUP):
            bands = slice(first, first + _BAND_GROUP)
            used = np.flatnonzero(self.filterbank[:, bands].any(axis=1))
            bins = slice(used[0], used[-1] + 1)
            groups.append((bins, bands, self.filterbank[bins, bands].copy()))
        return groups

    def transform(self, samples: Floats, frames: int) -> Floats:
        """Log-mels [frames, bands] of frames that start at sample 0, one hop apart."""
        size, hop = self.front_end.frame_samples, self.front_end.hop_samples
        mels = np.empty((frames, self.front_end.mel_bands), np.float32)
        strides = (hop * samples.itemsize, samples.itemsize)
        framed = np.ndarray((frames, size), np.float32, np.ascontiguousarray(samples), 0, strides)
        step = max(_FFT_BLOCK_SAMPLES // size, 8)
        # NumPy's FFT is several times slower unless its input is padded and its output scaled.
        padded = np.empty((min(step, frames), self.front_end.fft_samples), np.float32)
        padded[:, size:] = 0
        window = self._window * np.float32(self.front_end.fft_samples)
        for first in range(0, frames, step):
            block = padded[: frames - first]
            np.multiply(framed[first : first + step], window, out=block[:, :size])
            magnitudes = np.abs(np.fft.rfft(block, norm="forward"))
            for bins, bands, weights in self._groups:
                np.matmul(magnitudes[:, bins], weights, out=mels[first : first + step, bands])
        mels += np.float32(self.front_end.magnitude_floor)
        return np.log(mels, out=mels)

    def frames(
        self,
        read: Callable[[], Iterable[Floats]],
        sample_rate: int,
        where: object,
        counter: audio.Counter,
    ) -> Iterator[Floats]:
        """Blocks of log-mels [frames, bands] for a whole recording, with empty bands blanked.

        `read` gives its blocks of mono samples, and is called twice for peak normalisation.
        """
        peak = audio.peak(read()) if self.front_end.peak_normalize else 0
        stream = LogMelStream(self, sample_rate, where)

        def blocks() -> Iterator[Floats]:
            # Knowing which block is the last saves short recordings a second transform.
            held = np.zeros(0, np.float32)
            for block in read():
                if len(held):
                    yield stream.push(held)
                counter.add(block)
                held = block / np.float32(peak) if peak else block
            yield stream.push(held, last=True)

        return self.bandwidth.blank_blocks(blocks())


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

    def push(self, samples: Floats, last: bool = False) -> Floats:
        """The frames that these samples complete."""
        size, hop = self._front_end.frame_samples, self._front_end.hop_samples
        if self._resampler:
            samples = self._resampler.resample_chunk(np.ascontiguousarray(samples), last)
        pending = np.concatenate([self._pending, samples, np.zeros(size * last, np.float32)])
        if last:
            frames = -((self._front_end.lead_samples + size - len(pending)) // hop)
        else:
            frames = max((len(pending) - size) // hop + 1, 0)
        with np.errstate(invalid="ignore", over="ignore"):
            # With a buffer longer than a frame, NumPy copies the frames before it windows them.
            np.setbufsize(max(size // 32 * 16, 16))
            mels = self._log_mel.transform(pending, frames)
        if not np.isfinite(mels).all():
            raise AudioError(f"{self._where}: holds NaN or infinite samples; set those to 0")
        # Networks take a band of digital silence as missing.
        mels[:, self._bands :] = self._front_end.silence
        self._pending = pending[frames * hop :]
        return mels
