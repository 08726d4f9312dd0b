"""Training a head's hidden part.

Its gradients are written out in NumPy. For so small a network that is several times as fast as
Keras on a CPU, and adding an encoder to a model then needs no TensorFlow.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.special
from numpy.typing import NDArray

from sed_tf.audio.frontend import Floats
from sed_tf.models.head import Context, Hidden, Projection, max_shifts, trim
from sed_tf.training.encoders.examples import Examples, Targets
from sed_tf.training.encoders.linear import project

_UNITS = 128
_LEARNING_RATE, _WEIGHT_DECAY = 3e-3, 0.1
_INPUT_DROPOUT, _HIDDEN_DROPOUT = 0.1, 0.2
_EPOCHS, _MAX_UPDATES, _WARM_UP = 30, 600, 10
_BATCH_STEPS, _CROP_REACHES, _MIX_STEPS = 1024, 8, 128


class _Table(NamedTuple):
    """Rows to draw crops from. `labels` holds targets and then weights, side by side."""

    components: Floats
    labels: Floats
    left_out: NDArray[np.int64]  # [rows, 2], for the two parts of a mix.


def _with_mixes(
    examples: Examples, components: Floats, projection: Projection, random: np.random.Generator
) -> _Table:
    """The examples, and then each mixed with another by the maximum of their embeddings."""
    embeddings, (values, weights), left_out = examples
    rows = np.arange(len(embeddings))
    # Partners run on in step for a while, so that their context stays in order.
    partners = (rows + random.integers(len(rows), size=len(rows))[rows // _MIX_STEPS]) % len(rows)
    # A mix is active if either part is, absent only if both are, and otherwise unknown.
    active = np.maximum(values, values[partners])
    surely_active = np.maximum(values * weights, (values * weights)[partners])
    known = np.maximum(np.minimum(weights, weights[partners]), surely_active)
    return _Table(
        np.concatenate([components, project(projection, embeddings, partners)]),
        np.block([[values, weights], [active, known]]),
        np.stack([np.tile(left_out, 2), np.concatenate([left_out, left_out[partners]])], axis=1),
    )


def _dropout(shape: tuple[int, ...], share: float, random: np.random.Generator) -> Floats:
    kept = random.random(shape, np.float32) >= share
    return np.asarray(kept / np.float32(1 - share), np.float32)


def _batch(
    table: _Table, member: int, reach: int, random: np.random.Generator
) -> tuple[Floats, Targets]:
    """Crops end to end: inputs [rows + 2 * reach, components], and targets [rows, classes]."""
    length, crops = (_CROP_REACHES + 2) * reach, -(-_BATCH_STEPS // (_CROP_REACHES * reach))
    starts = random.integers(len(table.labels), size=(crops, 1))
    rows = (starts + np.arange(length)) % len(table.labels)
    inputs, labels = table.components[rows], table.labels[rows]
    inputs *= _dropout((crops, 1, inputs.shape[-1]), _INPUT_DROPOUT, random)
    labels[:, :reach] = labels[:, -reach:] = 0  # Their context is another crop's.
    labels[(table.left_out[rows] == member).any(axis=-1)] = 0
    targets = Targets(*np.hsplit(trim(labels.reshape(rows.size, -1), reach), 2))
    return inputs.reshape(rows.size, -1), targets


def gradients(
    member: Hidden, context: Context, inputs: Floats, targets: Targets, dropout: Floats
) -> Hidden:
    """The slopes of the summed, weighted cross-entropy of one member's `hidden_logits`.

    `inputs` is [rows + 2 * context.reach, components], and `dropout` scales each of their units.
    """
    sums = inputs @ member.weights + member.bias
    gates = (sums > 0) * dropout
    units = peaks = sums * gates
    passes = []
    for shift in max_shifts(context.reach):
        passes.append((shift, peaks[:-shift] >= peaks[shift:]))
        peaks = np.maximum(peaks[:-shift], peaks[shift:])
    views = np.hstack([trim(units, context.reach), context.mean(units), peaks])
    logits = views @ member.output + member.output_bias

    errors = targets.weights * (scipy.special.expit(logits) - targets.values)
    by_now, by_mean, by_units = (errors @ part.T for part in np.split(member.output, 3))
    for shift, earlier_won in reversed(passes):
        earlier = by_units * earlier_won
        by_units = np.pad(by_units - earlier, ((shift, 0), (0, 0)))
        by_units[:-shift] += earlier
    trim(by_units, context.reach)[:] += by_now
    by_units += context.mean(np.pad(by_mean, ((2 * context.reach,) * 2, (0, 0))))
    by_sums = by_units * gates
    return Hidden(inputs.T @ by_sums, by_sums.sum(0)[None], views.T @ errors, errors.sum(0)[None])


def _initial(targets: Targets, inputs: int, random: np.random.Generator) -> Hidden:
    """Small random weights, and biases at each class's share of the time."""
    prior = ((targets.values * targets.weights).sum(0) + 0.1) / (targets.weights.sum(0) + 1)
    arrays = (
        random.normal(0, 0.5 / inputs**0.5, (inputs, _UNITS)),
        np.zeros((1, _UNITS)),
        random.normal(0, 0.3 / (3 * _UNITS) ** 0.5, (3 * _UNITS, len(prior))),
        scipy.special.logit(prior)[None],
    )
    return Hidden(*(array.astype(np.float32) for array in arrays))


def _fit_member(
    table: _Table, index: int, member: Hidden, context: Context, random: np.random.Generator
) -> Hidden:
    """Change `member` by AdamW, at a rate that rises briefly and then falls as a cosine."""
    updates = min(_WARM_UP + _EPOCHS * len(table.labels) // (2 * _BATCH_STEPS), _MAX_UPDATES)
    means, squares = ([np.zeros_like(array) for array in member] for _ in range(2))
    for step in range(1, updates + 1):
        rate = _LEARNING_RATE * min(step / _WARM_UP, math.cos(math.pi / 2 * step / updates) ** 2)
        inputs, targets = _batch(table, index, context.reach, random)
        dropout = _dropout((len(inputs), _UNITS), _HIDDEN_DROPOUT, random)
        slopes = gradients(member, context, inputs, targets, dropout)
        size = rate * math.sqrt(1 - 0.99**step) / (1 - 0.9**step)
        for array, slope, mean, square in zip(member, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            array -= size * mean / (np.sqrt(square) + 1e-4)
        for array in member.weights, member.output:
            array *= 1 - rate * _WEIGHT_DECAY
    return member


def fit_hidden(
    examples: Examples,
    components: Floats,
    projection: Projection,
    context: Context,
    members: int,
    random: np.random.Generator,
) -> Hidden:
    """Train an ensemble whose members each see their own crops. `components` are the examples'."""
    table = _with_mixes(examples, components, projection, random)
    starts = (_initial(examples.targets, components.shape[1], random) for _ in range(members))
    fitted = [_fit_member(table, i, start, context, random) for i, start in enumerate(starts)]
    return Hidden(*map(np.stack, zip(*fitted, strict=True)))
