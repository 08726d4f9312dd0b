"""Building an ONNX graph from arrays, with the spectrogram that YAMNet and Whisper both need."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

_OPSET, _IR_VERSION = 20, 9
_QUIETEST = 1e-6  # The RMS under which a window is no longer amplified.


class Graph:
    """A graph from one window of samples, `waveform` [1, samples], to embeddings."""

    def __init__(self, samples: int) -> None:
        self.waveform = "waveform"
        self._samples = samples
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node and return its output's name. Inputs are names, or values to store."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator}_{len(self._nodes)}"
        self._nodes.append(onnx.helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self._constants.append(onnx.numpy_helper.from_array(array, f"c{len(self._constants)}"))
        return self._constants[-1].name

    def scale_to(self, waveform: str, rms: float) -> str:
        """Remove a window's mean and set its level, so that no gain changes its embeddings."""
        centred = self.add("Sub", waveform, self.add("ReduceMean", waveform, [1]))
        power = self.add("ReduceMean", self.add("Mul", centred, centred), [1])
        level = self.add("Sqrt", self.add("Add", power, _QUIETEST**2))
        return self.add("Mul", centred, self.add("Div", rms, level))

    def power_spectrogram(self, waveform: str, size: int, fft: int, hop: int, pad: int) -> str:
        """[1, frames, fft // 2 + 1], of Hann-windowed frames, with `pad` zeros at each end."""
        angles = 2 * np.pi * np.outer(np.arange(fft // 2 + 1), np.arange(size)) / fft
        window = np.hanning(size + 1)[:-1]
        samples = self.add("Reshape", waveform, [1, 1, 1, -1])

        def squared(basis: NDArray[np.float64]) -> str:
            # A convolution runs much faster than ONNX Runtime's STFT.
            kernel = (basis * window)[:, None, None]
            part = self.add("Conv", samples, kernel, strides=[1, hop], pads=[0, pad, 0, pad])
            return self.add("Mul", part, part)

        power = self.add("Add", squared(np.cos(angles)), squared(np.sin(angles)))
        by_bin = self.add("Reshape", power, [1, fft // 2 + 1, -1])
        return self.add("Transpose", by_bin, perm=[0, 2, 1])

    def serialize(self, output: str) -> bytes:
        """The ONNX file that computes `output` [1, steps, dimensions]."""
        describe, single = onnx.helper.make_tensor_value_info, onnx.TensorProto.FLOAT
        graph = onnx.helper.make_graph(
            self._nodes,
            "encoder",
            [describe(self.waveform, single, [1, self._samples])],
            [describe(output, single, [1, "steps", "dimensions"])],
            self._constants,
        )
        opsets = [onnx.helper.make_opsetid("", _OPSET)]
        model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return bytes(model.SerializeToString())
