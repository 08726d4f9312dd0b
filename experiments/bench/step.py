"""The project's own networks and training step, on either Keras back end. Needs only Keras.

python -m experiments.bench.step NETWORKS [PRESET]

Prints frames a second over all networks, then how far the device's outputs are from the CPU's.
"""

import importlib.util
import itertools
import sys
import time

import numpy as np

from experiments.bench.peers import BANDS, CLASSES
from sed_tf.models import presets
from sed_tf.models.recipe import Recipe

_DEFAULT_BANDS = 64
_CPU_FRAMES, _GPU_CALLS = 480_000, 100


def measure(count: int, recipe: Recipe) -> tuple[float, float]:
    """The frames a second of `fit` on one batch, and the outputs' largest gap from the CPU's."""
    if importlib.util.find_spec("tensorflow"):
        from sed_tf.networks import backend

        backend.start()
    import keras

    from sed_tf.networks import builders
    from sed_tf.networks.layers import BandStats, forbid_cudnn
    from sed_tf.training import hardware, losses, optimizers
    from sed_tf.training.learner import Learner
    from sed_tf.training.side_by_side import SideBySide

    gpu = keras.distribution.list_devices()[0].startswith(("gpu", "cuda"))
    bands = BANDS if recipe.front_end == "thesis" else _DEFAULT_BANDS
    stats, random = BandStats([0] * bands, [1] * bands, -18), np.random.default_rng(0)
    size, frames = recipe.sampling.batch_size, recipe.windows.window_frames
    x = random.normal(size=(size, frames, bands)).astype(np.float32)
    targets = (random.random((size, frames, CLASSES)) < 0.03).astype(np.float32)
    batch = tuple(map(keras.ops.convert_to_tensor, (x, targets, np.ones_like(targets))))
    keras.config.set_dtype_policy(hardware.precision_policy("auto", gpu))
    networks = [
        hardware.adapt(builders.build(recipe.network, stats, CLASSES)) for _ in range(count)
    ]
    learners = [Learner(n, losses.rmse, optimizers.built_in(recipe.training, n)) for n in networks]
    trainer = SideBySide(learners, batched_lstm=gpu and keras.backend.backend() == "jax")
    per_call = hardware.steps_per_call(recipe, gpu)
    hardware.compile_step(trainer, trainer.joint_optimizer(), per_call)
    for calls in (1, 2, _GPU_CALLS if gpu else -(-_CPU_FRAMES // (size * frames))):
        started, steps = time.perf_counter(), calls * per_call
        batches = (batch for _ in itertools.count())
        trainer.fit(batches, steps_per_epoch=steps, shuffle=False, verbose=0)
    rate = count * steps * size * frames / (time.perf_counter() - started)
    keras.config.set_dtype_policy("float32")
    with keras.device("cpu:0"):
        stock = builders.build(recipe.network, stats, CLASSES)
        forbid_cudnn(stock)
        stock.set_weights(networks[0].get_weights())
        expected = np.asarray(stock(x[:8]))
    return rate, float(np.abs(np.asarray(trainer(x[:8])[0]) - expected).max())


def main(count: str, preset: str = "thesis_blstm") -> None:
    print(*measure(int(count), presets.preset(preset)))


if __name__ == "__main__":
    main(*sys.argv[1:])
