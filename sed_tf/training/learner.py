"""The training step of one network."""

from typing import Any

import keras
from keras import ops

from sed_tf.training.losses import Loss


class Learner(keras.Model):
    """A network with its loss and optimiser, for `fit` on (log-mels, targets, weights).

    Attributes:
        mean_cost: The mean cost of the batches since the metrics were last reset.
    """

    def __init__(self, network: keras.Model, loss: Loss, optimizer: keras.Optimizer) -> None:
        # Under a mixed policy, Keras would round the log-mels to 16 bits as they came in.
        super().__init__(dtype="float32")
        self.network, self.loss_function, self.network_optimizer = network, loss, optimizer
        self.mean_cost = keras.metrics.Mean()
        self.built = True

    def call(self, log_mels: Any, training: bool = False) -> Any:
        return self.network(log_mels, training=training)

    def cost(self, log_mels: Any, targets: Any, probabilities: Any, weights: Any) -> Any:
        """The cost of a batch, given the network's output. Subclasses change what is learned."""
        return self.loss_function(targets, probabilities, weights)

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        cost = self.cost(x, y, y_pred, sample_weight)
        self.mean_cost.update_state(cost, sample_weight=ops.sum(ops.max(sample_weight, axis=-1)))
        # A user's layers may add penalties of their own.
        return sum((ops.sum(ops.cast(term, "float32")) for term in self.network.losses), cost)
