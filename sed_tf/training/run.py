"""From features to finished models: draft, fit, calibrate, publish."""

import contextlib
import dataclasses
import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sed_tf import storage
from sed_tf.datasets.features import Features
from sed_tf.encoders.stored import encoders_of
from sed_tf.errors import SettingError, StorageError, TrainingError
from sed_tf.evaluation.validation import Validation
from sed_tf.models.model import DESCRIPTION, Model
from sed_tf.models.recipe import Recipe
from sed_tf.networks import backend
from sed_tf.training import publishing
from sed_tf.training.calibration import calibrate
from sed_tf.training.checkpoint import Checkpoint
from sed_tf.training.curriculum import Curriculum
from sed_tf.training.custom import Augment, BuildNetwork
from sed_tf.training.draft import check_examples, draft_model
from sed_tf.training.encoders.adding import add_encoders, update_encoders
from sed_tf.training.encoders.advice import encoder_advice
from sed_tf.training.job import Job

if TYPE_CHECKING:
    import keras

log = logging.getLogger(__name__)


def train(
    features: str | Path | Features,
    out: str | Path,
    preset: str | Recipe | None = None,
    init_from: str | Path | Model | None = None,
    *,
    network: BuildNetwork | str | None = None,
    loss: Callable[[Any, Any], Any] | str | None = None,
    optimizer: "keras.Optimizer | str | None" = None,
    callbacks: Sequence["keras.callbacks.Callback"] = (),
    augment: Augment | None = None,
    **settings: Any,
) -> Model:
    """Train a model into the folder `out`, or carry on where a run there stopped.

    Args:
        features: What `extract_features` returned, or its folder.
        preset: The named recipe to start from. By default it is the parent's, or else "default".
        init_from: A model to fine-tune.
        network: A function of `(bands, classes)`, or its name as "module:function". It returns a
            Keras model from normalised log-mels [batch, frames, bands] to logits
            [batch, frames, classes].
        loss: "rmse", "cross_entropy", or a Keras loss of targets and probabilities, both
            [batch, frames, classes].
        optimizer: "rmsprop", "adamw", or a Keras optimizer, which keeps its own learning rate.
        callbacks: Keras callbacks. For them, an epoch ends at each validation.
        augment: A function of tf ops from a batch `(log_mels, targets, weights)` to another. It
            follows the recipe's own augmentation.
        **settings: The flags of `sed-tf train`, by name.

    Returns:
        The trained model.

    Raises:
        SettingError: A setting is unknown, out of range, or can have no effect.
        DataError: The features do not suit the recipe or the parent.
        TrainingError: Training diverged, or the model detects nothing.
    """
    own = {"network": network, "loss": loss, "optimizer": optimizer, "augment": augment}
    job = Job.create(preset, init_from, callbacks=callbacks, **own, **settings)
    features = Features.load(features)
    (model,) = train_many(features, [storage.as_path(out)], job)
    if advice := encoder_advice(features):
        log.info("%s", advice)
    if not model.summary["val_f1"]:
        message = f"{out}: the model {publishing.DETECTS_NOTHING}"
        # An untuned network detects nothing at first, and a few validation labels prove little.
        stopped_short = not (job.recipe.training.tune or model.summary["halted"])
        if not (stopped_short or model.summary["spent_validation"]):
            raise TrainingError(message)
        log.warning("warning: %s", message)
    return model


def train_many(features: Features, outs: Sequence[Path], job: Job) -> list[Model]:
    """Train a model from its own random start into each folder, side by side."""
    started = time.monotonic()
    _check_folders(outs, job)
    job.check_features(features)
    with contextlib.ExitStack() as claims, contextlib.ExitStack() as copies:
        for out in outs:
            claims.enter_context(storage.claim(out, "model"))
        # tf.data and TensorBoard need local files. Only the checkpoint goes straight to a store.
        folders = [copies.enter_context(storage.mirrored(out, DESCRIPTION)) for out in outs]
        copy = copies.enter_context(storage.fetched(features.folder))
        source, features = features, dataclasses.replace(features, folder=copy)
        check_examples(features)
        curriculum = Curriculum(features, job)
        # Encoders that took no part in training can be changed without repeating it.
        taught_by = [e.content_hash for e in encoders_of(features) if curriculum.uses_encoders]
        run = storage.digest(job.identity, features.identity("train", "val"), len(outs), *taught_by)
        checkpoint = Checkpoint(outs[0], run)
        if models := _already_trained(folders, run):
            for model in models:
                update_encoders(model, features, job.parent)
        else:
            draft = draft_model(features, job, curriculum.false_alarm_cost)
            validation = Validation(curriculum.features, features.classes, job.recipe.windows)
            backend.start()
            from sed_tf.training.fit import fit

            results = fit(curriculum, draft, job, validation, checkpoint, folders, started)
            for folder, result in zip(folders, results, strict=True):
                staged = publishing.stage(draft, source, result, folder, run)
                staged = calibrate(staged, features, validation, result.held_out, job.parent)
                publishing.publish(add_encoders(staged, features, job.parent), folder)
            copies.close()  # The checkpoint stays until the models have been uploaded.
            checkpoint.delete()
    return [Model.load(out) for out in outs]


def _check_folders(outs: Sequence[Path], job: Job) -> None:
    for out in outs:
        if job.parent and str(job.parent.folder.resolve()) == str(out.resolve()):
            raise SettingError(f"out={out} is the model that training starts from; give another")


def _already_trained(outs: Sequence[Path], run: str) -> list[Model]:
    """The models in these folders if this very run made them, and otherwise none."""
    try:
        models = [Model.load(out) for out in outs]
    except StorageError:
        return []
    return models if all(model.summary["run"] == run for model in models) else []
