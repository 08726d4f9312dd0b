"""The thesis's protocol: folds by recording, restarts in each, the best chosen on validation."""

import contextlib
import dataclasses
import json
import logging
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sed_tf import storage
from sed_tf.datasets.features import Features
from sed_tf.datasets.folds import cross_validation_folds
from sed_tf.datasets.recordings import SPLITS
from sed_tf.encoders.stored import encoders_of
from sed_tf.errors import SettingError, StorageError
from sed_tf.evaluation.scoring import evaluate
from sed_tf.inference.detector import Detector
from sed_tf.labels.formats.writers import write_table
from sed_tf.labels.splits import read_folds
from sed_tf.models.model import Model
from sed_tf.models.recipe import Recipe
from sed_tf.settings import Settings, setting
from sed_tf.training.job import Job
from sed_tf.training.run import train_many

log = logging.getLogger(__name__)
SUMMARY, SCORES, DETECTIONS = "summary.json", "scores.json", "detections.tsv"
Scores = dict[str, Any]
_DEFAULT_FOLDS = 5


@dataclasses.dataclass(frozen=True)
class Protocol(Settings):
    """How the folds are made and run."""

    folds: int | None = setting(
        None, "Folds to make, balanced over contexts and classes. Default: 5.", low=2, high=100
    )
    fold_files: str | None = setting(
        None, "Your own folds: a TUT evaluation_setup folder, or a table of filename and fold."
    )
    fold_seed: int = setting(0, "Seeds the folds. Keep it fixed to compare systems.", low=0)
    restarts: int = setting(5, "Networks to train in each fold.", low=1, high=100)
    fold: int | None = setting(None, "Run only this fold, from 1, as one of several jobs.", low=1)
    side_by_side: bool | None = setting(
        None, "Train a fold's restarts together. By default, on a GPU."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.folds and self.fold_files:
            raise SettingError(
                f"folds={self.folds} has no effect, as fold_files={self.fold_files} gives the "
                "folds; drop it"
            )
        if self.side_by_side and self.restarts == 1:
            raise SettingError("side_by_side=True has no effect with restarts=1; drop it")


def make_folds(features: Features, protocol: Protocol) -> list[Features]:
    """The features under each fold's splits."""
    if not protocol.fold_files:
        count = protocol.folds or _DEFAULT_FOLDS
        return cross_validation_folds(features, count, protocol.fold_seed)
    names = [r.name for r in features.recordings if r.spans and not r.background]
    tables = read_folds(storage.as_path(protocol.fold_files), names)
    if protocol.fold_seed and all("val" in table.values() for table in tables):
        raise SettingError(
            f"fold_seed={protocol.fold_seed} has no effect, as {protocol.fold_files} gives every "
            "split; drop it"
        )
    return cross_validation_folds(features, tables, protocol.fold_seed)


def cross_validate(
    features: str | Path | Features,
    out: str | Path,
    preset: str | Recipe | None = None,
    protocol: Protocol = Protocol(),
    *,
    refit: Callable[[Features, Path], Features] | None = None,
    **settings: Any,
) -> Scores:
    """Run the folds that are not yet done, and summarise all that are.

    Args:
        out: The folder for each fold's models, scores and detections. Once all are done it also
            holds `summary.json`, and every out-of-fold detection in `detections.tsv`.
        refit: `data_prep.refit_front_end`, which gives a fold the front end that its own training
            audio calls for. It is needed if the features' hop or range was chosen from the audio.
        **settings: The other arguments of `train`, such as `network`.

    Returns:
        The folds that are done, and the `mean` and `deviation` of each test score over them.
    """
    job, corpus = Job.create(preset, **settings), Features.load(features)
    job.check_features(corpus)
    if corpus.front_end_measured and not refit:
        raise SettingError(
            f"{corpus.folder}: the front end was chosen from audio that some folds test on; "
            "give refit=data_prep.refit_front_end, or extract with its hop and range set"
        )
    if not corpus.labels_file and corpus.front_end.preset != "thesis":
        log.warning(
            "warning: %s does not record whether its front end was chosen from audio that some "
            "folds test on; extract it again to rule that out",
            corpus.folder,
        )
    folds, folder = make_folds(corpus, protocol), storage.local_path(out, "the folds' output")
    if protocol.fold and protocol.fold > len(folds):
        raise SettingError(f"fold={protocol.fold} is too high; give 1 to {len(folds)}")
    storage.own(folder, "crossval")
    method = job.identity, protocol.restarts, *(e.content_hash for e in encoders_of(corpus))
    runs = [storage.digest(*method, fold.identity(*SPLITS)) for fold in folds]
    for number, (fold, run) in enumerate(zip(folds, runs, strict=True), 1):
        place = folder / f"fold{number}"
        if protocol.fold in (None, number) and not _finished(place, run):
            with storage.claim(place, "fold"):
                own = refit(fold, place / "features") if refit else fold
                storage.write_json(
                    place / SCORES, _run_fold(own, place, job, protocol) | {"run": run}
                )
    # Other jobs may have finished their folds in the meantime.
    results = {n: _finished(folder / f"fold{n}", run) for n, run in enumerate(runs, 1)}
    scores = [result for result in results.values() if result]
    summary = {
        "preset": job.recipe.name,
        "features": str(corpus.folder.resolve()),
        "folds": len(folds),
        "folds_done": [number for number, result in results.items() if result],
        "mean": _over_folds(scores, statistics.fmean),
        "deviation": _over_folds(scores, lambda v: statistics.stdev(v) if v[1:] else None),
    }
    _write_results(folder, summary)
    return summary


def _finished(folder: Path, run: str) -> Scores | None:
    """A fold's scores, if this very run made them."""
    with contextlib.suppress(FileNotFoundError, ValueError):
        scores: Scores = json.loads((folder / SCORES).read_bytes())
        if scores["run"] == run and (folder / DETECTIONS).exists():
            return scores
    return None


def _run_fold(features: Features, out: Path, job: Job, protocol: Protocol) -> Scores:
    outs = [out / f"restart{number}" for number in range(1, protocol.restarts + 1)]
    together = protocol.side_by_side
    if together is None:
        from sed_tf.networks import backend

        together = backend.devices().gpu
    models: list[Model] = []
    for index, folders in enumerate([outs] if together else [[one] for one in outs]):
        log.info("%s:", ", ".join(f"{out.name}/{one.name}" for one in folders))
        seeded = job.with_settings(seed=job.recipe.training.seed + index)
        models += train_many(features, folders, seeded)
    best = max(models, key=lambda model: model.summary["val_f1"])
    detector = Detector(best)
    tested = [r for r in features.recordings if "test" in r.parts and not r.background]
    with storage.replacing(out / DETECTIONS) as file:
        write_table(
            file, ((r.name, detector.analyze_stored(features, r).events) for r in tested), "tsv"
        )
    return evaluate(best, features) | {
        "model": best.folder.name,
        "features": str(features.folder.resolve()),
        "restart_val_f1": [model.summary["val_f1"] for model in models],
        "splits": {recording.name: list(recording.parts) for recording in features.recordings},
    }


def _over_folds(folds: list[Any], statistic: Callable[[list[float]], float | None]) -> Any:
    """A statistic of every number that the folds' scores share a key for."""
    folds = [value for value in folds if value is not None]
    if folds and isinstance(folds[0], dict):
        keys = dict.fromkeys(key for fold in folds for key in fold)
        merged = {key: _over_folds([fold.get(key) for fold in folds], statistic) for key in keys}
        return {key: value for key, value in merged.items() if value not in (None, {})}
    return statistic(folds) if folds and isinstance(folds[0], float) else None


def _write_results(folder: Path, summary: Scores) -> None:
    """Write the summary and the joined detections if every fold is done, or else remove them."""
    if len(summary["folds_done"]) < summary["folds"]:
        for name in (SUMMARY, DETECTIONS):
            (folder / name).unlink(missing_ok=True)
        return
    # If another job holds the lock, it is writing the same.
    with contextlib.suppress(StorageError), storage.locked(folder / storage.LOCK, folder):
        with storage.replacing(folder / DETECTIONS, "wb") as file:
            for number in summary["folds_done"]:
                table = (folder / f"fold{number}" / DETECTIONS).read_bytes()
                file.write(table if number == 1 else table.partition(b"\n")[2])
        storage.write_json(folder / SUMMARY, summary)


def format_summary(summary: Scores) -> str:
    """The means and deviations of `cross_validate` as lines of text."""
    mean, deviation = summary["mean"], summary["deviation"]
    lines = [
        f"Test scores over {len(summary['folds_done'])} of {summary['folds']} folds (mean ± s.d.)"
    ]

    def add(title: str, means: Scores, deviations: Scores) -> None:
        for key, value in means.items():
            if isinstance(value, float) and key != "seconds":
                spread = f" ± {deviations[key]:.3f}" if key in deviations else ""
                lines.append(f"{title + key:40} {value:.3f}{spread}")

    add("", mean, deviation)
    if mean.get("contexts"):
        add("mean over contexts: ", mean["context_mean"], deviation.get("context_mean", {}))
    return "\n".join(lines)
