"""Networks from log-mels [batch, frames, bands] to probabilities [batch, frames, classes].

Each is written in `keras.ops`, with its normalisation inside.
"""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from sed_tf.audio.frontend import audible
from sed_tf.models.recipe import Network
from sed_tf.models.windows import EDGE_FRAMES
from sed_tf.networks.lstm import PeepholeCell

_DEEPEST = -7.0  # 60 dB under a window's level; digital silence would otherwise dwarf all else.
_PRIOR_LOGIT = -3.0
_DENSE_UNITS, _DETAIL_UNITS = 128, 16
_GATE_FRAMES = 33


@dataclasses.dataclass(frozen=True)
class Shape:
    """What a network takes from its corpus. `silence` is the log-mel of digital silence."""

    classes: int
    band_means: Sequence[float]
    band_deviations: Sequence[float]
    silence: float


class Normalize(layers.Layer):
    """Standardises each band. A band of silence throughout is missing, and takes its mean."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(dtype="float32")
        self.means = np.array(shape.band_means, np.float32)
        self.deviations = np.array(shape.band_deviations, np.float32)
        self.audible = audible(shape.silence)

    def call(self, x: Any) -> Any:
        present = ops.cast(ops.max(x, axis=1, keepdims=True) > self.audible, "float32")
        return present * ops.maximum(x - self.means, 2 * _DEEPEST) / self.deviations


class LevelFree(Normalize):
    """Two views [..., bands, 2] that no gain changes: less the window's level, less each band's."""

    def call(self, x: Any) -> Any:
        live = ops.cast(x > self.audible, "float32")
        x = (x - self.means) * live
        totals, counts = ops.sum(x, 1, keepdims=True), ops.sum(live, 1, keepdims=True)
        level = ops.sum(totals, 2, keepdims=True) / (ops.sum(counts, 2, keepdims=True) + 1e-3)
        views = [
            ops.maximum(x - base, _DEEPEST) * live + _DEEPEST * (1 - live) * ops.minimum(counts, 1)
            for base in (level, totals / (counts + 1e-3))
        ]
        return ops.stack(views, axis=-1) / 1.5


class Gate(layers.Layer):
    """Silences the probabilities where no band nearby reaches a level."""

    def __init__(self, level: float) -> None:
        super().__init__(dtype="float32")
        self.level = level

    def call(self, probabilities: Any, x: Any) -> Any:
        nearby = ops.max_pool(ops.max(x, axis=2, keepdims=True), _GATE_FRAMES, 1, "same")
        return probabilities * ops.cast(nearby > self.level, "float32")


class Context(layers.Layer):
    """Sets each frame beside its neighbours, repeating those at the ends."""

    def call(self, x: Any) -> Any:
        before, after = [x], [x]
        for _ in range(EDGE_FRAMES):
            before.insert(0, ops.concatenate([x[:, :1], before[0][:, :-1]], axis=1))
            after.append(ops.concatenate([after[-1][:, 1:], x[:, -1:]], axis=1))
        return ops.concatenate(before + after[1:], axis=-1)


class Maxout(layers.Layer):
    def call(self, x: Any) -> Any:
        return ops.maximum(*ops.split(x, 2, axis=-1))


def _convolutions(settings: Network, bands: int) -> Iterator[layers.Layer]:
    """Each halves the bands. Time is halved by the first, then by the last ones."""
    count, halvings = len(settings.conv_channels), settings.time_pooling.bit_length() - 1
    for index, channels in enumerate(settings.conv_channels):
        stride = (2 if halvings and (index == 0 or index > count - halvings) else 1, 2)
        # Striding is cheaper than pooling, which counts where the maps are still large.
        if index < 2:
            size = 3 if index else (stride[0] + 2, 4)
            yield layers.Conv2D(channels, size, stride, "same", use_bias=False)
        else:
            yield layers.Conv2D(channels, 3, 1, "same", use_bias=False)
            yield layers.MaxPooling2D(stride, padding="same")
        yield layers.BatchNormalization(momentum=0.95)
        yield layers.ReLU()
        bands = -(-bands // 2)
    yield layers.Reshape((-1, bands * channels))
    yield layers.Dropout(settings.dropout)
    yield layers.Dense(_DENSE_UNITS, use_bias=False)
    yield layers.BatchNormalization(momentum=0.95)
    yield layers.ReLU()


def _hidden(settings: Network, cudnn: bool) -> Iterator[layers.Layer]:
    if settings.architecture == "fnn":
        yield Context()
    # JAX's own cuDNN layer refuses bfloat16.
    cudnn = cudnn and keras.backend.backend() == "tensorflow"
    for index in range(settings.layers):
        if index and settings.dropout:
            yield layers.Dropout(settings.dropout)
        if settings.architecture == "fnn":
            yield from (layers.Dense(2 * settings.units), Maxout())
            continue
        layer = layers.LSTM(settings.units, return_sequences=True, use_cudnn=cudnn and "auto")
        if settings.peepholes:
            layer = layers.RNN(PeepholeCell(settings.units), return_sequences=True)
        yield layers.Bidirectional(layer) if settings.architecture == "blstm" else layer


def _apply(chain: Iterable[layers.Layer], x: Any) -> Any:
    for layer in chain:
        x = layer(x)
    return x


def _logits(settings: Network, shape: Shape, cudnn: bool, x: Any) -> Any:
    bands, views = len(shape.band_means), 2 if settings.level_free else 1
    x = (LevelFree if settings.level_free else Normalize)(shape)(x)
    if settings.input_noise:
        x = layers.GaussianNoise(settings.input_noise)(x)
    with keras.utils.custom_object_scope({"PeepholeCell": PeepholeCell}):
        hidden = list(_hidden(settings, cudnn))
    if settings.conv_channels:
        x = _apply(_convolutions(settings, bands), layers.Reshape((-1, bands, views))(x))
        # What the convolutions see also reaches the output directly, and is learned sooner.
        x = layers.Concatenate()([_apply(hidden, x), x])
    else:
        x = _apply(hidden, layers.Reshape((-1, bands * views))(x) if views > 1 else x)
    if settings.dropout:
        x = layers.Dropout(settings.dropout)(x)
    prior = keras.initializers.Constant(_PRIOR_LOGIT)
    classes = layers.Dense(shape.classes, bias_initializer=prior, name="classes")
    if not settings.conv_channels or (pooling := settings.time_pooling) == 1:
        return classes(x)
    # A pooled step also says how each of its frames differs, so no time resolution is lost.
    detail = layers.Reshape((-1, _DETAIL_UNITS))(layers.Dense(pooling * _DETAIL_UNITS)(x))
    by_frame = layers.Dense(
        shape.classes, use_bias=False, kernel_initializer="zeros", name="classes_by_frame"
    )
    by_step = layers.Reshape((-1, shape.classes))(layers.Concatenate()([classes(x)] * pooling))
    return layers.Add()([by_step, by_frame(detail)])


def build(settings: Network, shape: Shape, cudnn: bool = True) -> keras.Model:
    """A new network. Without `cudnn`, its graph runs anywhere even if traced beside a GPU."""
    log_mels = keras.Input((None, len(shape.band_means)))
    sigmoid = layers.Activation("sigmoid", dtype="float32")
    network = keras.Model(log_mels, sigmoid(_logits(settings, shape, cudnn, log_mels)))
    if bound := settings.uniform_init:
        for variable in network.trainable_weights:
            if "batch_normalization" not in variable.path:
                variable.assign(keras.initializers.RandomUniform(-bound, bound)(variable.shape))
    return network


def combine(members: Sequence[keras.Model], level: float) -> keras.Model:
    """The network that detects: its members' mean, gated in audio far quieter than it knows."""
    log_mels = keras.Input(members[0].input_shape[1:])
    mean = sum(member(log_mels) for member in members) / len(members)
    return keras.Model(log_mels, Gate(level)(mean, log_mels))


def inherit(network: keras.Model, parent: keras.Model, columns: Sequence[int | None]) -> None:
    """Take a parent's weights. `columns` gives each class's output there, or None if it is new."""
    known = [column for column, source in enumerate(columns) if source is not None]
    for layer, source in zip(network.layers, parent.layers, strict=True):
        weights = source.get_weights()
        if layer.name.startswith("classes"):
            weights, theirs = layer.get_weights(), weights
            for new, old in zip(weights, theirs, strict=True):
                new[..., known] = old[..., [columns[column] for column in known]]
        layer.set_weights(weights)
