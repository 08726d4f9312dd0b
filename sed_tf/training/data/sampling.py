"""Plans for batches: which frames of a pool each sequence reads, and how they are changed.

Only indices and random numbers are made here. `augment` carries a plan out with tf ops.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sed_tf.models.recipe import Sampling

TILT_TERMS = 5  # Cosines over the bands; the first is the gain.
_FAIR_ACTIVITY = 0.8
_NEPERS_PER_DB = math.log(10) / 20


class Layout(NamedTuple):
    """A pool's frames: stretches of recordings end to end, with each context's side by side."""

    lengths: np.ndarray  # [stretches]
    contexts: np.ndarray  # [stretches], ascending
    events: np.ndarray  # [events, 3]: first frame in the pool, frames, class

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    def context_spans(self) -> np.ndarray:
        """The first frame and length [contexts, 2] of each context."""
        firsts = np.unique(self.contexts, return_index=True)[1]
        return np.column_stack([self.starts[firsts], np.add.reduceat(self.lengths, firsts)])


class Plan(NamedTuple):
    """Sequences, each the mix of up to `slots` sources, and their batches.

    Frame `t` of a source is read at `offset + t * rate` in the stretch of `length` frames that
    starts at `origin`. A length of 0 marks an unused slot.
    """

    origin: np.ndarray  # [sequences, slots]
    length: np.ndarray
    offset: np.ndarray
    rate: np.ndarray
    batches: np.ndarray  # [batches, 3]: first sequence, sequence after the last, frames
    # The rest have no sequences in the thesis's plans.
    pitch: np.ndarray  # [sequences, slots], in bands
    tilt: np.ndarray  # [sequences, slots, TILT_TERMS]
    contrast: np.ndarray  # [sequences, slots, 2]: factors for the spectrum's shape, and its changes
    kept_bands: np.ndarray  # [sequences], as a share of the bands

    @property
    def frames(self) -> int:
        return int((self.batches[:, 1] - self.batches[:, 0]) @ self.batches[:, 2])


def slots(settings: Sampling) -> int:
    if settings.scheme == "crops":
        return 1 + math.ceil(settings.mix_share)
    return max((p for p, _ in settings.mixes()), default=1)


def _cut(origins: np.ndarray, lengths: np.ndarray, frames: int, phase: float, rate: float) -> list:
    """Non-overlapping sequences over each set of stretches [sets, sources], as plan columns."""
    counts = np.ceil((lengths - phase) / rate / frames - 1e-9).astype(np.int64)
    which = np.repeat(np.arange(len(counts)), counts)
    offsets = phase + (np.arange(len(which)) - (np.cumsum(counts) - counts)[which]) * frames * rate
    columns = origins[which], lengths[which, None], offsets[:, None], rate
    return list(np.broadcast_arrays(*columns))


def _thesis_sequences(layout: Layout, settings: Sampling, frames: int) -> Iterator[list]:
    """Every sequence of one length in an epoch of section 4.3."""
    whole = layout.starts[:, None], layout.lengths, frames
    if frames in settings.sequence_frames:
        yield _cut(*whole, 0, 1)
    if frames not in settings.augmented_frames:
        return
    for factor in settings.stretch_factors:
        yield _cut(*whole, 0, 1 / factor)
    for shift in range(1, settings.subframe_shifts + 1):
        yield _cut(*whole, shift / (settings.subframe_shifts + 1), 1)
    for (p, b), (start, length) in itertools.product(settings.mixes(), layout.context_spans()):
        blocks = np.array(list(itertools.combinations(range(b), p)))
        yield _cut(start + blocks * (length // b), np.full(len(blocks), length // b), frames, 0, 1)


def thesis_plan(layout: Layout, settings: Sampling, random: np.random.Generator) -> Plan:
    """One epoch in shuffled batches, each of one length."""
    width, parts, batches, count = slots(settings), [], [], 0
    for frames in sorted({*settings.sequence_frames, *settings.augmented_frames}):
        kinds = [
            np.pad(np.stack(columns), ((0, 0), (0, 0), (0, width - columns[0].shape[1])))
            for columns in _thesis_sequences(layout, settings, frames)
        ]
        if not kinds:
            continue
        parts.append(random.permutation(np.concatenate(kinds, axis=1), axis=1))
        # Even batches: a last one of a few sequences would take a full step on a noisy gradient.
        total = parts[-1].shape[1]
        edges = count + np.linspace(0, total, -(-total // settings.batch_size) + 1).round()
        batches += [(first, stop, frames) for first, stop in itertools.pairwise(edges)]
        count += total
    unused = (
        np.zeros((0, width)),
        np.zeros((0, width, TILT_TERMS)),
        np.zeros((0, width, 2)),
        np.zeros(0),
    )
    return _plan(*np.concatenate(parts, axis=1), random.permutation(batches), *unused)


def _anchors(
    layout: Layout, balance: float, shape: tuple, random: np.random.Generator
) -> np.ndarray:
    """Frames [sequences, slots] for crops to hold. A sequence's all lie in one context."""
    frames = int(layout.lengths.sum())
    density = np.full(frames, 1 / frames)
    if balance and len(layout.events):
        first, length, label = layout.events.T
        shares = np.bincount(label, length) / frames
        # Crops go to the classes that are active less than their part of the time, as they lack it.
        lack = np.where(
            shares, np.maximum(_FAIR_ACTIVITY / np.count_nonzero(shares) - shares, 0), 0
        )
        lack *= min(balance / max(lack.sum(), 1e-9), 1)
        weight = lack[label] / (shares[label] * frames)
        steps = np.bincount(first, weight, frames + 1) - np.bincount(
            first + length, weight, frames + 1
        )
        density = (1 - lack.sum()) * density + np.maximum(np.cumsum(steps[:-1]), 0)
    total = np.concatenate([[0], np.cumsum(density)])
    draws = random.random(shape)
    edges = total[[*layout.context_spans()[:, 0], frames]]
    draws[:, 0] *= total[-1]
    context = np.searchsorted(edges, draws[:, :1], "right") - 1
    draws[:, 1:] = edges[context] + draws[:, 1:] * np.diff(edges)[context]
    return np.minimum(np.searchsorted(total, draws, "right") - 1, frames - 1)


