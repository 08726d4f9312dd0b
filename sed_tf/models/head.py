"""A head: a small network from an encoder's embeddings to class logits.

Time is the second last axis throughout. Layers that look at neighbouring steps return fewer steps
than they take, so callers repeat a recording's first and last steps. `xp` is NumPy, or `keras.ops`
in exports, so that both share this code.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

from sed_tf.encoders.encoder import Encoder

Tensor = Any  # A NumPy array, or a tensor of the Keras back end.
_MEAN_SECONDS, _MAX_SECONDS = 0.3, 1.9


def trim(x: Tensor, count: int) -> Tensor:
    """Drop `count` steps at each end."""
    return x[..., count : -count or None, :]


def max_shifts(reach: int) -> Iterator[int]:
    """The shifts at which maxima of pairs, one pass after another, cover `2 * reach + 1` steps."""
    covered, width = 1, 2 * reach + 1
    while covered < width:
        yield (shift := min(covered, width - covered))
        covered += shift


def sliding_max(xp: Any, x: Tensor, reach: int) -> Tensor:
    """The maximum within `reach` steps of each, in a logarithmic number of passes."""
    for shift in max_shifts(reach):
        x = xp.maximum(x[..., :-shift, :], x[..., shift:, :])
    return x


def reach_of(seconds: float, step_seconds: float) -> int:
    """A time as a number of steps, and at least one."""
    return max(round(seconds / step_seconds), 1)


def compress(xp: Any, embeddings: Tensor) -> Tensor:
    """A signed square root, so that a few large values do not outweigh the rest."""
    return xp.sign(embeddings) * xp.sqrt(xp.abs(embeddings))


class Projection(NamedTuple):
    """Takes compressed embeddings to their main components."""

    matrix: Tensor  # [dimensions, components]
    offset: Tensor  # [components]

    def apply(self, xp: Any, embeddings: Tensor) -> Tensor:
        """Float32 [steps, dimensions] to [steps, components]."""
        return xp.matmul(compress(xp, embeddings), self.matrix) + self.offset


class Linear(NamedTuple):
    """A linear classifier for each member."""

    weights: Tensor  # [members, components, classes]
    bias: Tensor  # [members, 1, classes]


class Hidden(NamedTuple):
    """A network with one hidden layer for each member. It reads its units now and nearby."""

    weights: Tensor  # [members, components, units]
    bias: Tensor  # [members, 1, units]
    output: Tensor  # [members, 3 * units, classes]
    output_bias: Tensor  # [members, 1, classes]


class Context(NamedTuple):
    """The steps on each side over which a mean is taken, and those for a maximum."""

    mean_reach: int
    reach: int

    @classmethod
    def for_encoder(cls, encoder: Encoder) -> "Context":
        step = encoder.grid.step_seconds
        return cls(reach_of(_MEAN_SECONDS, step), reach_of(_MAX_SECONDS, step))

    def mean(self, x: Tensor) -> Tensor:
        """The mean within `mean_reach` of each step. Like every layer, it drops `reach` steps."""
        x, width = trim(x, self.reach - self.mean_reach), 2 * self.mean_reach + 1
        return sum(x[..., i : i + 1 - width or None, :] for i in range(width)) / width


def hidden_logits(xp: Any, hidden: Hidden, context: Context, x: Tensor) -> Tensor:
    """Components [..., steps + 2 * reach, components] to logits [members, steps, classes]."""
    units = xp.maximum(xp.matmul(x, hidden.weights) + hidden.bias, 0.0)
    views = [trim(units, context.reach), context.mean(units), sliding_max(xp, units, context.reach)]
    return xp.matmul(xp.concatenate(views, axis=-1), hidden.output) + hidden.output_bias


@dataclasses.dataclass(frozen=True)
class Head:
    """A trained head: the mean over its members of the sum of its two parts.

    `classes` names its outputs. A head of prototypes, or one with few labels, has no `hidden` part.
    """

    encoder: Encoder
    classes: list[str]
    context: Context
    projection: Projection
    linear: Linear
    hidden: Hidden | None

    def logits(self, xp: Any, embeddings: Tensor) -> Tensor:
        """Float32 [steps + 2 * context.reach, dimensions] to logits [steps, classes]."""
        x = self.projection.apply(xp, embeddings)[None]
        logits = self.context.mean(xp.matmul(x, self.linear.weights) + self.linear.bias)
        if self.hidden:
            logits = logits + hidden_logits(xp, self.hidden, self.context, x)
        return xp.mean(logits, axis=0)

    def member(self, index: int) -> "Head":
        """The head of one member alone."""
        linear = Linear(*(array[index : index + 1] for array in self.linear))
        hidden = self.hidden and Hidden(*(array[index : index + 1] for array in self.hidden))
        return dataclasses.replace(self, linear=linear, hidden=hidden)
