"""Converting a model's Keras network to ONNX."""

import dataclasses
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sed_tf.errors import TrainingError
from sed_tf.inference.onnx_network import INPUT, OUTPUT, predictor
from sed_tf.models.model import ONNX, Model
from sed_tf.networks import backend

TOLERANCE, OPSET = 2e-3, 17


def _window_shape(model: Model) -> tuple[int, int]:
    return model.recipe.windows.window_frames, model.front_end.mel_bands


def check_same(what: object, result: NDArray[Any], expected: NDArray[Any]) -> None:
    """Raise `TrainingError`, naming `what`, unless two sets of probabilities agree."""
    if result.shape != expected.shape or not np.allclose(result, expected, 0, TOLERANCE):
        raise TrainingError(
            f"{what}: does not give the model's probabilities; "
            "install the versions in constraints.txt and try again"
        )


def sample_windows(model: Model) -> NDArray[np.float32]:
    """Noise with the statistics of the training log-mels, as [windows, frames, bands]."""
    random, shape = np.random.default_rng(0), (3, *_window_shape(model))
    return random.normal(model.band_means, model.band_deviations, shape).astype(np.float32)


def _mend_loops(graph: Any) -> None:
    """tf2onnx makes a computed count of steps int64, even where a loop's body takes int32."""
    import onnx

    for position, loop in reversed([*enumerate(graph.node)]):
        if loop.op_type != "Loop":
            continue
        body = onnx.helper.get_node_attr_value(loop, "body")
        for index in range(2, len(loop.input)):
            if loop.input[index] == loop.input[0]:
                name, kind = f"{loop.name}/{index}", body.input[index].type.tensor_type.elem_type
                cast = onnx.helper.make_node("Cast", [loop.input[0]], [name], to=kind)
                graph.node.insert(position, cast)
                loop.input[index] = name


def to_onnx(model: Model, portable: bool) -> bytes:
    """A model's network as a serialised ONNX model, checked against Keras.

    The `portable` form keeps plain convolutions, which accelerators and quantisers expect. The
    other is quicker on a CPU.
    """
    if backend.on_jax():
        return _converted_elsewhere(model, portable)
    import tensorflow as tf
    import tf2onnx

    from sed_tf.exporting.winograd import quickened

    network = model.network()
    form = network if portable or "network" in model.recipe.custom else quickened(network)
    signature = [tf.TensorSpec((None, *_window_shape(model)), name=INPUT)]
    function = tf.function(lambda x: {OUTPUT: form(x)}, input_signature=signature)
    with backend.quiet():
        converted, _ = tf2onnx.convert.from_function(function, signature, opset=OPSET)
    _mend_loops(converted.graph)
    graph, windows = bytes(converted.SerializeToString()), sample_windows(model)
    with tf.device("CPU"):  # A GPU rounds its products.
        expected = np.asarray(network(windows))
    check_same("the network's ONNX form", predictor(graph)(windows), expected)
    return graph


def _converted_elsewhere(model: Model, portable: bool) -> bytes:
    """Only TensorFlow's graph converts to fused LSTM nodes, and a process has one back end."""
    environment = os.environ | {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": ""}
    with tempfile.TemporaryDirectory() as folder:
        path, command = Path(folder, ONNX), [sys.executable, "-m", __name__]
        given = pickle.dumps((path, model, portable))
        if subprocess.run(command, input=given, env=environment).returncode:
            raise TrainingError("the network did not convert to ONNX; the cause is printed above")
        return path.read_bytes()


def write_onnx(model: Model) -> Model:
    """Store the graph that `detect` runs in a model's folder, and return the model with it."""
    (model.folder / ONNX).write_bytes(to_onnx(model, portable=False))
    return model.with_files(ONNX)


def try_converting(model: Model, config: dict[str, Any], weights: Sequence[NDArray[Any]]) -> None:
    """Raise `TrainingError` if a network with this stored config would not run in ONNX Runtime."""
    from sed_tf.networks import stored

    with tempfile.TemporaryDirectory() as folder:
        trial = dataclasses.replace(model, folder=Path(folder))
        try:
            write_onnx(stored.write(trial, [config], weights))
        except Exception as error:  # ONNX Runtime's and the converter's errors share no other base.
            raise TrainingError(
                f"the network does not convert to ONNX ({' '.join(str(error).split())[:300]}); "
                "build it from other layers or operations"
            ) from error


if __name__ == "__main__":
    out, *arguments = pickle.load(sys.stdin.buffer)
    out.write_bytes(to_onnx(*arguments))
