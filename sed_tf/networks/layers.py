"""The package's own Keras layers, written in `keras.ops`.

Stored networks refer to these by name, so what a layer computes never changes. To compute
something else, add a layer, or an argument whose default keeps the old result.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

register = keras.saving.register_keras_serializable("sed_tf")

_DEEPEST = -7.0  # 60 dB under a window's level; digital silence would otherwise dwarf all else.
_GATE_FRAMES = 33


class BandStats(NamedTuple):
    """The training log-mels' statistics by band. Values up to `audible` are digital silence."""

    means: Sequence[float]
    deviations: Sequence[float]
    audible: float


@register
class Normalize(keras.layers.Layer):
    """Standardises each band. A band of silence throughout is missing, and takes its mean."""

    def __init__(
        self, means: Sequence[float], deviations: Sequence[float], audible: float, **kwargs: Any
    ) -> None:
        # Under mixed precision too, log-mels keep all their digits until they are normalised.
        super().__init__(**kwargs | {"dtype": "float32"})
        self.means = np.array(means, np.float32)
        self.deviations = np.array(deviations, np.float32)
        self.audible = audible

    def call(self, x: Any) -> Any:
        present = ops.cast(ops.max(x, axis=1, keepdims=True) > self.audible, "float32")
        return present * ops.maximum(x - self.means, 2 * _DEEPEST) / self.deviations

    def get_config(self) -> dict[str, Any]:
        stats = BandStats(self.means.tolist(), self.deviations.tolist(), self.audible)
        return {**super().get_config(), **stats._asdict()}


@register
class LevelFree(Normalize):
    """Two views [..., bands, 2] that no gain changes: less the window's level, less each band's."""

    def call(self, x: Any) -> Any:
        live = ops.cast(x > self.audible, "float32")
        x = (x - self.means) * live
        totals, counts = ops.sum(x, 1, keepdims=True), ops.sum(live, 1, keepdims=True)
        level = ops.sum(totals, 2, keepdims=True) / (ops.sum(counts, 2, keepdims=True) + 1e-3)
        views = [
            ops.maximum(x - base, _DEEPEST) * live + _DEEPEST * (1 - live) * ops.minimum(counts, 1)
            for base in (level, totals / (counts + 1e-3))
        ]
        return ops.stack(views, axis=-1) / 1.5


@register
class Gate(keras.layers.Layer):
    """Sets the probabilities to 0 where no band of the log-mels `x` nearby reaches `level`."""

    def __init__(self, level: float, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.level = level

    def call(self, probabilities: Any, x: Any) -> Any:
        nearby = ops.max_pool(ops.max(x, axis=2, keepdims=True), _GATE_FRAMES, 1, "same")
        return probabilities * ops.cast(nearby > self.level, "float32")

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "level": self.level}


@register
class Context(keras.layers.Layer):
    """Sets each frame beside `reach` neighbours on each side, repeating those at the ends."""

    def __init__(self, reach: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.reach = reach

    def call(self, x: Any) -> Any:
        before, after = [x], [x]
        for _ in range(self.reach):
            before.insert(0, ops.concatenate([x[:, :1], before[0][:, :-1]], axis=1))
            after.append(ops.concatenate([after[-1][:, 1:], x[:, -1:]], axis=1))
        return ops.concatenate(before + after[1:], axis=-1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "reach": self.reach}


@register
class Maxout(keras.layers.Layer):
    """The greater of each unit in the first half of the features and its partner in the second."""

    def call(self, x: Any) -> Any:
        return ops.maximum(*ops.split(x, 2, axis=-1))


@register
class ChosenUnits(keras.layers.Layer):
    """Passes the units whose entry in `chosen` is 1, and sets the others to 0."""

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        self.chosen = self.add_weight(input_shape[-1:], "zeros", trainable=False, name="chosen")

    def call(self, x: Any) -> Any:
        return x * self.chosen


@register
class Sigmoid(keras.layers.Activation):
    """Logits to probabilities, in float32 under any policy."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"activation": "sigmoid", "dtype": "float32"})


def all_layers(network: keras.Model) -> list[keras.Layer]:
    """A network's layers at every depth."""
    return list(network._flatten_layers())


def forbid_cudnn(network: keras.Model) -> None:
    """Keep the recurrent layers from using cuDNN, whose operations run only on a GPU."""
    for layer in all_layers(network):
        if hasattr(layer, "use_cudnn"):
            layer.use_cudnn = False
