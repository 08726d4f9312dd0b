"""What a model measures in its training frames before it learns."""

import collections
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sed_tf.audio.frontend import audible
from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import Segment
from sed_tf.events import frame_ranges

_GATE_MARGIN = 3.0  # 26 dB
_FAINT_SHARE = 0.02


class Levels(NamedTuple):
    """`min_level` lies well under the faint events of the faintest class, and above silence."""

    band_means: list[float]
    band_deviations: list[float]
    min_level: float


def measure(features: Features, segments: Sequence[Segment]) -> Levels:
    """Digital silence is left out of the means and deviations."""
    front_end, by_class = features.front_end, collections.defaultdict(list)
    count = total = squares = np.zeros(front_end.mel_bands)
    for segment in segments:
        loudest = []
        for block in features.blocks(*segment):
            live = block > audible(front_end.silence)
            values = np.where(live, block, 0)
            count, total = count + live.sum(axis=0), total + values.sum(axis=0, dtype=np.float64)
            squares = squares + np.square(values).sum(axis=0, dtype=np.float64)
            loudest.append(block.max(axis=1))
        events, track = segment.events(front_end.hop_seconds), np.concatenate(loudest)
        ranges = frame_ranges([event[:2] for event in events], front_end.hop_seconds)
        for event, (first, stop) in zip(events, ranges, strict=True):
            by_class[event.label].append(track[min(first, len(track) - 1) : stop].mean())
    means = np.where(count, total / np.maximum(count, 1), front_end.silence)
    deviations = np.sqrt(np.maximum(squares / np.maximum(count, 1) - means**2, 0.01))
    faint = min(float(np.quantile(own, _FAINT_SHARE, method="lower")) for own in by_class.values())
    level = max(faint - _GATE_MARGIN, audible(front_end.silence))
    return Levels(means.tolist(), deviations.tolist(), level)
