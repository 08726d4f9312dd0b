"""From probabilities to events: smooth, threshold, close short gaps, drop short events.

Probabilities are first rounded down to whole `LEVELS`, so every sum is exact, and the events do
not depend on how a recording was cut into blocks.
"""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sed_tf import spans
from sed_tf.errors import SettingError
from sed_tf.events import frame_count
from sed_tf.settings import Settings, setting

LEVELS = 1 << 14
_BLOCK_VALUES = 1 << 20
_BY_CLASS = {"class_thresholds": "threshold", "class_gaps": "min_gap_seconds"}


@dataclasses.dataclass(frozen=True)
class Rule:
    """How one class is decoded. `median` filters by majority instead of by the mean."""

    threshold: float = 0.5
    smooth_frames: int = 1
    min_gap_frames: int = 1
    min_event_frames: int = 1
    median: bool = False

    @property
    def level(self) -> int:
        return math.ceil(self.threshold * LEVELS)


def delay_frames(rules: Sequence[Rule]) -> int:
    """The longest wait to know that an event starts or ends. All wait for the widest smoothing."""
    smoothing = max(rule.smooth_frames for rule in rules) // 2
    return smoothing + max(rule.min_gap_frames + rule.min_event_frames for rule in rules)


@dataclasses.dataclass(frozen=True)
class Overrides(Settings):
    """Changes to a model's stored rules."""

    threshold: float | None = setting(
        None, "Threshold for all classes, in place of the model's.", low=0.001, high=1
    )
    class_thresholds: Mapping[str, float] = setting(
        {}, "Thresholds by class, as dog=0.3,cat=0.6.", low=0.001, high=1
    )
    smooth_seconds: float | None = setting(None, "Smoothing width.", low=0, high=60)
    min_gap_seconds: float | None = setting(None, "Close gaps shorter than this.", low=0, high=3600)
    min_event_seconds: float | None = setting(
        None, "Drop events shorter than this.", low=0, high=3600
    )
    class_gaps: Mapping[str, float] = setting(
        {}, "--min_gap_seconds by class, as owl=2,frog=0.1.", low=0, high=3600
    )

    def apply(self, rules: Sequence[Rule], classes: Sequence[str], hop: float) -> list[Rule]:
        """The `rules` of these `classes`, changed. `hop` is a frame's length in seconds."""
        for by_class, general in _BY_CLASS.items():
            given, value = getattr(self, by_class), getattr(self, general)
            if unknown := [name for name in given if name not in classes]:
                raise SettingError(
                    f"{by_class}={unknown[0]}=...: the model has no such class; "
                    f"choose from {', '.join(classes)}"
                )
            if value is not None and len(given) == len(classes):
                raise SettingError(
                    f"{general}={value} can have no effect, as every class has its own; "
                    "leave it out"
                )
        gaps: dict[str, dict[str, Any]] = {
            name: {"min_gap_frames": max(frame_count(seconds, hop), 1)}
            for name, seconds in self.class_gaps.items()
        }
        widths: dict[str, Any] = {
            f"{name}_frames": max(frame_count(seconds, hop), 1)
            for name in ("smooth", "min_gap", "min_event")
            if (seconds := getattr(self, f"{name}_seconds")) is not None
        }
        return [
            dataclasses.replace(
                rule,
                threshold=self.class_thresholds.get(name, self.threshold or rule.threshold),
                **(widths | gaps.get(name, {})),
            )
            for rule, name in zip(rules, classes, strict=True)
        ]


class Run(NamedTuple):
    """An event in frames. `stop` is None for one that has started and not yet ended."""

    start: int
    stop: int | None
    column: int
    confidence: float


def to_levels(probabilities: np.ndarray) -> np.ndarray:
    return np.asarray(probabilities * np.float32(LEVELS), np.int32)


def _window_sums(padded: np.ndarray, width: int, margin: int) -> np.ndarray:
    if width == 1:
        return padded[margin : len(padded) - margin]
    # The running sum may wrap around; differences of it are still right.
    total = np.zeros(len(padded) + 1, np.int32)
    np.cumsum(padded, out=total[1:], dtype=np.int32)
    first, frames = margin - width // 2, len(padded) - 2 * margin
    return total[first + width : first + width + frames] - total[first : first + frames]


