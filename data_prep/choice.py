"""Choosing the front end. What the preset and the flags leave open follows the training audio."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Any

from data_prep.evidence import Sample, active_range, corpus_rate, finest_detail
from sed_tf import audio
from sed_tf.audio.frontend import FrontEnd
from sed_tf.errors import SettingError
from sed_tf.settings import Settings, setting

_LONGEST_HOP_SECONDS = 0.025
_SHORTEST_HOP_SAMPLES = 32


@dataclasses.dataclass(frozen=True)
class Request(Settings):
    """A front end in users' units. None leaves a value to the preset, then to the data."""

    sample_rate: int | None = setting(
        None, "Rate to resample to.", low=audio.MIN_SAMPLE_RATE, high=audio.MAX_SAMPLE_RATE
    )
    frame_ms: float | None = setting(None, "Frame length.", low=0.01, high=4000)
    hop_ms: float | None = setting(None, "Step between frames.", low=0.01, high=2000)
    mel_bands: int | None = setting(None, "Mel bands.", low=4, high=512)
    min_hz: float | None = setting(None, "Lower edge of the first band.", low=0)
    max_hz: float | None = setting(None, "Upper edge of the last band.", low=1)
    window: str | None = setting(None, "Window function.", choices=("hann", "hamming"))
    peak_normalize: bool | None = setting(None, "Divide each recording by its peak.")
    magnitude_floor: float | None = setting(None, "Added before the log.", low=1e-20, high=1)

    @property
    def given(self) -> dict[str, Any]:
        """The values that are set, by name."""
        return {name: value for name, value in vars(self).items() if value is not None}


PRESETS = {
    "default": Request(mel_bands=64, window="hann", peak_normalize=False, magnitude_floor=1e-8),
    "thesis": Request(
        frame_ms=50,
        mel_bands=40,
        min_hz=0,
        max_hz=math.inf,
        window="hamming",
        peak_normalize=True,
        magnitude_floor=1e-8,
    ),
}


def _hop_samples(rate: int, detail: float) -> int:
    """The longest power of two, or one and a half times one, that resolves the detail."""
    longest = max(min(_LONGEST_HOP_SECONDS, detail / 2.5) * rate, _SHORTEST_HOP_SAMPLES)
    power = 1 << int(math.log2(longest))
    return power * 3 // 2 if power * 1.5 <= longest else power


def choose(preset: str, request: Request, samples: Sequence[Sample]) -> FrontEnd:
    """The front end that a preset and a request give, with what they leave open measured."""
    asked = PRESETS[preset].replace(**request.given)
    rate = asked.sample_rate or corpus_rate(samples)
    frame = round(asked.frame_ms * rate / 1000) if asked.frame_ms else 0
    hop = int(asked.hop_ms * rate / 1000 + 1e-6) if asked.hop_ms else frame // 2
    if not (asked.hop_ms or asked.frame_ms):
        hop = _hop_samples(rate, finest_detail(samples))
    frame = frame or 2 * hop
    if not 1 <= hop <= frame or frame < 8:
        raise SettingError(
            f"at {rate} Hz a frame of {frame} samples cannot step by {hop}; "
            "make --frame_ms at least 8 samples, and --hop_ms no longer than it"
        )
    low, high = asked.min_hz, asked.max_hz
    if low is None or high is None:
        found = active_range(samples, rate, min(frame, 2048))
        low, high = found[0] if low is None else low, found[1] if high is None else high
        if low >= high:  # One end was given, beyond the other that was found.
            low, high = asked.min_hz or 0.0, asked.max_hz or math.inf
    if low >= min(high, rate / 2) or rate / 2 < high < math.inf:
        raise SettingError(
            f"give --min_hz below --max_hz, and both within half the rate of {rate} Hz"
        )
    assert asked.mel_bands and asked.window and asked.magnitude_floor
    front_end = FrontEnd(
        preset=preset,
        sample_rate=rate,
        frame_samples=frame,
        hop_samples=hop,
        fft_samples=frame,
        mel_bands=asked.mel_bands,
        min_hz=float(low),
        max_hz=float(min(high, rate / 2)),
        window=asked.window,
        peak_normalize=bool(asked.peak_normalize),
        magnitude_floor=asked.magnitude_floor,
    )
    return dataclasses.replace(front_end, fft_samples=_fft_samples(front_end))


def will_do(old: FrontEnd, chosen: FrontEnd) -> bool:
    """Whether an earlier choice, from the same request, serves about as well as a new one."""
    covers = old.min_hz <= chosen.min_hz and chosen.max_hz <= old.max_hz
    similar_hop = 1 / 3 <= old.hop_seconds / chosen.hop_seconds <= 2
    return old.preset == chosen.preset and covers and similar_hop


def _fft_samples(front_end: FrontEnd) -> int:
    """A quick size, padded until even the narrowest band holds a bin."""
    edges = front_end.band_edges_hz()
    needed = math.ceil(1.05 * front_end.sample_rate / (edges[2] - edges[0]))
    if needed > 64 * front_end.frame_samples:
        raise SettingError("the mel bands are too narrow; lower --mel_bands or widen their range")
    # The FFT is quickest where the size has no factors but 2, 3 and 5.
    return next(n for n in itertools.count(max(front_end.frame_samples, needed)) if not 30**30 % n)
