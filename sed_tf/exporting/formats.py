"""Models for other programs: a SavedModel for TensorFlow Serving, or ONNX with its settings."""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np

from sed_tf.datasets.features import FILTERBANK
from sed_tf.errors import SedError
from sed_tf.exporting import conversion
from sed_tf.inference.detector import Detector
from sed_tf.models.decoding import Overrides
from sed_tf.models.model import Model
from sed_tf.storage import folders

FORMATS = ("saved_model", "onnx")


def export(
    model: str | Path,
    out: str | Path,
    format: str = "saved_model",
    overrides: Overrides = Overrides(),
) -> Path:
    """Write a model, reload it and check it. Returns the new version's folder, or the ONNX file."""
    if format not in FORMATS:
        raise SedError(f"--format={format} is unknown; choose from {', '.join(FORMATS)}")
    detector = Detector(Model.load(model), overrides)
    with folders.claim(Path(out), format):
        return (_onnx if format == "onnx" else _saved_model)(detector, Path(out))


def _saved_model(detector: Detector, out: Path) -> Path:
    from sed_tf.networks import backend

    if backend.on_jax():
        raise SedError(
            "a SavedModel is written by TensorFlow; unset KERAS_BACKEND for this command"
        )
    import tensorflow as tf

    from sed_tf.exporting.saved_model import Server

    # TensorFlow Serving watches for numbered folders, so one must be whole when it appears.
    staging, model = out / ".staging", detector.model
    shutil.rmtree(staging, ignore_errors=True)
    rate = model.front_end.sample_rate
    samples = round(2.3 * model.recipe.windows.window_frames * model.front_end.hop_samples)
    swell = np.sin(np.linspace(0, 20, samples)) ** 2 + 0.01
    waveform = (np.random.default_rng(0).normal(0, 0.1, samples) * swell).astype(np.float32)
    with tf.device("CPU"), backend.quiet():
        server = Server(model, detector.rules)
        tf.saved_model.save(server, str(staging), server.signatures())
        reloaded = tf.saved_model.load(str(staging))
        served = reloaded.signatures["serving_default"](waveform=waveform, sample_rate=rate)
    conversion.check_same(
        out, served["probabilities"].numpy(), detector.probabilities(waveform, rate)
    )
    version = 1 + max(
        (int(path.name) for path in out.iterdir() if path.name.isdecimal()), default=0
    )
    return staging.rename(out / str(version))


def _onnx(detector: Detector, out: Path) -> Path:
    import onnx

    model = detector.model
    settings = {
        "class_names": model.classes,
        "hop_seconds": detector.hop_seconds,
        "front_end": vars(model.front_end),
        "windows": vars(model.recipe.windows),
        "rules": [dataclasses.asdict(rule) for rule in detector.rules],
    }
    graph = onnx.load_from_string(model.graph())
    onnx.helper.set_model_props(graph, {key: json.dumps(value) for key, value in settings.items()})
    conversion.check_onnx(out, content := graph.SerializeToString(), model)
    with folders.replacing(out / "model.onnx", "wb") as file:
        file.write(content)
    folders.write_json(out / "settings.json", settings)
    with folders.replacing(out / FILTERBANK, "wb") as file:
        np.save(file, model.filterbank())
    return out / "model.onnx"
