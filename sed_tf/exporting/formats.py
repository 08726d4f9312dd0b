"""`export`: a model for other programs, in any of the formats."""

import importlib
import os
from pathlib import Path

from sed_tf import storage
from sed_tf.errors import SettingError
from sed_tf.inference.detector import Detector
from sed_tf.models.decoding import Overrides
from sed_tf.models.model import Model
from sed_tf.networks import backend

# Each format's module has `write(detector, folder)`, which returns the path of what it wrote.
_MODULES = {"saved_model": "saved_model", "onnx": "onnx_files", "litert": "litert"}
FORMATS = tuple(_MODULES)


def _check_encoders(model: Model, format: str) -> None:
    names = {encoder.name for encoder in model.encoders}
    if refused := names - ({"yamnet"} if format == "saved_model" else set()):
        remedy = "use --format=saved_model, " if names == {"yamnet"} else ""
        raise SettingError(
            f"format={format} cannot hold this model's encoder, {min(refused)}; {remedy}"
            "run the model with sed-tf serve, or train one on features without the encoder"
        )


def export(
    model: Model | str | Path,
    out: str | os.PathLike[str],
    format: str = "saved_model",
    overrides: Overrides = Overrides(),
) -> Path:
    """Write a model into the folder `out`, once it has been checked against `detect`.

    Returns the SavedModel's numbered folder, `model.onnx` or `model.tflite`.
    """
    if format not in FORMATS:
        raise SettingError(f"format={format} is unknown; choose from {', '.join(FORMATS)}")
    detector, folder = Detector(model, overrides), storage.as_path(out)
    _check_encoders(detector.model, format)
    with storage.claim_local(folder, format) as local:
        if backend.on_jax() and format != "onnx":
            raise SettingError(f"format={format} is written by TensorFlow; unset KERAS_BACKEND")
        with backend.quiet():
            module = importlib.import_module(f"{__package__}.{_MODULES[format]}")
            written: Path = module.write(detector, local)
    return folder / written.relative_to(local).as_posix()
