"""Augmentation with tf ops, a whole batch at a time (section 4.3, and changes of the spectrum)."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from sed_tf.models.windows import mirror
from sed_tf.training.data.records import targets_and_weights

TILT_TERMS = 5  # Cosines over the bands; the first is the gain.
_ACTIVE = 0.5


class Batch(NamedTuple):
    """Where a class's state is unknown, its target and its weight are both 0."""

    log_mels: tf.Tensor  # [sequences, frames, bands]
    targets: tf.Tensor  # [sequences, frames, classes]
    weights: tf.Tensor  # [sequences, frames, classes]


class Pool(NamedTuple):
    """A pool in memory. Its frame `i` is row `rows[i]` of the other two."""

    log_mels: tf.Tensor  # [stored frames, bands]
    codes: tf.Tensor  # [stored frames, classes]
    rows: tf.Tensor  # [frames]


class Sources(NamedTuple):
    """Where sequences are read. Each field is [sequences], or [sequences, slots] for mixes.

    Frame `t` is read at `offset + t * rate` in the stretch of `length` frames that starts at frame
    `origin` of the pool. A length of 0 marks an unused slot.
    """

    origin: Any  # int32
    length: Any  # int32
    offset: Any  # float64
    rate: Any  # float64

    @classmethod
    def of(cls, origin: Any, length: Any, offset: Any, rate: Any) -> "Sources":
        """From NumPy arrays of any numeric type."""
        whole, real = np.int32, np.float64
        return cls(origin.astype(whole), length.astype(whole), real(offset), real(rate))

    def used_rows(self, slot: int) -> tf.Tensor:
        """The sequences that have a source in a slot."""
        return tf.cast(tf.where(self.length[:, slot] > 0)[:, 0], tf.int32)


def take_rows(table: Any, first: tf.Tensor, stop: tf.Tensor) -> Any:
    """A range of the rows of each tensor in a nest."""
    return tf.nest.map_structure(lambda column: column[first:stop], table)


def take_slot(table: Any, slot: int, rows: tf.Tensor) -> Any:
    """Some rows of one slot of each tensor [sequences, slots, ...] in a nest."""
    return tf.nest.map_structure(lambda column: tf.gather(column[:, slot], rows), table)


def _positions(sources: Sources, frames: Any) -> tf.Tensor:
    return sources.offset[:, None] + sources.rate[:, None] * tf.cast(tf.range(frames), tf.float64)


def _stored_frames(pool: Pool, sources: Sources, indices: tf.Tensor) -> Batch:
    frames = sources.origin[:, None] + mirror(indices, sources.length[:, None])
    rows = tf.gather(pool.rows, frames)
    return Batch(tf.gather(pool.log_mels, rows), *targets_and_weights(tf.gather(pool.codes, rows)))


def read(pool: Pool, sources: Sources, frames: Any, interpolate: bool) -> Batch:
    """A sequence from each source, mirrored where it runs past its stretch.

    With `interpolate`, frames between the stored ones follow equation 4.5. Between a known state
    and an unknown one, a class takes the nearer.
    """
    positions = _positions(sources, frames)
    whole = tf.cast(positions, tf.int32)
    before = _stored_frames(pool, sources, whole)
    if not interpolate:
        return before
    after = _stored_frames(pool, sources, whole + 1)
    share = tf.cast(positions - tf.cast(whole, tf.float64), tf.float32)[..., None]
    label_share = tf.where(before.weights == after.weights, share, tf.round(share))
    return Batch(
        before.log_mels + share * (after.log_mels - before.log_mels),
        before.targets + label_share * (after.targets - before.targets),
        tf.where(share > 0.5, after.weights, before.weights),
    )


def mix_into(batch: Batch, rows: tf.Tensor, other: Batch) -> Batch:
    """Add sequences to some rows of a batch, by mixmax and the labels' union (equations 4.3, 4.4).

    The weights say only whether every part is known, until `finish` is called.
    """
    return Batch(
        tf.tensor_scatter_nd_max(batch.log_mels, rows[:, None], other.log_mels),
        tf.tensor_scatter_nd_max(batch.targets, rows[:, None], other.targets),
        tf.tensor_scatter_nd_min(batch.weights, rows[:, None], other.weights),
    )


def replace_with_scenes(batch: Batch, chosen: tf.Tensor, scenes: Any, absent: Any) -> Batch:
    """Put scene `chosen` [sequences] in each row where that is not -1.

    Args:
        scenes: Log-mels [scenes, frames, bands].
        absent: For each class, 1 if the scenes lack it and 0 if that is unknown.
    """
    replaced = (chosen >= 0)[:, None, None]
    log_mels = tf.cast(tf.gather(scenes, tf.maximum(chosen, 0)), tf.float32)
    return Batch(
        tf.where(replaced, log_mels, batch.log_mels),
        tf.where(replaced, 0.0, batch.targets),
        tf.where(replaced, absent, batch.weights),
    )


def finish(batch: Batch, sources: Sources, round_labels: bool) -> Batch:
    """Settle a mixed batch's labels.

    A class is active if it is in any part, absent only if it is in all, and otherwise unknown.
    Frames past the end of a sequence's first source are padding, and get no weight.
    """
    first = Sources(*(column[:, 0] for column in sources))
    whole = tf.cast(_positions(first, tf.shape(batch.targets)[1]), tf.int32)
    inside = (whole < first.length[:, None])[..., None]
    weights = tf.cast(inside & ((batch.weights > 0) | (batch.targets >= _ACTIVE)), tf.float32)
    targets = tf.floor(batch.targets + 0.5) if round_labels else batch.targets
    return Batch(batch.log_mels, targets * weights, weights)


def reshape_spectrum(
    log_mels: tf.Tensor, pitch: tf.Tensor, tilt: tf.Tensor, band_means: NDArray[np.float32]
) -> tf.Tensor:
    """Shift each sequence up by `pitch` bands, and add a smooth curve over the bands.

    The corpus's mean spectrum stays put, as it is mostly the recorder's and the filters' own.
    """
    bands = np.arange(len(band_means), dtype=np.float32)
    source = tf.clip_by_value(bands - pitch[:, None], 0, bands[-1])
    matrix = tf.nn.relu(1 - tf.abs(source[:, None, :] - bands[:, None]))  # [rows, from, to]
    cosines = np.cos(np.pi * np.arange(TILT_TERMS)[:, None] * np.linspace(0, 1, len(bands)))
    curve = (
        tilt @ cosines.astype(np.float32) + band_means - tf.linalg.matvec(matrix, band_means, True)
    )
    return log_mels @ matrix + curve[:, None]


def change_contrast(
    log_mels: tf.Tensor, across: tf.Tensor, along: tf.Tensor, band_means: NDArray[np.float32]
) -> tf.Tensor:
    """Scale each sequence's mean spectrum by `across`, and its changes over time by `along`.

    The same source sounds flatter or sharper in another room, or through another recorder.
    """
    spectrum = tf.reduce_mean(log_mels, 1, keepdims=True)
    level = tf.reduce_mean(spectrum - band_means, 2, keepdims=True) + band_means
    across, along = across[:, None, None], along[:, None, None]
    return along * log_mels + (level + across * (spectrum - level) - along * spectrum)


def cut_top_bands(log_mels: tf.Tensor, kept: tf.Tensor, silence: float) -> tf.Tensor:
    """Keep a share `kept` [sequences] of the bands, as audio at a lower sample rate does."""
    place = np.linspace(0, 1, log_mels.shape[-1], dtype=np.float32)
    return tf.where(place <= kept[:, None, None], log_mels, silence)
