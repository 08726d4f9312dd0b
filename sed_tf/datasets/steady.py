"""Finding the classes that only their level tells from the background, such as rain or a leak.

A window that such a sound fills looks like any other once its level is taken away. So each class's
filled windows are told from its empty ones by a linear discriminant, with and without the level.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sed_tf.audio.frontend import audible
from sed_tf.datasets.features import Features
from sed_tf.datasets.frame_labels import ABSENT, ACTIVE, UNKNOWN
from sed_tf.datasets.recordings import Segment

_MOST_FRAMES, _PIECE_FRAMES = 1_000_000, 4096
_FEWEST_WINDOWS = 6
_BAND_GROUPS = 16
_LEAST_GAIN = 0.1  # In the mean of the two error rates.


def steady_classes(features: Features, segments: Sequence[Segment], window: int) -> list[str]:
    """The classes that a network must hear at their absolute level, in windows of this length."""
    measured = list(_windows(features, segments, window))
    if not measured:
        return []
    descriptions, filled, empty = map(np.concatenate, zip(*measured, strict=True))
    found = []
    for column, name in enumerate(features.classes):
        groups = descriptions[filled[:, column]], descriptions[empty[:, column]]
        if min(map(len, groups)) >= _FEWEST_WINDOWS:
            with_level, without = _error(*groups), _error(*(group[:, 1:] for group in groups))
            if with_level <= min(without / 2, without - _LEAST_GAIN):
                found.append(name)
    return found


def _windows(
    features: Features, segments: Sequence[Segment], window: int
) -> Iterator[tuple[NDArray[np.float32], NDArray[np.bool_], NDArray[np.bool_]]]:
    """For half-overlapping windows: descriptions, and the classes that fill them or are absent.

    A description is the level, then the spectrum's shape and its variation over time.
    """
    front_end, size = features.front_end, max(_PIECE_FRAMES, window)
    pieces = [
        Segment(recording, first, min(first + size, stop))
        for recording, start, stop in segments
        for first in range(start, stop - window + 1, size)
    ]
    groups = np.array_split(np.arange(front_end.mel_bands), min(_BAND_GROUPS, front_end.mel_bands))
    firsts = [group[0] for group in groups]
    widths = np.array([len(group) for group in groups], np.float32)
    for piece in pieces[:: 1 + sum(piece.frames for piece in pieces) // _MOST_FRAMES]:
        log_mels = np.concatenate(list(features.blocks(*piece)))
        codes: NDArray[Any] = piece.frame_labels(features.classes, front_end.hop_seconds)
        coarse, codes = (  # [windows, groups or classes, frames]
            sliding_window_view(frames, window, axis=0)[:: window // 2]
            for frames in (np.add.reduceat(log_mels, firsts, axis=1) / widths, codes)
        )
        spectrum = coarse.mean(axis=2)
        level = spectrum.mean(axis=1, keepdims=True)
        sounding = level[:, 0] > audible(front_end.silence)
        filled = ((codes >= ACTIVE // 2) & (codes != UNKNOWN)).all(axis=2)
        description = np.hstack([level, spectrum - level, coarse.std(axis=2)])
        yield description[sounding], filled[sounding], (codes == ABSENT).all(axis=2)[sounding]


def _error(first: NDArray[np.float32], second: NDArray[np.float32]) -> float:
    """The balanced error between two sets of rows, fitting on each half to test on the other."""
    errors = []
    halves = [np.array_split(rows, 2) for rows in (first, second)]
    for fitted, tested in ((0, 1), (1, 0)):
        means = [rows[fitted].mean(axis=0) for rows in halves]
        spread = sum(np.cov(rows[fitted].T, bias=True) for rows in halves)
        # Few windows cannot fix every covariance, so the matrix leans on its diagonal.
        spread += np.diag(0.2 * np.diag(spread) + 1e-4)
        direction = np.linalg.solve(spread, means[0] - means[1])
        middle = (means[0] + means[1]) @ direction / 2
        errors += [np.mean(halves[0][tested] @ direction <= middle)]
        errors += [np.mean(halves[1][tested] @ direction > middle)]
    return float(np.mean(errors))
