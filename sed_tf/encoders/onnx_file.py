"""A user's own ONNX network from samples to embeddings. docs/encoders.md gives the contract."""

from pathlib import Path

import numpy as np
import onnx

from sed_tf.encoders.encoder import Converted, Grid
from sed_tf.encoders.runtimes import onnx_runner

_OUTPUT_NAMES = ("embedding", "embeddings")
_WINDOW_SECONDS, _LONGEST_WINDOW_SECONDS = 3.0, 60.0
_STEP_SECONDS = 0.16  # Finer outputs are averaged to about this.
_LONGEST_HOP_SECONDS = 1.0


def _number(metadata: dict[str, str], key: str, low: float, high: float) -> float:
    try:
        if low <= (value := float(metadata[key])) <= high:
            return value
    except ValueError:
        pass
    raise ValueError(f"its {key} is {metadata[key]!r}, not a number from {low:g} to {high:g}")


def _keep_embeddings(graph: onnx.GraphProto) -> None:
    """Drop the other outputs, such as class scores."""
    named = [output for output in graph.output if output.name in _OUTPUT_NAMES]
    if len(graph.output) > 1 and not named:
        names = ", ".join(output.name for output in graph.output)
        raise ValueError(f"none of its outputs ({names}) is named embedding")
    kept = (named or graph.output)[0]
    del graph.output[:]
    graph.output.append(kept)


def _window_samples(graph: onnx.GraphProto, metadata: dict[str, str], rate: int) -> int:
    stored = {constant.name for constant in graph.initializer}
    inputs = [value.type.tensor_type for value in graph.input if value.name not in stored]
    if [(i.elem_type, len(i.shape.dim)) for i in inputs] != [(onnx.TensorProto.FLOAT, 2)]:
        raise ValueError("it must have one input, float32 [batch, samples]")
    fixed: int = max(inputs[0].shape.dim[1].dim_value, 0)
    if "window_seconds" not in metadata:
        return fixed or round(_WINDOW_SECONDS * rate)
    stated = round(_number(metadata, "window_seconds", 0.01, _LONGEST_WINDOW_SECONDS) * rate)
    if fixed not in (0, stated):
        raise ValueError(f"its window_seconds is {stated} samples, but its input takes {fixed}")
    return stated


def _grid(metadata: dict[str, str], rate: int, window: int, outputs: int) -> Grid:
    """The grid of a network that gives `outputs` embeddings for a window."""
    seconds, hop_seconds = window / rate, None
    if "hop_seconds" in metadata:
        hop_seconds = _number(metadata, "hop_seconds", 0.01, seconds)
    if outputs == 1:
        hop_seconds = hop_seconds or min(seconds / 2, _LONGEST_HOP_SECONDS)
        return Grid(rate, window, round(hop_seconds * rate))
    # The outputs at a window's ends lack context, so windows overlap by a quarter.
    margin = round(outputs * (1 - hop_seconds / seconds) / 2) if hop_seconds else outputs // 8
    kept = outputs - 2 * min(margin, (outputs - 1) // 2)
    pooling = min(max(round(_STEP_SECONDS * outputs / seconds), 1), kept)
    steps = kept // pooling
    return Grid(rate, window, round(steps * pooling * window / outputs), steps, pooling)


def convert(path: Path) -> Converted:
    """Check a file against the contract. Weights that it keeps in other files are taken in."""
    model = onnx.load(path, "protobuf")
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    if "sample_rate" not in metadata:
        raise ValueError(
            "its metadata has no sample_rate; add it in Python with "
            "onnx.helper.set_model_props(model, {'sample_rate': '16000'})"
        )
    rate = round(_number(metadata, "sample_rate", 100, 1e6))
    window = _window_samples(model.graph, metadata, rate)
    _keep_embeddings(model.graph)
    network = model.SerializeToString(deterministic=True)
    shape = onnx_runner(network, 1)(np.zeros((1, window), np.float32)).shape
    if len(shape) not in (2, 3) or shape[0] != 1 or 0 in shape:
        raise ValueError(
            f"it gives {list(shape)}, not [batch, dimensions] or [batch, steps, dimensions]"
        )
    return Converted(network, "onnx", _grid(metadata, rate, window, shape[-2]))
