"""Several networks in one training step: the members of an ensemble, or restarts."""

from collections.abc import Sequence
from typing import Any

import keras

from sed_tf.networks.lstm import run_together
from sed_tf.training.learner import Learner


class SideBySide(keras.Model):
    """Learners whose networks have one structure. Each keeps its own cost and optimiser.

    Args:
        parts: A batch is cut into this many sets of rows, which go to the learners in turn.
        batched_lstm: Run all the networks' BLSTM layers as one scan, which is faster on a GPU
            without cuDNN. The networks must be the package's own.
    """

    def __init__(
        self, learners: Sequence[Learner], parts: int = 1, batched_lstm: bool = False
    ) -> None:
        super().__init__(dtype="float32")  # As in `Learner`.
        self.learners, self.parts, self.batched_lstm = list(learners), parts, batched_lstm
        self.built = True

    @property
    def metrics(self) -> list[keras.Metric]:
        """With the learners' costs, which Keras would neither reset nor, on JAX, update."""
        return [*super().metrics, *(learner.mean_cost for learner in self.learners)]

    def joint_optimizer(self) -> keras.Optimizer:
        """An optimiser that hands each variable to its own learner's."""
        if len(self.learners) == 1:
            return self.learners[0].network_optimizer
        owners = {
            id(variable): learner.network_optimizer
            for learner in self.learners
            for variable in learner.trainable_weights
        }
        return keras.optimizers.MultiOptimizer(lambda variable: owners[id(variable)])

    def _rows(self, batch: Any) -> list[Any]:
        """Each learner's rows of a batch."""
        parts = [batch[i :: self.parts] for i in range(self.parts)] if self.parts > 1 else [batch]
        return parts * (len(self.learners) // self.parts)

    def call(self, log_mels: Any, training: bool = False) -> list[Any]:
        networks, inputs = [learner.network for learner in self.learners], self._rows(log_mels)
        if self.batched_lstm:
            return _call_in_step(networks, inputs, training)
        return [network(x, training=training) for network, x in zip(networks, inputs, strict=True)]

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        batches = zip(self._rows(x), self._rows(y), y_pred, self._rows(sample_weight), strict=True)
        pairs = zip(self.learners, batches, strict=True)
        return sum(learner.compute_loss(*batch) for learner, batch in pairs)


def _call_in_step(
    networks: Sequence[keras.Model], inputs: Sequence[Any], training: bool
) -> list[Any]:
    """Run the networks a layer at a time, so that their BLSTM layers can share a scan."""
    values = {id(network.inputs[0]): x for network, x in zip(networks, inputs, strict=True)}

    def value_of(tensor: Any) -> Any:
        return values[id(tensor)]

    # Layers come in an order in which each one's inputs are ready.
    for layers in zip(*(network.layers[1:] for network in networks), strict=True):
        xs = [keras.tree.map_structure(value_of, layer.input) for layer in layers]
        if isinstance(getattr(layers[0], "forward_layer", None), keras.layers.LSTM):
            ys = run_together(layers, xs)
        else:
            ys = [layer(x, training=training) for layer, x in zip(layers, xs, strict=True)]
        values |= {id(layer.output): y for layer, y in zip(layers, ys, strict=True)}
    return [value_of(network.outputs[0]) for network in networks]
