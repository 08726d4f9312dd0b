"""Spending scarce labels on training, once they have served to choose the decoding rules."""

import dataclasses
import statistics
from collections.abc import Sequence

from sed_tf import spans
from sed_tf.datasets.features import Features
from sed_tf.datasets.folds import hold_out
from sed_tf.datasets.recordings import Segment
from sed_tf.errors import DataError
from sed_tf.models.model import Model
from sed_tf.models.recipe import Training

_FEW_EXAMPLES = 30  # Events and tags of the median class.
_FOLDS = 3


def with_validation(features: Features, seed: int) -> Features:
    """The features or, if their val split is empty, with a third of the training labels in it."""
    if any(recording.labelled("val") for recording in features.recordings):
        return features
    if not (divided := hold_out(features, _FOLDS, seed)):
        raise DataError(
            f"{features.folder}: has too few examples to train on one and check on another; "
            "label some more, as sed-tf review helps to"
        )
    return divided


def has_trained_on_validation(model: Model, segments: Sequence[Segment]) -> bool:
    """Whether a model spent its val split on training, and these segments are of that audio."""
    heard = (segment.recording.content_hash in model.heard.spans for segment in segments)
    return bool(model.summary.get("spent_validation")) and any(heard)


def spends_validation(features: Features, settings: Training, parent: Model | None) -> bool:
    """Whether training ends with a second, shorter cycle that has the val split's labels too."""
    if settings.schedule != "one_cycle":
        return False
    if settings.spend_validation is not None:
        return settings.spend_validation
    if parent and has_trained_on_validation(parent, features.segments("val")):
        return True
    return has_few_examples(features)


def has_few_examples(features: Features) -> bool:
    """Whether the median class has few events and tags to train on."""
    training = [recording for recording in features.recordings if "train" in recording.parts]
    counts = (sum(r.examples[name] for r in training) for name in features.classes)
    return statistics.median(counts) < _FEW_EXAMPLES


def all_for_training(features: Features) -> Features:
    """The features with their val split as a part of the train split."""
    recordings = [
        r.with_parts({"train": spans.union([*r.parts.get("train", ()), *r.parts.get("val", ())])})
        for r in features.recordings
        if r.parts.keys() - {"test"}
    ]
    return dataclasses.replace(features, recordings=recordings)
