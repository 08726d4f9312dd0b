"""Two models on the same recordings."""

import dataclasses
from pathlib import Path
from typing import Any

from sed_tf.datasets.features import Features
from sed_tf.errors import DataError
from sed_tf.evaluation.predictions import Prediction
from sed_tf.evaluation.scoring import as_detector, score_predictions
from sed_tf.evaluation.seen import filter_seen
from sed_tf.evaluation.sources import Sources
from sed_tf.inference.detector import Detector
from sed_tf.labels import LabelOptions, LabelSources
from sed_tf.metrics import ScoreOptions
from sed_tf.metrics.differences import System, differences
from sed_tf.metrics.renaming import rename
from sed_tf.models.decoding import Overrides
from sed_tf.models.model import Model


def compare(
    model_a: Model | Detector | str | Path,
    model_b: Model | Detector | str | Path,
    features: Features | str | Path | None = None,
    split: str = "test",
    *,
    audio: str | Path | None = None,
    labels: LabelSources | None = None,
    channel: str | int | None = None,
    seen: str = "refuse",
    options: ScoreOptions = ScoreOptions(),
    label_options: LabelOptions = LabelOptions(),
) -> dict[str, Any]:
    """Two models' scores on the same recordings, with a paired interval on each difference.

    The arguments are those of `evaluate`. A recording that either model has heard counts as seen
    for both. Models with different front ends need `audio`.

    Returns:
        models: The two folders.
        a, b: Each model's scores, as `evaluate` gives them.
        overall: For each score, `a`, `b`, the `difference` b - a, and its 95% `interval`.
        classes: The same for each class.
    """
    detectors = [as_detector(model, Overrides()) for model in (model_a, model_b)]
    sources = Sources.open(features, split, audio, labels, (), channel, seen, label_options)
    for detector in detectors:
        _check_front_end(detector.model, sources.features)
    outputs = [sources.predict(detector) for detector in detectors]
    heard = {p.scored.name for tests, _ in outputs for p in tests if p.seen}
    scores, systems = [], []
    for detector, (tests, own) in zip(detectors, outputs, strict=True):
        marked = [p._replace(seen=p.scored.name in heard) for p in tests]
        predictions = filter_seen(marked, seen) + own
        names = sources.class_names(detector.classes)
        scores.append(score_predictions(detector, predictions, options, names))
        systems.append(_system(detector, predictions, names))
    return {
        "models": [str(detector.model.folder) for detector in detectors],
        "split": sources.split,
        "a": scores[0],
        "b": scores[1],
        **differences(systems[0], systems[1], options),
    }


def _check_front_end(model: Model, features: Features | None) -> None:
    if features and features.front_end != model.front_end:
        raise DataError(
            f"{model.folder}: has another front end than {features.folder}; compare on the "
            "recordings, with audio=FOLDER and labels=FILE"
        )


def _system(detector: Detector, predictions: list[Prediction], names: dict[str, str]) -> System:
    items = [p.scored for p in predictions if not p.segment.recording.background]
    events_only = [dataclasses.replace(item, probabilities=None) for item in items]
    renamed, members = rename(events_only, detector.classes, names)
    return System(renamed, list(members), detector.hop_seconds)
