"""ONNX: `waveform.onnx` from samples to probabilities, and `model.onnx` from windows of log-mels.

Both hold the network, with the engine's other stages joined to it.
"""

import io
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tensorflow as tf
import tf2onnx

from sed_tf.datasets.features import FILTERBANK
from sed_tf.exporting import conversion, vector
from sed_tf.exporting.graph import front_end, windows
from sed_tf.exporting.graph.front_end import Tensor
from sed_tf.inference import onnx_network
from sed_tf.inference.detector import Detector
from sed_tf.inference.onnx_network import INPUT, OUTPUT

_NETWORK_INPUT, _NETWORK_OUTPUT = f"network/{INPUT}", f"network/{OUTPUT}"


def _stage(
    name: str,
    function: Callable[..., Sequence[Tensor]],
    inputs: dict[str, Any],
    outputs: Sequence[str],
) -> onnx.GraphProto:
    """A function's ONNX graph. `inputs` gives each one's `TensorSpec`; other names are private."""
    specs = [
        tf.TensorSpec(spec.shape, spec.dtype, f"in{i}") for i, spec in enumerate(inputs.values())
    ]

    def named(*arguments: Tensor) -> dict[str, Tensor]:
        return {f"out{i}": result for i, result in enumerate(function(*arguments))}

    traced = tf.function(named, specs, autograph=False)
    model, _ = tf2onnx.convert.from_function(traced, specs, opset=conversion.OPSET)
    public = {f"in{i}": key for i, key in enumerate(inputs)}
    return _renamed(model.graph, name, public | {f"out{i}": key for i, key in enumerate(outputs)})


def _renamed(graph: onnx.GraphProto, name: str, public: dict[str, str]) -> onnx.GraphProto:
    graph = onnx.compose.add_prefix_graph(graph, f"{name}/")
    names = {f"{name}/{old}": new for old, new in public.items()}
    for value in (*graph.input, *graph.output, *graph.value_info):
        value.name = names.get(value.name, value.name)
    for edges in (edges for node in graph.node for edges in (node.input, node.output)):
        edges[:] = [names.get(edge, edge) for edge in edges]
    return graph


def _joined(
    stages: Sequence[onnx.GraphProto], like: onnx.ModelProto, shapes: dict[str, list[int | str]]
) -> onnx.ModelProto:
    """One model from stages whose edges share names. `shapes` gives its input, then its output."""
    source, result = (
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
        for name, shape in shapes.items()
    )
    nodes = [node for stage in stages for node in stage.node]
    constants = [constant for stage in stages for constant in stage.initializer]
    graph = onnx.helper.make_graph(nodes, "sed-tf", [source], [result], constants)
    return onnx.helper.make_model(
        graph, opset_imports=like.opset_import, ir_version=like.ir_version
    )


def _models(detector: Detector) -> dict[str, onnx.ModelProto]:
    settings, grid = detector.model.front_end, detector.model.recipe.windows
    size, bands, classes = grid.window_frames, settings.mel_bands, len(detector.classes)
    network = onnx.load_from_string(conversion.to_onnx(detector.model, portable=True))

    def cut(waveform: Tensor) -> list[Tensor]:
        waveform = front_end.normalized(settings, waveform)
        frames = front_end.frame_count(settings, waveform)
        samples = front_end.stretch(settings, waveform, 0, tf.maximum(frames, 1))
        log_mels = front_end.log_mels(detector.log_mel, samples, portable=True)
        return [windows.cut(grid, log_mels, frames, 0, windows.count(grid, frames)), frames]

    def condition(log_mels: Tensor) -> list[Tensor]:
        return [windows.conditioned(detector.conditioning, log_mels)]

    def blend(outputs: Tensor, frames: Tensor) -> list[Tensor]:
        return [windows.blend(grid, outputs, frames)]

    spec = tf.TensorSpec
    cutting = _stage("front_end", cut, {"waveform": spec([None])}, [INPUT, "frames"])
    conditioning = _stage(
        "conditioning", condition, {INPUT: spec([None, size, bands])}, [_NETWORK_INPUT]
    )
    outputs = {_NETWORK_OUTPUT: spec([None, size, classes]), "frames": spec([], tf.int32)}
    blending = _stage("blending", blend, outputs, [OUTPUT])
    return {
        "model.onnx": _joined(
            [conditioning, _renamed(network.graph, "network", {OUTPUT: OUTPUT})],
            network,
            {INPUT: ["windows", size, bands], OUTPUT: ["windows", size, classes]},
        ),
        "waveform.onnx": _joined(
            [cutting, conditioning, _renamed(network.graph, "network", {}), blending],
            network,
            {"waveform": ["samples"], OUTPUT: ["frames", classes]},
        ),
    }


def write(detector: Detector, out: Path) -> Path:
    """Write both models and their companions into a folder, and return `model.onnx`."""
    files, properties = {}, {k: json.dumps(v) for k, v in vector.settings(detector).items()}
    for name, model in _models(detector).items():
        onnx.helper.set_model_props(model, properties)
        files[name] = model.SerializeToString()
    test, log_mels = vector.make(detector), conversion.sample_windows(detector.model)
    for name, given, expected in (
        ("model.onnx", log_mels, detector.predict(log_mels)),
        ("waveform.onnx", *test),
    ):
        conversion.check_same(name, onnx_network.predictor(files[name])(given), expected)
    np.save(filterbank := io.BytesIO(), detector.log_mel.filterbank)
    vector.write_files(out, files | {FILTERBANK: filterbank.getvalue()})
    vector.write_companions(detector, test, "detect.mjs", out)
    return out / "model.onnx"
