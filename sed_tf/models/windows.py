"""The fixed grid of windows on which a network sees a recording.

Window `k` starts at frame `k * (window_frames - overlap_frames)`, and neighbours cross-fade where
they overlap. The last is the first to reach the end, and is filled by mirroring its frames.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from sed_tf.errors import SedError
from sed_tf.settings import Settings, setting

# Log-mels [windows, frames, bands] to probabilities [windows, frames, classes].
Predict = Callable[[np.ndarray], np.ndarray]
EDGE_FRAMES = 2  # These lack the context of the FNN, so they get no weight in an overlap.


@dataclasses.dataclass(frozen=True)
class Windows(Settings):
    window_frames: int = setting(128, "Frames that the network sees at once.", low=8, high=4096)
    overlap_frames: int = setting(
        64, "Frames shared by neighbouring windows at detection: 0, or 6 to half a window.", low=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < self.overlap_frames < 6 or 2 * self.overlap_frames > self.window_frames:
            raise SedError("give --overlap_frames as 0, or from 6 to half of --window_frames")

    @property
    def stride(self) -> int:
        return self.window_frames - self.overlap_frames

    def count(self, frames: int) -> int:
        """The windows that a recording of at least one frame takes."""
        return max(-((self.overlap_frames - frames) // self.stride), 1)

    def fade_in(self) -> np.ndarray:
        """The later window's share [overlap, 1] of each frame in an overlap."""
        position = np.arange(self.overlap_frames) + 0.5 - EDGE_FRAMES
        share = np.clip(position / (self.overlap_frames - 2 * EDGE_FRAMES), 0, 1)
        return share[:, None].astype(np.float32)


def mirror(index, length):  # type: ignore[no-untyped-def]
    """Fold indices into `range(length)`, back and forth. Takes NumPy arrays or tensors."""
    return (2 * length - 1 - abs(2 * (index % (2 * length)) - 2 * length + 1)) // 2


def _cut(frames: np.ndarray, windows: Windows, first: int, stop: int) -> np.ndarray:
    starts, size = windows.stride * np.arange(first, stop)[:, None], windows.window_frames
    return frames[starts + mirror(np.arange(size), np.minimum(len(frames) - starts, size))]


def _blend(outputs: np.ndarray, windows: Windows, tail: np.ndarray | None) -> np.ndarray:
    """Consecutive windows as frames. The last overlap is as the last window alone gives it."""
    overlap = windows.overlap_frames
    heads, tails = outputs[:, : windows.stride].copy(), outputs[:, windows.stride :]
    before = np.concatenate([(heads[0, :overlap] if tail is None else tail)[None], tails[:-1]])
    heads[:, :overlap] = before + windows.fade_in() * (heads[:, :overlap] - before)
    return np.concatenate([*heads, tails[-1]])


class WindowStream:
    """Runs the network over one recording's frames as they arrive, `batch` windows at a time."""

    def __init__(self, predict: Predict, windows: Windows, batch: int = 1) -> None:
        self._predict, self._windows, self._batch = predict, windows, batch
        self._pending: list[np.ndarray] = []
        self._count = 0
        self._tail: np.ndarray | None = None

    def push(self, frames: np.ndarray, last: bool = False) -> Iterator[np.ndarray]:
        """Blocks of the probabilities that are now final."""
        stride, overlap = self._windows.stride, self._windows.overlap_frames
        self._pending.append(frames)
        self._count += len(frames)
        if not last and self._count < self._batch * stride + overlap:
            return
        pending, left = np.concatenate(self._pending), self._count
        count = max(left - overlap, 0) // (stride * self._batch) * self._batch
        if last and left:
            count = self._windows.count(left) if self._tail is None or left > overlap else 0
        for first in range(0, count, self._batch):
            stop = min(first + self._batch, count)
            outputs = self._predict(_cut(pending, self._windows, first, stop))
            blended = _blend(outputs, self._windows, self._tail)
            block, self._tail = np.split(blended, [len(blended) - overlap])
            yield block[:left]
            left = max(left - len(block), 0)
        if last and self._tail is not None:
            yield self._tail[:left]
        self._pending, self._count = [pending[count * stride :]], left


def predict_blocks(
    predict: Predict, windows: Windows, blocks: Iterable[np.ndarray], batch: int
) -> Iterator[np.ndarray]:
    """Blocks of probabilities for all the blocks of a recording's frames."""
    stream, block = WindowStream(predict, windows, batch), None
    for block in blocks:
        yield from stream.push(block)
    if block is not None:
        yield from stream.push(block[:0], last=True)


def predict_many(
    predict: Predict, windows: Windows, recordings: Iterable[np.ndarray], batch: int = 64
) -> Iterator[np.ndarray]:
    """Probabilities for recordings in memory. Short ones share batches, which Keras needs."""
    lengths, cuts = [], []
    for frames in recordings:
        lengths.append(len(frames))
        cuts.append(_cut(frames, windows, 0, windows.count(len(frames))))
    inputs = np.concatenate(cuts)
    outputs = np.concatenate([predict(inputs[i : i + batch]) for i in range(0, len(inputs), batch)])
    parts = np.split(outputs, np.cumsum([len(cut) for cut in cuts]))
    return (_blend(part, windows, None)[:n] for part, n in zip(parts, lengths, strict=False))
