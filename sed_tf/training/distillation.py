"""Fine-tuning that keeps the classes which the new corpus does not label."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from sed_tf.training.learner import Learner
from sed_tf.training.losses import Loss


class DistillingLearner(Learner):
    """Learns the corpus's classes from labels, and the rest from a teacher's `columns`."""

    def __init__(
        self,
        network: keras.Model,
        loss: Loss,
        optimizer: keras.Optimizer,
        teacher: keras.Model,
        columns: Sequence[int],
    ) -> None:
        super().__init__(network, loss, optimizer)
        teacher.trainable = False
        self.teacher, self.columns = teacher, list(columns)

    def cost(self, log_mels: Any, targets: Any, probabilities: Any, weights: Any) -> Any:
        taught = ops.take(self.teacher(log_mels, training=False), list(self.columns), axis=-1)
        frame_weights = ops.max(weights, axis=-1, keepdims=True) * ops.ones_like(taught)
        targets = ops.concatenate([targets, taught], axis=-1)
        weights = ops.concatenate([weights, frame_weights], axis=-1)
        return super().cost(log_mels, targets, probabilities, weights)
