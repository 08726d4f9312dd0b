"""A model as it is before training: its classes, its normalisation and what it will hear."""

import dataclasses
import logging
from pathlib import Path

from sed_tf.datasets import levels
from sed_tf.datasets.features import Features
from sed_tf.datasets.steady import steady_classes
from sed_tf.errors import DataError
from sed_tf.models.decoding import Rule
from sed_tf.models.heard import Heard
from sed_tf.models.model import Model
from sed_tf.training.job import Job

log = logging.getLogger(__name__)


def check_examples(features: Features) -> None:
    """Raise `DataError` if the train split has no example, and warn of classes that have none."""
    taught: set[str] = set()
    for segment in features.segments("train"):
        recording = segment.recording
        if len(recording.parts) == 1:
            taught.update(recording.examples)
        else:  # It is split by time, which recordings with tags never are.
            taught.update(event.label for event in segment.events(features.front_end.hop_seconds))
    if not taught:
        raise DataError(
            f"{features.folder}: the train split has no events or tags; check the labels and splits"
        )
    if missing := [name for name in features.classes if name not in taught]:
        log.warning("warning: no training example of %s", ", ".join(missing))


def draft_model(features: Features, job: Job, false_alarm_cost: float = 1) -> Model:
    """A model without files. The corpus's classes come first, then any that are inherited."""
    segments = features.segments("train")
    measured = levels.measure(features, segments)
    steady = steady_classes(features, segments, job.recipe.windows.window_frames)
    if steady and job.recipe.network.level_free:
        log.info("Only their level tells these classes from the background: %s.", ", ".join(steady))
    rule = Rule(smooth_frames=job.recipe.training.median_frames, median=True)
    heard = job.parent.heard if job.parent else Heard()
    model = Model(
        folder=Path(),
        classes=features.classes,
        front_end=features.front_end,
        recipe=job.recipe,
        band_means=measured.band_means,
        band_deviations=measured.band_deviations,
        rules=[rule] * len(features.classes),
        heard=heard.with_segments(
            features, features.stretches("train") + features.stretches("val")
        ),
        min_level=measured.min_level,
        summary={"steady_classes": steady, "false_alarm_cost": false_alarm_cost},
    )
    return _with_inheritance(model, job.parent, job.inherited(features)) if job.parent else model


def _with_inheritance(model: Model, parent: Model, inherited: list[str]) -> Model:
    """Take the parent's normalisation, and those of its classes that the corpus lacks."""
    rules = dict(zip(parent.classes, parent.rules, strict=True))
    if inherited:
        log.info(
            "These features hold no example of %s. The model copies its parent for them, except "
            "in background audio and where labels name them as absent.",
            ", ".join(inherited),
        )
    return dataclasses.replace(
        model,
        classes=model.classes + inherited,
        band_means=parent.band_means,
        band_deviations=parent.band_deviations,
        rules=model.rules + [rules[name] for name in inherited],
        min_level=min(model.min_level, parent.min_level),
        # The new corpus cannot show which bands these classes need.
        min_bands=parent.min_bands if inherited else 1,
        class_bands={name: n for name, n in parent.class_bands.items() if name in inherited},
        class_hz={name: hz for name, hz in parent.class_hz.items() if name in inherited},
        summary=model.summary | {"parent": str(parent.folder.absolute())},
    )
