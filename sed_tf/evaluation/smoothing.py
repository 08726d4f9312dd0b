"""A model's smoothing alone, without its threshold, as PSDS needs it."""

import numpy as np
from scipy import ndimage

from sed_tf.metrics.probabilities import padding
from sed_tf.metrics.tables import Array
from sed_tf.models.decoding import Rule


def smooth(values: Array, frames: Array, rule: Rule) -> Array:
    """Filter one class's probabilities, where recordings of `frames` each lie end to end."""
    if rule.smooth_frames == 1:
        return values
    index, real = padding(frames, rule.smooth_frames // 2)
    method = ndimage.median_filter if rule.median else ndimage.uniform_filter1d
    return np.asarray(method(values[index], rule.smooth_frames)[real])
