"""The polyphonic sound detection score in DCASE's two scenarios, over every threshold.

The runs of frames at or above a threshold nest as the threshold falls, so a class has no more
distinct detections than frames. Each is checked once, and counts over the range of thresholds at
which it exists. Times are whole microseconds.

The score is over the classes in the reference. Overlapping events of one class are joined, and an
event without length lasts one hop. Only the time in which a class is known counts for it, and a
detection that lies mostly in unknown time is never false.
"""

from typing import NamedTuple

import numpy as np

from sed_tf import spans
from sed_tf.metrics.probabilities import Tracks, fill
from sed_tf.metrics.tables import Array

MAX_FALSE_PER_HOUR = 100
_CROSS_TRIGGER = 0.3  # share of a false detection that another class must cover
_HOUR = 3600e6


class Scenario(NamedTuple):
    """Both scenarios also subtract one standard deviation over the classes."""

    overlap: float  # share of a detection, and of a reference event, that must be covered
    cross_trigger_cost: float


SCENARIOS = {"psds1": Scenario(0.7, 0.0), "psds2": Scenario(0.1, 0.5)}


class _Detections(NamedTuple):
    """Each exists at the threshold levels above `low`, up to `high`."""

    onset: Array
    offset: Array
    low: Array
    high: Array

    def select(self, rows: Array) -> "_Detections":
        return _Detections(*(column[rows] for column in self))

    def total(self, amounts: Array | None, levels: int) -> Array:
        """The sum at each level over the detections that exist there."""
        changes = np.bincount(self.high, amounts, levels) - np.bincount(self.low, amounts, levels)
        return np.cumsum(changes[::-1])[::-1]

    def covered(self, events: Array) -> Array:
        """The time of each that lies inside ordered, disjoint events."""
        return spans.overlap(np.stack([self.onset, self.offset], axis=1), events)


class Psds:
    """Takes one class at a time, then gives the scores."""

    def __init__(self, tracks: Tracks) -> None:
        lengths, times = tracks.lengths, np.round(tracks.reference.times * 1e6)
        times[times[:, 0] == times[:, 1], 1] += tracks.hop_seconds * 1e6
        events = tracks.reference.placed(times, lengths).joined()
        unknown = tracks.unknown.placed(np.round(tracks.unknown.times * 1e6), lengths).joined()
        self.events = {int(k): events.times[events.label == k] for k in np.unique(events.label)}
        self.unknown, self.length = unknown.without(events), lengths.sum()
        # A frame of -inf before each item and after the last keeps detections inside their items.
        self.gaps, self.edges = np.r_[0, np.cumsum(tracks.frames)], np.r_[0, tracks.edges]
        self.curves: dict[str, list[tuple[Array, Array]]] = {key: [] for key in SCENARIOS}

    def add(self, label: int, values: Array) -> None:
        """Trace one class's curves from its probabilities."""
        if label not in self.events:
            return
        events, unknown = self.events[label], self.unknown.times[self.unknown.label == label]
        hours = (self.length - np.diff(unknown).sum()) / _HOUR
        never_false = np.sort(np.concatenate([events, unknown]), axis=0)
        values = self._pruned(np.insert(values, self.gaps, -np.inf), never_false, hours)
        found, levels = _detections(values, self.edges)
        covered, lengths = found.covered(events), found.offset - found.onset
        known = lengths - found.covered(unknown) if len(unknown) else lengths
        for key, scenario in SCENARIOS.items():
            valid = covered >= np.maximum(np.round(scenario.overlap * known), 1)
            recall = _hits(found.select(valid), events, scenario.overlap, levels) / len(events)
            false = found.select(~valid & (2 * known >= np.maximum(lengths, 1)))
            rate = false.total(None, levels) / hours
            useful = (rate <= MAX_FALSE_PER_HOUR) & (recall > 0)
            if scenario.cross_trigger_cost and len(self.events) > 1:
                below = np.cumsum(useful)
                false = false.select(below[false.high] > below[false.low])
                costs = scenario.cross_trigger_cost * self._cross_triggers(label, false)
                rate = rate + false.total(costs, levels)
            order = np.argsort(rate[useful])
            best = np.maximum.accumulate(recall[useful][order])
            rises = np.diff(best, prepend=0) > 0
            steps = np.clip(rate[useful][order][rises], 0, MAX_FALSE_PER_HOUR)
            self.curves[key].append((steps, np.r_[0, best[rises]]))

    def scores(self) -> dict[str, float | None]:
        """Both scores. A reference class that was never added has no hits."""
        scores: dict[str, float | None] = dict.fromkeys(SCENARIOS)
        for key, curves in self.curves.items() if self.events else ():
            rates = np.unique(np.concatenate([[0, MAX_FALSE_PER_HOUR], *(c[0] for c in curves)]))
            mean, square = np.zeros((2, len(rates) - 1))
            for steps, recalls in curves:
                recall = recalls[np.searchsorted(steps, rates[:-1], "right")]
                mean += recall / len(self.events)
                square += recall**2 / len(self.events)
            effective = np.maximum(mean - np.sqrt(np.maximum(square - mean**2, 0)), 0)
            scores[key] = float(effective @ np.diff(rates) / MAX_FALSE_PER_HOUR)
        return scores

    def _pruned(self, values: Array, events: Array, hours: float) -> Array:
        """Flatten the widest range of thresholds that surely give too many false detections.

        Most frames lie in that range, and no score depends on it.
        """
        touched = np.searchsorted(self.edges, events + (1, 0)) - (1, 0)
        touched = np.maximum.accumulate(touched.ravel())
        lifted = np.where(fill(touched, len(values)), np.inf, values)
        # Each detection starts at a rise, and at most one per event touches the lifted reference.
        rises = np.flatnonzero(lifted[1:] > lifted[:-1])
        allowed = int(MAX_FALSE_PER_HOUR * hours) + len(events) + 1
        bottoms, tops = np.sort(lifted[rises])[allowed:], np.sort(lifted[rises + 1])
        crowded = bottoms[1:] < tops[: len(bottoms[1:])]
        runs = spans.runs(crowded)
        if not len(runs):
            return values
        first, last = runs[np.argmax(runs[:, 1] - runs[:, 0])]
        return np.where(values > tops[last], values, np.minimum(values, bottoms[first]))

    def _cross_triggers(self, label: int, false: _Detections) -> Array:
        """What each false detection adds to the mean hourly rate of triggers on other classes."""
        needed = np.round(_CROSS_TRIGGER * (false.offset - false.onset))
        rates = np.zeros(len(needed))
        for other, events in self.events.items():
            if other != label:
                hours = (events[:, 1] - events[:, 0]).sum() / _HOUR
                rates += (false.covered(events) >= needed) / hours
        return rates / (len(self.events) - 1)


