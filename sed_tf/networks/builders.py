"""New networks, from log-mels [batch, frames, bands] to probabilities [batch, frames, classes].

Each has its normalisation inside. The name of every layer whose size follows the number of classes
begins with "classes", which is how fine-tuning finds them.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import keras
from keras import layers

from sed_tf.models.recipe import Network
from sed_tf.models.windows import EDGE_FRAMES
from sed_tf.networks.layers import BandStats, Context, LevelFree, Maxout, Normalize, Sigmoid
from sed_tf.networks.lstm import PeepholeCell

_PRIOR_LOGIT = -3.0
_DENSE_UNITS, _DETAIL_UNITS = 128, 16


def _convolutions(settings: Network, bands: int) -> Iterator[layers.Layer]:
    """Each halves the bands. Time is halved by the first, then by the last ones or the next."""
    count, halvings = len(settings.conv_channels), settings.time_pooling.bit_length() - 1
    for index, channels in enumerate(settings.conv_channels):
        halves_time = index < halvings
        if index and not settings.early_strides:
            halves_time = index > count - halvings
        stride = (2 if halves_time else 1, 2)
        # Striding is cheaper than pooling, which counts where the maps are still large.
        if index < (3 if settings.early_strides else 2):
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


def _hidden(settings: Network) -> Iterator[layers.Layer]:
    if settings.architecture == "fnn":
        yield Context(EDGE_FRAMES)
    for index in range(settings.layers):
        if index and settings.dropout:
            yield layers.Dropout(settings.dropout)
        if settings.architecture == "fnn":
            yield from (layers.Dense(2 * settings.units), Maxout())
            continue
        layer = layers.LSTM(settings.units, return_sequences=True)
        if settings.peepholes:
            layer = layers.RNN(PeepholeCell(settings.units), return_sequences=True)
        yield layers.Bidirectional(layer) if settings.architecture == "blstm" else layer


def _apply(chain: Iterable[layers.Layer], x: Any) -> Any:
    for layer in chain:
        x = layer(x)
    return x


def _logits(settings: Network, stats: BandStats, class_count: int, x: Any) -> Any:
    bands, views = len(stats.means), 2 if settings.level_free else 1
    x = (LevelFree if settings.level_free else Normalize)(*stats)(x)
    if settings.input_noise:
        x = layers.GaussianNoise(settings.input_noise)(x)
    hidden = list(_hidden(settings))
    if settings.conv_channels:
        x = _apply(_convolutions(settings, bands), layers.Reshape((-1, bands, views))(x))
        # What the convolutions see also reaches the output directly, and is learned sooner.
        x = layers.Concatenate()([_apply(hidden, x), x])
    else:
        x = _apply(hidden, layers.Reshape((-1, bands * views))(x) if views > 1 else x)
    if settings.dropout:
        x = layers.Dropout(settings.dropout)(x)
    prior = keras.initializers.Constant(_PRIOR_LOGIT)
    classes = layers.Dense(class_count, bias_initializer=prior, name="classes")
    if not settings.conv_channels or (pooling := settings.time_pooling) == 1:
        return classes(x)
    # A pooled step also says how each of its frames differs, so no time resolution is lost.
    detail = layers.Reshape((-1, _DETAIL_UNITS))(layers.Dense(pooling * _DETAIL_UNITS)(x))
    by_frame = layers.Dense(
        class_count, use_bias=False, kernel_initializer="zeros", name="classes_by_frame"
    )
    repeated = layers.Concatenate()([classes(x)] * pooling)
    by_step = layers.Reshape((-1, class_count), name="classes_by_step")(repeated)
    return layers.Add()([by_step, by_frame(detail)])


def build(settings: Network, stats: BandStats, class_count: int) -> keras.Model:
    """A network of the package's own design, with random weights."""
    log_mels = keras.Input((None, len(stats.means)))
    network = keras.Model(log_mels, Sigmoid()(_logits(settings, stats, class_count, log_mels)))
    if bound := settings.uniform_init:
        for variable in network.trainable_weights:
            if "batch_normalization" not in variable.path:
                variable.assign(keras.initializers.RandomUniform(-bound, bound)(variable.shape))
    return network


def hidden_units(network: keras.Model) -> keras.Model:
    """The part of a `build` network that gives what its classes read, [batch, steps, units]."""
    return keras.Model(network.inputs[0], network.get_layer("classes").input)
