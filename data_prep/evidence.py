"""What the training audio and its labels say about the front end that they need."""

import collections
import contextlib
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from sed_tf import audio, spans
from sed_tf.datasets.recordings import Recording
from sed_tf.errors import AudioError, DataError
from sed_tf.events import Event
from sed_tf.labels.annotation import Stretch
from sed_tf.spans import Span

Item = TypeVar("Item")
_EVENTS_SAMPLED, _TAGS_SAMPLED = 480, 160
_TAG_SECONDS = 5.0
_TAG_BANDS = 16
_FLICKER_FRAMES = 4  # A briefer dip does not end a sound.
# Over a band's usual power: a sound lasts while above the first, and must reach the second.
_SOUNDING, _CLEAR = 4.0, 20.0


class Sample(NamedTuple):
    """A labelled stretch of training audio, with times from the start of its file.

    `bands` has the frequency bounds, in hertz, that the labels give for some classes.
    """

    path: Path
    info: audio.AudioInfo
    span: Span
    events: Sequence[Event]
    tags: Sequence[Stretch] = ()
    bands: Mapping[str, Span] = {}


def training_samples(
    recordings: Sequence[Recording], find: Callable[[Recording], tuple[Path, audio.AudioInfo]]
) -> list[Sample]:
    """The labelled training audio, apart from background. `find` gives a recording's file."""
    samples = []
    for recording in (r for r in recordings if "train" in r.parts and r.spans and not r.background):
        path, info = find(recording)
        for start, end in recording.parts["train"]:
            events = [event for event in recording.near(start, end) if start <= event.onset < end]
            tags = [tag for tag in recording.annotation.tags if start <= tag.onset < end]
            # A recording's bounds may come from its held-out time.
            bands = recording.bands if len(recording.parts) == 1 else {}
            samples.append(Sample(path, info, (start, end), events, tags, bands))
    if not samples:
        raise DataError(
            "no labelled recording is in the train split; mark some as train, "
            "or extract test audio for a model with like=MODEL"
        )
    return samples


def _load(sample: Sample, start: float, end: float, rate: int) -> NDArray[np.float32]:
    """Some seconds of a sample's file, or none if it is unreadable. Extraction will name it."""
    with contextlib.suppress(AudioError):
        wave = audio.load(sample.path, rate, start, end, info=sample.info, approximate=True)
        if np.isfinite(wave).all():
            return wave
    return np.zeros(0, np.float32)


