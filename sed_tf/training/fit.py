"""Fitting the networks of one or more models to the training split."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from sed_tf.datasets.features import Features
from sed_tf.errors import TrainingError
from sed_tf.evaluation.validation import Validation
from sed_tf.exporting import conversion
from sed_tf.models.model import Model
from sed_tf.networks import backend, builders, stored
from sed_tf.training import hardware, learners
from sed_tf.training.checkpoint import Checkpoint
from sed_tf.training.curriculum import Curriculum
from sed_tf.training.data.pipeline import Pipeline
from sed_tf.training.job import Job
from sed_tf.training.learner import Learner
from sed_tf.training.monitor import Monitor, Trainee
from sed_tf.training.scarce.teacher import Teacher
from sed_tf.training.schedule import ModelProgress, Schedule
from sed_tf.training.side_by_side import SideBySide
from sed_tf.training.user_callbacks import UserCallbacks

log = logging.getLogger(__name__)


class Fitted(NamedTuple):
    """One model's members: their Keras configs, their weights, and how training went.

    Attributes:
        held_out: If the network trained on the val split, its probabilities for each validation
            segment at the end of the first cycle.
    """

    configs: list[stored.Config]
    weights: list[NDArray[Any]]
    progress: ModelProgress
    frames: int
    minutes: float
    held_out: list[NDArray[np.float32]] | None


def fit(
    curriculum: Curriculum,
    draft: Model,
    job: Job,
    validation: Validation,
    checkpoint: Checkpoint,
    outs: Sequence[Path],
    started: float,
) -> list[Fitted]:
    """Train a model for each of `outs`. `started` is when the run began, by `time.monotonic`."""
    features, recipe, devices = curriculum.features, job.recipe, backend.devices()
    policy = hardware.precision_policy(recipe.training.precision, devices.gpu)
    own_config = _own_network_config(draft, job) if job.custom.network else None

    # Only crops come in batches of one shape, which can be made larger and shared out.
    # Members that see different crops make different mistakes, which their mean cancels.
    crops = recipe.sampling.scheme == "crops"
    parts, replicas = (recipe.network.members, devices.replicas) if crops else (1, 1)
    steady, inherited = draft.summary["steady_classes"], job.inherited(features)
    pipeline = Pipeline(
        features, recipe, draft.band_means, parts * replicas, steady=steady, inherited=inherited
    )
    frames_per_step = pipeline.frames_per_batch / parts
    schedule = Schedule(
        recipe.training,
        curriculum.corpus_frames,
        frames_per_step,
        pipeline.batches_per_epoch,
        curriculum.second_cycle,
        fine_tuning=job.parent is not None,
    )

    keras.utils.set_random_seed(recipe.training.seed)
    with devices.strategy.scope(), backend.dtype_policy(policy):
        trainees = [
            Trainee(_learners(features, draft, job, devices), out / "logs" / checkpoint.run[:8])
            for out in outs
        ]
        trainer = _trainer([one for t in trainees for one in t.learners], job, devices, parts)
    members = [learner.network for learner in trainees[0].learners]
    log.info(
        "Training %s (%s weights, %s) on %s, with %.1f minutes of audio and %d classes.",
        recipe.custom.get("network", recipe.name),
        f"{sum(np.prod(v.shape, dtype=int) for m in members for v in m.trainable_weights):,}",
        policy,
        devices.description,
        sum(s.frames for s in features.segments("train")) * features.front_end.hop_seconds / 60,
        len(draft.classes),
    )
    curriculum.describe()

    user = UserCallbacks(job.custom.callbacks, trainees[0].learners[0])
    sets_rate = job.custom.optimizer is None
    monitor = Monitor(
        trainer, trainees, schedule, curriculum, validation, checkpoint, user, sets_rate, started
    )
    state = monitor.state
    has_hidden = curriculum.estimates and "network" not in recipe.custom
    hidden = backend.predictor(builders.hidden_units(members[0])) if has_hidden else None
    teacher = Teacher(draft, features, validation, trainees[0].predict, hidden)
    if not monitor.finished:
        if schedule.in_second_cycle(state):
            # A resumed network has learned the val split, which would flatter it beside encoders.
            with trainees[0].at_best():
                curriculum.add_validation(teacher)
        user.begin_training()
    while not monitor.finished:
        if lesson := curriculum.lesson(state.checked_progress, teacher):
            pipeline.change_audio(*lesson, seed=recipe.training.seed + state.round_step)
        batches = pipeline.dataset(state.step - state.round_step, job.custom.augment)
        with _explaining_failures(features):
            trainer.fit(
                batches, steps_per_epoch=1 << 30, shuffle=False, verbose=0, callbacks=[monitor]
            )

    results, length = [], (round(state.step * frames_per_step), round(state.seconds / 60, 3))
    for trainee, progress in zip(trainees, state.models, strict=True):
        configs = [own_config or stored.describe(learner.network) for learner in trainee.learners]
        weights, held_out = trainee.best_weights, None
        if curriculum.trains_on_validation(state.checked_progress):
            weights = trainee.weights()
            with trainee.at_best():
                held_out = validation.predict(trainee.predict)
        results.append(Fitted(configs, weights, progress, *length, held_out))
    return results


def _learners(
    features: Features, draft: Model, job: Job, devices: backend.Devices
) -> list[Learner]:
    if job.parent:
        labelled = len(features.classes)
        return learners.inheriting_learners(draft, job, devices.replicas, job.parent, labelled)
    return learners.new_learners(draft, job, devices.replicas)


def _trainer(
    everyone: Sequence[Learner], job: Job, devices: backend.Devices, parts: int
) -> keras.Model:
    """The compiled model to call `fit` on. In the plain case, it is the one learner itself."""
    batched_lstm = devices.gpu and backend.on_jax() and "network" not in job.recipe.custom
    if len(everyone) == 1 and not batched_lstm:
        trainer, optimizer = everyone[0], everyone[0].network_optimizer
    else:
        trainer = SideBySide(everyone, parts, batched_lstm)
        optimizer = trainer.joint_optimizer()
    hardware.compile_step(trainer, optimizer, hardware.steps_per_call(job.recipe, devices.gpu))
    return trainer


def _own_network_config(draft: Model, job: Job) -> stored.Config:
    """The stored form of a user's network. One that cannot be kept fails here, before training."""
    with backend.dtype_policy("float32"):
        network = learners.network_builder(draft, job)(len(draft.classes))
    config = stored.describe(network)
    conversion.try_converting(draft, config, network.get_weights())
    return config


@contextlib.contextmanager
def _explaining_failures(features: Features) -> Iterator[None]:
    try:
        yield
    except tf.errors.ResourceExhaustedError as error:
        raise TrainingError(
            f"out of memory or disk ({error.message.splitlines()[0]}); "
            "free some, or lower the batch size, and train again"
        ) from None
    except (tf.errors.DataLossError, tf.errors.NotFoundError):
        for segment in features.segments("train"):
            list(features.blocks(*segment))  # This names the damaged shard.
        raise
