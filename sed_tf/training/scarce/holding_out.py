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

_FEW_EXAMPLES = 30  # Events and tags of the median class.
_FOLDS = 3


def has_validation(features: Features) -> bool:
    """Whether the val split holds any labels."""
    return any(recording.labelled("val") for recording in features.recordings)


def with_validation(features: Features, seed: int) -> Features:
    """The features or, if their val split is empty, with a third of the training labels in it."""
    if has_validation(features):
        return features
    if not (divided := hold_out(features, _FOLDS, seed)):
        raise DataError(
            f"{features.folder}: has too few examples to train on one and check on another; "
            "label some more, as sed-tf review helps to"
        )
    return divided


def has_trained_on_validation(model: Model, segments: Sequence[Segment]) -> bool:
    """Whether a model trained on all its labels, and those include most of these segments'."""
    learned = sum(s.frames for s in segments if model.heard.with_labels(s.recording))
    mostly = 2 * learned > sum(segment.frames for segment in segments)
    return mostly and bool(model.summary.get("spent_validation"))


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
