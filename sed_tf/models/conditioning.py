"""What is done to each window of log-mels before the network sees it.

Top bands that the audio leaves empty become digital silence, which networks take as missing. A
window that is fainter than the training sounds is amplified, if something in it stands clear of
its noise. Other windows stay as they are, so the network's gate still silences faint noise.

The code takes the array module as `xp`, so that the exports can trace it with TensorFlow.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sed_tf.audio.bandwidth import DB
from sed_tf.audio.frontend import LogMel, audible
from sed_tf.models.windows import Predict

_PEAK_OVER_GATE = 26 * DB  # The gate lies this far under the faint training events.
_LEVEL_UNDER_TRAINING = 20 * DB
_CLEAR, _CLEAR_DEVIATIONS = 3 * DB, 3.2
_ROUNDING_SLACK, _CRACKLE, _DEEPEST = 2 * DB, 1 * DB, 40 * DB
_NOISE_FRAMES = 8
_TONE_BANDS = 3  # A steady tone is compared with the bands this far to each side.
_ZERO, _ONE = np.float32(0), np.float32(1)


class Loudness(NamedTuple):
    """For each window: its largest log-mel, and its mean over that of the training audio."""

    peak: Any
    level: Any


class Conditioning:
    """The conditioning for a model with these training `band_means` and this gate's `min_level`."""

    def __init__(self, log_mel: LogMel, band_means: Sequence[float], min_level: float) -> None:
        self.bandwidth, self.min_level = log_mel.bandwidth, min_level
        self.audible = audible(log_mel.front_end.silence)
        self._means, self._rounding = np.array(band_means, np.float32), log_mel.rounding_noise
        self._trained = np.float32(1) * (self._means > self.audible)
        self._clear = _CLEAR + _CLEAR_DEVIATIONS * log_mel.noise_deviations

    def before(self, network: Predict) -> Predict:
        """The network, with its input conditioned."""
        return lambda windows: network(self(windows))

    def __call__(self, windows: Any, xp: Any = np) -> Any:
        """Log-mels [windows, frames, bands], as the network should see them."""
        windows = self.bandwidth.blank(windows, xp)
        return self.amplify(windows, self.loudness(windows, xp), xp)

    def loudness(self, windows: Any, xp: Any = np) -> Loudness:
        """Digital silence is left out of the level."""
        live = xp.where(windows > self.audible, self._trained, _ZERO)
        total = xp.sum((windows - self._means) * live, axis=(1, 2))
        level = total / xp.maximum(xp.sum(live, axis=(1, 2)), 1)
        return Loudness(xp.max(windows, axis=(1, 2)), level)

    def amplify(self, windows: Any, loudness: Loudness, xp: Any = np) -> Any:
        """Raise a window's peak to the faint training events, or its level near the training's.

        The second is for a faint window with a loud click in it.
        """
        to_events = self.min_level + _PEAK_OVER_GATE - loudness.peak
        gain = xp.maximum(xp.maximum(to_events, -_LEVEL_UNDER_TRAINING - loudness.level), 0)
        if xp is not np:
            return self._raised(windows, gain, xp)
        if (faint := gain > 0).any():  # Few are, so the others skip the work.
            windows = windows.copy()
            windows[faint] = self._raised(windows[faint], gain[faint], np)
        return windows

    def _raised(self, windows: Any, gain: Any, xp: Any) -> Any:
        steadied = self._steadied(windows, xp)
        chosen = (gain > 0) & self._stands_clear(steadied, xp)
        raised = steadied + gain[:, None, None]
        return xp.where(chosen[:, None, None] & (steadied > self.audible), raised, windows)

    def _steadied(self, windows: Any, xp: Any) -> Any:
        """Fill up to the rounding noise where 16-bit audio is only the crackle of its last bit.

        That crackle is under the rounding noise, white, and jumps from frame to frame.
        """
        heard = xp.max(windows, axis=1, keepdims=True) > self.audible
        under = xp.where(heard, xp.clip(self._rounding - windows, 0, _DEEPEST), _ZERO)
        middle = len(self._rounding) // 2 or None
        low, high = xp.mean(under[:, :, :middle], axis=2), xp.mean(under[:, :, middle:], axis=2)
        depth = xp.minimum(low, high)  # [windows, frames]
        counted = xp.where(depth > _ROUNDING_SLACK, _ONE, _ZERO)
        tilt = xp.sum(counted * (low - high), axis=1) / xp.maximum(xp.sum(counted, axis=1), 1)
        pairs = counted[:, 2:] * counted[:, :-2]
        jumps = xp.sum(pairs * xp.abs(depth[:, 2:] - depth[:, :-2]), axis=1)
        crackles = (jumps > _CRACKLE * xp.sum(pairs, axis=1)) & (xp.abs(tilt) < _ROUNDING_SLACK)
        floor = self._rounding - np.float32(_ROUNDING_SLACK)
        return xp.where(crackles[:, None, None] & heard, xp.maximum(windows, floor), windows)

    def _stands_clear(self, windows: Any, xp: Any) -> Any:
        """Whether a window has a sound over its band's quietest stretch, or a steady tone."""
        frames, bands = windows.shape[1:]
        # Beside digital silence, the odd last bit of a 16-bit recording is no sound.
        has_silence = xp.min(windows, axis=1, keepdims=True) <= self.audible
        over_rounding = windows - self._rounding
        x = xp.where(has_silence, xp.maximum(over_rounding, 0), over_rounding)
        count = frames // _NOISE_FRAMES
        stretches = xp.reshape(x[:, : count * _NOISE_FRAMES], (-1, count, _NOISE_FRAMES, bands))
        means = xp.mean(stretches, axis=2)
        loudest = xp.max(x[:, :-2] + x[:, 1:-1] + x[:, 2:], axis=1) / 3
        excess = xp.max(loudest - xp.min(means, axis=1) - self._clear, axis=1)
        if bands > 2 * _TONE_BANDS:
            spectrum, middle = xp.mean(means, axis=1), slice(_TONE_BANDS, -_TONE_BANDS)
            sides = xp.maximum(spectrum[:, : -2 * _TONE_BANDS], spectrum[:, 2 * _TONE_BANDS :])
            tone = xp.max(spectrum[:, middle] - sides - self._clear[middle], axis=1)
            excess = xp.maximum(excess, tone)
        return excess > 0