def _power(wave: NDArray[np.float32], size: int) -> NDArray[np.float32]:
    """The power spectra [frames, bins] of frames that overlap by half."""
    frames = np.lib.stride_tricks.sliding_window_view(wave, size)[:: size // 2]
    spectra = np.fft.rfft(frames * np.hanning(size).astype(np.float32))
    return np.asarray(np.abs(spectra) ** 2 + 1e-20, np.float32)


def _evenly(items: Sequence[Item], classes: int, total: int) -> Sequence[Item]:
    """One class's share of `total` items, taken from all over."""
    return items[:: -(-len(items) // min(max(total // classes, 8), 48))]


def _sound_lengths(sample: Sample, tag: Stretch) -> list[float]:
    """The seconds for which each sound in a tag stands out. They stand in for untimed events."""
    rate = sample.info.sample_rate
    size = 64 if rate < 16000 else 128 if rate < 32000 else 256
    wave = _load(sample, tag.onset, min(tag.offset, tag.onset + _TAG_SECONDS), rate)
    if len(wave) < 8 * size:
        return []
    bands = _power(wave, size)[:, 1:].reshape(-1, _TAG_BANDS, size // 2 // _TAG_BANDS).sum(axis=2)
    smooth = bands[2:] + bands[1:-1] + bands[:-2]
    excess = (smooth / np.quantile(smooth, 0.3, axis=0)).max(axis=1)
    runs = spans.runs(excess > _SOUNDING)
    clear = runs[[excess[first:stop].max() > _CLEAR for first, stop in runs.tolist()]]
    joined, _ = spans.merge(clear, _FLICKER_FRAMES)
    return [(stop - first) * size / 2 / rate for first, stop in joined.tolist()]


def finest_detail(samples: Sequence[Sample]) -> float:
    """Seconds: the typical event or gap, whichever is shorter, of the fastest tenth of classes.

    A class that has only tags counts with the typical length of what stands out in them.
    """
    details: dict[str | None, list[float]] = collections.defaultdict(list)
    tags = collections.defaultdict(list)
    for sample in samples:
        by_class = collections.defaultdict(list)
        for event in sorted(sample.events, key=lambda event: event.onset):
            by_class[event.label].append(event[:2])
        for label, times in by_class.items():
            gaps = [math.inf, *(b[0] - a[1] for a, b in itertools.pairwise(times)), math.inf]
            for (onset, offset), before, after in zip(times, gaps, gaps[1:], strict=False):
                # Points and touching labels say nothing about the detail of the sound.
                sizes = [size for size in (offset - onset, before, after, 1e9) if size > 1e-4]
                details[label].append(min(sizes))
        for tag in sample.tags:
            tags[tag.label].append((sample, tag))
    for name in tags.keys() - details.keys():
        for sample, tag in _evenly(tags[name], len(tags), _TAGS_SAMPLED):
            details[name] += _sound_lengths(sample, tag)
    typical = [np.median(values) for values in details.values() if values]
    return float(np.quantile(typical, 0.1, method="lower")) if typical else math.inf


def _contrast(sample: Sample, event: Event, rate: int, size: int) -> NDArray[np.float32] | None:
    """Power spectra [2, bins] of an event and of the audio before it, scaled to the latter."""
    start = max(event.onset - 1, sample.span[0])
    end = min(max(event.offset, event.onset + size / rate), event.onset + 1, sample.span[1])
    if len(wave := _load(sample, start, end, rate)) < 4 * size:
        return None
    power, split = _power(wave, size), round((event.onset - start) * rate / (size // 2)) - 1
    if not 2 <= split < len(power):
        return None
    # Earlier sounds may fill much of the second before, so its quieter frames stand for it.
    before = power[:split]
    quiet = before[np.argsort(before.sum(axis=1))[: max(split * 3 // 4, 2)]].mean(axis=0)
    return np.asarray(np.stack([power[split:].mean(axis=0), quiet]) / quiet.sum())


def _raised_band(examples: Sequence[tuple[Sample, Event]], rate: int, size: int) -> Span | None:
    """Hertz: where a class's events stand out from what precedes them, if that can be told."""
    spectra = [s for pair in examples if (s := _contrast(*pair, rate, size)) is not None]
    if not spectra:
        return None
    (during, before), hertz = np.sum(spectra, axis=0), np.fft.rfftfreq(size, 1 / rate)
    # Leakage from a loud sound raises far bins too, but stays well under its peak.
    raised = hertz[(during > 2 * before) & (during - before > 1e-4 * (during - before).max())]
    return (raised[0], raised[-1]) if len(raised) else None


def active_range(samples: Sequence[Sample], rate: int, size: int) -> Span:
    """Hertz: the range that holds every class, with room to spare.

    A class's range is its labels' frequency bounds. Where any recording of it has none, the range
    at which it stands out is added.
    """
    unbounded: dict[str, list[tuple[Sample, Event]]] = {}
    low, high, whole = math.inf, 0.0, (0.0, rate / 2)
    for sample in samples:
        labels = {event.label for event in sample.events} | {t.label or "" for t in sample.tags}
        for label in labels & sample.bands.keys():
            low, high = min(low, sample.bands[label][0]), max(high, sample.bands[label][1])
        for label in labels - sample.bands.keys():
            unbounded.setdefault(label, [])
        for event in sample.events:
            if event.label not in sample.bands and event.onset > sample.span[0] + 4 * size / rate:
                unbounded[event.label].append((sample, event))
    if not all(unbounded.values()):
        return whole
    for _, examples in sorted(unbounded.items()):
        band = _raised_band(_evenly(examples, len(unbounded), _EVENTS_SAMPLED), rate, size)
        if not band:
            return whole
        low, high = min(low, band[0]), max(high, band[1])
        if low < 500 and high * 1.2 > rate / 4:
            return whole
    if not low < rate / 2:
        return whole
    # Whole octaves, so that a few more recordings seldom change the choice.
    top = rate / 2 / 2 ** max(math.floor(math.log2(rate / 2 / (1.2 * high + 4 * rate / size))), 0)
    return 0.0 if low < 500 else 250 * 2.0 ** math.floor(math.log2(low / 375)), top


def corpus_rate(samples: Sequence[Sample]) -> int:
    """The rate of most of the audio, or a higher one at which most of some class was recorded."""
    seconds: dict[str | None, dict[int, float]] = collections.defaultdict(
        lambda: collections.defaultdict(float)
    )
    for sample in samples:
        for onset, offset, label in [Stretch(*sample.span), *sample.tags]:
            seconds[label][sample.info.sample_rate] += offset - onset
        for event in sample.events:
            seconds[event.label][sample.info.sample_rate] += event.offset - event.onset
    return max(max(by_rate, key=by_rate.__getitem__) for by_rate in seconds.values())
