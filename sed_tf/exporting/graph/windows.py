"""Log-mels to the network's input, and its output to frames, as `sed_tf.models.windows` does."""

import types
from typing import Any

import numpy as np
import tensorflow as tf

from sed_tf.exporting.graph.front_end import Tensor
from sed_tf.models.conditioning import Conditioning
from sed_tf.models.windows import Windows, mirror

# TensorFlow's ops under NumPy's names.
_ARRAY_MODULE = types.SimpleNamespace(
    **{name: getattr(tf, name) for name in ("abs", "maximum", "minimum", "reshape", "where")},
    **{name: getattr(tf, f"reduce_{name}") for name in ("max", "mean", "min", "sum")},
    clip=tf.clip_by_value,
    take=tf.gather,
)


def conditioned(conditioning: Conditioning, windows: Tensor) -> Tensor:
    """Log-mels [windows, frames, bands] as the network should see them."""
    return conditioning(windows, _ARRAY_MODULE)


def count(windows: Windows, frames: Tensor) -> Tensor:
    """The windows that a recording takes, which is at least one."""
    return tf.maximum(frames - windows.overlap_frames - 1, 0) // windows.stride + 1


def cut(windows: Windows, log_mels: Tensor, frames: Tensor, first: Any, stop: Any) -> Tensor:
    """Windows `first` to `stop` of the first `frames` of [frames, bands], or of its first row."""
    size, starts = windows.window_frames, windows.stride * tf.range(first, stop)[:, None]
    lengths = tf.minimum(tf.maximum(frames, 1) - starts, size)
    taken = tf.gather(log_mels, starts + mirror(tf.range(size), lengths))
    return tf.reshape(taken, [-1, size, log_mels.shape[1]])


def blend(windows: Windows, outputs: Tensor, frames: Tensor) -> Tensor:
    """All the windows' outputs [windows, frames, classes] as probabilities [frames, classes]."""
    stride, count, classes = windows.stride, tf.shape(outputs)[0], outputs.shape[2]
    pieces, spare = -(-windows.window_frames // stride), -windows.window_frames % stride
    fade = np.pad(windows.fade_in(), [[0, spare], [0, 0]]).reshape(pieces, stride, 1)
    outputs = tf.pad(outputs, [[0, 0], [0, spare], [0, 0]])
    outputs = tf.reshape(outputs, [-1, pieces, stride, classes])
    result = tf.pad(outputs[0], [[0, count - 1], [0, 0], [0, 0]])  # [strides, stride, classes]
    for piece in reversed(range(pieces)):
        earlier = result[piece : piece + count]
        faded = earlier + fade[piece] * (outputs[:, piece] - earlier)
        result = tf.concat([result[:piece], faded, result[piece + count :]], 0)
    return tf.reshape(result, [-1, classes])[:frames]
