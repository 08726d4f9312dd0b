"""Finding the top bands that upsampled or low-passed audio leaves empty.

Such audio has a cliff in its mean spectrum: an octave of sound, a step down, and nothing above.
The code takes the array module as `xp`, so that the exports can trace it with TensorFlow.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

DB = math.log(10) / 20  # One decibel of magnitude, in log-mel units.
_STEP = 10 * DB  # The first empty band lies this far under every band of the octave below it.
_DROP = 30 * DB  # The rest lie this far under them,
_DROP_TO_ROUNDING, _ROUNDING_MARGIN = 15 * DB, 6 * DB  # or less far, at 16-bit rounding noise.
_SAG = 2 * DB
_FEWEST_BANDS = 6
_BLOCK_FRAMES, _BLOCKS_AT_ONCE = 256, 16
_FAR = np.float32(100)  # Takes a band out of a minimum or a maximum.


class Bandwidth:
    """Judges stretches of log-mels.

    Args:
        rounding: [bands], the log-mels of the noise that rounding to 16 bits adds.
        silence: The log-mel of digital silence, which networks take as a missing band.
        audible: The log-mel over which a band is not silent.
    """

    def __init__(self, rounding: NDArray[np.float32], silence: float, audible: float) -> None:
        self._rounding, self._silence, self._audible = rounding, np.float32(silence), audible
        self._bands = bands = len(rounding)
        self._index = np.arange(bands, dtype=np.float32)
        edge, band = np.ogrid[:bands, :bands]
        below = (band < edge) & (band >= np.minimum(edge // 2, edge - _FEWEST_BANDS))
        # Cheap resamplers let images through in the first few bands past the edge.
        self._rest_start = np.minimum(np.arange(bands) + max(bands // 16, 1), bands - 1)
        above = band >= self._rest_start[:, None]
        self._unless_below, self._unless_above = _FAR * ~below, _FAR * ~above
        self._previous = np.maximum(np.arange(bands) - 1, 0)
        self._octave_ends = np.stack([below.argmax(axis=1), self._previous])
        self._possible = self._index >= _FEWEST_BANDS

    def held(self, log_mels: Any, xp: Any = np) -> Any:
        """How many of the lowest bands [stretches] hold the sound of [stretches, frames, bands].

        Bands that are digital silence already make no cliff.
        """
        live = log_mels > self._audible
        counts = xp.sum(xp.where(live, np.float32(1), np.float32(0)), axis=1)
        totals = xp.sum(xp.where(live, log_mels, np.float32(0)), axis=1)
        means = xp.where(counts > 0, totals / xp.maximum(counts, 1), self._silence)
        means, peaks = means - self._rounding, xp.max(log_mels, axis=1) - self._rounding
        # Each is [stretches, bands], with a value for each band that might be the first empty one.
        octave = xp.min(means[:, None] + self._unless_below, axis=2)
        rest = xp.max(means[:, None] - self._unless_above, axis=2)
        rest_peak = xp.max(peaks[:, None] - self._unless_above, axis=2)
        drop = xp.where(rest < _ROUNDING_MARGIN, np.float32(_DROP_TO_ROUNDING), np.float32(_DROP))
        cliff = (octave - means > _STEP) & (octave - rest > drop) & (counts > 0) & self._possible
        # A brief sound up there counts, unless it falls away from the edge as a cut's click does.
        rises = rest_peak - xp.take(peaks, self._rest_start, axis=1) > _STEP
        cliff = cliff & (rest_peak < xp.where(rises, octave - _DROP, octave))
        # The band before the step may already be in the filter's roll-off.
        sagging = xp.take(octave - means, self._previous, axis=1) > _SAG
        held = xp.where(sagging, self._index - 1, self._index)
        return xp.min(xp.where(cliff, held, np.float32(self._bands)), axis=1)

    def blank(self, log_mels: Any, xp: Any = np) -> Any:
        """[stretches, frames, bands], with each stretch's empty bands set to digital silence."""
        if xp is np and not self._may_have_cliff(log_mels):
            return log_mels
        held = self.held(log_mels, xp)
        if xp is np and held.min() == self._bands:
            return log_mels
        return xp.where(held[:, None, None] > self._index, log_mels, self._silence)

    def _may_have_cliff(self, log_mels: NDArray[np.float32]) -> bool:
        """A cliff needs a step down from one band, and a drop to the rest. Most audio has none."""
        if log_mels.min() <= self._audible:
            return True
        means = np.einsum("sfb->sb", log_mels) / log_mels.shape[1] - self._rounding
        rest = np.maximum.accumulate(means[:, ::-1], axis=1)[:, ::-1][:, self._rest_start]
        octave = means[:, self._octave_ends].min(axis=1)  # No lower than the whole octave's.
        return bool(
            (np.minimum(octave - means - _STEP, octave - rest - _DROP_TO_ROUNDING) > -0.01).any()
        )

    def blank_blocks(self, blocks: Iterable[NDArray[np.float32]]) -> Iterator[NDArray[np.float32]]:
        """`blank` for a recording's [frames, bands], on a grid that ignores the blocks' sizes."""
        pending, frames = [np.zeros((0, self._bands), np.float32)], 0
        for block in blocks:
            pending.append(block)
            frames += len(block)
            if frames > _BLOCKS_AT_ONCE * _BLOCK_FRAMES:
                # One stretch is held back, so that the recording's last is never a scrap.
                ready = (frames // _BLOCK_FRAMES - 1) * _BLOCK_FRAMES
                whole, rest = np.split(np.concatenate(pending), [ready])
                yield self._blank_grid(whole)
                pending, frames = [rest], len(rest)
        ready = max(frames // _BLOCK_FRAMES - 1, 0) * _BLOCK_FRAMES
        rest = np.concatenate(pending)
        if ready:
            yield self._blank_grid(rest[:ready])
            rest = rest[ready:]
        yield self.blank(rest[None])[0] if len(rest) else rest

    def _blank_grid(self, frames: NDArray[np.float32]) -> NDArray[np.float32]:
        stretches = frames.reshape(-1, _BLOCK_FRAMES, self._bands)
        return np.reshape(self.blank(stretches), frames.shape)
