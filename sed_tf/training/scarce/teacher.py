"""The source of self-training's estimates: the network, corrected by a second opinion.

A network that learns from its own answers alone also learns its own mistakes.
"""

import dataclasses
import functools
from collections.abc import Callable

from sed_tf.audio.frontend import Floats
from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import Segment
from sed_tf.evaluation.validation import Validation
from sed_tf.models.fusion import Fusion
from sed_tf.models.model import Model
from sed_tf.models.windows import Predict
from sed_tf.training.encoders.cells import fuse_segment
from sed_tf.training.encoders.fitting import fit_fusion
from sed_tf.training.scarce.prototypes import Prototypes

# From a segment and the network's probabilities [frames, classes] to better ones.
Correction = Callable[[Segment, Floats], Floats]


class Teacher:
    """A network in training, with the encoders' heads or else with its own prototypes.

    Args:
        predict: The network, with its live weights.
        hidden: The units that its classes read, if these are known.
    """

    def __init__(
        self,
        draft: Model,
        features: Features,
        validation: Validation,
        predict: Predict,
        hidden: Predict | None,
    ) -> None:
        self._model = dataclasses.replace(draft, classes=features.classes)
        self._features, self._validation = features, validation
        self._predict, self._hidden = predict, hidden
        self._fusion: Fusion | None = None

    def predict(self, windows: Floats) -> Floats:
        """The network's probabilities of the features' classes."""
        return self._predict(windows)[..., : len(self._model.classes)]

    def weigh_encoders(self, borrow: bool) -> None:
        """Fuse the present network with the encoders. With `borrow`, heads learn from val too."""
        segments, probabilities = self._validation.segments, self._validation.predict(self.predict)
        self._fusion, _ = fit_fusion(
            self._model, self._features, self.predict, segments, probabilities, borrow=borrow
        )

    def correction(self, features: Features, frames: int) -> Correction | None:
        """The encoders' correction if they help, or else that of prototypes, or None.

        Prototypes come from about `frames` of the train split, and need timed examples.
        """
        if self._fusion:
            return functools.partial(fuse_segment, features, self._fusion)
        hop = features.front_end.hop_seconds
        if self._hidden and any(segment.events(hop) for segment in features.segments("train")):
            windows, steady = self._model.recipe.windows, self._model.summary["steady_classes"]
            return Prototypes(features, windows, self.predict, self._hidden, frames, steady).correct
        return None
