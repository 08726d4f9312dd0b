"""The input pipeline beside the same augmentation mapped per example.

python -m experiments.bench.batches FEATURES FRAMES

Prints the frames a second of each. The slower, mapped one is timed on a fifth of the frames.
"""

import sys
import time

import numpy as np
import tensorflow as tf

from sed_tf.datasets.features import Features
from sed_tf.datasets.shards import shard_name
from sed_tf.models import presets
from sed_tf.networks import backend
from sed_tf.training.data import records
from sed_tf.training.data.pipeline import Pipeline

_FRAMES = 100


def per_example(features: Features) -> tf.data.Dataset:
    """Stretch or shift one sequence, or mix it with one or two more, in the thesis's shares."""
    bands, classes = features.front_end.mel_bands, len(features.classes)
    names = [shard_name(recording.key, 0) for recording in features.recordings]
    paths = [str(features.folder / name) for name in names]
    log_mel, codes = records.read_pool(paths, features.label_records(names), bands, classes)
    both = tf.concat([log_mel, records.targets_and_weights(codes)[0]], 1)

    def piece(frames: int) -> tf.Tensor:
        start = tf.random.uniform([], 0, len(both) - frames, tf.int32)
        return both[start : start + frames]

    def interpolated() -> tf.Tensor:
        position = tf.random.uniform([]) + tf.range(float(_FRAMES)) * tf.random.uniform(
            [], 0.67, 1.43
        )
        source, index = piece(2 * _FRAMES), tf.cast(position, tf.int32)
        before, after = tf.gather(source, index), tf.gather(source, index + 1)
        return before + (position % 1)[:, None] * (after - before)

    def mixed(count: int) -> tf.Tensor:
        return tf.reduce_max([piece(_FRAMES) for _ in range(count)], axis=0)

    def example(_: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        kind = tf.searchsorted([1, 9.25, 18.75], tf.random.uniform([1], 0, 24.75))[0]
        kinds = [lambda: piece(_FRAMES), interpolated, lambda: mixed(2), lambda: mixed(3)]
        result = tf.switch_case(kind, kinds)
        return result[:, :bands], result[:, bands:]

    return tf.data.Dataset.counter().map(example, tf.data.AUTOTUNE).batch(600).prefetch(2)


def rate(dataset: tf.data.Dataset, frames: float) -> float:
    batches, count = iter(dataset), 0
    for _ in range(8):
        next(batches)
    started = time.perf_counter()
    while count < frames:
        count += np.prod(next(batches)[0].shape[:2])
    return count / (time.perf_counter() - started)


if __name__ == "__main__":
    backend.start()
    stored = Features.load(sys.argv[1])
    recipe = presets.preset(
        "thesis_blstm_all", sequence_frames=(_FRAMES,), augmented_frames=(_FRAMES,)
    )
    ours = Pipeline(stored, recipe, [0] * stored.front_end.mel_bands).dataset()
    total = int(sys.argv[2])
    print(rate(ours, total), rate(per_example(stored), total / 5))
