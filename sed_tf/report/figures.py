"""The part of the page about the model: scores, curves and the course of training.

Users' names are values in lists, never keys: JavaScript reorders keys that look like numbers.
"""

import csv
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sed_tf.evaluation.predictions import Prediction
from sed_tf.evaluation.scoring import score_predictions
from sed_tf.inference.detector import Detector
from sed_tf.metrics import ScoreOptions, precision_recall_curves
from sed_tf.metrics.text import CLASS_COLUMNS, FROM_PROBABILITIES, HEADLINES, cell
from sed_tf.models.model import HISTORY, Model

_CURVE_POINTS, _HISTORY_POINTS, _MAX_CONTEXTS = 50, 300, 200


def scores(
    detector: Detector, predictions: Sequence[Prediction], options: ScoreOptions
) -> dict[str, Any]:
    """Scores, worded as `sed-tf evaluate` prints them."""
    found = score_predictions(detector, predictions, options)
    items, classes = [item.scored for item in predictions], detector.classes
    curves = precision_recall_curves(items, classes, detector.hop_seconds, _CURVE_POINTS)
    columns = CLASS_COLUMNS | {"average_precision": "AP"}
    contexts = sorted(found["contexts"].items(), key=lambda pair: pair[1]["f1_micro"] or 0)
    return {
        "headlines": [
            {
                "key": key,
                "name": name,
                "value": cell(key, found[key]),
                "interval": " to ".join(cell(key, end) for end in found["intervals"].get(key, ())),
                "silent": cell(key, found["silent"][key]) if key in found["silent"] else "",
            }
            for key, name in (HEADLINES | FROM_PROBABILITIES).items()
        ],
        "columns": list(columns.values()),
        "classes": [
            {
                "name": name,
                "known": name in classes,
                "cells": [[row[key], cell(key, row[key])] for key in columns],
                "point": [row["recall"], row["precision"]],
                "curve": {k: np.round(v, 3).tolist() for k, v in curves.get(name, {}).items()},
            }
            for name, row in found["classes"].items()
        ],
        "polyphony": found["polyphony"],
        "contexts": [[name, row["f1_micro"]] for name, row in contexts[:_MAX_CONTEXTS]],
        "all_contexts": len(contexts),
    }


def history(model: Model) -> dict[str, list[float | None]] | None:
    """Columns of the learning curves, or None: a model detects without its history."""
    try:
        with (model.folder / HISTORY).open(newline="", encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        rows = [*rows[: -1 : -(-len(rows) // _HISTORY_POINTS)], rows[-1]]
        keys = ("step", "loss", "val_loss", "val_f1")
        columns = {key: [float(row[key]) for row in rows] for key in keys}
    except (OSError, ValueError, LookupError, TypeError, csv.Error):
        return None
    return {
        key: [round(value, 5) if math.isfinite(value) else None for value in values]
        for key, values in columns.items()
    }
