"""Scoring a model on stored features or on labelled audio."""

import logging
from pathlib import Path
from typing import Any

from sed_tf.datasets.features import Features
from sed_tf.errors import DataError, SettingError
from sed_tf.evaluation.predictions import Prediction, predict_audio, predict_features
from sed_tf.evaluation.seen import check_seen, filter_seen
from sed_tf.inference.detector import Detector
from sed_tf.labels import LabelOptions
from sed_tf.labels.audio_corpus import Corpus
from sed_tf.metrics import ScoreOptions, score
from sed_tf.models.decoding import Overrides
from sed_tf.models.model import Model
from sed_tf.parallel import workers
from sed_tf.storage import as_path

log = logging.getLogger(__name__)


def score_predictions(
    model: Model, predictions: list[Prediction], options: ScoreOptions
) -> dict[str, Any]:
    labelled = {event.label for item in predictions for event in item.scored.reference}
    if labelled and not labelled & set(model.classes):
        raise DataError(
            f"the labels ({', '.join(sorted(labelled)[:5])}) have none of the model's classes "
            f"({', '.join(model.classes[:5])}); rename them with --label_map"
        )
    if unknown := sorted(labelled - set(model.classes)):
        log.warning("warning: not classes of the model, so all missed: %s", ", ".join(unknown))
    items = [item.scored for item in predictions]
    scores = score(items, model.classes, model.front_end.hop_seconds, options)
    return scores | {
        "seen_recordings": len({item.scored.name for item in predictions if item.seen})
    }


def evaluate(
    model: Model | str | Path,
    features: str | Path | Features | None = None,
    split: str = "test",
    *,
    audio: str | Path | None = None,
    labels: str | Path | None = None,
    seen: str = "refuse",
    overrides: Overrides = Overrides(),
    options: ScoreOptions = ScoreOptions(),
    label_options: LabelOptions = LabelOptions(),
) -> dict[str, Any]:
    """Every score of a model, on a split of stored features or on a folder of labelled audio."""
    if bool(features) == bool(audio) or features and (labels or label_options != LabelOptions()):
        raise SettingError("give either --features, or --audio with its labels")
    check_seen(seen)
    detector = Detector(
        model if isinstance(model, Model) else Model.load(model), overrides, threads=1
    )
    if features:
        stored = features if isinstance(features, Features) else Features.load(features)
        predictions = predict_features(detector, stored, split)
        predictions = filter_seen(predictions, seen) if split == "test" else predictions
    else:
        corpus = Corpus.find(
            as_path(audio or ""), as_path(labels) if labels else None, label_options
        )
        predictions = predict_audio(detector, corpus)
        # Scores over fewer files than the user named would pass for the real ones.
        workers.raise_failures(corpus.failures, len(corpus.paths))
        predictions = filter_seen(predictions, seen)
    return score_predictions(detector.model, predictions, options) | {
        "split": split if features else None
    }
