"""The default sampling: random crops, each stretched, shifted and equalised, and then mixed."""

import math
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike, NDArray

from sed_tf.audio.frontend import audible
from sed_tf.models.recipe import Sampling
from sed_tf.training.data import augment, pools
from sed_tf.training.data.augment import TILT_TERMS, Batch, Pool, Sources
from sed_tf.training.data.distractors import NEPERS_PER_DB, Distractors
from sed_tf.training.data.pools import Integers, Layout

_FAIR_ACTIVITY = 0.8  # Shared equally, this is how much of the time each class should be active.
_FEWEST_KEPT_BANDS = 0.55


class Effects(NamedTuple):
    """How each source is changed before mixing. Each field is [sequences, slots, ...]."""

    pitch: Any  # In bands.
    tilt: Any  # [..., TILT_TERMS]
    contrast_across: Any  # Scales the shape of the mean spectrum.
    contrast_along: Any  # Scales the changes over time.
    distractor: Any  # int32: the generated scene that takes the source's place, or -1.


class CropPlan(NamedTuple):
    """A pool's batches, one after another."""

    sources: Sources  # [sequences, slots]
    effects: Effects
    kept_bands: Any  # [sequences], as a share of the bands
    batch_count: Any
    total_frames: Any


class Crops:
    """Plans with NumPy which frames each batch reads, and then makes the batches with tf ops.

    Args:
        frames: The length of a crop.
        batch_size: The crops in a batch, over all the networks and devices that share it.
        silence: The log-mel of digital silence.
        distractors: Scenes to show in place of some crops, if the settings give them a share.
    """

    def __init__(
        self,
        settings: Sampling,
        frames: int,
        batch_size: int,
        band_means: ArrayLike,
        silence: float,
        distractors: Distractors | None = None,
    ) -> None:
        self._settings, self._frames, self._batch_size = settings, frames, batch_size
        self._band_means, self._silence = np.array(band_means, np.float32), silence
        self._distractors = distractors
        self._slots = 1 + math.ceil(settings.mix_share)

    def plan(self, layout: Layout, random: np.random.Generator) -> CropPlan:
        """Enough batches to hold as many frames as a full pool."""
        settings = self._settings
        batches = -(-pools.POOL_FRAMES // (self._frames * self._batch_size))
        shape = batches * self._batch_size, self._slots
        sources = self._sources(layout, shape, random)
        sizes = [settings.max_gain_db, *settings.max_tilt_db / np.sqrt(np.arange(1, TILT_TERMS))]
        tilt = random.uniform(-1, 1, (*shape, TILT_TERMS)) * sizes * NEPERS_PER_DB
        pitch = random.uniform(-1, 1, shape) * settings.max_pitch_bands
        cut = random.random(shape[0]) < settings.lowpass_share
        kept = np.where(cut, random.uniform(_FEWEST_KEPT_BANDS, 1, shape[0]), 1)
        contrast = (1 + settings.max_contrast) ** (random.uniform(-1, 1, (*shape, 2)) * [1, 0.6])
        effects = pitch, tilt, contrast[..., 0], contrast[..., 1]
        scenes = np.full(shape, -1, np.int32)
        if self._distractors:
            alone = random.random(shape[0]) < settings.distractor_share
            scenes[alone, 0] = random.integers(len(self._distractors.log_mels), size=alone.sum())
            sources.length[alone, 1:] = 0
        return CropPlan(
            sources,
            Effects._make([*(effect.astype(np.float32) for effect in effects), scenes]),
            kept.astype(np.float32),
            np.int64(batches),
            np.int64(shape[0] * self._frames),
        )

    def _sources(
        self, layout: Layout, shape: tuple[int, int], random: np.random.Generator
    ) -> Sources:
        """Crops at random speeds, each placed at random around a frame that it must hold."""
        anchors = _anchors(layout, _density(layout, self._settings.balance), shape, random)
        stretch = np.searchsorted(layout.starts, anchors, "right") - 1
        origin, length = layout.starts[stretch], layout.lengths[stretch]
        rate = (1 + self._settings.max_stretch) ** random.uniform(-1, 1, shape)
        reach = (self._frames - 1) * rate
        offset = np.clip(anchors - origin - random.random(shape) * reach, 0, None)
        offset = np.minimum(offset, np.maximum(length - 1 - reach, 0))
        length[:, 1:] *= random.random(shape)[:, 1:] * (self._slots - 1) < self._settings.mix_share
        return Sources.of(origin, length, offset, rate)

    def batch(self, pool: Pool, plan: CropPlan, index: tf.Tensor) -> Batch:
        """Batch number `index` of a plan."""
        first = index * self._batch_size
        sources, effects, kept_bands = augment.take_rows(
            (plan.sources, plan.effects, plan.kept_bands), first, first + self._batch_size
        )
        batch = self._crops(pool, *augment.take_slot((sources, effects), 0, sources.used_rows(0)))
        for slot in range(1, self._slots):
            rows = sources.used_rows(slot)
            other = self._crops(pool, *augment.take_slot((sources, effects), slot, rows))
            batch = augment.mix_into(batch, rows, other)
        log_mels = augment.cut_top_bands(batch.log_mels, kept_bands, self._silence)
        batch = batch._replace(log_mels=log_mels)
        return augment.finish(batch, sources, self._settings.round_labels)

    def _crops(self, pool: Pool, sources: Sources, effects: Effects) -> Batch:
        crops, means = augment.read(pool, sources, self._frames, True), self._band_means
        if self._distractors:
            crops = augment.replace_with_scenes(crops, effects.distractor, *self._distractors)
        changed = augment.change_contrast(
            crops.log_mels, effects.contrast_across, effects.contrast_along, means
        )
        changed = augment.reshape_spectrum(changed, effects.pitch, effects.tilt, means)
        is_sound = crops.log_mels > audible(self._silence)
        return crops._replace(log_mels=tf.where(is_sound, changed, self._silence))


def _density(layout: Layout, balance: float) -> NDArray[np.float64]:
    """The chance [frames] that a crop is placed on each frame.

    Up to a share `balance` of the crops go to the classes that are active for less than their fair
    part of the time, in proportion to the shortfall. The rest follow the layout's emphasis.
    """
    frames = int(layout.lengths.sum())
    even = np.ones(frames) if layout.emphasis is None else layout.emphasis.astype(np.float64)
    even /= even.sum()
    if not balance or not len(layout.event_classes):
        return even
    starts, lengths, classes = layout.event_starts, layout.event_lengths, layout.event_classes
    before = np.concatenate([[0], np.cumsum(even)])
    activity = np.bincount(classes, before[starts + lengths] - before[starts])
    fair = _FAIR_ACTIVITY / np.count_nonzero(activity)
    shortfall = np.where(activity, np.maximum(fair - activity, 0), 0)
    shortfall *= min(balance / max(shortfall.sum(), 1e-9), 1)
    height = shortfall[classes] / activity[classes]
    rises = np.bincount(starts, height, frames + 1)
    falls = np.bincount(starts + lengths, height, frames + 1)
    on_events = np.maximum(np.cumsum((rises - falls)[:-1]), 0)
    return np.asarray((1 - shortfall.sum()) * even + on_events * even)


def _anchors(
    layout: Layout,
    density: NDArray[np.float64],
    shape: tuple[int, int],
    random: np.random.Generator,
) -> Integers:
    """Frames [sequences, slots] drawn from a density. Those of a sequence lie in one context."""
    total = np.concatenate([[0], np.cumsum(density)])
    edges = total[[*layout.context_spans()[0], len(density)]]
    draws = random.random(shape)
    draws[:, 0] *= total[-1]
    context = np.searchsorted(edges, draws[:, :1], "right") - 1
    draws[:, 1:] = edges[context] + draws[:, 1:] * np.diff(edges)[context]
    return np.minimum(np.searchsorted(total, draws, "right") - 1, len(density) - 1)
