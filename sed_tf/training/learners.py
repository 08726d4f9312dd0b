"""A job's networks, new or inherited, each with its loss and optimiser."""

import functools
from collections.abc import Callable

import keras

from sed_tf.models.model import Model
from sed_tf.networks import builders, custom, level_path, stored, transfer
from sed_tf.training import hardware, losses, optimizers
from sed_tf.training.distillation import DistillingLearner
from sed_tf.training.job import Job
from sed_tf.training.learner import Learner


def network_builder(
    draft: Model, job: Job, parent: keras.Model | None = None
) -> Callable[[int], keras.Model]:
    """A function from a number of classes to the job's network, with random weights."""
    stats = stored.band_stats(draft)
    if job.custom.network:
        return functools.partial(custom.build, job.custom.network, job.recipe, stats)
    if parent:
        return functools.partial(transfer.resized, parent)
    return functools.partial(builders.build, job.recipe.network, stats)


def new_learners(draft: Model, job: Job, replicas: int) -> list[Learner]:
    """A learner for each member of one model, from a random start."""
    build = network_builder(draft, job)
    networks = [build(len(draft.classes)) for _ in range(job.recipe.network.members)]
    return [Learner(*_parts(network, draft, job, replicas)) for network in networks]


def inheriting_learners(
    draft: Model, job: Job, replicas: int, parent: Model, labelled_classes: int
) -> list[Learner]:
    """A learner for each of a parent's members. Classes after `labelled_classes` are copied."""
    column_of = {name: column for column, name in enumerate(parent.classes)}
    columns = [column_of.get(name) for name in draft.classes]
    copied = [column_of[name] for name in draft.classes[labelled_classes:]]
    learners = []
    for member in stored.load_members(parent):
        network = transfer.inherit(network_builder(draft, job, member), member, columns)
        parts = _parts(network, draft, job, replicas)
        teacher = hardware.adapt(member)
        learners.append(DistillingLearner(*parts, teacher, copied) if copied else Learner(*parts))
    return learners


def _parts(
    network: keras.Model, draft: Model, job: Job, replicas: int
) -> tuple[keras.Model, losses.Loss, keras.Optimizer]:
    steady = [draft.classes.index(name) for name in draft.summary["steady_classes"]]
    if steady and job.recipe.network.level_free and "network" not in job.recipe.custom:
        network = level_path.with_level_path(network, stored.band_stats(draft), steady)
    own, settings = job.custom, job.recipe.training
    loss = losses.from_keras(own.loss) if own.loss else losses.BY_NAME[settings.loss]
    if own.optimizer:
        optimizer = optimizers.fresh_copy(own.optimizer)
    else:
        optimizer = optimizers.built_in(settings, network)
    return hardware.adapt(network, replicas), loss, optimizer
