"""Fine-tuning that keeps the classes of which the new corpus holds no example."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from sed_tf.training.learner import Learner
from sed_tf.training.losses import Loss

_FALSE_ALARM = 0.1  # The teacher's probability, where a class is absent.
# A rejection must outweigh the like sounds that nobody rejected, on which the teacher is copied.
_FALSE_ALARM_WEIGHT = 10.0


class DistillingLearner(Learner):
    """Learns the corpus's classes from labels, and the rest from a teacher's `columns`.

    The rest are not copied where they are absent. Batches say where that is, in the further
    columns of `records.with_absences`.
    """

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
        count = len(self.columns)
        absent, unpadded = weights[..., -2 * count : -count], weights[..., -count:]
        fires = taught > _FALSE_ALARM
        # Copying a crop that may hold a false alarm, such as one part of a mix, would teach it.
        doubted = ops.any(ops.logical_and(fires, targets[..., -count:] > 0), axis=1, keepdims=True)
        inherited_weights = ops.where(
            absent > 0,
            ops.where(fires, _FALSE_ALARM_WEIGHT, 1.0),
            ops.where(doubted, 0.0, unpadded),
        )
        targets = ops.concatenate(
            [targets[..., : -2 * count], ops.where(absent > 0, 0.0, taught)], -1
        )
        weights = ops.concatenate([weights[..., : -2 * count], inherited_weights], -1)
        return super().cost(log_mels, targets, probabilities, weights)
