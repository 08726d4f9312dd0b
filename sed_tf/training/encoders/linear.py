"""The linear parts of a head: its projection, and a logistic regression on that."""

import numpy as np
import scipy.optimize
import scipy.special
from numpy.typing import NDArray

from sed_tf.audio.frontend import Floats
from sed_tf.encoders.embedding import Embeddings
from sed_tf.models.head import Linear, Projection, compress
from sed_tf.training.encoders.examples import Examples, Targets

_COMPONENTS, _SPARE_COMPONENTS = 384, 32
_PENALTY, _ITERATIONS = 5.0, 60
_BIAS_INPUT = 10.0  # A large constant input spares the bias most of the penalty.
_BLOCK_ROWS = 4096


def fit_projection(embeddings: Embeddings, random: np.random.Generator) -> Projection:
    """Standardise a sample [rows, dimensions], find its main components, and half whiten them."""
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
    gains = (variances + 0.05 * variances.mean() + 1e-6) ** -0.25
    gains /= np.sqrt(np.mean(gains**2 * variances)) + 1e-3
    matrix = (scale[:, None] * (basis @ rotation) * gains).astype(np.float32)
    return Projection(matrix, -mean @ matrix)


def project(
    projection: Projection, embeddings: Embeddings, partners: NDArray[np.int64] | None = None
) -> Floats:
    """The components [rows, components] of embeddings, or of their maxima with partner rows."""
    parts = []
    for first in range(0, len(embeddings), _BLOCK_ROWS):
        rows = slice(first, first + _BLOCK_ROWS)
        block = embeddings[rows].astype(np.float32)
        if partners is not None:
            np.maximum(block, embeddings[partners[rows]], out=block)
        parts.append(projection.apply(np, block))
    return np.concatenate(parts)


def _regress(inputs: Floats, targets: Targets) -> Floats:
    """The weights [inputs, classes] with the least penalised cross-entropy."""
    shape = inputs.shape[1], targets.values.shape[1]

    def objective(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logits = inputs @ flat.reshape(shape).astype(np.float32)
        softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
        loss = (targets.weights * (softplus - targets.values * logits)).sum(dtype=np.float64)
        slope = inputs.T @ (targets.weights * (scipy.special.expit(logits) - targets.values))
        return float(loss + _PENALTY * (flat @ flat) / 2), slope.ravel() + _PENALTY * flat

    start, options = np.zeros(shape).ravel(), {"maxiter": _ITERATIONS}
    found = scipy.optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    return np.asarray(found.x.reshape(shape), np.float32)


def fit_linear(examples: Examples, components: Floats, members: int) -> Linear:
    """A logistic regression for each member. Those that leave nothing out share one."""
    inputs = np.pad(components, ((0, 0), (0, 1)), constant_values=_BIAS_INPUT)
    values, weights = examples.targets
    leaving = [m if (examples.left_out == m).any() else members for m in range(members)]
    fitted = {
        member: _regress(inputs, Targets(values, weights * (examples.left_out != member)[:, None]))
        for member in set(leaving)
    }
    stacked = np.stack([fitted[member] for member in leaving])
    return Linear(stacked[:, :-1], stacked[:, -1:] * _BIAS_INPUT)
