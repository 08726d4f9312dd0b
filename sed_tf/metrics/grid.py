"""Scores on a grid of cells: frames, one-second blocks of frames, or segments.

- Frames are those of `sed_tf.events.to_roll`.
- A block holds the frames whose centres lie in one second. An item's last block may be short.
- A segment is active if an event overlaps it at all. As in sed_eval, durations play no part.
- A cell that is empty in both reference and estimate has an F1 of 1.

Cells are counted in runs over which nothing changes, so a finer grid costs nothing.
"""

from typing import NamedTuple

import numpy as np

from sed_tf.events import frame_counts, frame_ranges
from sed_tf.metrics.inputs import Counts, Events


class Grid(NamedTuple):
    """Counts by name, and the number of reference classes in each run of counts["cells"]."""

    counts: dict[str, Counts]
    polyphony: np.ndarray


def on_frames(events: Events, frames: np.ndarray, hop_seconds: float) -> Events:
    """Events as ranges of frames, with the items end to end."""
    return events.placed(frame_ranges(events.times, hop_seconds), frames)


def compare_frames(
    reference: Events, estimate: Events, durations: np.ndarray, hop_seconds: float
) -> tuple[Grid, Grid]:
    """The comparison by frames, and by one-second blocks."""
    frames = frame_counts(durations, hop_seconds)
    blocks, starts = frame_counts(durations, 1.0), np.cumsum(frames) - frames

    def on_blocks(events: Events) -> Events:
        centres = events.times - starts[events.item, None] + (0.5, -0.5)
        index = np.minimum(np.floor(centres * hop_seconds + 1e-9), blocks[events.item, None] - 1)
        return events.placed(index + (0, 1), blocks)

    pair = [on_frames(events, frames, hop_seconds) for events in (reference, estimate)]
    return _compare(pair, frames), _compare([on_blocks(events) for events in pair], blocks)


def compare_segments(reference: Events, estimate: Events, ends: np.ndarray, seconds: float) -> Grid:
    """The comparison by segments, given each item's last offset."""
    segments = np.ceil(ends / seconds).astype(np.int64)

    def on_segments(events: Events) -> Events:
        onsets, offsets = events.times.T / seconds
        return events.placed(np.stack([np.floor(onsets), np.ceil(offsets)], axis=1), segments)

    return _compare([on_segments(reference), on_segments(estimate)], segments)


def _compare(pair: list[Events], lengths: np.ndarray) -> Grid:
    reference, estimate = (events.joined() for events in pair)
    either = Events(*map(np.concatenate, zip(reference, estimate, strict=True))).joined()
    ends = np.cumsum(lengths)
    cuts = np.unique(np.concatenate([[0], ends, reference.times.ravel(), estimate.times.ravel()]))
    item, cells = np.searchsorted(ends, cuts[:-1], "right"), np.diff(cuts)

    def active(events: Events) -> np.ndarray:
        on, off = (np.bincount(np.searchsorted(cuts, t), None, len(cuts)) for t in events.times.T)
        return np.cumsum(on - off)[:-1]

    def by_class(events: Events) -> Counts:
        return Counts(events.item, events.times[:, 1] - events.times[:, 0], events.label)

    wanted, given = active(reference), active(estimate)
    hits = wanted + given - active(either)
    f1 = np.where(wanted + given > 0, 2 * hits / np.maximum(wanted + given, 1), 1.0)
    counts = {
        "reference": by_class(reference),
        "estimate": by_class(estimate),
        "either": by_class(either),
        "cells": Counts(item, cells),
        "f1": Counts(item, cells * f1),
        "empty": Counts(item, cells * (wanted == 0)),
        # Substitutions, deletions and insertions add up to this.
        "errors": Counts(item, cells * (np.maximum(wanted, given) - hits)),
    }
    return Grid(counts, wanted)
