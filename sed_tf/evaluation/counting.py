"""What a decoding rule would score on stored probabilities, quickly enough to try thousands.

The counts are those that `sed_tf.metrics.score` gives for the decoder's events.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sed_tf import spans
from sed_tf.metrics import Scored, count_hits
from sed_tf.metrics.detections import Files, Reference
from sed_tf.metrics.grid import on_frames
from sed_tf.metrics.items import class_names
from sed_tf.metrics.probabilities import fill, padding
from sed_tf.metrics.tables import Array, Events
from sed_tf.models.decoding import LEVELS, Rule, activity, close_gaps, to_levels


class Hits(NamedTuple):
    """Of the frames, events or files that were `detected`, how many are `correct`, and of those
    `wanted`, how many were `found`."""

    correct: int
    detected: int
    found: int
    wanted: int

    @property
    def precision(self) -> float:
        return self.correct / max(self.detected, 1)

    @property
    def recall(self) -> float:
        return self.found / max(self.wanted, 1)

    @property
    def f1(self) -> float:
        return (self.correct + self.found) / max(self.detected + self.wanted, 1)

    def with_false_alarms(self, factor: float) -> "Hits":
        """The counts if there were this many times the false alarms."""
        return self._replace(detected=round(self.correct + factor * (self.detected - self.correct)))


def pooled(hits: Sequence[Hits]) -> Hits:
    """The sum of several counts."""
    return Hits(*(sum(own[field] for own in hits) for field in range(len(Hits._fields))))


class Labelled:
    """The labels of some items as flat tables, with the items' frames end to end.

    Attributes:
        active, hidden: The frames in which a class is active, and those not scored by time.
        by_clip: Whether there are tags, and no events.
    """

    def __init__(
        self, items: Sequence[Scored], frames: Array, classes: Sequence[str], hop_seconds: float
    ) -> None:
        self.items, self.frames, self.hop_seconds = items, frames, hop_seconds
        self.starts, self.classes = np.cumsum(frames) - frames, classes
        self.ends = np.array([item.duration for item in items], np.float64)
        names = class_names(items, classes)
        self.events = Events.of([item.reference for item in items], names)
        self.unknown = Events.left_out(items, names, Scored.unknown_time, self.ends)
        self.untimed = Events.left_out(items, names, Scored.untimed_time, self.ends)
        self.files = Files(items, names, self.events, self.unknown)
        self.by_clip = bool(self.files.tagged.any() and not self.files.timed.any())
        self.active = on_frames(self.events, frames, hop_seconds).joined()
        self.hidden = self.on_frames(self.untimed)

    def on_frames(self, unknown: Events) -> Events:
        """The frames of unknown time in which the class is not active."""
        return on_frames(unknown, self.frames, self.hop_seconds).joined().without(self.active)

    def roll(self, ranges: Events) -> Array:
        """Joined ranges of frames as booleans [frames, classes]."""
        total, columns = int(self.frames.sum()), range(len(self.classes))
        return np.stack([fill(ranges.times[ranges.label == c], total) for c in columns], axis=1)


class RuleCounter:
    """Counts for any rule of one class, whose smoothing is at most `max_smooth_frames`."""

    def __init__(self, labelled: Labelled, column: int, max_smooth_frames: int) -> None:
        def own(events: Events) -> Events:
            return events.select(events.label == column)

        self._labelled, self._column, self._margin = labelled, column, max_smooth_frames // 2 + 1
        self._active, self._hidden = own(labelled.active).times, own(labelled.hidden).times
        self._events, unknown = own(labelled.events), own(labelled.unknown)
        self._timed = Reference(self._events, own(labelled.untimed), labelled.ends)
        self._known = Reference(self._events, unknown, labelled.ends)
        self.known_seconds = float(np.round(labelled.ends.sum() - unknown.lengths.sum(), 3))
        self.event_count = len(self._events.item)
        self.recordings = int(labelled.files.present[:, column].sum())
        # Each item is padded with its end frames, as the decoder pads a recording.
        index, real = padding(labelled.frames, self._margin)
        self._real = real[self._margin : -self._margin]
        tracks = [i.probabilities[:, column] for i in labelled.items if i.probabilities is not None]
        self._levels = to_levels(np.concatenate(tracks))[index]
        self._raw_runs = functools.lru_cache(4)(self._thresholded)
        self._runs = functools.lru_cache(2)(self._decoded)
        self.frames, self.events = functools.cache(self._frames), functools.cache(self._matched)

    def _thresholded(self, threshold: float, smooth_frames: int, median: bool) -> Events:
        rule = Rule(threshold, smooth_frames, median=median)
        runs = spans.runs(activity(self._levels, rule, self._margin) & self._real)
        added = 2 * self._margin * np.arange(len(self._labelled.starts))
        item = np.searchsorted(self._labelled.starts + added, runs[:, 0], "right") - 1
        return Events(item, np.full(len(item), self._column), runs - added[item, None])

    def _decoded(self, rule: Rule) -> Events:
        """The detections as ranges of frames, with the items end to end."""
        raw = self._raw_runs(rule.threshold, rule.smooth_frames, rule.median)
        # With the items this far apart, no gap between two of them is closed.
        apart = rule.min_gap_frames * np.arange(len(self._labelled.starts))
        runs = close_gaps(raw.times + apart[raw.item, None], rule.min_gap_frames)
        runs = runs[runs[:, 1] - runs[:, 0] >= rule.min_event_frames]
        item = np.searchsorted(self._labelled.starts + apart, runs[:, 0], "right") - 1
        return Events(item, np.full(len(item), self._column), runs - apart[item, None])

    def _in_seconds(self, rule: Rule) -> Events:
        runs, labelled = self._runs(rule), self._labelled
        times = (runs.times - labelled.starts[runs.item, None]) * labelled.hop_seconds
        return runs._replace(times=np.minimum(times, labelled.ends[runs.item, None]).round(6))

    def _frames(self, rule: Rule) -> Hits:
        runs = self._runs(rule)
        hits = int(spans.overlap(runs.times, self._active).sum())
        hidden = spans.overlap(runs.times, self._hidden).sum() if len(self._hidden) else 0
        return Hits(hits, int(runs.lengths.sum() - hidden), hits, int(np.diff(self._active).sum()))

    def _matched(self, rule: Rule) -> Hits:
        """Events that are paired within the usual collars."""
        counted = self._timed.countable(self._in_seconds(rule))
        apart = np.cumsum(self._labelled.ends + 1) - self._labelled.ends
        wanted, found = (e.times + apart[e.item, None] for e in (self._events, counted))
        hits = count_hits(wanted, found)
        return Hits(hits, len(counted.item), hits, self.event_count)

    def detections(self, rule: Rule) -> Hits:
        """Detections and events that overlap."""
        counted = self._timed.countable(self._in_seconds(rule))
        correct, found = self._timed.correct(counted), self._timed.found(counted)
        return Hits(int(correct.sum()), len(correct), int(found.sum()), self.event_count)

    def separate_detections(self, rule: Rule) -> Hits:
        """As `detections`, but one to one, so that merged and split events are errors."""
        counted = self._timed.countable(self._in_seconds(rule))
        hits = self._timed.separately_found(counted)
        return Hits(hits, len(counted.item), hits, self.event_count)

    def files(self, rule: Rule) -> Hits:
        """Recordings in which the class is detected, and those that hold it."""
        files = self._labelled.files
        detected = np.unique(files.recording[self._runs(rule).item])
        hits, known = (int(t[detected, self._column].sum()) for t in (files.present, files.known))
        return Hits(hits, known, hits, self.recordings)

    def false_alarms(self, rule: Rule) -> int:
        """Detections where the class is known to be absent, also in tagged clips."""
        return int((~self._known.correct(self._known.countable(self._in_seconds(rule)))).sum())

    def thresholds(self, count: int) -> list[float]:
        """Up to `count` rising thresholds: round ones, and more where the highest peaks lie."""
        levels = self._levels
        is_peak = (levels[1:-1] > levels[:-2]) & (levels[1:-1] >= levels[2:])
        peaks = np.unique(levels[1:-1][is_peak])[::-1]
        ranks = np.geomspace(1, max(len(peaks), 1), count // 2).astype(np.int64) - 1
        # Rounded down, a threshold still stands for the same level.
        at_peaks = np.floor(peaks[ranks[ranks < len(peaks)]] / LEVELS * 1e5) / 1e5
        steps = count - count // 2
        found = np.r_[at_peaks, np.arange(1, steps) / steps].round(5)
        return [float(threshold) for threshold in np.unique(found[found >= 0.01])]


def labelled_with_probabilities(
    items: Sequence[Scored], classes: Sequence[str], hop_seconds: float
) -> Labelled:
    """The tables for items that all have probabilities."""
    frames = [len(item.probabilities) for item in items if item.probabilities is not None]
    return Labelled(items, np.array(frames), classes, hop_seconds)
