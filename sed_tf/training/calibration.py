"""What is chosen on validation data once a network is trained: its rules and its needed bands."""

import dataclasses
import logging
from collections.abc import Sequence

from sed_tf.audio.frontend import Floats
from sed_tf.datasets.features import Features
from sed_tf.evaluation import held_out, summary, tuning
from sed_tf.evaluation.validation import Validation
from sed_tf.inference import onnx_network
from sed_tf.models.model import Model
from sed_tf.parallel.workers import cores
from sed_tf.training.scarce.holding_out import has_trained_on_validation

log = logging.getLogger(__name__)
_BAND_SEARCH_FRAMES = 25_000  # The search runs the network up to 16 times.


def calibrate(
    model: Model,
    features: Features,
    validation: Validation,
    earlier: Sequence[Floats] | None,
    parent: Model | None,
) -> Model:
    """The model with decoding rules, band needs and validation scores for the corpus's classes.

    Args:
        earlier: If the network has trained on the validation segments, its probabilities for
            them from before that.
    """
    predict = onnx_network.predictor(model.graph(), cores())
    probabilities = earlier or validation.predict(predict)
    rules = model.rules[: len(validation.classes)]
    if model.recipe.training.tune:
        rules = tuning.choose_rules(model, validation.segments, probabilities)
    notes = []
    if earlier:
        model = held_out.keep(model, held_out.HeldOutOutputs(validation.segments, earlier))
        notes.append(held_out.MEASURED_EARLIER)
    if parent and has_trained_on_validation(parent, validation.segments):
        # Rules chosen on audio that a network has learned are too strict for other audio.
        inherited = dict(zip(parent.classes, parent.rules, strict=True))
        rules = [inherited.get(name, r) for name, r in zip(features.classes, rules, strict=True)]
        notes = ["It flatters the model, as its parent trained on this audio."]
    scores = summary.validation_summary(model, validation.segments, probabilities, rules)
    scores["val_notes"] += notes
    kept = "Finished" if earlier else f"Kept step {model.summary['best_step']}"
    log.info("%s, with %s", kept, summary.describe(scores))
    windows, segments = model.recipe.windows, validation.segments
    sample = Validation(features, features.classes, windows, _BAND_SEARCH_FRAMES, segments)
    min_bands, class_bands = sample.needed_bands(predict, rules) if scores["val_f1"] else (1, {})
    return dataclasses.replace(
        model,
        rules=rules + model.rules[len(rules) :],
        min_bands=max(min_bands, model.min_bands),
        class_bands=class_bands | model.class_bands,
        class_hz=model.class_hz | summary.frequency_bounds(features),
        summary=model.summary | scores | {"examples": summary.count_examples(features)},
    )
