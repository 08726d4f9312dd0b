"""One pass of counting over all items, from which every score by events follows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sed_tf.metrics.detections import Files, Reference
from sed_tf.metrics.grid import Sides, compare_frames, compare_segments
from sed_tf.metrics.items import Scored
from sed_tf.metrics.matching import compare_events
from sed_tf.metrics.options import ScoreOptions
from sed_tf.metrics.tables import Array, Counts, Events

# (unit, the count's name) -> [rows] or [rows, classes]. A row is a corpus, a context or a resample.
Totals = dict[tuple[str, str], Array]


class Tally:
    """The counts of each item by frame, block, segment, event, detection and file.

    Attributes:
        scored_by: "time", "clip" where the reference has only tags, or "both".
        durations: Each item's seconds, or None unless all are known.
        polyphony: The number of reference classes in each run of the frame counts.
    """

    def __init__(
        self,
        items: Sequence[Scored],
        names: Sequence[str],
        hop_seconds: float,
        options: ScoreOptions,
    ) -> None:
        self._classes = classes = len(names)
        reference = Events.of([item.reference for item in items], names)
        estimate = Events.of([item.estimate for item in items], names)
        latest = np.zeros(len(items))
        for events in (reference, estimate):
            np.maximum.at(latest, events.item, events.times[:, 1])
        stated = np.array([item.duration for item in items], np.float64)
        self.durations = None if np.isnan(stated).any() else stated
        durations = np.where(np.isnan(stated), latest + hop_seconds, stated)
        ends = np.maximum(durations, latest)
        unknown = Events.left_out(items, names, Scored.unknown_time, ends)
        files = Files(items, names, reference, unknown)
        self.scored_by = "time"
        if files.tagged.any():
            self.scored_by = "both" if files.timed.any() else "clip"

        # False alarms count wherever a class is known to be absent, also in tagged clips.
        known = Reference(reference, unknown, ends)
        checkable = known.countable(estimate)
        self.counts = {
            "file": files.compare(estimate),
            "alarm": {
                "false": Counts.of(checkable, ~known.correct(checkable)),
                "seconds": Counts(np.arange(len(items)), durations),
                "unknown": Counts.of(unknown, unknown.lengths),
            },
        }

        if self.scored_by == "clip":
            nothing = reference.select(np.zeros(0, np.int64))
            estimate, unknown, durations = nothing, nothing, np.zeros(len(items))
        elif any(item.untimed for item in items):
            unknown = Events.left_out(items, names, Scored.untimed_time, ends)
        sides, timed = Sides(reference, estimate, unknown), Reference(reference, unknown, ends)
        counted = timed.countable(estimate)
        frames, blocks = compare_frames(sides, classes, durations, hop_seconds)
        self.polyphony = frames.polyphony
        self.counts |= {
            "frame": frames.counts,
            "block": blocks.counts,
            "segment": compare_segments(sides, classes, latest, options.segment_seconds).counts,
            "event": compare_events(reference, counted, options),
            "detection": {
                "correct": Counts.of(counted, timed.correct(counted)),
                "found": Counts.of(reference, timed.found(counted)),
                "untimed": Counts.of(unknown, unknown.lengths),
            },
        }

    def totals(self, group: Array) -> Totals:
        """The sums over each group of items, given each item's group."""
        sums = {
            (unit, name): count.sum(group, self._classes)
            for unit, counts in self.counts.items()
            for name, count in counts.items()
        }
        if self.durations is None:
            for key in ("frame", "cells"), ("block", "cells"), ("alarm", "seconds"):
                sums[key] = np.zeros_like(sums[key])
        return sums


def ratio(top: Any, bottom: Any) -> Array:
    """`top / bottom`, which is NaN unless `bottom` is positive."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))


def mean(values: Array) -> Array:
    """The mean of the defined values on the last axis."""
    return ratio(np.nansum(values, axis=-1), (~np.isnan(values)).sum(axis=-1))


def _triple(totals: Totals, unit: str) -> tuple[Array, Array, Array]:
    """Hits, reference and estimate counts, each [rows, classes]."""
    wanted, given = totals[unit, "reference"], totals[unit, "estimate"]
    return wanted + given - totals[unit, "either"], wanted, given


def class_scores(totals: Totals) -> dict[str, Array]:
    """The scores [rows, classes] of each class. NaN stands for undefined."""
    scores = {}
    for unit, prefix in (("frame", ""), ("file", "file_")):
        hits, wanted, given = _triple(totals, unit)
        scores[f"{prefix}precision"] = ratio(hits, np.maximum(given, 1) * (wanted > 0))
        scores[f"{prefix}recall"] = ratio(hits, wanted)
        scores[f"{prefix}f1"] = ratio(2 * hits, (wanted + given) * (wanted > 0))
    for unit in ("segment", "event"):
        hits, wanted, given = _triple(totals, unit)
        scores[f"{unit}_f1"] = ratio(2 * hits, (wanted + given) * (wanted > 0))
        scores[f"{unit}_error_rate"] = ratio(wanted + given - 2 * hits, wanted)
    _, events, detections = _triple(totals, "event")
    scores["detection_precision"] = ratio(
        totals["detection", "correct"], np.maximum(detections, 1) * (events > 0)
    )
    scores["detection_recall"] = ratio(totals["detection", "found"], events)
    # To the millisecond, so that float error leaves no time to a class that was never checked.
    seconds = np.round(totals["alarm", "seconds"][:, None] - totals["alarm", "unknown"], 3)
    scores["false_alarms_per_hour"] = ratio(3600 * totals["alarm", "false"], seconds)
    return scores


def overall_scores(totals: Totals) -> dict[str, Array]:
    """The scores [rows] of all classes together. NaN stands for undefined."""
    by_class = class_scores(totals)
    pooled = {key: total.sum(axis=1) if total.ndim == 2 else total for key, total in totals.items()}
    scores = {}
    for unit in ("frame", "segment", "event", "file"):
        prefix = "" if unit == "frame" else f"{unit}_"
        hits, wanted, given = _triple(pooled, unit)
        scores[f"{prefix}f1_micro"] = ratio(2 * hits, wanted + given)
        scores[f"{prefix}f1_macro"] = mean(by_class[f"{prefix}f1"])
        if unit in ("segment", "event"):
            scores[f"{unit}_error_rate"] = ratio(pooled[unit, "errors"], wanted)
        else:
            suffix = "_micro" if unit == "frame" else ""
            scores[f"{prefix}precision{suffix}"] = ratio(hits, given)
            scores[f"{prefix}recall{suffix}"] = ratio(hits, wanted)
    rates = by_class["false_alarms_per_hour"]
    return scores | {
        "f1_avg_frame": ratio(pooled["frame", "f1"], pooled["frame", "cells"]),
        "f1_1sec": ratio(pooled["block", "f1"], pooled["block", "cells"]),
        "detection_precision": ratio(pooled["detection", "correct"], pooled["event", "estimate"]),
        "detection_recall": ratio(pooled["detection", "found"], pooled["event", "reference"]),
        "false_alarms_per_hour": ratio(np.nansum(rates, axis=1), (~np.isnan(rates)).any(axis=1)),
    }
