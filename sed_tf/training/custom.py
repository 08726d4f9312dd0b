"""The parts of training that a user can supply in place of the built-in ones."""

import dataclasses
import importlib
import importlib.machinery
import sys
import types
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sed_tf import storage
from sed_tf.errors import SettingError
from sed_tf.networks import backend

if TYPE_CHECKING:
    import keras

BuildNetwork = Callable[[int, int], "keras.Model"]
Augment = Callable[[Any, Any, Any], tuple[Any, Any, Any]]


@dataclasses.dataclass(frozen=True)
class Custom:
    """A user's own parts, as `train` describes them.

    Attributes:
        names: What each part that was given is called, for the model's record.
        identity: Two runs are the same work only if this is the same in both.
    """

    network: BuildNetwork | None = None
    loss: Callable[[Any, Any], Any] | None = None
    optimizer: "keras.Optimizer | None" = None
    callbacks: Sequence["keras.callbacks.Callback"] = ()
    augment: Augment | None = None
    names: dict[str, str] = dataclasses.field(default_factory=dict)
    identity: str = ""

    @classmethod
    def take_from(cls, settings: dict[str, Any]) -> "Custom":
        """Remove the user's own parts from `train`'s settings, and check them."""
        parts = {name: settings.pop(name, None) for name in ("network", "callbacks", "augment")}
        for name in ("loss", "optimizer"):  # As text, these name built-in ones.
            if not isinstance(settings.get(name), str):
                parts[name] = settings.pop(name, None)
        parts = {name: part for name, part in parts.items() if part not in (None, (), [])}
        names = {name: _name(part) for name, part in parts.items()}
        # A file's contents show whether a network changed since the last run. Objects cannot.
        identity = "" if all(isinstance(p, str) for p in parts.values()) else uuid.uuid4().hex
        if isinstance(parts.get("network"), str):
            parts["network"], source = _import_function(parts["network"])
            identity += source
        for name, part in parts.items():
            _check_type(name, part)
        if "callbacks" in parts and "optimizer" not in parts:
            _refuse_rate_callbacks(parts["callbacks"])
        return cls(**parts, names=names, identity=identity)


def _name(part: Any) -> str:
    if isinstance(part, list | tuple):
        return ", ".join(map(_name, part))
    return part if isinstance(part, str) else getattr(part, "__name__", type(part).__name__)


def _check_type(name: str, part: Any) -> None:
    backend.start()
    import keras

    if name == "optimizer":
        fits, wanted = isinstance(part, keras.Optimizer), "a built-in's name, or a Keras optimizer"
    elif name == "callbacks":
        fits = isinstance(part, list | tuple) and all(
            isinstance(callback, keras.callbacks.Callback) for callback in part
        )
        wanted = "a list of Keras callbacks"
    else:
        # A network or a loss class can be called too, but not in the way that training calls it.
        mistaken = isinstance(part, keras.Layer if name == "network" else type)
        fits = callable(part) and not mistaken
        wanted = {
            "network": "a function of (bands, classes) that returns a Keras model",
            "loss": "a built-in's name, a Keras loss, or a function of (targets, probabilities)",
            "augment": "a function of (log_mels, targets, weights)",
        }[name]
    if not fits:
        raise SettingError(f"{name}={_name(part)} has the wrong type; give {wanted}")


def _refuse_rate_callbacks(callbacks: Sequence["keras.callbacks.Callback"]) -> None:
    import keras

    kinds = keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau
    if idle := [callback for callback in callbacks if isinstance(callback, kinds)]:
        raise SettingError(
            f"callbacks={_name(idle)} can have no effect, as the recipe's schedule sets the "
            "learning rate; give a Keras optimizer too"
        )


def _import_function(text: str) -> tuple[Any, str]:
    """The function that `MODULE:FUNCTION` or `FILE.py:FUNCTION` names, and its file's hash."""
    place, _, name = text.rpartition(":")
    if not place or not name:
        raise SettingError(f"network={text}: write it as MODULE:FUNCTION, such as my_nets:build")
    backend.start()  # The module will import Keras.
    try:
        module = _import_module(place)
    except (ImportError, SyntaxError, FileNotFoundError) as error:
        raise SettingError(
            f"network={text}: {error}; name a .py file, or a module that is installed or in this "
            "folder"
        ) from error
    if not hasattr(module, name):
        raise SettingError(f"network={text}: {module.__file__} defines no {name}; check the name")
    source = getattr(module, "__file__", None)
    return getattr(module, name), storage.file_digest(Path(source)) if source else uuid.uuid4().hex


def _import_module(place: str) -> types.ModuleType:
    """A module by name, or a file by path, whatever other module shares the file's name."""
    path = Path(place)
    is_file = path.suffix == ".py"
    sys.path.insert(0, searched := str((path.parent if is_file else Path()).resolve()))
    try:
        importlib.invalidate_caches()
        if not is_file:
            return importlib.import_module(place)
        loader = importlib.machinery.SourceFileLoader(f"own_network_{path.stem}", place)
        module = sys.modules[loader.name] = types.ModuleType(loader.name)
        module.__file__ = place
        loader.exec_module(module)
        return module
    finally:
        sys.path.remove(searched)
