"""A first guess of when a tag's sound is active, from the log-mels alone.

A class is taken to be active where a clip stands out from its own background, in the bands in
which tagged clips do so more than the others. A steady class has no background to stand out from.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sed_tf.audio.frontend import Floats, audible
from sed_tf.datasets.frame_labels import ABSENT, TAGGED

_SMOOTHING = 7, 3  # Frames and bands.
# In nepers, of which one is 8.7 dB.
_STANDS_OUT, _RANGE = 0.2, 3.5
_STEADY_PEAK, _STEADY_RISE, _RISE_PER_ACTIVITY = 0.6, 1.0, 4.0
_BAND_SHARE = 0.3


def _background(log_mels: Floats) -> tuple[Floats, Floats]:
    """A clip's background [bands], and how far each cell [frames, bands] is clear of it."""
    smooth = ndimage.uniform_filter(log_mels, _SMOOTHING, mode="nearest")
    ordered = np.sort(smooth, axis=0)
    low, middle = ordered[len(ordered) // 10], ordered[len(ordered) * 4 // 10]
    return middle, smooth - middle - (middle - low)


class TagTimer:
    """Learns each class's bands from clips, given as log-mels and codes [frames, classes]."""

    def __init__(self, clips: Iterable[tuple[Floats, NDArray[np.uint8]]], silence: float) -> None:
        self._audible, rows = audible(silence), []
        for log_mels, codes in clips:
            background, excess = _background(log_mels)
            activity = np.sqrt(np.clip(excess - _STANDS_OUT, 0, 1).mean(axis=0))
            states = (codes == TAGGED).any(axis=0), (codes == ABSENT).all(axis=0)
            rows.append((background, activity, excess.max(axis=0), *states))
        backgrounds, activities, peaks, tagged, absent = map(np.array, zip(*rows, strict=True))
        self._bands = np.ones((tagged.shape[1], backgrounds.shape[1]), bool)
        self._steady = np.zeros(tagged.shape[1], bool)
        for column in np.flatnonzero(tagged.any(axis=0)):
            own, others = tagged[:, column], absent[:, column]
            peak = np.median(peaks[own].max(axis=1))
            self._steady[column] = peak < _STEADY_PEAK
            if not others.any():
                continue
            rise = np.quantile(backgrounds[own], 0.25, 0) - np.quantile(backgrounds[others], 0.5, 0)
            gain = activities[own].mean(axis=0) - activities[others].mean(axis=0)
            gain = ndimage.uniform_filter1d(gain, 3)
            # A site may be loud too, but then its class also stands out.
            if rise.max() > _STEADY_RISE + _RISE_PER_ACTIVITY * max(gain.max(), 0):
                self._steady[column], self._bands[column] = True, rise >= rise.max() / 2
            elif gain.max() > 0:
                self._bands[column] = gain >= _BAND_SHARE * gain.max()

    def active(self, log_mels: Floats, columns: Iterable[int]) -> NDArray[np.bool_]:
        """Where the classes in these columns seem active in a clip, as [frames, classes]."""
        active = np.zeros((len(log_mels), len(self._steady)), bool)
        excess, sounding = _background(log_mels)[1], log_mels.max(axis=1) > self._audible
        for column in columns:
            loudest = log_mels[:, self._bands[column]].max(axis=1)
            active[:, column] = loudest > np.quantile(loudest, 0.99) - _RANGE
            if not self._steady[column]:
                peak = excess[:, self._bands[column]].max(axis=1)
                active[:, column] &= peak > min(_STANDS_OUT, 0.7 * peak.max())
        return np.asarray(active & sounding[:, None])
