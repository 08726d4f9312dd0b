"""The thesis's protocol: folds by recording, restarts in each, the best chosen on validation."""

import contextlib
import dataclasses
import json
import logging
import statistics
from pathlib import Path
from typing import Any

from data_prep import splits
from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import SPLITS
from sed_tf.errors import SedError
from sed_tf.evaluation.scoring import evaluate
from sed_tf.labels.splits import read_folds
from sed_tf.models.recipe import Recipe
from sed_tf.settings import Settings, setting
from sed_tf.storage import folders
from sed_tf.training import run as training
from sed_tf.training.job import Job

log = logging.getLogger(__name__)
SUMMARY, SCORES = "summary.json", "scores.json"


@dataclasses.dataclass(frozen=True)
class Protocol(Settings):
    folds: int = setting(5, "Folds to make, balanced over contexts and classes.", low=2, high=100)
    fold_files: str | None = setting(
        None, "Your own folds: a TUT evaluation_setup folder, or a table of filename and fold."
    )
    fold_seed: int = setting(0, "Seeds the folds. Keep it fixed to compare systems.", low=0)
    restarts: int = setting(5, "Networks to train in each fold.", low=1, high=100)
    fold: int | None = setting(None, "Run only this fold, from 1, as one of several jobs.", low=1)
    side_by_side: bool | None = setting(
        None, "Train a fold's restarts together. By default, on a GPU."
    )


def make_folds(features: Features, protocol: Protocol) -> list[Features]:
    """The same shards under each fold's splits. With three or more, the next fold validates."""
    recordings, count = features.recordings, protocol.folds
    if protocol.fold_files:
        tables = read_folds(Path(protocol.fold_files), [recording.name for recording in recordings])
    else:
        groups = splits.units(recordings)
        if len(groups) < count:
            raise SedError(f"only {len(groups)} recordings or groups; add more, or lower --folds")
        chosen = splits.spread(groups, [1] * count, {}, protocol.fold_seed)
        home = {r.name: fold for group, fold in zip(groups, chosen, strict=True) for r in group}
        roles = {0: "test", 1: "val" if count > 2 else "train"}
        tables = [
            {name: roles.get((own - fold) % count, "train") for name, own in home.items()}
            for fold in range(count)
        ]
    return [
        dataclasses.replace(
            features,
            recordings=splits.assign(
                [r for r in recordings if r.name in table], table, {}, protocol.fold_seed
            ),
        )
        for table in tables
    ]


def _run_fold(features: Features, out: Path, job: Job, protocol: Protocol) -> dict[str, Any]:
    outs = [out / f"restart{number}" for number in range(1, protocol.restarts + 1)]
    together = protocol.side_by_side
    if together is None:
        from sed_tf.networks import backend

        together = backend.devices().gpu
    models = []
    for index, team in enumerate([outs] if together else [[one] for one in outs]):
        log.info("%s:", ", ".join(f"{out.name}/{one.name}" for one in team))
        seeded = job.with_settings(seed=job.recipe.training.seed + index)
        models += training.train_many(features, team, seeded)
    best = max(models, key=lambda model: model.summary["val_f1"])
    return evaluate(best.folder, features) | {
        "model": best.folder.name,
        "restart_val_f1": [model.summary["val_f1"] for model in models],
        "splits": {recording.name: list(recording.parts) for recording in features.recordings},
    }


def _over_folds(folds: list[Any], function: Any) -> Any:
    """A statistic of every number that the folds' scores share a key for."""
    folds = [value for value in folds if value is not None]
    if folds and isinstance(folds[0], dict):
        keys = dict.fromkeys(key for fold in folds for key in fold)
        merged = {key: _over_folds([fold.get(key) for fold in folds], function) for key in keys}
        return {key: value for key, value in merged.items() if value not in (None, {})}
    return function(folds) if folds and isinstance(folds[0], float) else None


def cross_validate(
    features: str | Path,
    out: str | Path,
    preset: str | Recipe | None = None,
    protocol: Protocol = Protocol(),
    **settings: Any,
) -> dict[str, Any]:
    """Run the folds that are not yet done, and summarise all that are."""
    job = Job.create(preset, **settings)
    corpus, out = Features.load(features), Path(out)
    job.check_features(corpus)
    folds = make_folds(corpus, protocol)
    if protocol.fold and protocol.fold > len(folds):
        raise SedError(
            f"--fold={protocol.fold}: there are {len(folds)} folds; give 1 to {len(folds)}"
        )
    if corpus.front_end.preset != "thesis":
        log.info(
            "Any hop or frequency range that sed-tf features chose by itself came from recordings "
            "that some folds test on; set them by flag there to keep the folds wholly unseen."
        )
    folders.own(out, "crossval")
    results = {}

    def finished(number: int, run: str) -> bool:
        with contextlib.suppress(FileNotFoundError, ValueError):
            if (scores := json.loads((out / f"fold{number}" / SCORES).read_bytes()))["run"] == run:
                results[number] = scores
        return number in results

    runs = [
        folders.digest(
            job.identity,
            protocol.restarts,
            fold.identity(*SPLITS),
        )
        for fold in folds
    ]
    for number, (fold, run) in enumerate(zip(folds, runs, strict=True), 1):
        if protocol.fold in (None, number) and not finished(number, run):
            with folders.claim(out / f"fold{number}", "fold"):
                scores = _run_fold(fold, out / f"fold{number}", job, protocol)
                folders.write_json(out / f"fold{number}" / SCORES, scores | {"run": run})
    # Other jobs may have finished their folds in the meantime.
    done = [number for number, run in enumerate(runs, 1) if finished(number, run)]
    scores_by_fold = [results[number] for number in done]
    summary = {
        "preset": job.recipe.name,
        "features": str(corpus.folder.resolve()),
        "folds": len(folds),
        "folds_done": done,
        "mean": _over_folds(scores_by_fold, statistics.fmean),
        "deviation": _over_folds(scores_by_fold, lambda v: statistics.stdev(v) if v[1:] else None),
    }
    if len(done) == len(folds):
        with contextlib.suppress(SedError), folders.locked(out / folders.LOCK, out):
            folders.write_json(out / SUMMARY, summary)
    else:
        (out / SUMMARY).unlink(missing_ok=True)
    return summary


def format_summary(summary: dict[str, Any]) -> str:
    mean, deviation = summary["mean"], summary["deviation"]
    lines = [
        f"Test scores over {len(summary['folds_done'])} of {summary['folds']} folds (mean ± s.d.)"
    ]

    def add(title: str, means: dict[str, Any], deviations: dict[str, Any]) -> None:
        for key, value in means.items():
            if isinstance(value, float) and key != "seconds":
                spread = f" ± {deviations[key]:.3f}" if key in deviations else ""
                lines.append(f"{title + key:40} {value:.3f}{spread}")

    add("", mean, deviation)
    if mean.get("contexts"):
        add("mean over contexts: ", mean["context_mean"], deviation.get("context_mean", {}))
    return "\n".join(lines)
