"""Giving a trained model the encoders of its features, without training its network again."""

import dataclasses
import logging
import shutil

from sed_tf import storage
from sed_tf.datasets.features import Features
from sed_tf.encoders import stored
from sed_tf.encoders.embedding import Embedder
from sed_tf.evaluation import held_out
from sed_tf.evaluation.held_out import HeldOutOutputs
from sed_tf.inference import onnx_network
from sed_tf.models.fusion import FUSION, Fusion
from sed_tf.models.model import HISTORY, Model
from sed_tf.parallel.workers import cores
from sed_tf.training import publishing
from sed_tf.training.calibration import with_rules
from sed_tf.training.encoders.fitting import fit_fusion
from sed_tf.training.encoders.vetoes import with_vetoes
from sed_tf.training.scarce.holding_out import has_trained_on_validation, with_validation

log = logging.getLogger(__name__)


def add_encoders(model: Model, features: Features, parent: Model | None) -> Model:
    """A staged and calibrated model with those of the features' encoders that help it.

    Its rules and validation scores are then those of the fused probabilities.
    """
    if not features.encoders and "tried_encoders" not in model.summary:
        return model
    features = with_validation(features, model.recipe.training.seed)
    predict = onnx_network.predictor(model.graph(), cores())
    outputs = held_out.outputs_of(model, features, predict)
    alone = _without_encoders(model)
    if model.encoders:
        alone = with_rules(alone, features, outputs, parent)
    if not features.encoders:
        return alone
    model, before, offered = alone, alone.summary["val_f1"], stored.encoders_of(features)
    log.info("Training heads on %s.", " and ".join(encoder.name for encoder in offered))
    # Where labels are so few that the network has learnt from the val split, so do the heads.
    borrow = held_out.HELD_OUT in model.checksums
    fusion, probabilities = fit_fusion(alone, features, predict, *outputs, parent, borrow=borrow)
    if fusion:
        outputs = outputs._replace(probabilities=probabilities)
        used = [encoder for encoder in offered if encoder in fusion.encoders]
        fused = with_rules(dataclasses.replace(alone, encoders=used), features, outputs, parent)
        if fused.summary["val_f1"] > before or _keeps_encoders(parent, features, outputs):
            fusion = with_vetoes(fusion, fused, features, predict)
            model = _with_fusion(fused, features, fusion, outputs)
    for encoder in (encoder for encoder in offered if encoder not in model.encoders):
        log.info("%s does not help on validation data, so the model omits it.", encoder.name)
    if model.encoders:
        names, after = " and ".join(e.name for e in model.encoders), model.summary["val_f1"]
        log.info("With %s, the validation F1 goes from %.3f to %.3f.", names, before, after)
    notes = {"tried_encoders": {e.content_hash: e.name for e in offered}, "network_val_f1": before}
    return dataclasses.replace(model, summary=model.summary | notes)


def update_encoders(model: Model, features: Features, parent: Model | None) -> Model:
    """Publish a finished model again if the features' encoders are not those that it tried."""
    offered = {encoder.content_hash for encoder in stored.encoders_of(features)}
    if offered == set(model.summary.get("tried_encoders", ())):
        log.info("%s is already trained with these features and settings.", model.folder)
        return model
    log.info("%s keeps its log-mel network, as only the encoders have changed.", model.folder)
    staging = model.folder / publishing.STAGING
    staging.mkdir(exist_ok=True)
    for name in [*_without_encoders(model).checksums, HISTORY]:
        if (model.folder / name).exists():
            shutil.copyfile(model.folder / name, staging / name)
    staged = add_encoders(dataclasses.replace(model, folder=staging), features, parent)
    return publishing.publish(staged, model.folder)


def _keeps_encoders(parent: Model | None, features: Features, outputs: HeldOutOutputs) -> bool:
    """Whether a parent has encoders whose worth the validation audio cannot judge."""
    if not parent or not parent.encoders:
        return False
    has_other_classes = not set(parent.classes) <= set(features.classes)
    return has_other_classes or has_trained_on_validation(parent, outputs.segments)


def _without_encoders(model: Model) -> Model:
    files = {FUSION, held_out.HELD_OUT_FUSED, *(encoder.file_name for encoder in model.encoders)}
    notes = {"tried_encoders", "network_val_f1"}
    return dataclasses.replace(
        model,
        encoders=[],
        checksums={name: value for name, value in model.checksums.items() if name not in files},
        summary={key: value for key, value in model.summary.items() if key not in notes},
    )


def _with_fusion(
    model: Model, features: Features, fusion: Fusion, outputs: HeldOutOutputs
) -> Model:
    if held_out.HELD_OUT in model.checksums:
        model = held_out.keep(model, outputs, held_out.HELD_OUT_FUSED)
    with storage.replacing(model.folder / FUSION, "wb") as file:
        file.write(fusion.to_bytes())
    for encoder in model.encoders:
        Embedder.load(stored.folder_of(features.folder, encoder), encoder).save(model.folder)
    return model.with_files(FUSION, *(encoder.file_name for encoder in model.encoders))
