"""LiteRT, for phones and small boards: one window's samples in, its probabilities out."""

import contextlib
import io
import re
from pathlib import Path

import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from sed_tf.errors import TrainingError
from sed_tf.exporting import conversion, vector
from sed_tf.exporting.examples import detect_litert
from sed_tf.exporting.graph import front_end, windows
from sed_tf.exporting.graph.front_end import Tensor
from sed_tf.inference.detector import Detector
from sed_tf.networks.layers import all_layers
from sed_tf.networks.traced import Traced

_FILE = "model.tflite"


def _convert(detector: Detector) -> bytes:
    settings, grid = detector.model.front_end, detector.model.recipe.windows
    network, shape = detector.model.network(), (1, grid.window_frames, settings.mel_bands)
    for layer in all_layers(network):
        if isinstance(layer, Traced):
            layer.fix_batch_of_one()

    def window(waveform: Tensor, frames: Tensor) -> dict[str, Tensor]:
        log_mels = front_end.log_mels(detector.log_mel, waveform, portable=True)
        cut = tf.reshape(windows.cut(grid, log_mels, frames[0], 0, 1), shape)
        outputs = network(windows.conditioned(detector.conditioning, cut), training=False)
        return {"probabilities": outputs[0]}

    specs = [
        tf.TensorSpec([front_end.span_samples(settings, grid.window_frames)], name="waveform"),
        tf.TensorSpec([1], tf.int32, "frames"),
    ]
    root = tf.Module()
    root.weights = [variable.value for variable in network.variables]
    traced = tf.function(window, specs, autograph=False).get_concrete_function()
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], root)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            return bytes(converter.convert())
    except Exception as error:  # The converter's error type is private.
        stated = re.search(r"error: (.{1,200})", str(error))
        cause = stated[1] if stated else type(error).__name__
        raise TrainingError(
            f"the network does not convert to LiteRT ({cause}); "
            "build it from other layers, or export it as ONNX"
        ) from error


def write(detector: Detector, out: Path) -> Path:
    """Write the model and its companions into a folder, and return the model's file."""
    content, test = _convert(detector), vector.make(detector)
    run = Interpreter(model_content=content).get_signature_runner()
    found = detect_litert.probabilities(run, test.waveform, vector.settings(detector))
    conversion.check_same(_FILE, found, test.probabilities)
    vector.write_files(out, {_FILE: content})
    vector.write_companions(detector, test, "detect_litert.py", out)
    return out / _FILE
