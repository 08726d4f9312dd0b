"""The network as ONNX, which detects on a CPU without importing TensorFlow."""

import os
import pickle
import subprocess
import sys

import numpy as np

from sed_tf.errors import SedError
from sed_tf.models.model import ONNX, Model
from sed_tf.models.windows import Predict

INPUT, OUTPUT = "log_mel", "probabilities"
TOLERANCE = 2e-3


def predictor(graph: bytes, threads: int = 1) -> Predict:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    return lambda windows: session.run(None, {INPUT: windows})[0]


def _window_shape(model: Model) -> tuple[int, int]:
    return model.recipe.windows.window_frames, model.front_end.mel_bands


def check_same(what: object, result: np.ndarray, expected: np.ndarray) -> None:
    if result.shape != expected.shape or not np.allclose(result, expected, 0, TOLERANCE):
        raise SedError(
            f"{what}: does not give the model's probabilities; "
            "install the versions in constraints.txt and run the command again"
        )


def check(what: object, graph: bytes, model: Model) -> None:
    """Compare a graph with Keras, on input with the training data's band statistics."""
    from sed_tf.networks.backend import keras

    random, shape = np.random.default_rng(0), (3, *_window_shape(model))
    windows = random.normal(model.band_means, model.band_deviations, shape).astype(np.float32)
    with keras.device("cpu:0"):  # A GPU rounds its products.
        expected = np.asarray(model.network()(windows))
    check_same(what, predictor(graph)(windows), expected)


def write(model: Model) -> None:
    """Convert the weights in a model's folder, and check the result against Keras."""
    from sed_tf.networks import backend

    if backend.ON_JAX:
        # Only TensorFlow's graph converts to fused LSTM nodes, and a process has one back end.
        environment = os.environ | {"KERAS_BACKEND": "tensorflow", "CUDA_VISIBLE_DEVICES": ""}
        command = [sys.executable, "-m", __name__]
        subprocess.run(command, input=pickle.dumps(model), env=environment, check=True)
        return
    import tensorflow as tf
    import tf2onnx

    network = model.network()
    signature = [tf.TensorSpec((None, *_window_shape(model)), name=INPUT)]
    function = tf.function(lambda x: {OUTPUT: network(x)}, input_signature=signature)
    with backend.quiet():
        graph, _ = tf2onnx.convert.from_function(function, signature, opset=17)
    (model.folder / ONNX).write_bytes(graph.SerializeToString())
    check(model.folder / ONNX, model.graph(), model)


if __name__ == "__main__":
    write(pickle.load(sys.stdin.buffer))