def activity(padded: np.ndarray, rule: Rule, margin: int) -> np.ndarray:
    """Where one class is on, given its levels with `margin` more frames at each end."""
    width = rule.smooth_frames
    if rule.median:
        above = _window_sums((padded >= rule.level).astype(np.int32), width, margin)
        return np.asarray(2 * above >= width)
    return _window_sums(padded, width, margin) >= rule.level * width


def close_gaps(runs: np.ndarray, min_gap: int) -> np.ndarray:
    """Join rows of (start, stop, totals...) across short gaps, adding up their totals."""
    if len(runs) < 2 or min_gap < 2 and runs[1, 0] > runs[0, 1]:
        return runs
    times, firsts = spans.merge(runs[:, :2], min_gap)
    joined = np.add.reduceat(runs, firsts)
    joined[:, :2] = times
    return joined


class DecodeStream:
    """Decodes one recording's probabilities as they arrive.

    An event's confidence is the mean probability of those of its frames that were on. A `live`
    stream answers at once, and also announces starts; any other gathers long blocks, as the work
    for each class is cheap only on those.
    """

    def __init__(self, rules: Sequence[Rule], live: bool = False) -> None:
        self._rules, self._live = rules, live
        self._gathered: list[np.ndarray] = []
        self._gathered_size = 0
        self._margin = max(rule.smooth_frames for rule in rules) // 2
        self._lowest = np.array([rule.level for rule in rules])
        self._pending: np.ndarray | None = None  # [classes, frames]
        self._position = 0
        # By class, the row (start, stop, summed levels, frames on) that may yet grow.
        self._open: dict[int, np.ndarray] = {}
        self._announced: dict[int, int] = {}

    def push(self, probabilities: np.ndarray, last: bool = False) -> list[Run]:
        """The events that have now ended and, if live, those that have surely started."""
        if len(probabilities) or last:
            self._gathered.append(probabilities)
            self._gathered_size += probabilities.size
        if not last and self._gathered_size < (1 if self._live else _BLOCK_VALUES):
            return []
        levels, margin = to_levels(np.concatenate(self._gathered)).T, self._margin
        self._gathered, self._gathered_size = [], 0
        if self._pending is None:
            if not levels.size:
                return []
            self._pending = levels[:, :1].repeat(margin, axis=1)
        padded = np.concatenate([self._pending, levels], axis=1)
        if last:
            padded = np.concatenate([padded, padded[:, -1:].repeat(margin, axis=1)], axis=1)
        frames = max(padded.shape[1] - 2 * margin, 0)
        self._pending = padded[:, frames:]
        if not frames and not last:
            return []
        loud = np.flatnonzero(padded.max(axis=1, initial=0) >= self._lowest).tolist()
        found: list[Run] = []
        for column in sorted({*loud, *self._open}):
            found += self._decode(column, padded[column], frames, last)
        self._position += frames
        return found

    def _decode(self, column: int, padded: np.ndarray, frames: int, last: bool) -> Iterator[Run]:
        rule = self._rules[column]
        runs = spans.runs(activity(padded, rule, self._margin))
        totals = np.concatenate([[0], np.cumsum(padded[self._margin :], dtype=np.int64)])
        rows = np.hstack([runs + self._position, np.diff(totals[runs]), np.diff(runs)])
        if column in self._open:
            rows = np.vstack([self._open.pop(column), rows])
        for row in close_gaps(rows, rule.min_gap_frames).tolist():
            start, stop, total, count = row
            ended = last or self._position + frames - stop >= rule.min_gap_frames
            if not ended:
                self._open[column] = np.array(row)
            if stop - start < rule.min_event_frames:
                continue
            if self._live and self._announced.get(column) != start:
                self._announced[column] = start
                yield Run(start, None, column, total / count / LEVELS)
            if ended:
                yield Run(start, stop, column, total / count / LEVELS)


def decode(blocks: Iterable[np.ndarray], rules: Sequence[Rule]) -> list[Run]:
    """All the events in a recording's blocks of probabilities, in order of onset."""
    stream = DecodeStream(rules)
    found = [run for block in blocks for run in stream.push(block)]
    return sorted(found + stream.push(np.zeros((0, len(rules)), np.float32), last=True))
