"""Starts TensorFlow quietly, and chooses where and in what number format networks run.

Importing this module does nothing. Call `start` before importing one that needs Keras.
"""

import contextlib
import functools
import logging
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sed_tf.errors import needing_whole_install
from sed_tf.parallel.memory import keep_freed_memory, release_freed_memory, share_one_heap

if TYPE_CHECKING:
    import keras


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Hold back the notices that TensorFlow's C++ writes, unless the work fails."""
    sys.stderr.flush()
    with tempfile.TemporaryFile() as held, os.fdopen(os.dup(2), "wb") as real:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            real.write(held.read())
            raise
        finally:
            os.dup2(real.fileno(), 2)


@functools.cache
@needing_whole_install()
def start() -> None:
    """Import Keras and TensorFlow without their notices, and set the process up for them."""
    keep_freed_memory()
    share_one_heap()
    release_freed_memory()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    # With its own allocator, oneDNN never gives back what training used.
    os.environ.setdefault("TF_ONEDNN_USE_SYSTEM_ALLOCATOR", "1")
    with quiet():
        import keras
        import tensorflow as tf

        tf.get_logger().setLevel(logging.ERROR)
        if tf.config.list_physical_devices("GPU") and keras.backend.backend() == "jax":
            tf.config.set_visible_devices([], "GPU")  # TensorFlow then only feeds batches.


def on_jax() -> bool:
    """Whether Keras runs on JAX, and not on TensorFlow."""
    start()
    import keras

    return bool(keras.backend.backend() == "jax")


class Devices(NamedTuple):
    """Where training runs. `strategy` is a `tf.distribute.Strategy`."""

    gpu: bool
    description: str
    strategy: Any

    @property
    def replicas(self) -> int:
        return int(self.strategy.num_replicas_in_sync)


def devices() -> Devices:
    """Every GPU that TensorFlow sees, JAX's first device, or a strategy that the caller entered."""
    start()
    import tensorflow as tf

    strategy = tf.distribute.get_strategy()
    if on_jax():
        import jax

        device = jax.devices()[0]
        return Devices(device.platform == "gpu", f"{device.device_kind} (JAX)", strategy)
    gpus = tf.config.get_visible_devices("GPU")
    if len(gpus) > 1 and not tf.distribute.has_strategy():
        strategy = tf.distribute.MirroredStrategy()
    names = [tf.config.experimental.get_device_details(g).get("device_name", "GPU") for g in gpus]
    return Devices(bool(gpus), ", ".join(names) or "the CPU (no CUDA GPU was found)", strategy)


@contextlib.contextmanager
def dtype_policy(name: str) -> Iterator[None]:
    """Make the layers that are created meanwhile compute under this Keras policy."""
    import keras

    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def predictor(network: "keras.Model") -> Callable[[NDArray[np.float32]], NDArray[np.float32]]:
    """A compiled function from NumPy windows to probabilities, with the network's live weights."""
    if on_jax():
        lock = threading.Lock()  # Each call lends the weights' buffers to JAX.

        def predict(windows: NDArray[np.float32]) -> NDArray[np.float32]:
            with lock:
                return np.asarray(network.predict_on_batch(windows))

        return predict
    import tensorflow as tf

    signature = [tf.TensorSpec(network.input_shape)]
    compiled = tf.function(lambda x: network(x, training=False), input_signature=signature)
    return lambda windows: compiled(windows).numpy()
