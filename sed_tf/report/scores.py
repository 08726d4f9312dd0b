"""The page's scores, which are those of `sed-tf evaluate`, with what each means.

Users' names are values in lists, never keys: JavaScript reorders keys that look like numbers.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from sed_tf.evaluation.curves import curves
from sed_tf.evaluation.predictions import Prediction
from sed_tf.evaluation.scoring import score_predictions
from sed_tf.inference.detector import Detector
from sed_tf.metrics import ScoreOptions
from sed_tf.metrics.text import BY_DETECTION, BY_FILE, FROM_PROBABILITIES, HEADLINES, headline_cells
from sed_tf.report.class_table import class_table

_MAX_CONTEXTS = 200
_MEANINGS = {
    "f1_micro": "How well the detected time matches the labelled time.",
    "precision_micro": "The share of the detected time that is labelled.",
    "recall_micro": "The share of the labelled time that is detected.",
    "f1_avg_frame": "The thesis's score. Silent frames count as right, so it flatters.",
    "f1_1sec": "The same, in blocks of one second.",
    "segment_f1_micro": "Whether each segment, by default of a second, has the right classes.",
    "segment_error_rate": "Wrong, missing and extra classes for each labelled one. 0 is best.",
    "event_f1_micro": "Whether each event was found once, with its start and end in place.",
    "event_error_rate": "Wrong, missing and extra events for each labelled one. 0 is best.",
    "detection_precision": "The share of detections that are right.",
    "detection_recall": "The share of labelled events that were found.",
    "file_f1_micro": "Whether each recording has the right classes, at any time.",
    "file_precision": "The share of a recording's detected classes that it holds.",
    "file_recall": "The share of a recording's classes that were found.",
    "false_alarms_per_hour": "Wrong detections in an hour of this audio, of all classes.",
    "mean_average_precision": "How well probabilities rank frames, whatever the threshold.",
    "psds1": "DCASE's score over all thresholds, strict about timing. 1 is best.",
    "psds2": "The same, lenient about timing and strict about confused classes.",
}
# The terminal indents these under their F1.
_FULL_NAMES = {
    "precision_micro": "Frame precision",
    "recall_micro": "Frame recall",
    "file_precision": "Precision by file",
    "file_recall": "Recall by file",
}
_TILES = {
    "f1_micro": "Frame F1",
    "detection_precision": "Precision by detection",
    "detection_recall": "Recall by detection",
}
_CLIP_TILES = {
    "file_f1_micro": "F1 by clip",
    "file_precision": "Precision by clip",
    "file_recall": "Recall by clip",
}


def score_data(
    detector: Detector, predictions: Sequence[Prediction], options: ScoreOptions
) -> dict[str, Any]:
    """The scores' part of the page's data."""
    scores = score_predictions(detector, list(predictions), options)
    timed = scores["scored_by"] != "clip"
    contexts = sorted(scores["contexts"].items(), key=lambda pair: pair[1]["f1_micro"] or 0)
    return {
        # The page has its own, louder note on audio that the model has heard.
        "notes": [note for note in scores["notes"] if "not test scores" not in note],
        "headlines": _headlines(scores, timed),
        **class_table(detector, scores, curves(detector, predictions)),
        "polyphony": scores["polyphony"],
        "contexts": [[name, row["f1_micro"]] for name, row in contexts[: _MAX_CONTEXTS * timed]],
        "all_contexts": len(contexts),
    }


def _headlines(scores: Mapping[str, Any], timed: bool) -> list[dict[str, Any]]:
    names = HEADLINES | BY_DETECTION | BY_FILE | FROM_PROBABILITIES if timed else BY_FILE
    names = {key: _FULL_NAMES.get(key, name) for key, name in names.items()}
    return [
        {
            "key": key,
            "name": name if timed else name.replace("file", "clip"),
            "tile": (_TILES if timed else _CLIP_TILES).get(key),
            "meaning": _MEANINGS.get(key, ""),
            **headline_cells(scores, key),
        }
        for key, name in names.items()
    ]
