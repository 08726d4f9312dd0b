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
    """The levels of some training segments. Digital silence is left out of the statistics."""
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
        for tag in segment.recording.annotation.tags:
            (first, stop), *_ = frame_ranges([tag[:2]], front_end.hop_seconds) - segment.start
            # Its sound is at least as loud as most of the tag.
            if len(inside := track[max(first, 0) : max(stop, 0)]):
                by_class[tag.label or ""].append(np.median(inside))
    means = np.where(count, total / np.maximum(count, 1), front_end.silence)
    deviations = np.sqrt(np.maximum(squares / np.maximum(count, 1) - means**2, 0.01))
    faints = [float(np.quantile(own, _FAINT_SHARE, method="lower")) for own in by_class.values()]
    faint = min(faints, default=front_end.silence)
    level = max(faint - _GATE_MARGIN, audible(front_end.silence))
    return Levels(means.tolist(), deviations.tolist(), level)
