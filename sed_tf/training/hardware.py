"""What training does differently on GPUs and on JAX: number formats, loss scaling, mirroring."""

from typing import Any

import keras
from keras import ops

from sed_tf.models.recipe import Recipe
from sed_tf.networks.layers import all_layers, forbid_cudnn

_GPU_STEPS_PER_CALL = 8


def _on_jax() -> bool:
    return bool(keras.backend.backend() == "jax")


def precision_policy(precision: str, gpu: bool) -> str:
    """The Keras dtype policy. cuDNN's LSTM takes float16 on every card; XLA prefers bfloat16."""
    if precision != "auto":
        return precision
    if not gpu:
        return "float32"
    return "mixed_bfloat16" if _on_jax() else "mixed_float16"


def steps_per_call(recipe: Recipe, gpu: bool) -> int:
    """A GPU finishes a small batch sooner than Python calls for the next. Crops have one shape."""
    return _GPU_STEPS_PER_CALL if gpu and recipe.sampling.scheme == "crops" else 1


def adapt(network: keras.Model, replicas: int = 1) -> keras.Model:
    """Fit a network's layers to the back end and the number of devices, and return it."""
    if _on_jax():
        forbid_cudnn(network)  # JAX's cuDNN layer refuses bfloat16.
    for layer in all_layers(network):
        if replicas > 1 and isinstance(layer, keras.layers.BatchNormalization):
            layer.synchronized = True
    return network


class SharedLossScale(keras.optimizers.LossScaleOptimizer):
    """Skips a step on every GPU if it overflows on any. Keras looks only at the first."""

    def apply(self, grads: Any, trainable_variables: Any = None) -> None:
        if not _on_jax():
            import tensorflow as tf

            own = ops.where(self.check_finite(grads), 0.0, float("inf"))
            overflow = tf.distribute.get_replica_context().all_reduce("SUM", own)
            grads = [grads[0] + overflow, *grads[1:]]
        super().apply(grads, trainable_variables)


def compile_step(trainer: keras.Model, optimizer: keras.Optimizer, steps: int = 1) -> None:
    """Make a trainer ready for `fit`, under the dtype policy that its networks were built with."""
    if keras.config.dtype_policy().compute_dtype == "float16":
        optimizer = SharedLossScale(optimizer)
    trainer.compile(
        optimizer,
        jit_compile=_on_jax(),  # XLA would slow TensorFlow's CPU kernels, and shut out cuDNN.
        steps_per_execution=steps,
        auto_scale_loss=False,
    )
    optimizer.build(trainer.trainable_variables)


def fetch_variables(trainer: keras.Model) -> None:
    """Bring the variables up to date. On JAX they stand still during `fit` unless asked."""
    if _on_jax():
        trainer.state_sync()
