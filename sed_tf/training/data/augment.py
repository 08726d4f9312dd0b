"""Augmentation with tf ops, a whole batch at a time (section 4.3, and pitch shifting)."""

import numpy as np
import tensorflow as tf

from sed_tf.audio.frontend import audible
from sed_tf.models.recipe import Sampling
from sed_tf.models.windows import mirror
from sed_tf.training.data.records import targets_and_weights
from sed_tf.training.data.sampling import TILT_TERMS, Plan, slots


def _lerp(before: tf.Tensor, after: tf.Tensor, share: tf.Tensor) -> tf.Tensor:
    return before + share * (after - before)


def _positions(plan: Plan, slot: int, rows: tf.Tensor, frames: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """For each frame [rows, frames]: the two pool frames around it, and the later one's share."""
    origin, length, offset, rate = (tf.gather(c[:, slot], rows)[:, None] for c in plan[:4])
    position = offset + rate * tf.cast(tf.range(frames), tf.float64)
    whole = tf.cast(position, tf.int32)
    share = tf.cast(position - tf.cast(whole, tf.float64), tf.float32)[..., None]
    before, after = origin + mirror(whole, length), origin + mirror(whole + 1, length)
    return before, after, share, whole < length


def reshape_spectrum(
    log_mel: tf.Tensor, pitch: tf.Tensor, tilt: tf.Tensor, band_means: np.ndarray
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
    return log_mel @ matrix + curve[:, None]


def change_contrast(log_mel: tf.Tensor, factors: tf.Tensor, band_means: np.ndarray) -> tf.Tensor:
    """Scale each sequence's mean spectrum about its level, and its frames about that spectrum.

    The same source sounds flatter or sharper in another room, or through another recorder.
    """
    spectrum = tf.reduce_mean(log_mel, 1, keepdims=True)
    level = tf.reduce_mean(spectrum - band_means, 2, keepdims=True) + band_means
    across, along = factors[:, 0, None, None], factors[:, 1, None, None]
    return along * log_mel + (level + across * (spectrum - level) - along * spectrum)


def make_batch(
    log_mels: tf.Tensor,
    labels: tf.Tensor,
    plan: Plan,
    batch: tf.Tensor,
    settings: Sampling,
    classes: int,
    band_means: np.ndarray,
    silence: float,
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Log-mels, targets and weights for one row of `plan.batches`, from a pool's frames."""
    first, stop, frames = tf.unstack(batch, 3)
    crops = settings.scheme == "crops"
    plan = Plan(*(column[first:stop] for column in plan))
    interpolates = crops or settings.stretch_factors or settings.subframe_shifts
    for slot in range(slots(settings)):
        rows = tf.cast(tf.where(plan.length[:, slot] > 0)[:, 0], tf.int32)
        before, after, share, inside = _positions(plan, slot, rows, frames)
        x = tf.gather(log_mels, before)
        y, _ = targets_and_weights(tf.gather(labels, before))
        # The thesis mixes whole frames, so only its first source needs equation 4.5.
        if interpolates and (crops or slot == 0):
            x = _lerp(x, tf.gather(log_mels, after), share)
            y = _lerp(y, targets_and_weights(tf.gather(labels, after))[0], share)
        if crops:
            pitch, tilt, contrast = (tf.gather(c[:, slot], rows) for c in plan[5:8])
            changed = reshape_spectrum(
                change_contrast(x, contrast, band_means), pitch, tilt, band_means
            )
            x = tf.where(x > audible(silence), changed, silence)
        if slot == 0:
            inputs, targets, weights = x, y, tf.cast(inside, tf.float32)
        else:
            # Mixmax and the labels' union: equations 4.3 and 4.4.
            inputs = tf.tensor_scatter_nd_max(inputs, rows[:, None], x)
            targets = tf.tensor_scatter_nd_max(targets, rows[:, None], y)
    if crops:
        # Audio at a lower sample rate lacks its top bands.
        place = np.linspace(0, 1, len(band_means), dtype=np.float32)
        inputs = tf.where(place <= plan.kept_bands[:, None, None], inputs, silence)
    if settings.round_labels:
        targets = tf.floor(targets + 0.5)
    targets = tf.ensure_shape(targets, [None, None, classes])
    return tf.ensure_shape(inputs, [None, None, len(band_means)]), targets, weights
