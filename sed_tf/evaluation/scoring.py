"""Scoring a model on stored features or on labelled audio."""

import collections
import copy
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sed_tf.datasets.features import Features
from sed_tf.errors import DataError
from sed_tf.evaluation.predictions import Prediction
from sed_tf.evaluation.seen import filter_seen
from sed_tf.evaluation.smoothing import smooth
from sed_tf.evaluation.sources import Folders, Sources
from sed_tf.inference.detector import Detector
from sed_tf.labels import LabelOptions, LabelSources
from sed_tf.labels.names import listed
from sed_tf.metrics import Scored, ScoreOptions, score
from sed_tf.metrics.renaming import rename
from sed_tf.models.decoding import Overrides
from sed_tf.models.model import Model

log = logging.getLogger(__name__)


def evaluate(
    model: Model | Detector | str | Path,
    features: Features | str | Path | None = None,
    split: str = "test",
    *,
    audio: str | Path | None = None,
    labels: LabelSources | None = None,
    background: Folders = (),
    channel: str | int | None = None,
    seen: str = "refuse",
    overrides: Overrides = Overrides(),
    options: ScoreOptions = ScoreOptions(),
    label_options: LabelOptions = LabelOptions(),
) -> dict[str, Any]:
    """Every score of a model, under the keys that docs/metrics.md defines.

    Args:
        model: A model or its folder, or a detector with its own rules.
        features: Stored features, of which `split` is scored.
        audio: A folder of recordings, in place of features.
        labels: Their labels, as `extract_features` takes them, if not beside the audio.
        background: Folders of audio that holds none of the classes, for false alarms an hour.
        channel: One channel of the audio to read, counted from 1, or "each".
        seen: "refuse", "skip" or "include" test audio that the model was trained or tuned on.
        overrides: Changes to the model's decoding rules.
        options: Tolerances, and the number of resamples for intervals.
        label_options: How to read `labels`. A label map applies to the model's classes too.
    """
    detector = as_detector(model, overrides)
    sources = Sources.open(features, split, audio, labels, background, channel, seen, label_options)
    tests, own = sources.predict(detector)
    predictions = filter_seen(tests, seen) + own
    names = sources.class_names(detector.classes)
    return score_predictions(detector, predictions, options, names) | {"split": sources.split}


def as_detector(model: Model | Detector | str | Path, overrides: Overrides) -> Detector:
    """A detector for scoring, which runs a recording on each core."""
    if not isinstance(model, Detector):
        return Detector(model, overrides, threads=1)
    detector = copy.copy(model)
    detector.rules = overrides.apply(model.rules, model.classes, model.hop_seconds)
    return detector


def score_predictions(
    detector: Detector,
    predictions: Sequence[Prediction],
    options: ScoreOptions = ScoreOptions(),
    names: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """The scores of a detector's predictions. `names` renames its classes, or drops them with "".

    Background audio is scored apart, under `background`.
    """
    items, members = rename([p.scored for p in predictions], detector.classes, names or {})
    is_background = [p.segment.recording.background for p in predictions]
    labelled = [item for item, apart in zip(items, is_background, strict=True) if not apart]
    background = [item for item, apart in zip(items, is_background, strict=True) if apart]
    _check_classes(labelled, list(members))
    rules = [detector.rules[columns[0]] for columns in members.values()]
    scores = score(
        labelled,
        list(members),
        detector.hop_seconds,
        options,
        lambda label, values, frames: smooth(values, frames, rules[label]),
    )
    if seen := len({p.scored.name for p in predictions if p.seen}):
        scores["notes"].append(
            f"The model was trained or tuned on {seen} of these recordings, so these are not "
            "test scores."
        )
        if detector.model.summary.get("spent_validation"):
            scores["notes"].append(
                f"{detector.model.folder.name} trained on its validation audio too. For its scores "
                "from before that, see sed-tf info."
            )
    return scores | {
        "seen_recordings": seen,
        "background": _false_alarms(background, list(members)),
    }


def _check_classes(items: Sequence[Scored], classes: Sequence[str]) -> None:
    labelled = {name for item in items for name in (*item.tags, *(e.label for e in item.reference))}
    if labelled and labelled.isdisjoint(classes):
        raise DataError(
            f"the labels ({listed(sorted(labelled))}) have none of the model's classes "
            f"({listed(classes)}); rename them with label_map=OLD=NEW"
        )
    if others := sorted(labelled.difference(classes)):
        log.warning("warning: not classes of the model, so all missed: %s", ", ".join(others))


def _false_alarms(items: Sequence[Scored], classes: Sequence[str]) -> dict[str, Any] | None:
    """The detections in audio that holds none of the classes, in all and by class."""
    if not (seconds := sum(item.duration or 0 for item in items)):
        return None
    counts = collections.Counter(event.label for item in items for event in item.estimate)

    def rates(count: int) -> dict[str, float]:
        return {"false_alarms": count, "false_alarms_per_hour": 3600 * count / seconds}

    return rates(counts.total()) | {
        "seconds": seconds,
        "classes": {name: rates(counts[name]) for name in classes},
    }
