"""The `tf.data` graph from TFRecords to batches, a pool at a time."""

import itertools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import Segment
from sed_tf.errors import SettingError
from sed_tf.models.recipe import Recipe
from sed_tf.parallel.workers import cores
from sed_tf.training.custom import Augment
from sed_tf.training.data import distractors, records
from sed_tf.training.data.augment import Pool
from sed_tf.training.data.crops import Crops
from sed_tf.training.data.pools import Estimate, PoolFiles, Pools
from sed_tf.training.data.sequences import Sequences

_MOST_SCENES = 1024


class _Work(NamedTuple):
    """A pool, its scheme's plan, and the range of the plan's batches to make."""

    files: PoolFiles
    plan: Any
    first_batch: Any
    stop_batch: Any


class Pipeline:
    """Batches of a split. The same features and recipe give the same sequence of them.

    Args:
        batch_multiple: A batch of crops holds this many times the recipe's batch size, so that
            several networks or devices each get a whole batch.
        steady: The classes that generated noise might be an example of.
        inherited: The classes that a model in fine-tuning keeps from its parent. They add the
            columns of `records.with_absences`.
    """

    def __init__(
        self,
        features: Features,
        recipe: Recipe,
        band_means: Sequence[float],
        batch_multiple: int = 1,
        split: str = "train",
        steady: Sequence[str] = (),
        inherited: Sequence[str] = (),
    ) -> None:
        self._inherited = inherited
        self._features, self._seed, settings = features, recipe.training.seed, recipe.sampling
        self._scheme: Crops | Sequences = Sequences(settings)
        if settings.scheme == "crops":
            frames, size = recipe.windows.window_frames, settings.batch_size * batch_multiple
            scenes = _distractors(features, recipe, band_means, steady, len(inherited))
            silence = features.front_end.silence
            self._scheme = Crops(settings, frames, size, band_means, silence, scenes)
        self._pools = Pools(features, features.segments(split), {}, inherited)
        first = next(self._work(skip=0))
        self._specs = tf.nest.map_structure(_spec, first)
        self.frames_per_batch = float(first.plan.total_frames / first.plan.batch_count)
        # An epoch is one pass over every pool. With several, the first stands for the rest.
        self.batches_per_epoch = int(first.plan.batch_count) * self._pools.count

    def change_audio(
        self, segments: Sequence[Segment], estimates: Mapping[str, Estimate], seed: int
    ) -> None:
        """Make later datasets from other segments, with estimated labels for some shards."""
        self._pools, self._seed = Pools(self._features, segments, estimates, self._inherited), seed

    def _work(self, skip: int) -> Iterator[_Work]:
        """The pools of epoch after epoch, without the first `skip` batches."""
        random = np.random.default_rng(self._seed)
        while True:
            for files, layout in self._pools.epoch(random):
                plan = self._scheme.plan(layout, random)
                if skip < plan.batch_count:
                    yield _Work(files, plan, np.int64(skip), np.int64(plan.batch_count))
                skip = max(skip - int(plan.batch_count), 0)

    def dataset(
        self, skip: int = 0, augment: Augment | None = None, one_epoch: bool = False
    ) -> tf.data.Dataset:
        """Batches of (log-mels, targets, weights) from batch `skip` on, by default without end."""
        cursor = _Cursor(lambda: self._work(skip))

        def work(index: tf.Tensor) -> _Work:
            # `from_generator` would print a traceback when its endless generator is collected.
            specs = tf.nest.flatten(self._specs)
            parts = tf.numpy_function(cursor.flat_item, [index], [spec.dtype for spec in specs])
            parts = [tf.ensure_shape(p, spec.shape) for p, spec in zip(parts, specs, strict=True)]
            packed: _Work = tf.nest.pack_sequence_as(self._specs, parts)
            return packed

        indices = tf.data.Dataset.range(self._pools.count if one_epoch else 1 << 62)
        batches = indices.map(work).prefetch(1).flat_map(self._batches)
        if augment:
            batches = batches.map(_keeping_shapes(augment))
        options = tf.data.Options()
        options.autotune.enabled = False  # It would buffer whole pools.
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
        return batches.prefetch(4).with_options(options)

    def _batches(self, work: _Work) -> tf.data.Dataset:
        bands, classes = self._features.front_end.mel_bands, len(self._features.classes)
        files = work.files
        log_mels, codes = records.read_pool(files.paths, files.label_records, bands, classes)
        if inherited := len(self._inherited):
            codes = records.with_absences(codes, files.absence_records, inherited)
            classes += 2 * inherited
        pool = Pool(log_mels, codes, files.rows)

        def batch(index: tf.Tensor) -> tuple[tf.Tensor, ...]:
            parts = zip(
                self._scheme.batch(pool, work.plan, index), (bands, classes, classes), strict=True
            )
            return tuple(tf.ensure_shape(part, [None, None, width]) for part, width in parts)

        indices = tf.data.Dataset.range(work.first_batch, work.stop_batch)
        return indices.map(batch, num_parallel_calls=min(cores(), 8))


def _distractors(
    features: Features,
    recipe: Recipe,
    band_means: Sequence[float],
    steady: Sequence[str],
    inherited: int,
) -> distractors.Distractors | None:
    """No more scenes than the run would show once."""
    frames, share = recipe.windows.window_frames, recipe.sampling.distractor_share
    shown = share * (recipe.training.max_frames or 1 << 40) / frames
    if not (count := min(int(shown), _MOST_SCENES)):
        return None
    scenes = distractors.generate(
        count, frames, features.front_end, band_means, recipe.training.seed
    )
    absent = [name not in steady for name in features.classes]
    absent += [False] * inherited + [True] * inherited  # The parent is copied on these scenes.
    return distractors.Distractors(tf.constant(scenes), np.array(absent, np.float32))


def _spec(array: Any) -> tf.TensorSpec:
    """The array's type and rank, with any sizes."""
    return tf.TensorSpec([None] * array.ndim, tf.string if array.dtype == object else array.dtype)


class _Cursor:
    """Items of a generator by index, so that a dataset can be iterated more than once."""

    def __init__(self, start: Callable[[], Iterator[_Work]]) -> None:
        self._start, self._items, self._next = start, start(), 0
        self._lock = threading.Lock()

    def flat_item(self, index: int) -> list[Any]:
        with self._lock:
            if index < self._next:
                self._items, self._next = self._start(), 0
            item = next(itertools.islice(self._items, int(index) - self._next, None))
            self._next = int(index) + 1
            return list(tf.nest.flatten(item))


def _keeping_shapes(augment: Augment) -> Callable[..., tuple[tf.Tensor, ...]]:
    """A user's augmentation, held to giving three float32 tensors as wide as those it took."""

    def checked(*batch: tf.Tensor) -> tuple[tf.Tensor, ...]:
        result = augment(*batch)
        if not isinstance(result, tuple | list) or len(result) != len(batch):
            raise SettingError("augment must return a batch as (log_mels, targets, weights)")
        return tuple(
            tf.ensure_shape(tf.cast(new, tf.float32), [None, None, old.shape[-1]])
            for new, old in zip(result, batch, strict=True)
        )

    wrapped: Callable[..., tuple[tf.Tensor, ...]] = tf.autograph.experimental.do_not_convert(
        checked
    )
    return wrapped
