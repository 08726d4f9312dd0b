"""A second path through a level-free network, by which chosen classes hear the absolute level.

The other classes' outputs do not depend on it, so no gain changes them.
"""

from collections.abc import Sequence

import keras
import numpy as np
from keras import layers

from sed_tf.networks.layers import BandStats, ChosenUnits, Normalize

_CHOICE = "classes_hearing_level"
_FRAMES, _UNITS = 5, 32


def with_level_path(network: keras.Model, stats: BandStats, columns: Sequence[int]) -> keras.Model:
    """The network, with the classes in these columns hearing the level too.

    The path starts silent, so the network's outputs are at first unchanged.
    """
    if not any(layer.name == _CHOICE for layer in network.layers):
        log_mels, sigmoid = network.inputs[0], network.layers[-1]
        x = layers.AveragePooling1D(_FRAMES, 1, "same")(Normalize(*stats)(log_mels))
        x = layers.Concatenate()([x, layers.Dense(_UNITS, "relu")(x)])
        classes = network.output_shape[-1]
        x = layers.Dense(classes, kernel_initializer="zeros", name="classes_by_level")(x)
        logits = layers.Add()([sigmoid.input, ChosenUnits(name=_CHOICE)(x)])
        network = keras.Model(log_mels, type(sigmoid).from_config(sigmoid.get_config())(logits))
    choice = network.get_layer(_CHOICE)
    (chosen,) = choice.get_weights()
    choice.set_weights([np.maximum(chosen, np.isin(np.arange(len(chosen)), columns))])
    return network
