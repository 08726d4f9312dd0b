"""Log-mels to the network's input, and its output to frames, as `sed_tf.models.windows` does."""

import types
from typing import Any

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
    stride, overlap, classes = windows.stride, windows.overlap_frames, outputs.shape[2]
    if not overlap:
        return tf.reshape(outputs, [-1, classes])[:frames]
    before = tf.concat([outputs[:1, :overlap], outputs[:-1, stride:]], 0)
    heads = before + windows.fade_in() * (outputs[:, :overlap] - before)
    if stride > overlap:
        heads = tf.concat([heads, outputs[:, overlap:stride]], 1)
    return tf.concat([tf.reshape(heads, [-1, classes]), outputs[-1, stride:]], 0)[:frames]
