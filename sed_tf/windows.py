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
        32, "Frames shared by neighbouring windows at detection: 0, or 6 to half a window.", low=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < self.overlap_frames < 6 or 2 * self.overlap_frames > self.window_frames:
            raise SedError("give --overlap_frames as 0, or from 6 to half of --window_frames")

    @property
    def stride(self) -> int:
        return self.window_frames - self.overlap_frames

    def fade_in(self) -> np.ndarray:
        """The later window's share [overlap, 1] of each frame in an overlap."""
        position = np.arange(self.overlap_frames) + 0.5 - EDGE_FRAMES
        share = np.clip(position / (self.overlap_frames - 2 * EDGE_FRAMES), 0, 1)
        return share[:, None].astype(np.float32)


def mirror(index, length):  # type: ignore[no-untyped-def]
    """Fold indices into `range(length)`, back and forth. Takes NumPy arrays or tensors."""
    return (2 * length - 1 - abs(2 * (index % (2 * length)) - 2 * length + 1)) // 2


class WindowStream:
    """Runs the network over one recording's frames as they arrive."""

    def __init__(self, predict: Predict, windows: Windows, batch: int = 1) -> None:
        self._predict, self._windows, self._batch = predict, windows, batch
        self._fade = windows.fade_in()
        self._pending: list[np.ndarray] = []
        self._count = 0
        self._tail: np.ndarray | None = None

    def push(self, frames: np.ndarray, last: bool = False) -> Iterator[np.ndarray]:
        """Blocks of the probabilities that are now final."""
        size, overlap = self._windows.window_frames, self._windows.overlap_frames
        stride = self._windows.stride
        self._pending.append(frames)
        self._count += len(frames)
        if not last and self._count < self._batch * stride + overlap:
            return
        pending, left = np.concatenate(self._pending), self._count
        count = (left - overlap) // stride
        if last:
            count = max(-((overlap - left) // stride), int(self._tail is None and left > 0))
        for first in range(0, count, self._batch):
            starts = stride * np.arange(first, min(first + self._batch, count))[:, None]
            index = starts + mirror(np.arange(size), np.minimum(len(pending) - starts, size))
            block = self._blend(self._predict(pending[index]))[:left]
            left -= len(block)
            yield block
        if last and self._tail is not None:
            yield self._tail[:left]
        self._pending, self._count = [pending[count * stride :]], left

    def _blend(self, windows: np.ndarray) -> np.ndarray:
        stride, overlap = self._windows.stride, self._windows.overlap_frames
        heads, tails = windows[:, :stride].copy(), windows[:, stride:]
        first = heads[0, :overlap] if self._tail is None else self._tail
        before = np.concatenate([first[None], tails[:-1]])
        heads[:, :overlap] = before + self._fade * (heads[:, :overlap] - before)
        self._tail = tails[-1]
        return heads.reshape(-1, heads.shape[-1])


def predict_blocks(
    predict: Predict, windows: Windows, blocks: Iterable[np.ndarray], batch: int = 16
) -> Iterator[np.ndarray]:
    """Blocks of probabilities for all the blocks of a recording's frames."""
    stream, block = WindowStream(predict, windows, batch), None
    for block in blocks:
        yield from stream.push(block)
    if block is not None:
        yield from stream.push(block[:0], last=True)
