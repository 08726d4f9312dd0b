"""From features to finished models."""

import contextlib
import csv
import dataclasses
import logging
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sed_tf import storage
from sed_tf.datasets import levels
from sed_tf.datasets.features import FILTERBANK, Features
from sed_tf.errors import SedError
from sed_tf.evaluation import tuning
from sed_tf.evaluation.validation import Validation, micro_f1
from sed_tf.inference import onnx_network
from sed_tf.models import presets
from sed_tf.models.decoding import Rule
from sed_tf.models.model import CHECKED_FILES, CHECKPOINT, DESCRIPTION, HISTORY, WEIGHTS, Model
from sed_tf.models.recipe import Recipe
from sed_tf.parallel.workers import cores
from sed_tf.storage import folders
from sed_tf.training.schedule import Schedule, Standing

log = logging.getLogger(__name__)
_NOTHING = (
    "detects nothing in the validation split. Likely causes: too short a run, "
    "labels that do not line up with the audio, or few events; see sed-tf stats"
)
_MODEL_FILES = (*CHECKED_FILES, HISTORY, DESCRIPTION)


def train(
    features: str | Path,
    out: str | Path,
    preset: str | Recipe = "default",
    init_from: str | Path | None = None,
    **settings: Any,
) -> Model:
    """Train a model into `out`, or carry on where a run stopped. `settings` are flags by name."""
    recipe = (presets.preset(preset) if isinstance(preset, str) else preset).replace(**settings)
    if any(storage.is_remote(storage.as_path(place)) for place in (features, out)):
        raise SedError("training needs local folders; copy the features here")
    parent = Model.load(init_from) if init_from else None
    if parent and parent.folder.resolve() == Path(out).resolve():
        raise SedError(f"{out}: is the model that training starts from; give a new --out")
    (model,) = train_together(Features.load(features), [Path(out)], recipe, parent)
    if not model.summary["val_f1"]:
        message = f"{out}: the model {_NOTHING}"
        # A thesis network is silent for its first minutes, so a short run of it is no surprise.
        if recipe.training.tune or model.summary["halted"]:
            raise SedError(message)
        log.warning("warning: %s", message)
    return model


def check_fit(features: Features, recipe: Recipe) -> None:
    if features.front_end.preset != recipe.front_end:
        raise SedError(
            f"{features.folder}: holds {features.front_end.preset} features, but the "
            f"{recipe.name} preset needs {recipe.front_end} ones; extract with "
            f"--preset={recipe.front_end}, or train with --preset={features.front_end.preset}"
        )


def train_together(
    features: Features, outs: Sequence[Path], recipe: Recipe, parent: Model | None = None
) -> list[Model]:
    """Train a network from its own random start for each folder, side by side."""
    started = time.monotonic()
    if parent:
        parent.check_features(features)
        recipe = dataclasses.replace(recipe, network=parent.recipe.network)
    check_fit(features, recipe)
    used = features.segments("train"), features.segments("val")
    data = features.identity("train", "val")
    run = folders.digest(dataclasses.asdict(recipe), data, len(outs), parent and parent.checksums)
    with contextlib.ExitStack() as stack:
        for out in outs:
            stack.enter_context(folders.claim(out, "model"))
        with contextlib.suppress(SedError):
            models = [Model.load(out) for out in outs]
            if all(model.summary["run"] == run for model in models):
                log.info("%s is already trained with these features and settings.", outs[0])
                return models
        draft = _draft(features, recipe, parent).having_seen(used[0] + used[1])
        validation = Validation(features, features.classes, recipe.windows)
        standings, weights = _fit(features, draft, parent, validation, list(outs), run, started)
        glance = Validation(features, features.classes, recipe.windows, 25_000)
        models = []
        for out, standing, arrays in zip(outs, standings, weights, strict=True):
            staged = _stage(
                dataclasses.replace(draft, folder=out / "staging"), features, standing, arrays
            )
            models.append(_publish(_calibrate(staged, validation, glance, standing, run), out))
        (outs[0] / CHECKPOINT).unlink()
        return models


def _draft(features: Features, recipe: Recipe, parent: Model | None) -> Model:
    """A model without weights. The corpus's classes come first, then any that are inherited."""
    segments, hop = features.segments("train"), features.front_end.hop_seconds
    taught = {event.label for segment in segments for event in segment.events(hop)}
    if not taught:
        raise SedError(
            f"{features.folder}: the train split has no events; check the labels and splits"
        )
    if missing := [name for name in features.classes if name not in taught]:
        log.warning("warning: no training example of %s", ", ".join(missing))
    rules = [Rule(smooth_frames=recipe.training.median_frames, median=True)] * len(features.classes)
    means, deviations, level = levels.measure(features, segments)
    if parent is None:
        return Model(
            Path(),
            features.classes,
            features.front_end,
            recipe,
            means,
            deviations,
            rules,
            {},
            level,
        )
    kept = {
        c: r for c, r in zip(parent.classes, parent.rules, strict=True) if c not in features.classes
    }
    if kept:
        log.info(
            "These features do not label %s; the model learns to copy its parent for them.",
            ", ".join(kept),
        )
    classes, rules = [*features.classes, *kept], [*rules, *kept.values()]
    return dataclasses.replace(
        parent, classes=classes, recipe=recipe, rules=rules, min_level=min(level, parent.min_level)
    )


