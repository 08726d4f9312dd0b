"""What is chosen on validation data once a network is trained: its rules and its needed bands."""

import dataclasses
import logging

from sed_tf.datasets.features import Features
from sed_tf.evaluation import summary, tuning
from sed_tf.evaluation.validation import Validation
from sed_tf.inference import onnx_network
from sed_tf.models.model import Model
from sed_tf.parallel.workers import cores

log = logging.getLogger(__name__)
_BAND_SEARCH_FRAMES = 25_000  # The search runs the network up to 16 times.


def calibrate(model: Model, features: Features, validation: Validation) -> Model:
    """The model with decoding rules, band needs and validation scores for the corpus's classes."""
    predict = onnx_network.predictor(model.graph(), cores())
    probabilities, rules = validation.predict(predict), model.rules[: len(validation.classes)]
    if model.recipe.training.tune:
        rules = tuning.choose_rules(model, validation.segments, probabilities)
    scores = summary.validation_summary(model, validation.segments, probabilities, rules)
    log.info("Kept step %d, with %s", model.summary["best_step"], summary.describe(scores))
    sample = Validation(features, features.classes, model.recipe.windows, _BAND_SEARCH_FRAMES)
    min_bands, class_bands = sample.needed_bands(predict, rules) if scores["val_f1"] else (1, {})
    return dataclasses.replace(
        model,
        rules=rules + model.rules[len(rules) :],
        min_bands=max(min_bands, model.min_bands),
        class_bands=class_bands | model.class_bands,
        class_hz=model.class_hz | summary.frequency_bounds(features),
        summary=model.summary | scores | {"examples": summary.count_examples(features)},
    )
