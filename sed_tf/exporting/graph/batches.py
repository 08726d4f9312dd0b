"""Working through long audio a part at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from sed_tf.exporting.graph.front_end import Tensor


def in_batches(
    function: Callable[[Tensor, Tensor], Tensor], count: Tensor, size: int, shape: Sequence[int]
) -> Tensor:
    """`function(first, stop)` over a range, joined, so that long audio needs little memory."""
    batches = (count + size - 1) // size
    results = tf.TensorArray(tf.float32, batches, infer_shape=False, element_shape=[None, *shape])

    def step(index: Tensor, results: Any) -> tuple[Tensor, Any]:
        first = index * size
        return index + 1, results.write(index, function(first, tf.minimum(first + size, count)))

    _, results = tf.while_loop(lambda i, _: i < batches, step, (0, results), parallel_iterations=4)
    return results.concat()
