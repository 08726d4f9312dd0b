"""A split as a `tf.data.Dataset`, for a user's own training loop."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sed_tf.datasets import levels
from sed_tf.datasets.features import Features
from sed_tf.datasets.steady import steady_classes
from sed_tf.errors import SettingError
from sed_tf.models import presets
from sed_tf.models.recipe import Sampling
from sed_tf.networks import backend
from sed_tf.settings import as_text

if TYPE_CHECKING:
    import tensorflow as tf

_PLAIN_SETTINGS = ("batch_size", "window_frames", "seed")


def load_dataset(
    features: str | Path | Features,
    split: str = "train",
    *,
    augment: bool = False,
    preset: str | None = None,
    **settings: Any,
) -> "tf.data.Dataset":
    """Batches of `(log_mels, targets, weights)` from a split of stored features.

    The log-mels are [batch, frames, bands] and not normalised, as `Model.network()` takes them.
    Targets and weights are [batch, frames, classes], in the order of `features.classes`. A weight
    is 0 where a class's state is unknown and on padding, and otherwise 1.

    Args:
        split: "train", "val" or "test".
        augment: If false, one pass over every labelled frame, in shuffled windows. If true, the
            endless augmented batches of `train`, without its estimates of unknown labels.
        preset: The recipe to follow. By default, the one that the features were extracted for.
        **settings: `batch_size`, `window_frames` and `seed`; with `augment`, also any setting of
            the sampling scheme.
    """
    features = Features.load(features)
    usable = {*_PLAIN_SETTINGS, *(f.name for f in dataclasses.fields(Sampling) if augment)}
    if unused := [f"{name}={as_text(v)}" for name, v in settings.items() if name not in usable]:
        raise SettingError(f"{' and '.join(unused)} can have no effect on this dataset")
    # Neither a network nor detection limits the length of these windows.
    recipe = presets.preset(preset or features.front_end.preset)
    recipe = presets.change(recipe.replace(conv_channels=(), overlap_frames=0), **settings)
    backend.start()
    from sed_tf.training.data.pipeline import Pipeline

    if augment:
        training = features.segments("train")
        band_means = levels.measure(features, training).band_means
        steady = steady_classes(features, training, recipe.windows.window_frames)
        return Pipeline(features, recipe, band_means, split=split, steady=steady).dataset()
    lengths = (recipe.windows.window_frames,)
    plain = Sampling("sequences", recipe.sampling.batch_size, sequence_frames=lengths)
    recipe = dataclasses.replace(recipe, sampling=plain)
    return Pipeline(features, recipe, (), split=split).dataset(one_epoch=True)
