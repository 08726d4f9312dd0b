"""The linear parts of heads: a projection, and a logistic regression or prototypes on that."""

from collections.abc import Callable

import numpy as np
import scipy.optimize
import scipy.special
from numpy.typing import NDArray

from sed_tf.audio.frontend import Floats
from sed_tf.encoders.embedding import Embeddings
from sed_tf.models.head import Linear, Projection, compress, reach_of
from sed_tf.training.encoders.examples import Examples, Targets

_COMPONENTS, _SPARE_COMPONENTS = 384, 32
_WHITENING = 0.2  # The power of its variance that divides a component; 0.5 would even them out.
_PENALTY, _ITERATIONS = 30.0, 60
_BIAS_INPUT = 10.0  # A large constant input spares the bias most of the penalty.
_NEAREST_SECONDS, _UNLABELLED_SHARE = 20.0, 0.5
_PROTOTYPE_GAIN, _PROTOTYPE_BIAS = 0.4, -5.0  # These give about the range of a regression's logits.
_BLOCK_ROWS = 4096


def fit_projection(embeddings: Embeddings, random: np.random.Generator) -> Projection:
    """Standardise a sample [rows, dimensions], find its main components, and partly whiten them."""
    x = compress(np, embeddings.astype(np.float32))
    mean, deviation = x.mean(axis=0), x.std(axis=0)
    # The second term keeps values that hardly vary from being blown up.
    scale = 1 / (deviation + 0.1 * deviation.mean() + 1e-6)
    x = (x - mean) * scale
    # Subspace iteration costs far less than the covariance matrix of a wide encoder.
    size = min(_COMPONENTS + _SPARE_COMPONENTS, x.shape[1])
    basis = random.standard_normal((x.shape[1], size), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(x.T @ (x @ basis))[0]
    reduced = x @ basis
    variances, rotation = np.linalg.eigh(reduced.T @ reduced / len(x))
    variances, rotation = variances[-_COMPONENTS:].clip(0), rotation[:, -_COMPONENTS:]
    gains = (variances + 0.05 * variances.mean() + 1e-6) ** -_WHITENING
    gains /= np.sqrt(np.mean(gains**2 * variances)) + 1e-3
    matrix = (scale[:, None] * (basis @ rotation) * gains).astype(np.float32)
    return Projection(matrix, -mean @ matrix)


def project(
    projection: Projection, embeddings: Embeddings, partners: NDArray[np.int64] | None = None
) -> Floats:
    """The components [rows, components] of embeddings, or of their maxima with partner rows."""
    parts = [np.zeros((0, len(projection.offset)), np.float32)]
    for first in range(0, len(embeddings), _BLOCK_ROWS):
        rows = slice(first, first + _BLOCK_ROWS)
        block = embeddings[rows].astype(np.float32)
        if partners is not None:
            np.maximum(block, embeddings[partners[rows]], out=block)
        parts.append(projection.apply(np, block))
    return np.concatenate(parts)


def regress(inputs: Floats, targets: Targets, penalty: float = _PENALTY) -> Floats:
    """The weights [inputs, classes] with the least cross-entropy and L2 penalty."""
    shape = inputs.shape[1], targets.values.shape[1]

    def objective(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logits = inputs @ flat.reshape(shape).astype(np.float32)
        softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
        loss = (targets.weights * (softplus - targets.values * logits)).sum(dtype=np.float64)
        slope = inputs.T @ (targets.weights * (scipy.special.expit(logits) - targets.values))
        return float(loss + penalty * (flat @ flat) / 2), slope.ravel() + penalty * flat

    start, options = np.zeros(shape).ravel(), {"maxiter": _ITERATIONS}
    found = scipy.optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    return np.asarray(found.x.reshape(shape), np.float32)


def _prototypes(components: Floats, targets: Targets, unlabelled: Floats, nearest: int) -> Floats:
    """Each class's mean direction [components, classes], drawn toward unlabelled rows near it."""

    def unit(directions: Floats) -> Floats:
        return np.asarray(directions / (np.linalg.norm(directions, axis=0) + 1e-6))

    shares = targets.values * targets.weights
    means = components.T @ shares / (shares.sum(axis=0) + 1e-6)
    scores = unlabelled @ unit(means)
    for column in range(means.shape[1]):
        own = np.flatnonzero(scores.argmax(axis=1) == column)
        closest = own[np.argsort(-scores[own, column])[:nearest]]
        means[:, column] += _UNLABELLED_SHARE * unlabelled[closest].sum(axis=0) / nearest
    return unit(means)


def _for_each_member(
    examples: Examples, members: int, fit: Callable[[Targets], Floats]
) -> NDArray[np.float32]:
    """The results of `fit` without each member's fold. Members that leave nothing out share one."""
    # A short call fills little of its step, and the root keeps it from counting for nothing.
    values, weights = np.sqrt(examples.targets.values), examples.targets.weights
    folds = [m if (examples.left_out == m).any() else members for m in range(members)]
    fitted = {
        fold: fit(Targets(values, weights * (examples.left_out != fold)[:, None]))
        for fold in set(folds)
    }
    return np.stack([fitted[fold] for fold in folds])


def fit_regression(examples: Examples, components: Floats, members: int) -> Linear:
    """A logistic regression for each member."""
    inputs = np.pad(components, ((0, 0), (0, 1)), constant_values=_BIAS_INPUT)
    fitted = _for_each_member(examples, members, lambda targets: regress(inputs, targets))
    return Linear(fitted[:, :-1], fitted[:, -1:] * _BIAS_INPUT)


def fit_prototypes(
    examples: Examples, components: Floats, members: int, unlabelled: Floats, step_seconds: float
) -> Linear:
    """For each member, logits that rise with a step's likeness to each class's mean.

    From two or three recordings of a class, this generalises better than a regression, which
    learns whatever tells those recordings from the others.
    """
    nearest = reach_of(_NEAREST_SECONDS, step_seconds)
    directions = _for_each_member(
        examples, members, lambda targets: _prototypes(components, targets, unlabelled, nearest)
    )
    bias = np.full_like(directions[:, :1], _PROTOTYPE_BIAS)
    return Linear(_PROTOTYPE_GAIN * directions, bias)
