"""Joining the log-mel network's probabilities with the logits of encoders' heads.

A class's fused logit is a weighted sum of cues. The network's cues say when something sounds, and
a head's say what it is. As in `head`, `xp` is NumPy or `keras.ops`.
"""

import dataclasses
import io
import json
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sed_tf.encoders.encoder import Encoder
from sed_tf.models.head import (
    Context,
    Head,
    Hidden,
    Linear,
    Projection,
    Tensor,
    reach_of,
    sliding_max,
    trim,
)

FUSION = "fusion.npz"
NETWORK_CUES = ("own", "best class", "own peak", "best peak", "bias")
HEAD_CUES = ("own", "own peak", "own capped", "best class", "bias")
_PEAK_SECONDS = 1.5  # A peak is the maximum within this time on each side.
_CAP_LOGIT = -3.0
_EPSILON = 1e-4


def peak_reach(spacing_seconds: float) -> int:
    """The frames or steps on each side over which a peak is taken."""
    return reach_of(_PEAK_SECONDS, spacing_seconds)


def network_cues(xp: Any, probabilities: Tensor, reach: int) -> list[Tensor]:
    """[frames + 2 * reach, classes] to `NETWORK_CUES`, each [frames, classes] or [frames, 1]."""
    own = xp.log(probabilities + _EPSILON) - xp.log(1 - probabilities + _EPSILON)
    now = [own, xp.max(own, axis=1, keepdims=True)]
    cues = [trim(cue, reach) for cue in now] + [sliding_max(xp, cue, reach) for cue in now]
    return [*cues, xp.ones_like(cues[1])]


def head_reach(head: Head) -> int:
    """The steps on each side on which a head's cues depend."""
    return head.context.reach + peak_reach(head.encoder.grid.step_seconds)


def head_cues(xp: Any, head: Head, embeddings: Tensor) -> list[Tensor]:
    """[steps + 2 * head_reach, dimensions] to `HEAD_CUES`, each [steps, classes] or [steps, 1]."""
    logits, reach = head.logits(xp, embeddings), peak_reach(head.encoder.grid.step_seconds)
    own = trim(logits, reach)
    best = xp.max(own, axis=1, keepdims=True)
    # A soft minimum, so that a head can rule a class out more strongly than it can insist on it.
    excess = own - _CAP_LOGIT
    capped = xp.minimum(excess, 0.0) - xp.log1p(xp.exp(-xp.abs(excess)))
    return [own, sliding_max(xp, logits, reach), capped, best, xp.ones_like(best)]


def step_positions(frames: Tensor, hop_seconds: float, encoder: Encoder) -> Tensor:
    """Where the centres of these frames lie among the steps, whose centres are at 0, 1, 2..."""
    return (frames + 0.5) * (hop_seconds / encoder.grid.step_seconds) - 0.5


def interpolate(values: NDArray[np.float32], positions: NDArray[np.float64]) -> NDArray[np.float32]:
    """Rows of `values` [steps, columns] at fractional positions. The ends hold their values."""
    inside = positions.clip(0, len(values) - 1)
    before = inside.astype(np.int64)
    share = (inside - before).astype(np.float32)[:, None]
    after = np.minimum(before + 1, len(values) - 1)
    return np.asarray(values[before] * (1 - share) + values[after] * share)


def _weighted_sum(cues: list[Tensor], weights: NDArray[np.float32]) -> Tensor:
    return sum(cue * row for cue, row in zip(cues, weights, strict=True))


class Term(NamedTuple):
    """A head, and the weights [`HEAD_CUES`, its classes] of its cues."""

    head: Head
    weights: NDArray[np.float32]


@dataclasses.dataclass(frozen=True)
class Fusion:
    """A model's heads and weights. `network_weights` is [`NETWORK_CUES`, classes]."""

    classes: list[str]
    network_weights: NDArray[np.float32]
    terms: list[Term]

    @property
    def encoders(self) -> list[Encoder]:
        """Each encoder once, however many heads it has."""
        return list(dict.fromkeys(term.head.encoder for term in self.terms))

    def evidence(self, xp: Any, term: Term, embeddings: Tensor) -> Tensor:
        """What a term adds to the logits [steps, classes], from its `head_cues`' input."""
        placing = np.equal.outer(term.head.classes, self.classes).astype(np.float32)
        return xp.matmul(_weighted_sum(head_cues(xp, term.head, embeddings), term.weights), placing)

    def fuse(self, xp: Any, probabilities: Tensor, reach: int, evidence: Tensor) -> Tensor:
        """The fused probabilities [frames, classes].

        `probabilities` are the network's, with `peak_reach` more frames at each end. `evidence`
        is the sum of the terms' at the frames.
        """
        logits = _weighted_sum(network_cues(xp, probabilities, reach), self.network_weights)
        fused = 0.5 + 0.5 * xp.tanh((logits + evidence) / 2)  # A sigmoid that cannot overflow.
        # The network gives exact zeros in audio that is too quiet to judge.
        return fused * xp.sign(xp.max(trim(probabilities, reach), axis=1, keepdims=True))

    def to_bytes(self) -> bytes:
        """The content of `FUSION`: plain arrays, one of which is a JSON description."""
        heads = [
            (dataclasses.asdict(t.head.encoder), t.head.classes, t.head.context) for t in self.terms
        ]
        arrays: dict[str, Any] = {
            "description": json.dumps({"classes": self.classes, "heads": heads}),
            "network_weights": self.network_weights,
        }
        for index, (head, weights) in enumerate(self.terms):
            arrays[f"{index}.weights"] = weights
            parts: tuple[Any, ...] = head.projection, head.linear, head.hidden
            for part in filter(None, parts):
                prefix = f"{index}.{type(part).__name__}"
                arrays |= {f"{prefix}.{name}": array for name, array in part._asdict().items()}
        np.savez(file := io.BytesIO(), **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Fusion":
        """Read what `to_bytes` gave."""
        stored = dict(np.load(io.BytesIO(content)))

        def part(index: int, kind: Any) -> Any:
            names = [f"{index}.{kind.__name__}.{field}" for field in kind._fields]
            return kind(*(stored[name] for name in names)) if names[0] in stored else None

        description, terms = json.loads(str(stored["description"])), []
        for index, (encoder, classes, context) in enumerate(description["heads"]):
            parts = (part(index, kind) for kind in (Projection, Linear, Hidden))
            head = Head(Encoder(**encoder), classes, Context(*context), *parts)
            terms.append(Term(head, stored[f"{index}.weights"]))
        return cls(description["classes"], stored["network_weights"], terms)
