"""The network as ONNX, which detects on a CPU without importing TensorFlow."""

from sed_tf.encoders.runtimes import onnx_runner
from sed_tf.models.windows import Predict

INPUT, OUTPUT = "log_mel", "probabilities"


def predictor(graph: bytes, threads: int = 1) -> Predict:
    """A function that runs a serialised ONNX model on windows of log-mels."""
    return onnx_runner(graph, threads)