def _fit(
    features: Features,
    draft: Model,
    parent: Model | None,
    validation: Validation,
    outs: list[Path],
    run: str,
    started: float,
) -> tuple[list[Standing], list[list[np.ndarray]]]:
    from sed_tf.networks import backend  # isort: skip
    import keras
    import tensorflow as tf

    from sed_tf.networks import builders
    from sed_tf.training.data.pipeline import Pipeline
    from sed_tf.training.monitor import Monitor
    from sed_tf.training.team import Team, precision_policy

    recipe, devices = draft.recipe, backend.devices()
    settings, design = recipe.training, recipe.network
    policy = precision_policy(settings.precision, devices.gpu)
    keras.utils.set_random_seed(settings.seed)
    with devices.strategy.scope(), backend.dtype_policy(policy):
        members = [builders.build(design, draft.shape) for _ in outs * design.members]
        sources, columns = list[keras.Model](), list[int | None]()
        if parent:
            sources = parent.members(cudnn=True) * len(outs)
            columns = [
                parent.classes.index(c) if c in parent.classes else None for c in draft.classes
            ]
            for network, source in zip(members, sources, strict=True):
                builders.inherit(network, source, columns)
        inherited = [c for c in columns[len(features.classes) :] if c is not None]
        teachers = sources if inherited else [], inherited
        # Only crops come in batches of one shape, which can share a call or be dealt out.
        # Members that see different crops make different mistakes, which their mean cancels.
        crops = recipe.sampling.scheme == "crops"
        steps, shares = 8 if devices.gpu and crops else 1, design.members if crops else 1
        team = Team(members, settings, devices.gpu, teachers, steps, shares)
    pipeline = Pipeline(features, recipe, draft.band_means, shares)
    schedule = Schedule(
        settings, pipeline.corpus_frames, pipeline.frames_per_step, pipeline.steps_per_epoch
    )
    log.info(
        "Training %s (%s weights, %s) on %s, with %.1f minutes of audio and %d classes.",
        recipe.name,
        f"{design.members * sum(np.prod(v.shape) for v in members[0].trainable_weights):,}",
        policy,
        devices.description,
        pipeline.corpus_frames * features.front_end.hop_seconds / 60,
        len(draft.classes),
    )
    monitor = Monitor(team, schedule, validation, outs, run, started)
    if not schedule.finished(monitor.state):
        monitor.set_rates()
        dataset = pipeline.dataset(skip=monitor.state.step)
        try:
            team.fit(
                dataset, steps_per_epoch=1 << 30, shuffle=False, verbose=0, callbacks=[monitor]
            )
        except tf.errors.ResourceExhaustedError as error:
            raise SedError(
                f"out of memory or disk ({error.message.splitlines()[0]}); "
                "free some, or lower --batch_size, and run the command again"
            ) from None
        except (tf.errors.DataLossError, tf.errors.NotFoundError):
            for segment in features.segments("train"):
                list(features.blocks(*segment))  # This names the damaged shard.
            raise
    return monitor.state.standings, monitor.best_weights


def _stage(
    model: Model, features: Features, standing: Standing, weights: list[np.ndarray]
) -> Model:
    """Write a model's files apart, so that one that is already there stays usable meanwhile."""
    model.folder.mkdir(exist_ok=True)
    np.savez(model.folder / WEIGHTS, *weights)
    np.save(model.folder / FILTERBANK, features.filterbank())
    with folders.replacing(model.folder / HISTORY) as file:
        writer = csv.DictWriter(file, standing.history[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(standing.history)
    onnx_network.write(model)
    return model


def _calibrate(
    model: Model, validation: Validation, glance: Validation, standing: Standing, run: str
) -> Model:
    predict = onnx_network.predictor(model.graph(), cores())
    probabilities, rules = validation.predict(predict), model.rules[: len(validation.classes)]
    if model.recipe.training.tune:
        rules = tuning.choose_rules(model, validation, probabilities)
    f1 = micro_f1(validation.roll, validation.detections(probabilities, rules))
    min_bands, class_bands = glance.needed_bands(predict, rules) if f1 else (1, {})
    summary = {"run": run, "val_f1": f1, "best_step": standing.best_step, "halted": standing.halted}
    summary |= {key: standing.history[-1][key] for key in ("frames", "minutes")}
    log.info("Kept step %d, with a validation F1 of %.3f.", standing.best_step, f1)
    return dataclasses.replace(
        model,
        rules=rules + model.rules[len(rules) :],
        min_bands=min_bands,
        class_bands=class_bands,
        summary=summary,
    ).save()


def _publish(staged: Model, out: Path) -> Model:
    try:
        present = Model.load(out)
    except SedError:  # There is none, or a kill left it half replaced.
        pass
    else:
        if present.summary["val_f1"] and not staged.summary["val_f1"]:
            raise SedError(f"{out}: keeps its model, as the new one {_NOTHING}")
        (out / "previous").mkdir(exist_ok=True)
        for name in _MODEL_FILES:
            shutil.copyfile(out / name, out / "previous" / name)
        log.info("The model that was here is now in %s.", out / "previous")
    for name in _MODEL_FILES:
        (staged.folder / name).replace(out / name)
    shutil.rmtree(staged.folder)
    return dataclasses.replace(staged, folder=out)
