"""A user's own network, made into one from log-mels to probabilities."""

from collections.abc import Callable

import keras
import numpy as np

from sed_tf.errors import SettingError
from sed_tf.models.recipe import Recipe
from sed_tf.networks.layers import BandStats, Normalize, Sigmoid

_CONTRACT = (
    "network(bands, classes) must return a Keras model from log-mels [batch, frames, bands] "
    "to logits [batch, frames, classes]"
)


def build(
    function: Callable[[int, int], keras.Model], recipe: Recipe, stats: BandStats, class_count: int
) -> keras.Model:
    """Call the user's `function(bands, classes)`, and put normalisation and a sigmoid around it."""
    bands = len(stats.means)
    body = function(bands, class_count)
    if not isinstance(body, keras.Layer):
        raise SettingError(f"{_CONTRACT}, but it returned a {type(body).__name__}")
    lengths = {recipe.windows.window_frames}
    if recipe.sampling.scheme == "sequences":
        lengths |= set(recipe.sampling.sequence_lengths)
    for frames in lengths:
        _check_shape(body, (2, frames, bands), (2, frames, class_count))
    # A Functional or Sequential model may have been built for one length of window.
    log_mels = keras.Input((getattr(body, "input_shape", (None, None))[1], bands))
    x = Normalize(*stats)(log_mels)
    if recipe.network.input_noise:
        x = keras.layers.GaussianNoise(recipe.network.input_noise)(x)
    return keras.Model(log_mels, Sigmoid()(body(x)))


def _check_shape(body: keras.Layer, given: tuple[int, ...], wanted: tuple[int, ...]) -> None:
    try:
        if isinstance(body, keras.Sequential) and not body.built:
            body.build((None, None, given[-1]))
        output = body(np.zeros(given, np.float32))
    except ValueError as error:
        cause = " ".join(str(error).split())
        raise SettingError(f"{_CONTRACT}, but it fails on {list(given)}: {cause}") from error
    if tuple(getattr(output, "shape", ())) != wanted:
        found = list(output.shape) if hasattr(output, "shape") else f"a {type(output).__name__}"
        raise SettingError(
            f"{_CONTRACT}, but for {list(given)} it gives {found}, not {list(wanted)}"
        )
