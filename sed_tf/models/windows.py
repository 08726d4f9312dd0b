"""The fixed grid of windows on which a network sees a recording.

Window `k` starts at frame `k * (window_frames - overlap_frames)`, and neighbours cross-fade where
they overlap. The last is the first to reach the end, and is filled by mirroring its frames.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sed_tf.errors import SettingError
from sed_tf.settings import Settings, setting

# Recipes import this module, and must load where no audio library is installed.
Floats = NDArray[np.float32]
# Log-mels [windows, frames, bands] to probabilities [windows, frames, classes].
Predict = Callable[[Floats], Floats]
EDGE_FRAMES = 2  # These lack the context of the FNN, so they get no weight in an overlap.
_GROUP_BATCHES = 4  # The windows of about this many batches are in memory at a time.


@dataclasses.dataclass(frozen=True)
class Windows(Settings):
    window_frames: int = setting(128, "Frames that the network sees at once.", low=8, high=4096)
    overlap_frames: int = setting(
        64, "Frames shared by neighbouring windows at detection: 0, or 6 to half a window.", low=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < self.overlap_frames < 6 or 2 * self.overlap_frames > self.window_frames:
            raise SettingError("give --overlap_frames as 0, or from 6 to half of --window_frames")

    @property
    def stride(self) -> int:
        return self.window_frames - self.overlap_frames

    def count(self, frames: int) -> int:
        """The windows that a recording of at least one frame takes."""
        return max(-((self.overlap_frames - frames) // self.stride), 1)

    def fade_in(self) -> Floats:
        """The later window's share [overlap, 1] of each frame in an overlap."""
        position = np.arange(self.overlap_frames) + 0.5 - EDGE_FRAMES
        share = np.clip(position / (self.overlap_frames - 2 * EDGE_FRAMES), 0, 1)
        return share[:, None].astype(np.float32)


def mirror(index: Any, length: Any) -> Any:
    """Fold indices into `range(length)`, back and forth. Takes NumPy arrays or tensors."""
    return (2 * length - 1 - abs(2 * (index % (2 * length)) - 2 * length + 1)) // 2


def _cut(frames: Floats, windows: Windows, first: int, stop: int) -> Floats:
    starts, size = windows.stride * np.arange(first, stop)[:, None], windows.window_frames
    return np.asarray(
        frames[starts + mirror(np.arange(size), np.minimum(len(frames) - starts, size))]
    )


def _blend(outputs: Floats, windows: Windows, tail: Floats | None) -> Floats:
    """Consecutive windows as frames. The last overlap is as the last window alone gives it."""
    overlap = windows.overlap_frames
    heads, tails = outputs[:, : windows.stride].copy(), outputs[:, windows.stride :]
    before = np.concatenate([(heads[0, :overlap] if tail is None else tail)[None], tails[:-1]])
    heads[:, :overlap] = before + windows.fade_in() * (heads[:, :overlap] - before)
    return np.concatenate([*heads, tails[-1]])


class WindowStream:
    """Runs the network over one recording's frames as they arrive, `batch` windows at a time."""

    def __init__(self, predict: Predict, windows: Windows, classes: int, batch: int = 1) -> None:
        self._predict, self._windows, self._batch = predict, windows, batch
        self._nothing = np.zeros((0, classes), np.float32)
        self._pending: list[Floats] = []
        self._pending_frames = 0
        self._tail: Floats | None = None  # The last window's outputs for the next overlap.

    def push(self, frames: Floats, last: bool = False) -> Floats:
        """Take log-mels [frames, bands]; return the probabilities [frames, classes] now final."""
        stride, overlap = self._windows.stride, self._windows.overlap_frames
        self._pending.append(frames)
        self._pending_frames += len(frames)
        if not last and self._pending_frames < self._batch * stride + overlap:
            return self._nothing
        pending, blocks = np.concatenate(self._pending), [self._nothing]
        count = max(len(pending) - overlap, 0) // (stride * self._batch) * self._batch
        if last and len(pending) > (0 if self._tail is None else overlap):
            count = self._windows.count(len(pending))
        for first in range(0, count, self._batch):
            stop = min(first + self._batch, count)
            outputs = self._predict(_cut(pending, self._windows, first, stop))
            blended = _blend(outputs, self._windows, self._tail)
            block, self._tail = np.split(blended, [len(blended) - overlap])
            blocks.append(block)
        if last and self._tail is not None:
            blocks.append(self._tail)
        self._pending = [pending[count * stride :]]
        self._pending_frames = len(self._pending[0])
        return np.concatenate(blocks)[: len(pending)]


def predict_many(
    predict: Predict, windows: Windows, recordings: Iterable[Floats], batch: int = 64
) -> Iterator[Floats]:
    """Probabilities for recordings in memory. Short ones share batches, which Keras needs."""
    group, count = list[Floats](), 0
    for frames in recordings:
        group.append(frames)
        count += windows.count(len(frames))
        if count >= _GROUP_BATCHES * batch:
            yield from _predict_group(predict, windows, group, batch)
            group, count = [], 0
    if group:
        yield from _predict_group(predict, windows, group, batch)


def _predict_group(
    predict: Predict, windows: Windows, recordings: list[Floats], batch: int
) -> Iterator[Floats]:
    cuts = [_cut(frames, windows, 0, windows.count(len(frames))) for frames in recordings]
    inputs = np.concatenate(cuts)
    outputs = np.concatenate([predict(inputs[i : i + batch]) for i in range(0, len(inputs), batch)])
    parts = np.split(outputs, np.cumsum([len(cut) for cut in cuts]))
    return (_blend(p, windows, None)[: len(r)] for p, r in zip(parts, recordings, strict=False))
