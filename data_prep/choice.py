"""Choosing the front end. What the preset and the flags leave open follows the training audio."""

import collections
import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sed_tf import audio
from sed_tf.audio.frontend import FrontEnd
from sed_tf.errors import SedError
from sed_tf.events import Event
from sed_tf.settings import Settings, setting
from sed_tf.spans import Span

_LONGEST_HOP_SECONDS = 0.025
_SHORTEST_HOP_SAMPLES = 32
_EVENTS_SAMPLED = 480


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


class Sample(NamedTuple):
    """A labelled stretch of training audio, with times from the start of its file."""

    path: Path
    info: audio.AudioInfo
    span: Span
    events: list[Event]


def finest_detail(samples: Sequence[Sample]) -> float:
    """Seconds: the typical event or gap, whichever is shorter, of the briskest tenth of classes."""
    details: dict[str, list[float]] = collections.defaultdict(list)
    for sample in samples:
        by_class = collections.defaultdict(list)
        for event in sorted(sample.events, key=lambda event: event.onset):
            by_class[event.label].append(event[:2])
        for label, spans in by_class.items():
            onsets, offsets = np.array(spans).T
            gaps = onsets[1:] - offsets[:-1]
            # Points and touching labels say nothing about the detail of the sound.
            sizes = np.stack([offsets - onsets, np.r_[np.inf, gaps], np.r_[gaps, np.inf]])
            details[label] += np.where(sizes > 1e-4, sizes, 1e9).min(axis=0).tolist()
    typical = [np.median(values) for values in details.values()]
    return float(np.quantile(typical, 0.1, method="lower")) if typical else math.inf


def _hop_samples(rate: int, detail: float) -> int:
    """The longest power of two, or one and a half times one, that resolves the detail."""
    longest = max(min(_LONGEST_HOP_SECONDS, detail / 2.5) * rate, _SHORTEST_HOP_SAMPLES)
    power = 1 << int(math.log2(longest))
    return power * 3 // 2 if power * 1.5 <= longest else power


def _contrast(sample: Sample, event: Event, rate: int, size: int) -> np.ndarray | None:
    """Power spectra [2, bins] of an event and of the audio before it, scaled to the latter."""
    start = max(event.onset - 1, sample.span[0])
    end = min(max(event.offset, event.onset + size / rate), event.onset + 1, sample.span[1])
    try:
        wave = audio.load(sample.path, rate, start, end)
    except SedError:  # Extraction will name the file.
        return None
    if len(wave) < 4 * size or not np.isfinite(wave).all():
        return None
    frames = np.lib.stride_tricks.sliding_window_view(wave, size)[:: size // 2]
    power = np.abs(np.fft.rfft(frames * np.hanning(size).astype(np.float32))) ** 2 + 1e-20
    split = round((event.onset - start) * rate / (size // 2)) - 1
    if not 2 <= split < len(power):
        return None
    # Earlier sounds may fill much of the second before, so its quieter frames stand for it.
    before = power[:split]
    quiet = before[np.argsort(before.sum(axis=1))[: max(split * 3 // 4, 2)]].mean(axis=0)
    return np.stack([power[split:].mean(axis=0), quiet]) / quiet.sum()


def active_range(samples: Sequence[Sample], rate: int, size: int) -> Span:
    """Hertz: where any class stands out from what precedes it, with room to spare."""
    by_class = collections.defaultdict(list)
    for sample in samples:
        for event in sample.events:
            if event.onset > sample.span[0] + 4 * size / rate:
                by_class[event.label].append((sample, event))
    whole, hertz = (0.0, rate / 2), np.fft.rfftfreq(size, 1 / rate)
    if not by_class or len(by_class) < len({e.label for s in samples for e in s.events}):
        return whole
    low, high, count = math.inf, 0.0, min(max(_EVENTS_SAMPLED // len(by_class), 8), 48)
    for _, pairs in sorted(by_class.items()):
        picked = pairs[:: -(-len(pairs) // count)]
        spectra = [s for pair in picked if (s := _contrast(*pair, rate, size)) is not None]
        if not spectra:
            return whole
        during, before = np.sum(spectra, axis=0)
        # Leakage from a loud sound raises far bins too, but stays well under its peak.
        raised = hertz[(during > 2 * before) & (during - before > 1e-4 * (during - before).max())]
        if not len(raised):
            return whole
        low, high = min(low, raised[0]), max(high, raised[-1])
        # Whole octaves, so that a few more recordings seldom change the choice.
        if low < 500 and high * 1.2 > rate / 4:
            return whole
    top = rate / 2 / 2 ** max(math.floor(math.log2(rate / 2 / (1.2 * high + 4 * hertz[1]))), 0)
    return 0.0 if low < 500 else 250 * 2.0 ** math.floor(math.log2(low / 375)), top


def corpus_rate(samples: Sequence[Sample]) -> int:
    """The rate of most of the audio, or a higher one at which most of some class was recorded."""
    seconds: dict[str, dict[int, float]] = collections.defaultdict(
        lambda: collections.defaultdict(float)
    )
    for sample in samples:
        for label, (start, end) in [("", sample.span), *((e.label, e[:2]) for e in sample.events)]:
            seconds[label][sample.info.sample_rate] += end - start
    return max(max(by_rate, key=by_rate.__getitem__) for by_rate in seconds.values())


def choose(preset: str, request: Request, samples: Sequence[Sample]) -> FrontEnd:
    given = {name: value for name, value in vars(request).items() if value is not None}
    asked = PRESETS[preset].replace(**given)
    rate = asked.sample_rate or corpus_rate(samples)
    frame = round(asked.frame_ms * rate / 1000) if asked.frame_ms else 0
    hop = int(asked.hop_ms * rate / 1000 + 1e-6) if asked.hop_ms else frame // 2
    if not (asked.hop_ms or asked.frame_ms):
        hop = _hop_samples(rate, finest_detail(samples))
    frame = frame or 2 * hop
    if not 1 <= hop <= frame or frame < 8:
        raise SedError(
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
        raise SedError(f"give --min_hz below --max_hz, and both within half the rate of {rate} Hz")
    assert asked.mel_bands and asked.window and asked.magnitude_floor
    front_end = FrontEnd(
        *(preset, rate, frame, hop, frame, asked.mel_bands, float(low), float(min(high, rate / 2))),
        *(asked.window, bool(asked.peak_normalize), asked.magnitude_floor),
    )
    return dataclasses.replace(front_end, fft_samples=_fft_samples(front_end))


def _fft_samples(front_end: FrontEnd) -> int:
    """A quick size, padded until even the narrowest band holds a bin."""
    from scipy.fft import next_fast_len

    edges = front_end.band_edges_hz()
    needed = math.ceil(1.05 * front_end.sample_rate / (edges[2] - edges[0]))
    if needed > 64 * front_end.frame_samples:
        raise SedError("the mel bands are too narrow; lower --mel_bands or widen their range")
    return next_fast_len(max(front_end.frame_samples, needed), real=True)
