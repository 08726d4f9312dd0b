"""The networks of format 1 models, which stored their weights and settings but no structure.

This is the first release's design, and it must never change. New networks come from `builders`.
"""

from typing import Any

import keras
from keras import layers

from sed_tf.models.recipe import Network
from sed_tf.networks.layers import BandStats, Context, LevelFree, Maxout, Normalize, Sigmoid
from sed_tf.networks.lstm import PeepholeCell


def _norm_relu(x: Any) -> Any:
    return layers.ReLU()(layers.BatchNormalization(momentum=0.95)(x))


def _convolve(x: Any, design: Network) -> Any:
    count, halvings = len(design.conv_channels), design.time_pooling.bit_length() - 1
    for index, channels in enumerate(design.conv_channels):
        step = 2 if halvings and (index == 0 or index > count - halvings) else 1
        size, strides = 3 if index else (step + 2, 4), (step, 2) if index < 2 else 1
        x = layers.Conv2D(channels, size, strides, "same", use_bias=False)(x)
        x = _norm_relu(x if index < 2 else layers.MaxPooling2D((step, 2), padding="same")(x))
    x = layers.Dropout(design.dropout)(layers.Reshape((-1, x.shape[2] * x.shape[3]))(x))
    return _norm_relu(layers.Dense(128, use_bias=False)(x))


def _over_time(x: Any, design: Network) -> Any:
    for index in range(design.layers):
        if index and design.dropout:
            x = layers.Dropout(design.dropout)(x)
        if design.architecture == "fnn":
            x = Maxout()(layers.Dense(2 * design.units)(x if index else Context(2)(x)))
        else:
            layer = (
                layers.RNN(PeepholeCell(design.units), return_sequences=True)
                if design.peepholes
                else layers.LSTM(design.units, return_sequences=True)
            )
            x = (layers.Bidirectional(layer) if design.architecture == "blstm" else layer)(x)
    return x


def build(design: Network, stats: BandStats, class_count: int) -> keras.Model:
    """The network whose `get_weights` a format 1 model with these settings stored."""
    bands, views = len(stats.means), 1 + design.level_free
    log_mels = keras.Input((None, bands))
    x = (LevelFree if design.level_free else Normalize)(*stats)(log_mels)
    x = layers.GaussianNoise(design.input_noise)(x) if design.input_noise else x
    if design.conv_channels:
        x = _convolve(layers.Reshape((-1, bands, views))(x), design)
        x = layers.Concatenate()([_over_time(x, design), x])
    else:
        x = _over_time(layers.Reshape((-1, bands * views))(x), design)
    x = layers.Dropout(design.dropout)(x) if design.dropout else x
    prior = keras.initializers.Constant(-3.0)
    logits = layers.Dense(class_count, bias_initializer=prior, name="classes")(x)
    if design.conv_channels and design.time_pooling > 1:
        logits = layers.Concatenate()([logits] * design.time_pooling)
        logits = layers.Reshape((-1, class_count), name="classes_by_step")(logits)
        detail = layers.Reshape((-1, 16))(layers.Dense(16 * design.time_pooling)(x))
        options = {"use_bias": False, "kernel_initializer": "zeros", "name": "classes_by_frame"}
        logits = layers.Add()([logits, layers.Dense(class_count, **options)(detail)])
    return keras.Model(log_mels, Sigmoid()(logits))
