"""Keras networks to and from a model's folder.

`network.json` holds the Keras config of each member of an ensemble, and `weights.npz` the arrays.
A config may name only Keras's classes and this package's, so loading one runs no stored code.
"""

import json
import warnings
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from sed_tf.audio.frontend import audible
from sed_tf.errors import StorageError
from sed_tf.models.model import NETWORK, WEIGHTS, Model
from sed_tf.networks import backend, format1, traced
from sed_tf.networks.layers import BandStats, Gate, forbid_cudnn

Config = dict[str, Any]


def band_stats(model: Model) -> BandStats:
    return BandStats(model.band_means, model.band_deviations, audible(model.front_end.silence))


def _holds_code(config: Any) -> bool:
    """Whether a config needs a function or class from outside Keras and this package."""
    if isinstance(config, dict):
        package = str(config.get("module", "keras")).partition(".")[0]
        if package not in ("keras", "sed_tf") or config.get("class_name") == "__lambda__":
            return True
        config = list(config.values())
    return isinstance(config, list | tuple) and any(map(_holds_code, config))


def _without_policies(config: Any) -> Any:
    """A config whose layers compute in whatever number format is chosen when it is loaded."""
    if isinstance(config, list | tuple):
        return type(config)(map(_without_policies, config))
    if not isinstance(config, dict):
        return config
    return {
        key: _without_policies(value)
        for key, value in config.items()
        if not (isinstance(value, dict) and value.get("class_name") == "DTypePolicy")
    }


def _config(network: keras.Model) -> Config:
    with warnings.catch_warnings(action="ignore"):  # Keras warns of lambdas, which are not stored.
        return dict(_without_policies(keras.saving.serialize_keras_object(network)))


def describe(network: keras.Model) -> Config:
    """The config to store for a float32 network. One that holds Python code is traced first."""
    try:
        if not _holds_code(config := _config(network)):
            return dict(json.loads(json.dumps(config)))
    except (NotImplementedError, TypeError, ValueError):  # A class without a usable `get_config`.
        pass
    forbid_cudnn(network)
    return _config(traced.trace(network))


def write(model: Model, configs: Sequence[Config], weights: Sequence[Any]) -> Model:
    """Store each member's config, and all their arrays, in the model's folder."""
    (model.folder / NETWORK).write_text(json.dumps({"members": configs}))
    np.savez(model.folder / WEIGHTS, *weights)
    return model.with_files(NETWORK, WEIGHTS)


def load_members(model: Model) -> list[keras.Model]:
    """The trained members of a model's ensemble, under the present dtype policy."""
    if NETWORK in model.checksums:
        configs = json.loads((model.folder / NETWORK).read_bytes())["members"]
        if _holds_code(configs):
            raise StorageError(f"{model.folder / NETWORK}: holds code, which is never run")
        members = [keras.saving.deserialize_keras_object(config) for config in configs]
    else:
        design, stats = model.recipe.network, band_stats(model)
        members = [format1.build(design, stats, len(model.classes)) for _ in range(design.members)]
    arrays = iter(model.weights())
    for index, member in enumerate(members):
        member.name = f"member_{index}"
        member.set_weights([next(arrays) for _ in member.weights])
    return members


def load_network(model: Model, cudnn: bool = False) -> keras.Model:
    """The network that detects: its members' mean, gated in audio far quieter than it knows."""
    with backend.dtype_policy("float32"):
        members = load_members(model)
        log_mels = keras.Input(members[0].input_shape[1:])
        outputs = [member(log_mels) for member in members]
        mean = keras.layers.Average()(outputs) if outputs[1:] else outputs[0]
        network = keras.Model(log_mels, Gate(model.min_level)(mean, log_mels))
    if not cudnn or backend.on_jax():
        forbid_cudnn(network)
    return network