def crop_plan(
    layout: Layout,
    settings: Sampling,
    frames: int,
    batches: int,
    random: np.random.Generator,
    shares: int = 1,
) -> Plan:
    """Batches of random crops, each stretched, shifted in pitch and equalised before mixing."""
    size = settings.batch_size * shares
    shape = batches * size, slots(settings)
    anchors = _anchors(layout, settings.balance, shape, random)
    stretch = np.searchsorted(layout.starts, anchors, "right") - 1
    origin, length = layout.starts[stretch], layout.lengths[stretch]
    rate = (1 + settings.max_stretch) ** random.uniform(-1, 1, shape)
    reach = (frames - 1) * rate
    offset = np.clip(anchors - origin - random.random(shape) * reach, 0, None)
    offset = np.minimum(offset, np.maximum(length - 1 - reach, 0))
    length[:, 1:] *= random.random(shape)[:, 1:] * (shape[1] - 1) < settings.mix_share
    sizes = [settings.max_gain_db, *settings.max_tilt_db / np.sqrt(np.arange(1, TILT_TERMS))]
    tilt = random.uniform(-1, 1, (*shape, TILT_TERMS)) * sizes * _NEPERS_PER_DB
    pitch = random.uniform(-1, 1, shape) * settings.max_pitch_bands
    cut = random.random(shape[0]) < settings.lowpass_share
    kept = np.where(cut, random.uniform(0.55, 1, shape[0]), 1)
    contrast = (1 + settings.max_contrast) ** (random.uniform(-1, 1, (*shape, 2)) * [1, 0.6])
    firsts = size * np.arange(batches)
    table = np.column_stack([firsts, firsts + size, np.full(batches, frames)])
    return _plan(origin, length, offset, rate, table, pitch, tilt, contrast, kept)


PLAN_TYPES = ("int32", "int32", "float64", "float64", "int32", *["float32"] * 4)
PLAN_RANKS = (2, 2, 2, 2, 2, 2, 3, 3, 1)


def _plan(*columns: Sequence | np.ndarray) -> Plan:
    return Plan(*(np.asarray(c).astype(t) for c, t in zip(columns, PLAN_TYPES, strict=True)))
