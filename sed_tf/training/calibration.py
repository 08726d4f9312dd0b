"""What is chosen on validation data once a network is trained: its rules and its needed bands."""

import dataclasses
import logging
from collections.abc import Sequence

from sed_tf.audio.frontend import Floats
from sed_tf.datasets.features import Features
from sed_tf.evaluation import held_out, summary, tuning
from sed_tf.evaluation.held_out import HeldOutOutputs
from sed_tf.evaluation.validation import Validation
from sed_tf.inference import onnx_network
from sed_tf.models.decoding import Rule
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
            them at the end of the first cycle.
    """
    predict = onnx_network.predictor(model.graph(), cores())
    outputs = HeldOutOutputs(validation.segments, earlier or validation.predict(predict))
    if earlier:
        if parent and has_trained_on_validation(parent, outputs.segments):
            outputs = _from_parent(outputs, parent, features)
        model = held_out.keep(model, outputs)
    model = with_rules(model, features, outputs, parent)
    kept = "Finished" if earlier else f"Kept step {model.summary['best_step']}"
    log.info("%s, with %s", kept, summary.describe(model.summary))
    windows, segments = model.recipe.windows, validation.segments
    sample = Validation(features, features.classes, windows, _BAND_SEARCH_FRAMES, segments)
    rules, detects = model.rules[: len(features.classes)], model.summary["val_f1"]
    min_bands, class_bands = sample.needed_bands(predict, rules) if detects else (1, {})
    return dataclasses.replace(
        model,
        min_bands=max(min_bands, model.min_bands),
        class_bands=class_bands | model.class_bands,
        class_hz=model.class_hz | summary.frequency_bounds(features),
        summary=model.summary | {"examples": summary.count_examples(features)},
    )


def with_rules(
    model: Model, features: Features, outputs: HeldOutOutputs, parent: Model | None
) -> Model:
    """The model with the rules and validation scores that `outputs` give the features' classes."""
    count, segments = len(features.classes), outputs.segments
    probabilities, rules = [p[:, :count] for p in outputs.probabilities], model.rules[:count]
    notes = [held_out.MEASURED_EARLIER] if held_out.HELD_OUT in model.checksums else []
    inherited: dict[str, Rule] = {}
    if parent and has_trained_on_validation(parent, segments):
        notes = ["It says little about this model, as its parent had trained on this audio."]
        # Rules chosen on audio that a network has learned are too strict for other audio. The
        # parent's do better, unless they are for the probabilities of other encoders.
        if set(parent.encoders) == set(model.encoders):
            inherited = dict(zip(parent.classes, parent.rules, strict=True))
    if model.recipe.training.tune:
        chosen = tuning.choose_rules(model, segments, probabilities)
        rules = [inherited.get(name, r) for name, r in zip(features.classes, chosen, strict=True)]
    scores = summary.validation_summary(model, segments, probabilities, rules)
    scores["val_notes"] += notes
    # A precision that `tune` reached was that of the old rules.
    others = {key: value for key, value in model.summary.items() if key != "precision"}
    return dataclasses.replace(model, rules=rules + model.rules[count:], summary=others | scores)


def _from_parent(outputs: HeldOutOutputs, parent: Model, features: Features) -> HeldOutOutputs:
    """The outputs, replaced where possible by the parent's from before it learned that audio.

    A network seems faultless on what it has learned, so no encoder would seem to help it there.
    """
    pairs = zip(*held_out.kept(parent, features), strict=True)
    stored = {(s.recording.content_hash, s.start, s.stop): block for s, block in pairs}
    blocks = [block.copy() for block in outputs.probabilities]
    for (recording, start, stop), block in zip(outputs.segments, blocks, strict=True):
        if (old := stored.get((recording.content_hash, start, stop))) is not None:
            for name, column in zip(parent.classes, old.T, strict=False):
                if name in features.classes:
                    block[:, features.classes.index(name)] = column
    return HeldOutOutputs(outputs.segments, blocks)
