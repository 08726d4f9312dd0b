"""The learning curves."""

import csv
import math

from sed_tf.models.model import HISTORY, Model

_POINTS = 300
_COLUMNS = ("step", "loss", "val_loss", "val_f1")


def learning_curves(model: Model) -> dict[str, list[float | None]] | None:
    """Columns of the model's history, thinned, or None: a model detects without its history."""
    try:
        with (model.folder / HISTORY).open(newline="", encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        rows = [*rows[: -1 : math.ceil(len(rows) / _POINTS)], rows[-1]]
        columns = {key: [float(row[key]) for row in rows] for key in _COLUMNS}
    except (OSError, ValueError, LookupError, TypeError, csv.Error):
        return None
    return {
        key: [round(value, 5) if math.isfinite(value) else None for value in values]
        for key, values in columns.items()
    }
