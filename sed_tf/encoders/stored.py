"""Embeddings in a folder of features: TFRecords of float16, in a subfolder for each encoder.

They are named by the sound alone, so no change of labels, splits, names or front end remakes them.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from sed_tf import storage
from sed_tf.datasets import shards
from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import Recording
from sed_tf.encoders.embedding import Embeddings
from sed_tf.encoders.encoder import Encoder

EMBEDDINGS = "embeddings"
SHARD_STEPS = 2048


def encoders_of(features: Features) -> list[Encoder]:
    """The encoders whose embeddings these features hold."""
    return [Encoder(**entry) for entry in features.encoders]


def folder_of(features_folder: Path, encoder: Encoder) -> Path:
    """The folder of an encoder's network and embeddings."""
    return features_folder / EMBEDDINGS / encoder.content_hash


def shard_paths(features_folder: Path, encoder: Encoder, recording: Recording) -> list[Path]:
    """The files of a recording's embeddings, each of `SHARD_STEPS` but the last."""
    key = storage.digest(recording.content_hash, recording.duration)
    count = -(-encoder.grid.step_count(recording.duration) // SHARD_STEPS)
    folder = folder_of(features_folder, encoder)
    return [folder / shards.shard_name(key, index) for index in range(count)]


def write_embeddings(paths: Iterable[Path], blocks: Iterable[Embeddings]) -> None:
    """Write a recording's blocks of embeddings [steps, dimensions] into its `shard_paths`."""
    for path, rows in zip(paths, shards.regroup(blocks, SHARD_STEPS), strict=True):
        shards.write_shard(path, rows, "embedding")


def embedding_blocks(
    features: Features,
    encoder: Encoder,
    recording: Recording,
    start: int = 0,
    stop: int | None = None,
) -> Iterator[Embeddings]:
    """A recording's embeddings [steps, dimensions] from one step to another, a shard at a time."""
    steps = encoder.grid.step_count(recording.duration)
    stop = steps if stop is None else stop
    paths = shard_paths(features.folder, encoder, recording)
    for index in range(start // SHARD_STEPS, -(-stop // SHARD_STEPS)):
        first = index * SHARD_STEPS
        size = min(steps - first, SHARD_STEPS)
        rows = shards.read_shard(paths[index], size, encoder.dimensions, np.dtype("<f2"))
        yield rows[max(start - first, 0) : stop - first]
