"""The network's costliest layers, with a quarter of their multiplications.

Winograd's F(4 × 4, 3 × 3), after Lavin and Gray (2016), transforms each 6 × 6 patch of a map so
that 36 products give a 4 × 4 tile of its convolution. ONNX Runtime lacks the method, so it is
written out as matrix products. The results differ from the layers' own only by rounding.
"""

import functools
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from numpy.typing import NDArray

from sed_tf.exporting.graph.front_end import Tensor

_TILE, _PATCH = 4, 6
_FEWEST_CHANNELS = 32  # With fewer, the transforms cost more than they save.


def _evaluation(terms: int) -> NDArray[np.float64]:
    """The matrix [6, terms] that evaluates a polynomial at five points and at infinity."""
    return np.vstack([np.vander([0, 1, -1, 0.5, -2], terms, increasing=True), np.eye(terms)[-1]])


_FROM_PATCH = np.linalg.inv(_evaluation(_PATCH)).T
_FROM_KERNEL, _TO_TILE = _evaluation(3), _evaluation(_TILE).T


def _constant(values: NDArray[Any]) -> Tensor:
    return tf.constant(values, tf.float32)


def _transform(matrix: NDArray[Any], x: Tensor) -> Tensor:
    """A matrix [size, 6] applied along the first two axes of [6, 6, ...], as [size, size, rest]."""
    x = _constant(matrix) @ tf.reshape(x, [_PATCH, -1])
    return _constant(matrix) @ tf.reshape(x, [len(matrix), _PATCH, -1])


def _patches(x: Tensor) -> Tensor:
    """Maps [maps, height, width, channels] as patches [36, maps, tiles, channels]."""
    height, width, channels = x.shape[1:]
    rows, columns = (
        np.arange(_PATCH)[:, None] + np.arange(-1, size - 1, _TILE) for size in (height, width)
    )
    row, column, cells = rows[:, None, :, None], columns[None, :, None, :], height * width
    inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
    # Each map gets a last cell of zeros, which stands for everything past its edges.
    x = tf.pad(tf.reshape(x, [-1, cells, channels]), [[0, 0], [0, 1], [0, 0]])
    cell = np.where(inside, row * width + column, cells).reshape(_PATCH**2, 1, -1)
    firsts = (cells + 1) * tf.range(tf.shape(x)[0])[:, None]
    return tf.gather(tf.reshape(x, [-1, channels]), firsts + cell)


def _pooled(x: Tensor, sizes: tuple[int, int]) -> Tensor:
    """Max pooling along the first two axes. ONNX Runtime is far slower at `reduce_max` here."""
    x = tf.reshape(x, [_TILE // sizes[0], sizes[0], _TILE // sizes[1], sizes[1], -1])
    for axis, size in zip((1, 3), sizes, strict=True):
        x = functools.reduce(tf.maximum, tf.split(x, size, axis))
    return x


def _maps(x: Tensor, down: int, across: int) -> Tensor:
    """Tiles [rows, columns, maps, down * across, channels] as [maps, height, width, channels]."""
    (high, wide, _, tiles, channels), count = x.shape, tf.shape(x)[2]
    row, column = np.ogrid[: high * down, : wide * across]
    place, tile = row % high * wide + column % wide, row // high * across + column // wide
    index = (count * place.ravel() + tf.range(count)[:, None]) * tiles + tile.ravel()
    cells = tf.gather(tf.reshape(x, [-1, channels]), index)
    return tf.reshape(cells, [-1, *place.shape, channels])


class _Block(layers.Layer):
    """A 3 × 3 convolution without bias, then max pooling and batch normalisation."""

    def __init__(self, convolution: Any, pooling: Any, norm: Any) -> None:
        super().__init__(dtype="float32")
        self._convolution, self._pooling, self._norm = convolution, pooling, norm
        (kernel,), (gamma, beta, mean, variance) = convolution.get_weights(), norm.get_weights()
        transformed = np.einsum("ia,jb,abcf->ijcf", _FROM_KERNEL, _FROM_KERNEL, kernel)
        self._kernels = transformed.reshape(-1, *kernel.shape[2:])  # [36, channels, filters]
        self._scale = gamma / np.sqrt(variance + norm.epsilon)
        self._shift = beta - mean * self._scale

    def compute_output_shape(self, shape: Any) -> Any:
        return self._pooling.compute_output_shape(self._convolution.compute_output_shape(shape))

    def call(self, x: Tensor) -> Tensor:
        (height, width, channels), filters = x.shape[1:], len(self._scale)
        if height % _TILE or width % _TILE or channels < _FEWEST_CHANNELS:
            return self._norm(self._pooling(self._convolution(x)))
        down, across, sizes = height // _TILE, width // _TILE, self._pooling.pool_size
        x = tf.reshape(_transform(_FROM_PATCH, _patches(x)), [_PATCH**2, -1, channels])
        x = _pooled(_transform(_TO_TILE, x @ _constant(self._kernels)), sizes)
        # Long rows are scaled faster than short ones.
        scale, shift = (_constant(np.tile(v, down * across)) for v in (self._scale, self._shift))
        x = tf.reshape(x, [-1, down * across * filters]) * scale + shift
        shape = [_TILE // sizes[0], _TILE // sizes[1], -1, down * across, filters]
        return _maps(tf.reshape(x, shape), down, across)


def quickened(network: keras.Model) -> keras.Model:
    """A network of the package's own design, with each pooled convolution done this way.

    The result only detects, and only in TensorFlow on windows of a known length.
    """
    made: dict[int, tuple[layers.Layer, Any]] = {}  # Each tensor's layer, and that layer's input.

    def call(layer: layers.Layer, x: Any, *others: Any, **named: Any) -> Any:
        pooling, convolved = made.get(id(x), (None, None))
        if isinstance(pooling, layers.MaxPooling2D):
            convolution, source = made[id(convolved)]
            return _Block(convolution, pooling, layer)(source)
        result = layer(x, *others, **named)
        made[id(result)] = layer, x
        return result

    return keras.models.clone_model(
        network, clone_function=lambda layer: layer, call_function=call, recursive=True
    )
