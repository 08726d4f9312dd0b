"""The thesis's sampling (section 4.3): every sequence of the audio and its augmented copies."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from sed_tf.models.recipe import Sampling
from sed_tf.training.data import augment
from sed_tf.training.data.augment import Batch, Pool, Sources
from sed_tf.training.data.pools import Integers, Layout


class SequencePlan(NamedTuple):
    """One epoch. Batch `i` holds `frames[i]` frames of the sequences `first[i]` to `stop[i]`."""

    sources: Sources  # [sequences, slots]
    first: Any  # [batches]
    stop: Any
    frames: Any

    @property
    def batch_count(self) -> int:
        return len(self.first)

    @property
    def total_frames(self) -> int:
        return int((self.stop - self.first).astype(np.int64) @ self.frames)


class Sequences:
    """Plans with NumPy which frames each batch reads, and then makes the batches with tf ops."""

    def __init__(self, settings: Sampling) -> None:
        self._settings = settings
        self._slots = max((mixed for mixed, _ in settings.mixes()), default=1)

    def plan(self, layout: Layout, random: np.random.Generator) -> SequencePlan:
        """One epoch in shuffled batches, each of one length."""
        tables, batches, count = [], [], 0
        for frames in self._settings.sequence_lengths:
            table = np.concatenate([np.stack(s) for s in self._sources(layout, frames)], axis=1)
            tables.append(random.permutation(table, axis=1))  # [fields, sequences, slots]
            # Even batches: a last one of a few sequences would step far on a noisy gradient.
            total = table.shape[1]
            edges = np.linspace(0, total, -(-total // self._settings.batch_size) + 1).round()
            batches += [(first, stop, frames) for first, stop in itertools.pairwise(count + edges)]
            count += total
        sources = Sources.of(*np.concatenate(tables, axis=1))
        return SequencePlan(sources, *random.permutation(batches).astype(np.int32).T)

    def _sources(self, layout: Layout, frames: int) -> Iterator[Sources]:
        """The sequences of one length, in the audio and then in each augmented copy."""
        settings, starts = self._settings, layout.starts[:, None]
        if frames in settings.sequence_frames:
            yield self._cut(starts, layout.lengths, frames)
        if frames not in settings.augmented_frames:
            return
        for factor in settings.stretch_factors:
            yield self._cut(starts, layout.lengths, frames, rate=1 / factor)
        for shift in range(1, settings.subframe_shifts + 1):
            phase = shift / (settings.subframe_shifts + 1)
            yield self._cut(starts, layout.lengths, frames, phase=phase)
        for mixed, blocks in settings.mixes():
            choices = np.array(list(itertools.combinations(range(blocks), mixed)))
            for start, length in zip(*layout.context_spans(), strict=True):
                size = length // blocks
                yield self._cut(start + choices * size, np.full(len(choices), size), frames)

    def _cut(
        self, origins: Integers, lengths: Integers, frames: int, phase: float = 0, rate: float = 1
    ) -> Sources:
        """Sequences end to end over mixes of stretches that start at `origins` [mixes, parts]."""
        counts = np.ceil((lengths - phase) / rate / frames - 1e-9).astype(np.int64)
        mix = np.repeat(np.arange(len(counts)), counts)
        place = np.arange(len(mix)) - (np.cumsum(counts) - counts)[mix]
        offsets = phase + place * frames * rate
        fields = np.broadcast_arrays(origins[mix], lengths[mix, None], offsets[:, None], rate)
        unused = self._slots - origins.shape[1]
        return Sources(*(np.pad(field, ((0, 0), (0, unused))) for field in fields))

    def batch(self, pool: Pool, plan: SequencePlan, index: tf.Tensor) -> Batch:
        """Batch number `index` of a plan."""
        sources = augment.take_rows(plan.sources, plan.first[index], plan.stop[index])
        frames = plan.frames[index]
        first = augment.take_slot(sources, 0, sources.used_rows(0))
        batch = augment.read(pool, first, frames, self._settings.interpolates)
        for slot in range(1, self._slots):
            rows = sources.used_rows(slot)
            # Blocks are mixed by whole frames.
            other = augment.read(pool, augment.take_slot(sources, slot, rows), frames, False)
            batch = augment.mix_into(batch, rows, other)
        return augment.finish(batch, sources, self._settings.round_labels)
