"""Fingerprints that outlast re-encoding, resampling, a change of gain and trimming.

A fingerprint is uint8 [rows, 2, 4], made from log-mels, with a row about every 20 ms. The bands
are cut into four quarters, so that a copy that has lost its top still has the rest.

    [:, SIGNS]   a bit for each of a quarter's 8 bands: whether it grew more than the next band did
    [:, LEVELS]  the quarter's level in decibels over digital silence

The signs, after Haitsma and Kalker's audio hash, hold detail that no two recordings share, such as
that of their noise. The levels tell apart different sounds that were laid over the same noise.
"""

import functools
import io
import math
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sed_tf import storage
from sed_tf.audio.frontend import FrontEnd
from sed_tf.errors import StorageError
from sed_tf.spans import Span

Fingerprint = NDArray[np.uint8]
SIGNS, LEVELS, QUARTERS = 0, 1, 4
LAG = 4  # Rows this far apart share little audio.
_BANDS = 8 * QUARTERS + 1
_ROW_SECONDS = 0.016
_SMOOTHING = (np.hanning(2 * LAG + 1)[1:-1] / LAG).astype(np.float32)
_QUARTER_MEANS = np.repeat(np.eye(QUARTERS, dtype=np.float32) / 8, 8, axis=0)
# A row is made from its own frames and those of this many rows after it.
_CONTEXT_ROWS = len(_SMOOTHING) + LAG - 1
_BLOCK_FRAMES = 2048


def _frames_per_row(front_end: FrontEnd) -> int:
    return max(round(_ROW_SECONDS / front_end.hop_seconds), 1)


@functools.cache
def _pooling(mel_bands: int) -> NDArray[np.float32]:
    """The share [mel bands, bands] that each mel band has in each band of the fingerprint."""
    edges = np.linspace(0, mel_bands, _BANDS + 1)
    covered = np.clip(edges - np.arange(mel_bands)[:, None], 0, 1)
    return (np.diff(covered) * _BANDS / mel_bands).astype(np.float32)


class Fingerprinter:
    """Makes a recording's fingerprint from its log-mels, as they arrive."""

    def __init__(self, front_end: FrontEnd) -> None:
        self._front_end, self._step = front_end, _frames_per_row(front_end)
        self._pending = np.zeros((0, _BANDS), np.float32)
        self._rows = [np.zeros((0, 2, QUARTERS), np.uint8)]

    def add(self, log_mel: NDArray[np.float32]) -> None:
        """Take the next log-mels [frames, bands]."""
        for first in range(0, len(log_mel), _BLOCK_FRAMES):
            bands = np.exp(log_mel[first : first + _BLOCK_FRAMES]) @ _pooling(log_mel.shape[1])
            self._pending = np.concatenate([self._pending, bands])
            if (count := len(self._pending) // self._step - _CONTEXT_ROWS) > 0:
                self._rows.append(self._encode(count))
                self._pending = self._pending[count * self._step :]

    def result(self) -> Fingerprint:
        """The fingerprint of all that was added."""
        return np.concatenate(self._rows)

    def _encode(self, count: int) -> Fingerprint:
        frames = self._pending[: (count + _CONTEXT_ROWS) * self._step]
        rows = np.einsum("rfb->rb", frames.reshape(-1, self._step, _BANDS))
        weights = _SMOOTHING / np.float32(self._step * self._front_end.magnitude_floor)
        smooth = weights[0] * rows[: count + LAG]
        for index, weight in enumerate(weights[1:], 1):
            smooth += weight * rows[index : index + count + LAG]
        growth = smooth[LAG:] / smooth[:-LAG]  # [count, bands]
        fingerprint = np.empty((count, 2, QUARTERS), np.uint8)
        # The margin keeps rounding from setting bits in silence and in steady tones.
        signs = growth[:, :-1] > 1.0001 * growth[:, 1:]
        fingerprint[:, SIGNS] = np.packbits(signs).reshape(count, QUARTERS)
        levels = 20 * np.log10(smooth[:count, :-1] @ _QUARTER_MEANS)
        fingerprint[:, LEVELS] = levels.clip(0, 255)
        return fingerprint


def fingerprint(blocks: Iterable[NDArray[np.float32]], front_end: FrontEnd) -> Fingerprint:
    """The fingerprint of consecutive blocks of log-mels [frames, bands]."""
    maker = Fingerprinter(front_end)
    for block in blocks:
        maker.add(block)
    return maker.result()


def rows_within(rows: Fingerprint, span: Span, front_end: FrontEnd) -> Fingerprint:
    """The part of a fingerprint that was made from a stretch, in seconds, and from nothing else."""
    seconds = _frames_per_row(front_end) * front_end.hop_seconds
    first, stop = math.ceil(span[0] / seconds), round(span[1] / seconds) - _CONTEXT_ROWS
    return rows[max(first, 0) : max(stop, 0)]


def write_fingerprints(path: Path, fingerprints: Mapping[str, Fingerprint]) -> None:
    """Store named fingerprints in one NumPy archive."""
    path.parent.mkdir(parents=True, exist_ok=True)
    archive = io.BytesIO()  # An archive is written with seeks, which remote files lack.
    np.savez(
        archive,
        names=np.array(list(fingerprints), bytes),
        lengths=np.array([len(rows) for rows in fingerprints.values()], np.int64),
        rows=np.concatenate([np.zeros((0, 2, QUARTERS), np.uint8), *fingerprints.values()]),
    )
    with storage.replacing(path, "wb") as file:
        file.write(archive.getbuffer())


def read_fingerprints(path: Path) -> dict[str, Fingerprint]:
    """What `write_fingerprints` stored."""
    try:
        with path.open("rb") as file, np.load(file) as stored:
            parts = np.split(stored["rows"], np.cumsum(stored["lengths"]))
            return dict(zip(stored["names"].astype(str).tolist(), parts[:-1], strict=True))
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        raise StorageError(
            f"{path}: is damaged or missing; restore a copy, or make its folder again"
        ) from None
