"""YAMNet's embeddings, as `sed_tf.encoders.embedding` computes them.

The stored ONNX graph is run node by node, so a model keeps the YAMNet that it was trained with.
"""

from collections.abc import Callable
from typing import Any

import onnx
import tensorflow as tf

from sed_tf.encoders.embedding import Embedder
from sed_tf.exporting.graph import wav
from sed_tf.exporting.graph.batches import in_batches
from sed_tf.exporting.graph.front_end import Tensor


def _channels_last(x: Tensor) -> Tensor:
    """TensorFlow convolves on a CPU only in this layout, so all maps are kept in it."""
    return tf.transpose(x, [0, 2, 3, 1]) if x.shape.rank == 4 else x


def _channels_first(x: Tensor) -> Tensor:
    return tf.transpose(x, [0, 3, 1, 2]) if x.shape.rank == 4 else x


def _convolution(
    x: Tensor,
    kernel: Any,
    bias: Any = None,
    *,
    pads: Any = (0,) * 4,
    strides: Any = (1, 1),
    group: int = 1,
) -> Tensor:
    # TensorFlow's depthwise convolution aborts the process if it is asked to pad.
    x, steps = tf.pad(x, [[0, 0], pads[::2], pads[1::2], [0, 0]]), [1, *strides, 1]
    if group == 1:
        x = tf.nn.conv2d(x, kernel.transpose(2, 3, 1, 0), steps, "VALID")
    else:
        x = tf.nn.depthwise_conv2d(x, kernel.transpose(2, 3, 0, 1), steps, "VALID")
    return x if bias is None else tf.nn.bias_add(x, bias)


_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": tf.add,
    "AveragePool": lambda x, kernel_shape, strides: tf.nn.avg_pool2d(
        x, kernel_shape, strides, "VALID"
    ),
    "Concat": lambda *parts, axis: tf.concat(parts, axis),
    "Conv": _convolution,
    "Div": tf.math.divide,
    "Log": tf.math.log,
    "MatMul": tf.matmul,
    "Mul": tf.multiply,
    "ReduceMean": lambda x, axes: tf.reduce_mean(x, axes, keepdims=True),
    "Relu": tf.nn.relu,
    "Reshape": lambda x, shape: _channels_last(tf.reshape(_channels_first(x), shape)),
    "Sqrt": tf.sqrt,
    "Sub": tf.subtract,
    "Transpose": lambda x, perm: _channels_last(tf.transpose(_channels_first(x), perm)),
}


def _run(graph: onnx.GraphProto, window: Tensor) -> Tensor:
    """One window [1, samples] to [1, steps, dimensions]."""
    values = {constant.name: onnx.numpy_helper.to_array(constant) for constant in graph.initializer}
    values[graph.input[0].name] = window
    for node in graph.node:
        attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        inputs = (values[name] for name in node.input)
        values[node.output[0]] = _OPERATORS[node.op_type](*inputs, **attributes)
    return values[graph.output[0].name]


def embeddings(embedder: Embedder, samples: Tensor, rate: Tensor) -> Tensor:
    """[steps, dimensions] for mono [samples] at any rate."""
    grid, dimensions = embedder.encoder.grid, embedder.encoder.dimensions
    graph = onnx.load_from_string(embedder.network).graph
    seconds = tf.size(samples) / rate
    steps = tf.maximum(tf.cast(seconds / grid.step_seconds + 0.5, tf.int32), 1)
    resampled = wav.resample(samples, rate, grid.sample_rate)
    padded = tf.pad(resampled, [[grid.lead_samples, grid.window_samples]])

    def embed(index: Tensor, _: Tensor) -> Tensor:
        window = tf.slice(padded, [index * grid.hop_samples], [grid.window_samples])
        outputs = _run(graph, window[None])[0]
        first = (outputs.shape[0] - grid.steps) // 2
        return tf.cast(tf.cast(outputs[first : first + grid.steps], tf.float16), tf.float32)

    return in_batches(embed, (steps - 1) // grid.steps + 1, 1, [dimensions])[:steps]
