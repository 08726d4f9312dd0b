"""The settings of the scores."""

import dataclasses

from sed_tf.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class ScoreOptions(Settings):
    """Tolerances, with DCASE's usual values."""

    segment_seconds: float = setting(1.0, "Segment length for segment-based scores.", low=0.001)
    collar_seconds: float = setting(0.2, "How far an event's onset or offset may be off.", low=0)
    offset_ratio: float = setting(
        0.2, "An offset may also be off by this share of the reference event's length.", low=0
    )
    bootstrap: int = setting(
        1000, "Resamples of the recordings for 95% intervals; 0 for none.", low=0, high=100_000
    )
