"""The training step: one or more networks that learn side by side."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from sed_tf.models.recipe import Training
from sed_tf.networks.lstm import run_together


def cost(loss: str, targets: Any, probabilities: Any, weights: Any) -> Any:
    """Summed over classes and averaged over weighted frames. RMSE then takes one root (eq. 3.9)."""
    if loss == "rmse":
        errors = ops.square(targets - probabilities)
    else:
        errors = ops.binary_crossentropy(targets, probabilities)
    mean = ops.sum(ops.sum(errors, axis=-1) * weights) / ops.maximum(ops.sum(weights), 1e-6)
    # The root's slope is infinite at 0.
    return ops.sqrt(mean + 1e-12) if loss == "rmse" else mean


def _optimizer(settings: Training, network: keras.Model) -> keras.Optimizer:
    rate, decay = float(settings.learning_rate), settings.weight_decay or None
    if settings.optimizer == "adamw":
        optimizer = keras.optimizers.Adam(rate, weight_decay=decay)
    else:
        # Keras adds epsilon under the root, where its usual 1e-7 swamps these small gradients.
        optimizer = keras.optimizers.RMSprop(
            rate, settings.rho, settings.momentum, epsilon=1e-12, weight_decay=decay
        )
    optimizer.exclude_from_weight_decay([v for v in network.trainable_weights if v.ndim == 1])
    return optimizer


class _LossScale(keras.optimizers.LossScaleOptimizer):
    """Skips a step on every GPU if it overflows on any. Keras looks only at the first."""

    def apply(self, grads: Any, trainable_variables: Any = None) -> None:
        if keras.backend.backend() == "tensorflow":
            import tensorflow as tf

            own = ops.where(self.check_finite(grads), 0.0, float("inf"))
            overflow = tf.distribute.get_replica_context().all_reduce("SUM", own)
            grads = [grads[0] + overflow, *grads[1:]]
        super().apply(grads, trainable_variables)


def precision_policy(precision: str, gpu: bool) -> str:
    """cuDNN's LSTM takes float16 on every card; XLA does best in bfloat16."""
    mixed = "mixed_bfloat16" if keras.backend.backend() == "jax" else "mixed_float16"
    return precision if precision != "auto" else mixed if gpu else "float32"


class Team(keras.Model):
    """Networks of one design, each with its own optimiser and cost.

    With several `shares`, the networks take turns at a batch's rows, so each sees other ones.
    `teachers`, one for each network, supply targets for the last classes, which the corpus does not
    label, from the given columns of their outputs. On a `gpu`, JAX runs the BLSTM layers through
    `run_together`, while TensorFlow has cuDNN.
    """

    def __init__(
        self,
        networks: Sequence[keras.Model],
        settings: Training,
        gpu: bool = False,
        teachers: tuple[Sequence[keras.Model], Sequence[int]] = ((), ()),
        steps_per_call: int = 1,
        shares: int = 1,
    ) -> None:
        super().__init__()
        self.shares = shares
        on_jax = keras.backend.backend() == "jax"
        self.networks, self.loss_name, self.together = list(networks), settings.loss, gpu and on_jax
        self.teachers, self.taught = map(list, teachers)
        for teacher in self.teachers:
            teacher.trainable = False
        self.costs = [keras.metrics.Mean(name=f"cost_{i}") for i in range(len(networks))]
        self.built = True
        own = tuple(_optimizer(settings, network) for network in networks)
        owner = {id(v): o for n, o in zip(networks, own, strict=True) for v in n.trainable_weights}
        self.set_rate = lambda member, rate: setattr(own[member], "learning_rate", rate)
        optimizer = keras.optimizers.MultiOptimizer(lambda v: owner[id(v)]) if own[1:] else own[0]
        if networks[0].get_layer("classes").compute_dtype == "float16":
            optimizer = _LossScale(optimizer)
        self.compile(
            optimizer,
            # XLA would slow TensorFlow's CPU kernels, and shut out cuDNN.
            jit_compile=on_jax,
            steps_per_execution=steps_per_call,
            auto_scale_loss=False,
        )
        optimizer.build(self.trainable_variables)

    def _deal(self, batch: Any) -> list[Any]:
        """Each network's rows."""
        parts = (
            [batch[i :: self.shares] for i in range(self.shares)] if self.shares > 1 else [batch]
        )
        return parts * (len(self.networks) // self.shares)

    def call(self, log_mels: Any, training: bool = False) -> list[Any]:
        dealt = zip(self.networks, self._deal(log_mels), strict=True)
        if not self.together:
            return [network(rows, training=training) for network, rows in dealt]
        # Layers come in an order in which each one's inputs are ready.
        values = {id(network.inputs[0]): rows for network, rows in dealt}

        def value_of(tensor: Any) -> Any:
            return values[id(tensor)]

        for layers in zip(*(network.layers[1:] for network in self.networks), strict=True):
            xs = [keras.tree.map_structure(value_of, layer.input) for layer in layers]
            if isinstance(getattr(layers[0], "forward_layer", None), keras.layers.LSTM):
                ys = run_together(layers, xs)
            else:
                ys = [layer(x, training=training) for layer, x in zip(layers, xs, strict=True)]
            values |= {id(layer.output): y for layer, y in zip(layers, ys, strict=True)}
        return [value_of(network.outputs[0]) for network in self.networks]

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        targets = self._deal(y)
        for index, (teacher, rows) in enumerate(zip(self.teachers, self._deal(x), strict=False)):
            taught = ops.take(teacher(rows, training=False), list(self.taught), axis=-1)
            targets[index] = ops.concatenate([targets[index], taught], axis=-1)
        dealt = zip(targets, y_pred, self._deal(sample_weight), strict=True)
        costs = [cost(self.loss_name, *parts) for parts in dealt]
        for metric, value in zip(self.costs, costs, strict=True):
            metric.update_state(value, sample_weight=ops.sum(sample_weight))
        return sum(costs)
