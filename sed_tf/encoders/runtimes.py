"""Running a stored network on one window of samples."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sed_tf.errors import EncoderError

# One window [1, samples] to its embeddings [1, dimensions] or [1, steps, dimensions].
Runner = Callable[[NDArray[np.float32]], NDArray[np.float32]]


def onnx_runner(network: bytes, threads: int) -> Runner:
    """Run an ONNX graph's first output. Threads may share the result."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # For a program that loaded it before this package.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
    source, result = session.get_inputs()[0].name, session.get_outputs()[0].name
    return lambda window: session.run([result], {source: window})[0]


def litert_runner(network: bytes, threads: int) -> Runner:
    """Run a LiteRT model's first output. Threads may share the result."""
    try:
        from ai_edge_litert.interpreter import Interpreter
    except ImportError:
        raise EncoderError("BirdNET runs on LiteRT; pip install ai-edge-litert") from None
    idle: list[Any] = []  # An interpreter serves one thread at a time.

    def run(window: NDArray[np.float32]) -> NDArray[np.float32]:
        try:
            interpreter = idle.pop()
        except IndexError:
            interpreter = Interpreter(model_content=network, num_threads=threads)
            interpreter.allocate_tensors()
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], window)
        interpreter.invoke()
        result: NDArray[np.float32] = interpreter.get_tensor(
            interpreter.get_output_details()[0]["index"]
        )
        idle.append(interpreter)
        return result

    return run


RUNTIMES = {"onnx": onnx_runner, "tflite": litert_runner}
