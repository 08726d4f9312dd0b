"""The network as ONNX, which detects on a CPU without importing TensorFlow."""

from sed_tf.models.windows import Predict

INPUT, OUTPUT = "log_mel", "probabilities"


def predictor(graph: bytes, threads: int = 1) -> Predict:
    """A function that runs a serialised ONNX model on windows of log-mels."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # For a program that loaded it before this package.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda windows: session.run(None, {name: windows})[0]
