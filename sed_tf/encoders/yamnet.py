"""YAMNet, a MobileNet that Google trained on AudioSet, run convolutionally.

It usually gives one embedding for a patch of 0.96 s. Run over a longer window, its inner maps give
one every 160 ms for less work, and the earlier ones keep detail that the last has lost.
"""

from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from sed_tf.encoders.encoder import Converted, Grid
from sed_tf.encoders.graph import Graph

URL = "https://storage.googleapis.com/audioset/yamnet.h5"
SHA256 = "13c3308955bbfaef262f175ac9c40e47b134573a93984f009220dd7cc12a1744"

_RATE, _FRAME, _FFT, _HOP, _BANDS = 16000, 400, 512, 160, 64
_STEP = 16 * _HOP
GRID = Grid(_RATE, window_samples=22 * _STEP, hop_samples=16 * _STEP, steps=16)
_RMS = 0.05
_STRIDED = (1, 3, 5, 7, 13)
# The layers whose maps are kept, each with the size [time, frequency] of the cells it averages.
# The last two layers, 13 and 14, add no accuracy, and are not run.
_TAPS = {4: (4, 4), 6: (2, 2), 9: (1, 4), 12: (1, 4)}


def _mel_filterbank() -> NDArray[np.float64]:
    """[bins, bands] from 125 to 7,500 Hz. Unlike librosa's, the triangles are straight in mels."""
    bins, (low, high) = (
        np.log1p(hz / 700) for hz in (np.fft.rfftfreq(_FFT, 1 / _RATE), np.array([125, 7500]))
    )
    edges, width = np.linspace(low, high, _BANDS + 2, retstep=True)
    return np.asarray(np.maximum(1 - np.abs(bins[:, None] - edges[1:-1]) / width, 0))


def _folded(file: h5py.File, layer: str) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """A convolution's kernel [out, in, time, frequency] and bias, with its batch norm folded in."""
    beta, mean, variance = (
        file[f"{layer}/bn/{layer}/bn/{name}:0"][()]
        for name in ("beta", "moving_mean", "moving_variance")
    )
    if "depthwise" in layer:
        kernel = file[f"{layer}/{layer}/depthwise_kernel:0"][()].transpose(2, 3, 0, 1)
    else:
        kernel = file[f"{layer}/{layer}/kernel:0"][()].transpose(3, 2, 0, 1)
    scale = 1 / np.sqrt(variance + 1e-4)
    return kernel * scale[:, None, None, None], beta - mean * scale


def log_mels(graph: Graph, waveform: str, pad: int) -> str:
    """YAMNet's input [1, 1, time, frequency], of a waveform with `pad` zeros at each end."""
    power = graph.power_spectrogram(waveform, _FRAME, _FFT, _HOP, pad)
    mels = graph.add("MatMul", graph.add("Sqrt", power), _mel_filterbank())
    return graph.add("Reshape", graph.add("Log", graph.add("Add", mels, 0.001)), [1, 1, -1, _BANDS])


def add_layer(graph: Graph, file: h5py.File, maps: str, layer: int, early: bool = False) -> str:
    """Run one of the 14 layers on maps [1, channels, time, frequency].

    A layer that halves them pads time at its end, as TensorFlow does, or if `early` at its start.
    """
    geometry = {"pads": [1, 1, 1, 1]}  # Before [time, frequency], then after.
    if layer in _STRIDED:
        geometry = {"strides": [2, 2], "pads": [1, 0, 0, 1] if early else [0, 0, 1, 1]}
    for name in ["conv"] if layer == 1 else ["depthwise_conv", "pointwise_conv"]:
        kernel, bias = _folded(file, f"layer{layer}/{name}")
        options = {} if name == "pointwise_conv" else geometry
        group = len(kernel) if name == "depthwise_conv" else 1
        maps = graph.add("Relu", graph.add("Conv", maps, kernel, bias, group=group, **options))
    return maps


def convert(weights: Path) -> Converted:
    """Build the encoder from Google's `yamnet.h5`."""
    graph = Graph(GRID.window_samples)
    maps = log_mels(graph, graph.scale_to(graph.waveform, _RMS), (_FRAME - _HOP) // 2)
    taps, steps = [], GRID.window_samples // _STEP
    with h5py.File(weights) as file:
        for layer in range(1, max(_TAPS) + 1):
            # Padding layer 7 early centres each output on its step.
            maps = add_layer(graph, file, maps, layer, early=layer == 7)
            if cell := _TAPS.get(layer):
                pooled = graph.add("AveragePool", maps, kernel_shape=cell, strides=cell)
                by_step = graph.add("Transpose", pooled, perm=[0, 2, 3, 1])
                taps.append(graph.add("Reshape", by_step, [1, steps, -1]))
    return Converted(graph.serialize(graph.add("Concat", *taps, axis=2)), "onnx", GRID)
