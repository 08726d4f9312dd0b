"""Carrying a trained network over to another list of classes."""

from collections.abc import Callable, Sequence

import keras
import numpy as np

from sed_tf.errors import SettingError
from sed_tf.networks.layers import all_layers
from sed_tf.networks.traced import Traced

_REMEDY = "give the function that built it as network=MODULE:FUNCTION"


def resized(network: keras.Model, class_count: int) -> keras.Model:
    """A network of the same structure, with new weights and another number of outputs."""
    layers = all_layers(network)
    if any(isinstance(layer, Traced) for layer in layers):
        raise SettingError(f"the parent's own layers are stored only for detection; {_REMEDY}")
    outputs = [layer for layer in network.layers if layer.name.startswith("classes")]
    outputs = outputs or [_last_with_weights(network)]

    def clone(layer: keras.Layer) -> keras.Layer:
        config = layer.get_config()
        if layer in outputs and class_count != network.output_shape[-1]:
            sizes = config["layer"]["config"] if "layer" in config else config  # TimeDistributed
            if "target_shape" in sizes:
                sizes["target_shape"] = -1, class_count
            sizes |= {key: class_count for key in ("units", "filters") if key in sizes}
        return type(layer).from_config(config)

    try:
        return keras.models.clone_model(network, clone_function=clone, recursive=True)
    except ValueError as error:
        raise SettingError(f"the parent's output cannot be resized; {_REMEDY}") from error


def _last_with_weights(layer: keras.Layer) -> keras.Layer:
    while isinstance(layer, keras.Model):
        layer = [inner for inner in layer.layers if inner.weights][-1]
    return layer


def inherit(
    build: Callable[[int], keras.Model], parent: keras.Model, columns: Sequence[int | None]
) -> keras.Model:
    """A network with a parent's weights.

    Args:
        build: Makes a network of the parent's structure for a number of classes.
        columns: For each class, its column in the parent's output, or None if it is new.
    """
    network, parent_count = build(len(columns)), parent.output_shape[-1]
    # The axes that run over the classes are those that grow when the classes do.
    reordered = len(columns) == parent_count and list(columns) != list(range(parent_count))
    other = build(parent_count + 1) if reordered else network
    shapes = [tuple(weight.shape) for weight in other.weights]
    inherited, weights = parent.get_weights(), network.get_weights()
    misfit = SettingError(f"the network does not fit its parent's weights; {_REMEDY}")
    if len(weights) != len(inherited) or network.output_shape[-1] != len(columns):
        raise misfit
    here = [column for column, source in enumerate(columns) if source is not None]
    there = [source for source in columns if source is not None]
    for new, old, shape in zip(weights, inherited, shapes, strict=True):
        if len(shape) != old.ndim:
            raise misfit
        targets: list[Sequence[int]] = [range(size) for size in shape]
        sources = targets.copy()
        for axis in np.flatnonzero(np.not_equal(shape, old.shape)):
            if (old.shape[axis], new.shape[axis]) != (parent_count, len(columns)):
                raise misfit
            targets[axis], sources[axis] = here, there
        new[np.ix_(*targets)] = old[np.ix_(*sources)]
    network.set_weights(weights)
    return network
