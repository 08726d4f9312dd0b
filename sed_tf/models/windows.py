"""The fixed grid of windows on which a network sees a recording.

Window `k` starts at frame `k * (window_frames - overlap_frames)`, and fades in over what the
earlier ones gave. The last is the first to reach the end, and is filled by mirroring its frames.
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
    # With an odd stride, neighbouring windows meet a network's own strides in different phases.
    overlap_frames: int = setting(
        63,
        "Frames shared by neighbouring windows at detection. More is steadier, and slower.",
        low=0,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < self.overlap_frames < 6 or 8 * self.stride < self.window_frames:
            raise SettingError(
                f"overlap_frames={self.overlap_frames} does not suit window_frames="
                f"{self.window_frames}; give 0, or from 6 to {7 * self.window_frames // 8}"
            )

    @property
    def stride(self) -> int:
        return self.window_frames - self.overlap_frames

    def count(self, frames: int) -> int:
        """The windows that a recording of at least one frame takes."""
        return max(-((self.overlap_frames - frames) // self.stride), 1)

    def fade_in(self) -> Floats:
        """A window's share [window_frames, 1] of each frame, beside all the earlier windows."""
        share = np.ones((self.window_frames, 1), np.float32)
        position = np.arange(self.overlap_frames) + 0.5 - EDGE_FRAMES
        ramp = position / (self.overlap_frames - 2 * EDGE_FRAMES)
        share[: self.overlap_frames, 0] = np.clip(ramp, 0, 1)
        return share


def mirror(index: Any, length: Any) -> Any:
    """Fold indices into `range(length)`, back and forth. Takes NumPy arrays or tensors."""
    return (2 * length - 1 - abs(2 * (index % (2 * length)) - 2 * length + 1)) // 2


def _cut(frames: Floats, windows: Windows, first: int, stop: int) -> Floats:
    starts, size = windows.stride * np.arange(first, stop)[:, None], windows.window_frames
    return np.asarray(
        frames[starts + mirror(np.arange(size), np.minimum(len(frames) - starts, size))]
    )


def _blend(outputs: Floats, windows: Windows, tail: Floats | None) -> Floats:
    """Consecutive windows as frames. `tail` is what earlier windows gave for the first overlap."""
    (count, size, classes), stride = outputs.shape, windows.stride
    result, fade = np.zeros((count * stride + size, classes), np.float32), windows.fade_in()
    result[: size - stride] = outputs[0, : size - stride] if tail is None else tail
    # Every window's last stride goes in first, so each frame meets its windows in order.
    for start in reversed(range(0, size, stride)):
        piece = outputs[:, start : start + stride]
        earlier = result[start:][: count * stride].reshape(count, stride, -1)[:, : piece.shape[1]]
        earlier += fade[start : start + stride] * (piece - earlier)
    return result[:-stride]


class WindowStream:
    """Runs the network over one recording's frames as they arrive, `batch` windows at a time."""

    def __init__(self, predict: Predict, windows: Windows, classes: int, batch: int = 1) -> None:
        self._predict, self._windows, self._batch = predict, windows, batch
        self._nothing = np.zeros((0, classes), np.float32)
        self._pending: list[Floats] = []
        self._pending_frames = 0
        self._tail: Floats | None = None  # The blended outputs for the next overlap.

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
