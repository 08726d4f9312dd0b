"""Each class's rating, its row of scores, and what other thresholds would give."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sed_tf.evaluation.curves import Curve
from sed_tf.inference.detector import Detector
from sed_tf.metrics.notes import MIN_CLASS_EVENTS
from sed_tf.metrics.text import cell

_GOOD, _POOR = 0.7, 0.3
_FEWEST_DETECTIONS = 5  # For a high precision to be believed.
_RATINGS = {
    "usable": ("Usable", f"Precision and recall are both {_GOOD:.0%} or more."),
    "incomplete": (
        "Misses many",
        f"Its detections are mostly right, but recall is under {_GOOD:.0%}.",
    ),
    "check": ("Check by ear", f"Precision is under {_GOOD:.0%}, so listen before you count."),
    "unusable": ("Not usable", f"Precision or recall is under {_POOR:.0%}."),
    "unrated": (
        "Too little data",
        f"Its scores may be far off: it has under {MIN_CLASS_EVENTS} events, its precision rests "
        "on very few detections, it lies in one recording, or it is hardly ever absent.",
    ),
}
_COLUMNS = {
    "Threshold": "The probability from which the class is detected.",
    "Precision": "The share of its detections that overlap a label of the class.",
    "Recall": "The share of its labelled events that a detection overlaps.",
    "False alarms/h": "Its wrong detections in an hour of this audio.",
}
_TIMED_COLUMNS = {
    "f1": ("Frame F1", "How well the detected time matches the labelled time."),
    "event_f1": ("Event F1", "Whether each event was found once, with its start and end in place."),
}
_CURVE_COLUMNS = ["Precision", "Recall", "False alarms/h", "Frame precision", "Frame recall"]


class Cell(NamedTuple):
    """A figure to sort by, as `text`, with the counts behind it as `detail`."""

    value: float | None
    text: str
    detail: str = ""


def _share(value: float | None, total: int | None = None, unit: str = "") -> Cell:
    if value is None:
        return Cell(None, "-")
    return Cell(value, f"{value:.0%}", f"{round(value * total)} of {total}{unit}" if total else "")


def _field_cells(figures: Mapping[str, Any], row: Mapping[str, Any]) -> list[Cell]:
    """Precision, recall and false alarms an hour: by detection, or by clip for a class with tags.

    `figures` is the class's `row` of scores, or a point on its curve.
    """
    hourly = figures["false_alarms_per_hour"]
    alarms = Cell(hourly, cell("false_alarms_per_hour", hourly))
    if _by_clip(row):
        precision = _share(figures["file_precision"])._replace(detail="by clip")
        return [precision, _share(figures["file_recall"], row["files"], " clips"), alarms]
    detections = figures["detections"]
    precision = _share(figures["detection_precision"] if detections else None, detections)
    return [precision, _share(figures["detection_recall"], row["events"]), alarms]


def _by_clip(row: Mapping[str, Any]) -> bool:
    return bool(row["tags"] and not row["events"])


def _caveat(row: Mapping[str, Any], known: bool, recordings: int) -> str:
    """Why a class's scores cannot be trusted, or nothing."""
    if not known:
        return "not in the model"
    if not row["events"] and not row["tags"]:
        return "no labels here"
    if row["notes"]:
        return ", ".join(row["notes"])
    if row["files"] == 1 < recordings:
        return "one recording"
    precise = (row["detection_precision"] or 0) >= _GOOD and row["detection_recall"] >= _POOR
    return "few detections" if precise and row["detections"] < _FEWEST_DETECTIONS else ""


def _rating(precision: float | None, recall: float | None) -> str:
    if min(precision or 0, recall or 0) < _POOR:
        return "unusable"
    if (precision or 0) < _GOOD:
        return "check"
    return "usable" if (recall or 0) >= _GOOD else "incomplete"


def _curve(curve: Curve, row: Mapping[str, Any]) -> dict[str, Any]:
    points = [dict(zip(curve, values, strict=True)) for values in zip(*curve.values(), strict=True)]
    cells = [_field_cells(point, row) for point in points]
    if not _by_clip(row):
        for own, point in zip(cells, points, strict=True):
            own += [_share(point["precision"]), _share(point["recall"])]

    def column(index: int) -> list[float | None]:
        return [value and round(value, 3) for value, _, _ in (own[index] for own in cells)]

    return {
        "threshold": curve["threshold"],
        "precision": column(0),
        "recall": column(1),
        "unit": "By clip" if _by_clip(row) else "By detection",
        "figures": [[figure[1:] for figure in own] for own in cells],
    }


def class_table(
    detector: Detector, scores: Mapping[str, Any], curves: Mapping[str, Curve]
) -> dict[str, Any]:
    """The `classes` of the page's data, and the `columns` and `ratings` that explain them."""
    timed = _TIMED_COLUMNS if scores["scored_by"] != "clip" else {}
    used, stored = (
        {name: rule.threshold for name, rule in zip(detector.classes, rules, strict=True)}
        for rules in (detector.rules, detector.model.rules)
    )

    def entry(name: str, row: Mapping[str, Any]) -> dict[str, Any]:
        field, threshold = _field_cells(row, row), used.get(name)
        caveat = _caveat(row, name in used, scores["recordings"])
        cells = [Cell(threshold, str(threshold or "-")), *field, *(_share(row[k]) for k in timed)]
        return {
            "name": name,
            "threshold": threshold,
            "stored_threshold": stored.get(name),
            "rating": "unrated"
            if caveat and name in used
            else _rating(*(c.value for c in field[:2])),
            "caveat": caveat,
            "cells": [figure._asdict() for figure in cells],
            "curve": _curve(curves[name], row) if name in curves else None,
        }

    columns = _COLUMNS | dict(timed.values())
    if not timed:
        columns["Precision"] = "Of the clips in which it is detected, the share with its tag."
        columns["Recall"] = "Of the clips with its tag, the share in which it is detected."
    return {
        "classes": [entry(name, row) for name, row in scores["classes"].items()],
        "columns": [{"name": name, "meaning": meaning} for name, meaning in columns.items()],
        "curve_columns": _CURVE_COLUMNS,
        "ratings": [
            {"key": key, "name": name, "meaning": meaning}
            for key, (name, meaning) in _RATINGS.items()
        ],
    }
