"""Counts on a grid of cells: frames, one-second blocks of frames, or segments.

- Frames are those of `sed_tf.events.to_roll`.
- A block holds the frames whose centres lie in one second. An item's last block may be short.
- A segment is active if an event overlaps it at all. As in sed_eval, durations play no part.
- A cell that holds unknown time of a class, and no reference event of it, is left out for it.
- A cell that is empty in both reference and estimate has an F1 of 1.

Cells are counted in runs over which nothing changes, so a finer grid costs nothing.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sed_tf.events import frame_counts, frame_ranges
from sed_tf.metrics.tables import Array, Counts, Events


class Sides(NamedTuple):
    """What is compared, and the time that is left out."""

    reference: Events
    estimate: Events
    unknown: Events

    def map(self, change: Callable[[Events], Events]) -> "Sides":
        return Sides(*map(change, self))


class Grid(NamedTuple):
    """Counts by name, and the number of reference classes in each run of counts["cells"].

    That number is -1 where any class is unknown.
    """

    counts: dict[str, Counts]
    polyphony: Array


def on_frames(events: Events, frames: Array, hop_seconds: float) -> Events:
    """Events as ranges of frames, with the items end to end."""
    return events.placed(frame_ranges(events.times, hop_seconds), frames)


def compare_frames(
    sides: Sides, classes: int, durations: Array, hop_seconds: float
) -> tuple[Grid, Grid]:
    """The comparison by frames, and by one-second blocks."""
    frames = frame_counts(durations, hop_seconds)
    blocks, starts = frame_counts(durations, 1.0), np.cumsum(frames) - frames

    def on_blocks(events: Events) -> Events:
        centres = events.times - starts[events.item, None] + (0.5, -0.5)
        index = np.minimum(np.floor(centres * hop_seconds + 1e-9), blocks[events.item, None] - 1)
        return events.placed(index + (0, 1), blocks)

    sides = sides.map(lambda events: on_frames(events, frames, hop_seconds))
    return _compare(sides, classes, frames), _compare(sides.map(on_blocks), classes, blocks)


def compare_segments(sides: Sides, classes: int, ends: Array, seconds: float) -> Grid:
    """The comparison by segments, given each item's last offset."""
    segments = np.ceil(ends / seconds).astype(np.int64)

    def on_segments(events: Events) -> Events:
        onsets, offsets = events.times.T / seconds
        return events.placed(np.stack([np.floor(onsets), np.ceil(offsets)], axis=1), segments)

    return _compare(sides.map(on_segments), classes, segments)


def _compare(sides: Sides, classes: int, lengths: Array) -> Grid:
    reference, estimate, unknown = sides.map(Events.joined)
    unknown = unknown.without(reference)
    estimate = estimate.without(unknown)
    either = Events(*map(np.concatenate, zip(reference, estimate, strict=True))).joined()
    ends = np.cumsum(lengths)
    edges = [events.times.ravel() for events in (reference, estimate, unknown)]
    cuts = np.unique(np.concatenate([[0], ends, *edges]))

    def active(events: Events) -> Array:
        on, off = (np.bincount(np.searchsorted(cuts, t), None, len(cuts)) for t in events.times.T)
        return np.cumsum(on - off)[:-1]

    wanted, given, hidden = active(reference), active(estimate), active(unknown)
    item = np.searchsorted(ends, cuts[:-1], "right")
    cells = np.diff(cuts) * (hidden < max(classes, 1))
    hits = wanted + given - active(either)
    f1 = np.where(wanted + given > 0, 2 * hits / np.maximum(wanted + given, 1), 1.0)
    counts = {
        "reference": Counts.of(reference, reference.lengths),
        "estimate": Counts.of(estimate, estimate.lengths),
        "either": Counts.of(either, either.lengths),
        "cells": Counts(item, cells),
        "f1": Counts(item, cells * f1),
        "empty": Counts(item, cells * (wanted == 0)),
        # Substitutions, deletions and insertions add up to this.
        "errors": Counts(item, cells * (np.maximum(wanted, given) - hits)),
    }
    return Grid(counts, np.where(hidden, -1, wanted))
