"""Probabilities to events, as `sed_tf.models.decoding` does."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from sed_tf.exporting.graph.front_end import Tensor
from sed_tf.models.decoding import LEVELS, Rule


class Runs(NamedTuple):
    """Events in frames. Each field is [events]."""

    start: Tensor
    stop: Tensor
    column: Tensor
    confidence: Tensor


def _window_sums(values: Tensor, width: int) -> Tensor:
    """Sums over `width` frames of [classes, frames], with the first and last frames repeated."""
    if width == 1:
        return values
    before, after = (
        tf.tile(end, [1, count])
        for end, count in ((values[:, :1], width // 2), (values[:, -1:], width - width // 2))
    )
    # The running sum may wrap around; differences of it are still right.
    totals = tf.cumsum(tf.concat([before, values, after], 1), axis=1, exclusive=True)
    return totals[:, width:] - totals[:, :-width]


def _activity(levels: Tensor, rules: Sequence[Rule]) -> Tensor:
    """Where each class of [classes, frames] is on. Classes that are smoothed alike go together."""
    groups: dict[tuple[int, bool], list[int]] = {}
    for column, rule in enumerate(rules):
        groups.setdefault((rule.smooth_frames, rule.median), []).append(column)
    parts = []
    for (width, median), columns in groups.items():
        own, level = tf.gather(levels, columns), tf.constant([[rules[c].level] for c in columns])
        if median:
            parts.append(2 * _window_sums(tf.cast(own >= level, tf.int32), width) >= width)
        else:
            parts.append(_window_sums(own, width) >= level * width)
    order = [column for columns in groups.values() for column in columns]
    return tf.gather(tf.concat(parts, 0), sorted(range(len(order)), key=order.__getitem__))


def decode(probabilities: Tensor, rules: Sequence[Rule]) -> Runs:
    """The events in [frames, classes], in order of onset."""
    frames = tf.shape(probabilities, tf.int64)[0]
    levels = tf.cast(tf.transpose(probabilities) * LEVELS, tf.int32)
    cells = tf.where(_activity(levels, rules))
    column, frame = cells[:, 0], cells[:, 1]
    gaps = tf.constant([rule.min_gap_frames for rule in rules], tf.int64)
    shortest = tf.constant([rule.min_event_frames for rule in rules], tf.int64)
    # A frame that is on opens an event if its class was off for long enough before it.
    skipped = frame - tf.concat([[-1], frame], 0)[:-1] - 1
    opens = (column != tf.concat([[-1], column], 0)[:-1]) | (skipped >= tf.gather(gaps, column))
    event = tf.cumsum(tf.cast(opens, tf.int64)) - 1
    mean = tf.math.segment_mean(tf.cast(tf.gather_nd(levels, cells), tf.float64), event)
    stop, confidence = tf.math.segment_max(frame, event) + 1, tf.cast(mean / LEVELS, tf.float32)
    runs = Runs(frame[opens], stop, column[opens], confidence)
    kept = tf.where(runs.stop - runs.start >= tf.gather(shortest, runs.column))[:, 0]
    order = tf.argsort(tf.gather(runs.start * (frames + 1) + runs.stop, kept), stable=True)
    return Runs(*(tf.gather(field, tf.gather(kept, order)) for field in runs))
