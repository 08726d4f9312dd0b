"""Finished runs, whether single models or cross-validations, in one form."""

import csv
import dataclasses
import json
import statistics
from pathlib import Path
from typing import Any

from sed_tf import SettingError, evaluate
from sed_tf.datasets.features import Features
from sed_tf.models.model import HISTORY, Model
from sed_tf.training.crossval import SCORES, SUMMARY


@dataclasses.dataclass(frozen=True)
class Run:
    """`folds` holds test scores. `model` and `features` are those of the first fold.

    `tested` names each fold's test recordings.
    """

    name: str
    folds: list[dict[str, Any]]
    model: Model
    features: Features
    tested: list[list[str]]

    @classmethod
    def load(cls, argument: str, features: str | None) -> "Run":
        """From `FOLDER` or `NAME=FOLDER`."""
        name, _, place = argument.rpartition("=")
        folder = Path(place)
        if (folder / SUMMARY).exists():
            summary = json.loads((folder / SUMMARY).read_bytes())
            numbers = summary["folds_done"]
            folds = [json.loads((folder / f"fold{n}" / SCORES).read_bytes()) for n in numbers]
            model = Model.load(folder / "fold1" / folds[0]["model"])
            corpus = Features.load(features or folds[0].get("features", summary["features"]))
            tested = [r for r in corpus.recordings if folds[0]["splits"].get(r.name) == ["test"]]
            recordings = [dataclasses.replace(r, parts={"test": r.spans}) for r in tested]
            corpus = dataclasses.replace(corpus, recordings=recordings)
            splits = [fold["splits"] for fold in folds]
        else:
            model = Model.load(folder)
            if not features:
                raise SettingError(f"{folder}: a single model needs --features to be scored on")
            corpus = Features.load(features)
            folds = [evaluate(folder, corpus)]
            splits = [{recording.name: recording.parts for recording in corpus.recordings}]
        title = model.recipe.name.removeprefix("thesis_").replace("_", "+")
        return cls(
            name or (title.upper() if "thesis" in model.recipe.name else title),
            folds,
            model,
            corpus,
            sorted(sorted(name for name in fold if "test" in fold[name]) for fold in splits),
        )

    def mean(self, *keys: str) -> float | None:
        """A score's mean over the folds that have it."""
        values: list[float] = []
        for value in self.folds:
            for key in keys:
                value = (value or {}).get(key)  # type: ignore[assignment]
            values += [value] if isinstance(value, float) else []
        return statistics.fmean(values) if values else None

    def by_polyphony(self) -> dict[int, float]:
        """Mean frame-wise F1 at each level that has a hundred frames."""
        rows = [row for fold in self.folds for row in fold["polyphony"]]
        found = {}
        for level in sorted({row["level"] for row in rows} - {0}):
            pairs = [(row["f1_avg_frame"], row["frames"]) for row in rows if row["level"] == level]
            if sum(frames for _, frames in pairs) >= 100:
                found[level] = statistics.fmean(*zip(*pairs, strict=True))
        return found


def history(model: Model, *columns: str) -> list[list[float]]:
    with (model.folder / HISTORY).open() as file:
        rows = list(csv.DictReader(file))
    return [[float(row[column]) for row in rows] for column in columns]