def _detections(values: Array, edges: Array) -> tuple[_Detections, int]:
    """Every run that some threshold gives, and the number of levels. Level 0 is the gaps'."""
    starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
    thresholds, level = np.unique(values[starts], return_inverse=True)
    at = np.flatnonzero(level)
    left = _previous_below(level, at, level[at] + 1)
    first = level[left] < level[at]  # of a run's lowest frames, only the first stands for it
    at, left, end = at[first], left[first], len(level) - 1
    right = end - _previous_below(level[::-1], end - at, level[at])
    times = edges[starts].astype(np.float64)
    low = np.maximum(level[left], level[right])
    return _Detections(times[left + 1], times[right], low, level[at]), len(thresholds)


def _previous_below(values: Array, at: Array, limits: Array) -> Array:
    """The last index before each of `at` with a value below its limit. One must exist."""
    if not len(at):
        return at
    # Look at the pair that holds each place, and search the minima of pairs for the rest.
    found = at - 1
    far = np.flatnonzero(values[found] >= limits)
    even = len(values) // 2 * 2
    minima = np.minimum(values[0:even:2], values[1:even:2])
    later = 2 * _previous_below(minima, at[far] // 2, limits[far]) + 1
    found[far] = later - (values[later] >= limits[far])
    return found


def _hits(valid: _Detections, events: Array, overlap: float, levels: int) -> Array:
    """How many events the valid detections cover well enough, at each level."""
    first = np.searchsorted(events[:, 1], valid.onset, "right").clip(max=len(events) - 1)
    last = np.searchsorted(events[:, 0], valid.offset) - 1
    whole = valid.total(np.maximum(last - first - 1, 0), levels)
    # The events at a detection's two ends may be shared with other detections: follow their cover.
    two = np.flatnonzero(last > first)
    event, part = np.r_[first, last[two]], valid.select(np.r_[np.arange(len(first)), two])
    shared = np.minimum(part.offset, events[event, 1]) - np.maximum(part.onset, events[event, 0])
    event, level = np.r_[event, event], np.r_[part.high, part.low]
    order = np.argsort(event * levels - level)
    cover = np.cumsum(np.r_[shared, -shared][order])  # back at 0 after each event
    needed = np.maximum(np.round(overlap * (events[:, 1] - events[:, 0])), 1)
    changes = np.diff((cover >= needed[event[order]]).astype(np.int64), prepend=0)
    return whole + np.cumsum(np.bincount(level[order], changes, levels)[::-1])[::-1]
