"""Which settings can have no effect, given the rest of a recipe."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from sed_tf.errors import SettingError
from sed_tf.models.recipe import Network, Recipe, Sampling
from sed_tf.settings import as_text

_NETWORK = [field.name for field in dataclasses.fields(Network)]


def _only_for(scheme: str) -> list[str]:
    """The sampling settings whose help begins with this scheme's name."""
    fields = dataclasses.fields(Sampling)
    return [field.name for field in fields if field.metadata["help"].startswith(f"{scheme}:")]


def _unused(recipe: Recipe, fine_tuning: bool) -> Iterator[tuple[list[str], str]]:
    """Groups of settings that the recipe does not read, each with the reason."""
    network, sampling, training = recipe.network, recipe.sampling, recipe.training
    if fine_tuning:
        yield _NETWORK, "in fine-tuning, which keeps the parent's network"
    if "network" in recipe.custom:
        built_in = [name for name in _NETWORK if name not in ("members", "input_noise")]
        yield built_in, "on your own network"
    if network.architecture == "fnn":
        yield ["peepholes"], "with architecture=fnn"
    if not network.conv_channels:
        yield ["time_pooling", "early_strides"], "without convolutions"

    if sampling.scheme == "crops":
        yield _only_for("sequences"), "with scheme=crops, only with scheme=sequences"
    else:
        yield _only_for("crops"), "with scheme=sequences, only with scheme=crops"
        yield ["self_training"], "with scheme=sequences, only with scheme=crops"
        if not sampling.interpolates:
            yield ["round_labels"], "unless sequences are stretched or shifted"
        if not sampling.interpolates and not sampling.block_mixing:
            yield ["augmented_frames"], "unless sequences are mixed, stretched or shifted"

    if "optimizer" in recipe.custom:
        names = ["learning_rate", "dropped_rate", "end_early", "rho", "momentum", "weight_decay"]
        yield names, "on your own optimizer, which keeps its own settings"
    if training.optimizer != "rmsprop":
        yield ["rho", "momentum"], f"with optimizer={training.optimizer}"
    if training.schedule == "one_cycle":
        yield ["dropped_rate", "patience"], "with schedule=one_cycle, only with schedule=plateau"
    else:
        names = ["effort", "end_early", "self_training", "spend_validation"]
        yield names, "with schedule=plateau, only with schedule=one_cycle"
    if training.tune:
        yield ["median_frames"], "while smoothing is tuned, only with tune=False"


def check_effects(recipe: Recipe, given: Mapping[str, Any], fine_tuning: bool = False) -> None:
    """Raise `SettingError`, naming each of the `given` settings that the recipe would ignore."""
    problems, left = [], dict(given)
    for names, reason in _unused(recipe, fine_tuning):
        if found := [f"{name}={as_text(left.pop(name))}" for name in names if name in left]:
            problems.append(f"{' and '.join(found)} can have no effect {reason}")
    if problems:
        them = "them" if len(given) - len(left) > 1 else "it"
        raise SettingError(f"{'; '.join(problems)}; leave {them} out")
