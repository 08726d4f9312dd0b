"""Small stand-ins for pretrained encoders, in their makers' file formats."""

import h5py
import numpy as np
import onnx

from sed_tf.encoders.graph import Graph


def write_yamnet(path, channels=8, seed=0):
    """A file laid out as `yamnet.h5`, with narrow layers of random weights."""
    random = np.random.default_rng(seed)

    def layer(file, name, kernel_name, shape):
        kernel = random.normal(0, (2 / np.prod(shape[:3])) ** 0.5, shape)
        if kernel_name == "depthwise_kernel":
            kernel = np.abs(kernel) * channels**0.5 / 3  # So that no channel dies.
        file[f"{name}/{name}/{kernel_name}:0"] = kernel.astype(np.float32)
        norm = {"beta": (0.1, 0.3), "moving_mean": (-0.1, 0.1), "moving_variance": (0.8, 1.2)}
        for key, bounds in norm.items():
            values = random.uniform(*bounds, channels)
            file[f"{name}/bn/{name}/bn/{key}:0"] = values.astype(np.float32)

    with h5py.File(path, "w") as file:
        layer(file, "layer1/conv", "kernel", (3, 3, 1, channels))
        for index in range(2, 15):
            layer(file, f"layer{index}/depthwise_conv", "depthwise_kernel", (3, 3, channels, 1))
            layer(file, f"layer{index}/pointwise_conv", "kernel", (1, 1, channels, channels))
    return path


def write_spectrum(path, rate=8000, **metadata):
    """An ONNX encoder whose embeddings are log spectra, 20 of them for a window of 2 s."""
    graph, hop = Graph(2 * rate), rate // 10
    power = graph.power_spectrogram(graph.waveform, hop, hop, hop, 0)
    bins = hop // 2 + 1
    bands = np.equal.outer(np.arange(bins) * 16 // bins, np.arange(16)).astype(np.float32)
    spectra = graph.add("Log", graph.add("Add", graph.add("MatMul", power, bands), 1.0))
    model = onnx.load_from_string(graph.serialize(spectra))
    metadata = {"sample_rate": rate} | metadata
    onnx.helper.set_model_props(model, {k: str(v) for k, v in metadata.items() if v is not None})
    onnx.save(model, path)
    return path
