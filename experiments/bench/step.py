"""The project's own networks and training step, on either Keras back end. Needs only Keras.

python -m experiments.bench.step NETWORKS

Prints frames a second over all networks, then how far the device's outputs are from the CPU's.
"""

import importlib.util
import sys
import time

import numpy as np

from experiments.bench.peers import BANDS, BATCH, CLASSES, FRAMES
from sed_tf.models import presets


def main(count: int) -> None:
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
    recipe, random = presets.preset("thesis_blstm"), np.random.default_rng(0)
    stats = BandStats([0] * BANDS, [1] * BANDS, -18)
    x = random.normal(size=(BATCH, FRAMES, BANDS)).astype(np.float32)
    batch = (
        x,
        (random.random((BATCH, FRAMES, CLASSES)) < 0.03).astype(np.float32),
        np.ones((BATCH, FRAMES, CLASSES), np.float32),
    )
    keras.config.set_dtype_policy(hardware.precision_policy("auto", gpu))
    networks = [
        hardware.adapt(builders.build(recipe.network, stats, CLASSES)) for _ in range(count)
    ]
    learners = [Learner(n, losses.rmse, optimizers.built_in(recipe.training, n)) for n in networks]
    trainer = SideBySide(learners, batched_lstm=gpu and keras.backend.backend() == "jax")
    hardware.compile_step(trainer, trainer.joint_optimizer())
    batch = keras.tree.map_structure(keras.ops.convert_to_tensor, batch)
    for steps in (2, 100 if gpu else 8):
        started = time.perf_counter()
        for _ in range(steps):
            trainer.train_on_batch(*batch)
    print(count * steps * BATCH * FRAMES / (time.perf_counter() - started))
    keras.config.set_dtype_policy("float32")
    with keras.device("cpu:0"):
        stock = builders.build(recipe.network, stats, CLASSES)
        forbid_cudnn(stock)
        stock.set_weights(networks[0].get_weights())
        expected = np.asarray(stock(x[:8]))
    print(np.abs(np.asarray(trainer(x[:8])[0]) - expected).max())


if __name__ == "__main__":
    main(int(sys.argv[1]))
