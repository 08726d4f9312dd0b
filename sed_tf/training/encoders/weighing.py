"""Choosing the fusion's weights on held-out audio, by logistic regression.

All classes share the weights, so there are few enough for a small validation split.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.optimize
import scipy.special
from numpy.typing import NDArray

from sed_tf.audio.frontend import Floats
from sed_tf.models.fusion import HEAD_CUES, NETWORK_CUES

Doubles = NDArray[np.float64]
NETWORK_ALONE = np.eye(len(NETWORK_CUES))[0]
# More of these cues can only speak for a class.
_RISING_NETWORK_CUES = ("own", "best class")
_RISING_HEAD_CUES = ("own", "own peak", "own capped")
_RIDGE = 0.04
_MIN_F1_GAIN, _MIN_LOSS_GAIN, _MIN_Z_SCORE = 0.002, 0.02, 1.65


class Cells(NamedTuple):
    """A sample of known pairs of a frame and a class.

    Attributes:
        network: Their cues [cells, `NETWORK_CUES`].
        heads: For each head, their cues [cells, `HEAD_CUES`].
        controls: The same, but taken at another time, so that they say nothing about the sound.
        encoders: For each head, the content hash of its encoder.
        targets: How active each is, from 0 to 1.
        counts: How many cells each stands for.
        pieces: Which piece of a few seconds each lies in. Cells of a piece are not independent.
    """

    network: Floats
    heads: list[Floats]
    controls: list[Floats]
    encoders: list[str]
    targets: Floats
    counts: Floats
    pieces: NDArray[np.int64]


class Weights(NamedTuple):
    """Of the network's cues, and of the cues of each head that helps, by its index."""

    network: Doubles
    heads: dict[int, Doubles]


class _Fit(NamedTuple):
    weights: Doubles
    losses: Doubles  # By piece.
    f1: float


def _best_f1(logits: Doubles, cells: Cells) -> float:
    order = np.argsort(-logits)
    hits = np.cumsum((cells.counts * (cells.targets >= 0.5))[order], dtype=np.float64)
    return float((2 * hits / (np.cumsum(cells.counts[order], dtype=np.float64) + hits[-1])).max())


def _fit(cells: Cells, heads: Sequence[Floats]) -> _Fit:
    cues = np.hstack([cells.network, *heads], dtype=np.float64)
    names = [*NETWORK_CUES, *HEAD_CUES * len(heads)]
    rising = [name in _RISING_NETWORK_CUES for name in NETWORK_CUES]
    rising += [name in _RISING_HEAD_CUES for name in HEAD_CUES] * len(heads)
    # The weights are drawn toward the network alone, the more so the fewer the examples.
    prior, bias = np.eye(len(names))[0], NETWORK_CUES.index("bias")
    examples = len(np.unique(cells.pieces[cells.targets >= 0.5]))
    ridge = np.where(np.arange(len(names)) == bias, 0, _RIDGE / max(examples, 1))
    shares = cells.counts / max(float(cells.counts @ cells.targets), 1)
    centre = np.where(np.arange(len(names)) == bias, 0, cues.mean(axis=0))
    cues -= centre  # This makes it converge in a few dozen steps.

    def losses(logits: Doubles) -> Doubles:
        return np.asarray(shares * (np.logaddexp(0, logits) - cells.targets * logits))

    def objective(weights: Doubles) -> tuple[float, Doubles]:
        logits, change = cues @ weights, weights - prior
        slope = (shares * (scipy.special.expit(logits) - cells.targets)) @ cues
        return float(losses(logits).sum() + ridge @ change**2), slope + 2 * ridge * change

    start = prior + centre[0] * np.eye(len(names))[bias]
    bounds = [(0 if up else None, None) for up in rising]
    weights = scipy.optimize.minimize(objective, start, jac=True, bounds=bounds, tol=1e-6).x
    logits = cues @ weights
    weights[bias] -= centre @ weights
    by_piece = np.bincount(cells.pieces, losses(logits)).astype(np.float64)
    return _Fit(weights, by_piece, _best_f1(logits, cells))


def _gain(real: _Fit, control: _Fit) -> float:
    """The F1 that heads add, or 0 unless they also lower the loss by more than chance would."""
    saved = control.losses - real.losses
    clear = saved.sum() > max(
        _MIN_LOSS_GAIN * control.losses.sum(), _MIN_Z_SCORE * saved.std() * len(saved) ** 0.5
    )
    return real.f1 - control.f1 if clear else 0.0


def choose_weights(cells: Cells) -> Weights:
    """Fit the weights, dropping in turn the encoder that helps least while any does not help.

    Its heads are compared with their controls, which have as many weights and know as well which
    classes are common. If no encoder is left, the weights are those of the network alone.
    """
    encoders = list(dict.fromkeys(cells.encoders))
    alone = _best_f1(cells.network[:, 0].astype(np.float64), cells)

    def fit(heads: list[int], controlled: str = "") -> _Fit:
        sources = [
            cells.controls if cells.encoders[i] == controlled else cells.heads for i in heads
        ]
        return _fit(cells, [source[i] for source, i in zip(sources, heads, strict=True)])

    while encoders:
        kept = [index for index, encoder in enumerate(cells.encoders) if encoder in encoders]
        real = fit(kept)
        gains = [_gain(real, fit(kept, encoder)) for encoder in encoders]
        if min(gains) >= _MIN_F1_GAIN and real.f1 > alone:
            network, heads = np.split(real.weights, [len(NETWORK_CUES)])
            return Weights(network, dict(zip(kept, np.split(heads, len(kept)), strict=True)))
        del encoders[int(np.argmin(gains))]
    return Weights(NETWORK_ALONE, {})
