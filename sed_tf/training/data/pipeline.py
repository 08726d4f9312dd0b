"""The `tf.data` graph from TFRecords to endless augmented batches.

Shards are read a pool at a time: a random share of the training audio that fits in memory, from
which any frames of one context can be mixed. A corpus of a few hours is a single pool.
"""

import itertools
import os
from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import Segment
from sed_tf.datasets.shards import SHARD_FRAMES, shard_name
from sed_tf.events import frame_ranges
from sed_tf.models.recipe import Recipe
from sed_tf.parallel.workers import cores
from sed_tf.training.data import augment, records, sampling
from sed_tf.training.data.sampling import Layout, Plan

POOL_FRAMES = 1 << 20


def _by_shard(segment: Segment) -> Iterator[Segment]:
    first = (segment.start // SHARD_FRAMES + 1) * SHARD_FRAMES
    edges = [segment.start, *range(first, segment.stop, SHARD_FRAMES), segment.stop]
    return (Segment(segment.recording, *pair) for pair in itertools.pairwise(edges))


def _shard(piece: Segment) -> tuple[str, int]:
    """The name and length of the shard that holds a piece."""
    index = piece.start // SHARD_FRAMES
    frames = min(piece.recording.frames - index * SHARD_FRAMES, SHARD_FRAMES)
    return shard_name(piece.recording.key, index), frames


class Pipeline:
    """Training batches. The same features and recipe give the same sequence of them.

    A batch of crops holds `shares` times the batch size, for as many networks.
    """

    def __init__(
        self, features: Features, recipe: Recipe, band_means: Sequence[float], shares: int = 1
    ) -> None:
        self._features, self._recipe, self._shares = features, recipe, shares
        self._band_means = np.array(band_means, np.float32)
        self._shards: dict[tuple[str, int], list[Segment]] = {}
        self._events: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        column = {name: index for index, name in enumerate(features.classes)}
        segments = features.segments("train")
        for segment in segments:
            for piece in _by_shard(segment):
                self._shards.setdefault(_shard(piece), []).append(piece)
            if (recording := segment.recording).name not in self._events:
                spans = [event[:2] for event in recording.events]
                labels = np.array([column[event.label] for event in recording.events], np.int64)
                self._events[recording.name] = (
                    frame_ranges(spans, features.front_end.hop_seconds),
                    labels,
                )
        self.corpus_frames = sum(segment.frames for segment in segments)
        stored = sum(frames for _, frames in self._shards)
        self._pool_count = min(-(-stored // POOL_FRAMES), len(self._shards))
        *_, plan = next(self._pools())
        self.frames_per_step = plan.frames / len(plan.batches) / shares
        # An epoch is one pass over every pool. With several, the first stands for the rest.
        self.steps_per_epoch = len(plan.batches) * self._pool_count

    def _layout(self, pieces: Sequence[Segment]) -> Layout:
        lengths, events, start = np.array([piece.frames for piece in pieces]), [], 0
        for piece in pieces:
            ranges, labels = self._events[piece.recording.name]
            ranges = np.clip(ranges - piece.start, 0, piece.frames)
            rows = np.column_stack([start + ranges[:, 0], ranges[:, 1] - ranges[:, 0], labels])
            events.append(rows[rows[:, 1] > 0])
            start += piece.frames
        contexts = np.unique([piece.recording.context for piece in pieces], return_inverse=True)[1]
        return Layout(lengths, contexts, np.concatenate(events))

    def _pools(self) -> Iterator[tuple[list[bytes], list[bytes], np.ndarray, Plan]]:
        """Without end: a pool's shards, the frames to take from them, and its plan."""
        settings, frames = self._recipe.sampling, self._recipe.windows.window_frames
        random, shards = np.random.default_rng(self._recipe.training.seed), list(self._shards)
        while True:
            for chosen in np.array_split(random.permutation(len(shards)), self._pool_count):
                pool = [shards[index] for index in sorted(chosen)]
                starts = dict(zip(pool, np.cumsum([0] + [n for _, n in pool]), strict=False))
                pieces = [piece for shard in pool for piece in self._shards[shard]]
                pieces.sort(key=lambda piece: piece.recording.context)
                rows = [
                    starts[_shard(p)] + p.start % SHARD_FRAMES + np.arange(p.frames) for p in pieces
                ]
                layout = self._layout(pieces)
                if settings.scheme == "sequences":
                    plan = sampling.thesis_plan(layout, settings, random)
                else:
                    batches = -(-POOL_FRAMES // (frames * settings.batch_size * self._shares))
                    plan = sampling.crop_plan(
                        layout, settings, frames, batches, random, self._shares
                    )
                paths = [os.fsencode(self._features.folder / name) for name, _ in pool]
                labels = self._features.label_records(name for name, _ in pool)
                yield paths, labels, np.concatenate(rows), plan

    def dataset(self, skip: int = 0) -> tf.data.Dataset:
        """Batches of (log-mels, targets, weights), from batch `skip` on."""
        front_end, classes = self._features.front_end, len(self._features.classes)

        def remaining() -> Iterator[list]:
            left = skip
            for paths, labels, rows, plan in self._pools():
                if left < len(plan.batches):
                    yield [
                        np.array(paths, object),
                        np.array(labels, object),
                        rows,
                        *plan._replace(batches=plan.batches[left:]),
                    ]
                left = max(left - len(plan.batches), 0)

        def next_pool(_: tf.Tensor) -> tuple:
            # `from_generator` would print a traceback when its endless generator is collected.
            types = tf.string, tf.string, tf.int64, *sampling.PLAN_TYPES
            parts = tf.numpy_function(pools.__next__, [], types)
            ranks = 1, 1, 1, *sampling.PLAN_RANKS
            paths, labels, rows, *plan = map(tf.ensure_shape, parts, ([None] * n for n in ranks))
            return paths, labels, rows, Plan(*plan)

        def batches(
            paths: tf.Tensor, label_records: tf.Tensor, rows: tf.Tensor, plan: Plan
        ) -> tf.data.Dataset:
            stored = records.read_pool(paths, label_records, front_end.mel_bands, classes)
            log_mels, labels = (tf.gather(part, rows) for part in stored)
            constants = self._recipe.sampling, classes, self._band_means, front_end.silence
            return tf.data.Dataset.from_tensor_slices(plan.batches).map(
                lambda batch: augment.make_batch(log_mels, labels, plan, batch, *constants),
                num_parallel_calls=min(cores(), 8),
            )

        pools = remaining()
        options = tf.data.Options()
        # Autotuning would buffer whole pools.
        options.autotune.enabled = False
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
        source = tf.data.Dataset.from_tensors(0).repeat().map(next_pool)
        return source.prefetch(1).flat_map(batches).prefetch(4).with_options(options)
