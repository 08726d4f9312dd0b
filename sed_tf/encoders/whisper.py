"""The encoder half of OpenAI's Whisper, on windows of a few seconds instead of thirty.

Its positions are cut short to fit. The outputs of the last three layers are kept side by side.
"""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from sed_tf.encoders.encoder import Converted, Grid
from sed_tf.encoders.graph import Graph

FILE = "model.safetensors"
SHA256 = {
    "whisper-tiny": "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395",
    "whisper-base": "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b",
}

_RATE, _FRAME, _HOP, _BANDS = 16000, 400, 160, 80
_POOLING = 8  # Positions are 20 ms apart.
_STEP = 2 * _HOP * _POOLING
GRID = Grid(_RATE, 24 * _STEP, hop_samples=20 * _STEP, steps=20, pooling=_POOLING)
_POSITIONS = GRID.window_samples // (2 * _HOP)
_RMS = 0.05
_HEAD_SIZE, _KEPT_LAYERS = 64, 3
_PREFIX = "model.encoder."


class _Builder:
    """Adds Whisper's layers to a graph. Their inputs are [1, positions, width]."""

    def __init__(self, graph: Graph, weights: dict[str, Any]) -> None:
        self.add, self.weights = graph.add, weights

    def dense(self, x: str, name: str) -> str:
        x = self.add("MatMul", x, self.weights[f"{name}.weight"].T)
        bias = self.weights.get(f"{name}.bias")
        return x if bias is None else self.add("Add", x, bias)

    def norm(self, x: str, name: str) -> str:
        scale, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return self.add("LayerNormalization", x, scale, bias)

    def stem(self, log_mels: str) -> str:
        x = self.add("Transpose", log_mels, perm=[0, 2, 1])
        for name, stride in ("conv1", 1), ("conv2", 2):
            kernel, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
            x = self.add("Gelu", self.add("Conv", x, kernel, bias, strides=[stride], pads=[1, 1]))
        positions = self.weights["embed_positions.weight"][:_POSITIONS]
        return self.add("Add", self.add("Transpose", x, perm=[0, 2, 1]), positions)

    def attention(self, x: str, name: str) -> str:
        def by_head(part: str, order: list[int]) -> str:
            projected = self.dense(x, f"{name}.{part}_proj")
            split = self.add("Reshape", projected, [1, _POSITIONS, -1, _HEAD_SIZE])
            return self.add("Transpose", split, perm=order)

        scores = self.add("MatMul", by_head("q", [0, 2, 1, 3]), by_head("k", [0, 2, 3, 1]))
        shares = self.add("Softmax", self.add("Mul", scores, _HEAD_SIZE**-0.5))
        mixed = self.add("MatMul", shares, by_head("v", [0, 2, 1, 3]))
        joined = self.add("Transpose", mixed, perm=[0, 2, 1, 3])
        return self.dense(self.add("Reshape", joined, [1, _POSITIONS, -1]), f"{name}.out_proj")

    def block(self, x: str, name: str) -> str:
        normed = self.norm(x, f"{name}.self_attn_layer_norm")
        x = self.add("Add", x, self.attention(normed, f"{name}.self_attn"))
        hidden = self.dense(self.norm(x, f"{name}.final_layer_norm"), f"{name}.fc1")
        return self.add("Add", x, self.dense(self.add("Gelu", hidden), f"{name}.fc2"))


def _log_mels(graph: Graph) -> str:
    """[1, frames, bands], scaled as Whisper's: 80 dB under the peak at most, and near -1 to 1."""
    import librosa

    with warnings.catch_warnings(action="ignore"):
        filters = librosa.filters.mel(sr=_RATE, n_fft=_FRAME, n_mels=_BANDS).T
    waveform = graph.scale_to(graph.waveform, _RMS)
    power = graph.power_spectrogram(waveform, _FRAME, _FRAME, _HOP, (_FRAME - _HOP) // 2)
    mels = graph.add("Max", graph.add("MatMul", power, filters), 1e-10)
    floored = graph.add("Max", mels, graph.add("Mul", graph.add("ReduceMax", mels), 1e-8))
    return graph.add("Add", graph.add("Mul", graph.add("Log", floored), 0.25 / np.log(10)), 1.0)


def convert(weights: Path) -> Converted:
    """Build the encoder from a Whisper model's `model.safetensors`."""
    with safetensors.safe_open(weights, "np") as file:
        names = file.keys()
        arrays = {n[len(_PREFIX) :]: file.get_tensor(n) for n in names if n.startswith(_PREFIX)}
    graph = Graph(GRID.window_samples)
    builder = _Builder(graph, arrays)
    outputs = [builder.stem(_log_mels(graph))]
    for index in range(sum(name.endswith("fc1.bias") for name in arrays)):
        outputs.append(builder.block(outputs[-1], f"layers.{index}"))
    kept = [builder.norm(x, "layer_norm") for x in outputs[-_KEPT_LAYERS:]]
    return Converted(graph.serialize(graph.add("Concat", *kept, axis=2)), "onnx", GRID)
