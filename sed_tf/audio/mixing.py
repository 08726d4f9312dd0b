"""From several channels to one, without letting channels of opposite phase cancel."""

import math
from typing import Any

import numpy as np
import numpy.typing as npt

from sed_tf.errors import AudioError

Samples = npt.NDArray[np.float32]
_POINTS = 256  # About this many samples of a cell are used to judge its phase.
_OPPOSED = -0.4  # A correlation under this counts as opposite phase.


def check_channel(where: object, channel: int | None, channels: int) -> None:
    """Raise AudioError unless `channel`, counted from 1, is one of `channels` or None."""
    if channel is not None and not 1 <= channel <= channels:
        raise AudioError(
            f"{where}: has no channel {channel}; "
            + (f"choose from 1 to {channels}" if channels > 1 else "its only channel is 1")
        )


def to_mono(samples: npt.NDArray[Any]) -> Samples:
    """The mean of the channels in [samples] or [samples, channels], with integers scaled to ±1."""
    columns = samples[:, None] if samples.ndim == 1 else samples
    mono: Samples
    if columns.shape[1] == 2 and columns.dtype == np.int16 and columns.flags.c_contiguous:
        # The commonest stereo. Splitting whole words is twice as fast as striding over halves.
        pairs = columns.view(np.int32)[:, 0]
        mono = ((pairs >> 16) + pairs.astype(np.int16)).astype(np.float32)
    else:
        mono = columns[:, 0].astype(np.float32, copy=columns.shape[1] > 1)
        for channel in range(1, columns.shape[1]):
            mono += columns[:, channel]
    full_scale = 1 if samples.dtype.kind == "f" else 2 ** (8 * samples.itemsize - 1)
    if full_scale * columns.shape[1] != 1:
        mono *= np.float32(1 / (full_scale * columns.shape[1]))
    return mono - np.float32(1) if samples.dtype.kind == "u" else mono


def _correlation(points: Samples) -> Samples:
    """Each channel against the first: [channels, cells, points] to [channels, cells].

    It is scaled by the pair's mean power, so it nears -1 only where they would cancel.
    """
    power = np.einsum("ijk,ijk->ij", points, points)
    product = np.einsum("ijk,jk->ij", points, points[0])
    correlation: Samples = 2 * product / (power + power[0] + np.float32(1e-30))
    return correlation


class Mixer:
    """Turns blocks of a recording into mono: one chosen channel, or else the mean of all.

    Before the mean, a channel is inverted wherever it opposes the first. That is judged in cells of
    about 0.1 s on a fixed grid, so the result does not depend on the sizes of the blocks.

    Args:
        sample_rate: Of the recording, in hertz.
        channels: How many each block has.
        channel: The one to take, counted from 1, or None for the mean.
    """

    def __init__(self, sample_rate: int, channels: int, channel: int | None = None) -> None:
        check_channel("the audio", channel, channels)
        self._channel = 1 if channels == 1 else channel
        self._cell = 1 << max(math.ceil(math.log2(sample_rate / 16)), 6)
        self._signs: Samples | None = None
        self._pending: npt.NDArray[Any] = np.zeros((0, channels), np.float32)

    @property
    def delay_samples(self) -> int:
        """The most samples that `push` holds back."""
        return 0 if self._channel else self._cell

    def lead_in(self, start: int) -> int:
        """Where to begin pushing, for the output from sample `start` to equal a whole read."""
        return start if self._channel else max(start // self._cell - 1, 0) * self._cell

    def push(self, samples: npt.NDArray[Any], last: bool = False) -> Samples:
        """Take [samples, channels] of floats or integers, and return the mono samples now ready."""
        if self._channel:
            return to_mono(samples if samples.ndim == 1 else samples[:, self._channel - 1])
        if not len(samples):
            samples = self._pending
        elif len(self._pending):
            both = [self._pending, samples]
            samples = np.concatenate(both if both[0].dtype == samples.dtype else _as_floats(both))
        whole = len(samples) - len(samples) % self._cell
        self._pending = samples[len(samples) if last else whole :].copy()
        mono = self._mix(samples[:whole], self._cell)
        if last and whole < len(samples):
            mono = np.concatenate([mono, self._mix(samples[whole:], len(samples) - whole)])
        return mono

    def _mix(self, samples: npt.NDArray[Any], cell: int) -> Samples:
        if not len(samples):
            return np.zeros(0, np.float32)
        cells = samples.reshape(-1, cell, samples.shape[1])
        signs = self._judge(cells)  # [cells, channels]
        before = np.vstack([signs[0] if self._signs is None else self._signs, signs[:-1]])
        self._signs, mono = signs[-1], to_mono(samples)
        # A short fade at each change of sign keeps it from clicking.
        fade = np.minimum(np.arange(1, cell + 1, dtype=np.float32) * (64 / self._cell), 1)
        for channel in np.flatnonzero((np.minimum(signs, before) < 0).any(axis=0)):
            old, new = before[:, channel, None], signs[:, channel, None]
            change = (old + (new - old) * fade - 1).ravel() / samples.shape[1]
            mono += change * to_mono(samples[:, channel])
        return mono

    def _judge(self, cells: npt.NDArray[Any]) -> Samples:
        """The sign of each channel in [cells, samples, channels], as [cells, channels]."""
        if cells.shape[1] < self._cell // 4 and self._signs is not None:
            return self._signs[None]  # The last few samples are too few to judge.
        step = cells.shape[1] // _POINTS | 1
        with np.errstate(invalid="ignore", over="ignore"):
            points, following = (
                np.array(some.transpose(2, 0, 1), np.float32, order="C")
                for some in (cells[:, :-1:step], cells[:, 1::step])
            )
            # Slopes stress high frequencies, so wind that opposes by chance cannot outvote a call.
            slopes = following - points
            points -= points.sum(axis=2, keepdims=True) / max(points.shape[2], 1)
            opposed = (_correlation(points) + _correlation(slopes)) / 2 < _OPPOSED
        return np.where(opposed.T, np.float32(-1), np.float32(1))


def _as_floats(blocks: list[npt.NDArray[Any]]) -> list[Samples]:
    return [to_mono(block.ravel()).reshape(block.shape) for block in blocks]
