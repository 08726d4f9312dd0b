"""Costs of a batch. Targets, probabilities and weights are all [batch, frames, classes].

A weight of 0 marks a class whose state in that frame is unknown, or a frame of padding.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from keras import ops
from numpy.typing import NDArray

Loss = Callable[[Any, Any, Any], Any]
_BLOCK_CELLS = 1 << 20


def _mean_over_frames(errors: Any, weights: Any) -> Any:
    """Summed over the classes, and averaged over the frames in which any class has weight."""
    frames = ops.sum(ops.max(weights, axis=-1))
    return ops.sum(ops.sum(errors * weights, axis=-1)) / ops.maximum(frames, 1e-6)


def rmse(targets: Any, probabilities: Any, weights: Any) -> Any:
    """The thesis's equation 3.9: one root, of the frames' mean summed squared error."""
    mean = _mean_over_frames(ops.square(targets - probabilities), weights)
    return ops.sqrt(mean + 1e-12)  # The root's slope is infinite at 0.


def cross_entropy(targets: Any, probabilities: Any, weights: Any) -> Any:
    return _mean_over_frames(ops.binary_crossentropy(targets, probabilities), weights)


BY_NAME: dict[str, Loss] = {"rmse": rmse, "cross_entropy": cross_entropy}


def over_split(
    loss: Loss, targets: NDArray[Any], probabilities: NDArray[Any], weights: NDArray[Any]
) -> float:
    """The cost of a whole split's arrays [frames, classes], a block at a time to save memory."""
    power, total, frames = 2 if loss is rmse else 1, 0.0, 0
    count = -(-targets.size // _BLOCK_CELLS)
    for block in zip(
        *(np.array_split(a, count) for a in (targets, probabilities, weights)), strict=True
    ):
        cost = float(loss(*(ops.cast(part[None], "float32") for part in block)))
        weighted = int(block[2].any(axis=1).sum())
        total, frames = total + weighted * cost**power, frames + weighted
    return float((total / max(frames, 1)) ** (1 / power))


def from_keras(loss: Callable[[Any, Any], Any]) -> Loss:
    """A Keras loss, which knows no weights by class. Where one is 0, it sees a right answer."""

    def weighted(targets: Any, probabilities: Any, weights: Any) -> Any:
        targets = ops.where(weights > 0, targets, 0.0)
        outputs = ops.where(weights > 0, probabilities, 0.0)
        if getattr(loss, "from_logits", False):
            outputs = ops.log(outputs + 1e-12) - ops.log(1 - outputs + 1e-12)
        return ops.mean(loss(targets, outputs))

    return weighted
