"""Precision against recall as a class's threshold moves, with the rest of its rule applied."""

import dataclasses
from collections.abc import Sequence

from sed_tf.evaluation.counting import RuleCounter, labelled_with_probabilities
from sed_tf.evaluation.predictions import Prediction
from sed_tf.inference.detector import Detector
from sed_tf.models.decoding import Rule

Curve = dict[str, list[float | None]]


def curves(
    detector: Detector, predictions: Sequence[Prediction], points: int = 50
) -> dict[str, Curve]:
    """What `evaluate` would give at about `points` rising thresholds, including the detector's.

    Each class that has events or tags gets parallel lists: `threshold`; `precision` and `recall`
    by frame; `detections`, of which `correct`; events `found`; `detection_precision` and
    `detection_recall`; `file_precision` and `file_recall`; and `false_alarms_per_hour`. A value
    is None where it is undefined, as precision is when nothing is detected.
    """
    items = [p.scored for p in predictions if not p.segment.recording.background]
    if not items:
        return {}
    labelled = labelled_with_probabilities(items, detector.classes, detector.hop_seconds)
    found = {}
    for column, (name, rule) in enumerate(zip(detector.classes, detector.rules, strict=True)):
        if labelled.files.present[:, column].any():
            counter = RuleCounter(labelled, column, rule.smooth_frames)
            thresholds = sorted({*counter.thresholds(points), rule.threshold})
            rows = [_point(counter, dataclasses.replace(rule, threshold=t)) for t in thresholds]
            found[name] = {key: [row[key] for row in rows] for key in rows[0]}
    return found


def _point(counter: RuleCounter, rule: Rule) -> dict[str, float | None]:
    detections, hours = counter.detections(rule), counter.known_seconds / 3600
    point: dict[str, float | None] = {
        "threshold": rule.threshold,
        "detections": detections.detected,
        "correct": detections.correct,
        "found": detections.found,
        "false_alarms_per_hour": counter.false_alarms(rule) / hours if hours > 0 else None,
    }
    units = {"": counter.frames(rule), "detection_": detections, "file_": counter.files(rule)}
    for prefix, hits in units.items():
        point[f"{prefix}precision"] = hits.precision if hits.detected and hits.wanted else None
        point[f"{prefix}recall"] = hits.recall if hits.wanted else None
    return point
