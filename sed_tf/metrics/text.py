"""Scores as text for a terminal. F1, precision and recall are in percent; `-` is undefined."""

from collections.abc import Mapping, Sequence
from typing import Any

from sed_tf.metrics.scores import THESIS_KEYS

HEADLINES = {
    "f1_micro": "Frame F1, micro",
    "precision_micro": "  precision",
    "recall_micro": "  recall",
    "f1_macro": "Frame F1, macro",
    "f1_avg_frame": "Mean frame-wise F1",
    "f1_1sec": "One-second F1",
    "segment_f1_micro": "Segment F1, micro",
    "segment_f1_macro": "Segment F1, macro",
    "segment_error_rate": "Segment error rate",
    "event_f1_micro": "Event F1, micro",
    "event_f1_macro": "Event F1, macro",
    "event_error_rate": "Event error rate",
}
BY_DETECTION = {
    "detection_precision": "Precision by detection",
    "detection_recall": "Recall by detection",
}
BY_FILE = {
    "file_f1_micro": "F1 by file, micro",
    "file_precision": "  precision",
    "file_recall": "  recall",
    "file_f1_macro": "F1 by file, macro",
    "false_alarms_per_hour": "False alarms an hour",
}
FROM_PROBABILITIES = {
    "mean_average_precision": "Mean average precision",
    "psds1": "PSDS, scenario 1",
    "psds2": "PSDS, scenario 2",
}
CLASS_COLUMNS = {
    "events": "Events",
    "detections": "Detected",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "Frame F1",
    "segment_f1": "Segment F1",
    "event_f1": "Event F1",
}
_DETECTION_COLUMNS = {
    "detection_precision": "Detection precision",
    "detection_recall": "Detection recall",
}
_FILE_COLUMNS = {
    "files": "Files",
    "file_precision": "File precision",
    "file_recall": "File recall",
    "false_alarms_per_hour": "False alarms/h",
}
_COUNTS = ("events", "detections", "frames", "files", "false_alarms")
Row = list[str]


def format_scores(scores: Mapping[str, Any]) -> str:
    """The result of `score` as tables: headlines, notes, classes, contexts and polyphony."""
    background = _background(scores["background"]) if scores.get("background") else ""
    if background and not scores["recordings"]:
        return background
    timed = scores["scored_by"] != "clip"
    extra = {key: name for key, name in FROM_PROBABILITIES.items() if scores[key] is not None}
    rows = [["Score", "Value", "95% interval" * bool(scores["intervals"]), "All silent" * timed]]
    for key, name in (_headlines(scores) | extra).items():
        rows.append([name, *headline_cells(scores, key).values()])
    parts = [_table(rows), "\n".join(scores["notes"])]
    if timed:
        columns = CLASS_COLUMNS | ({"average_precision": "AP"} if extra else {})
        parts.append(_class_table(scores["classes"], columns))
    columns = (_DETECTION_COLUMNS if timed else {}) | _FILE_COLUMNS
    parts.append(_class_table(scores["classes"], columns))
    parts.append(background)
    if timed and scores["contexts"]:
        header = ["Context", *(HEADLINES[key] for key in THESIS_KEYS)]
        mean = _rows({"Mean over contexts": scores["context_mean"]}, THESIS_KEYS)
        parts.append(_table([header, *_rows(scores["contexts"], THESIS_KEYS), *mean]))
    levels = {str(row["level"]): row for row in scores["polyphony"]}
    header = ["Polyphony", "Frames", HEADLINES["f1_avg_frame"]]
    parts.append(_table([header, *_rows(levels, ["frames", "f1_avg_frame"])]))
    return "\n\n".join(filter(None, parts))


def format_comparison(comparison: Mapping[str, Any]) -> str:
    """The result of `sed_tf.compare` as tables: overall, and each class's main score."""
    scores = comparison["a"]
    columns = ["A", "B", "B - A", "95% interval", ""]
    overall = [
        [name, *_difference(key, comparison["overall"][key])]
        for key, name in _headlines(scores).items()
    ]
    key, title = ("file_f1", "F1 by file") if scores["scored_by"] == "clip" else ("f1", "Frame F1")
    by_class = [
        [
            name,
            *_difference(key, row[key]),
            ", ".join(scores["classes"].get(name, {}).get("notes", ())),
        ]
        for name, row in comparison["classes"].items()
    ]
    notes = dict.fromkeys([*scores["notes"], *comparison["b"]["notes"]])
    parts = [
        f"A: {comparison['models'][0]}\nB: {comparison['models'][1]}",
        _table([["Score", *columns], *overall]),
        "\n".join(["A star marks a difference whose interval leaves out 0.", *notes]),
        _table([[title, *columns, ""], *by_class]),
    ]
    return "\n\n".join(filter(None, parts))


def headline_cells(scores: Mapping[str, Any], key: str) -> dict[str, str]:
    """An overall score as text: its `value`, its `interval`, and that of a `silent` system."""
    return {
        "value": cell(key, scores[key]),
        "interval": " to ".join(cell(key, end) for end in scores["intervals"].get(key, ())),
        "silent": cell(key, scores["silent"][key]) if key in scores["silent"] else "",
    }


def cell(key: str, value: float | None, sign: str = "") -> str:
    """One score as text. With `sign="+"`, it has a sign even if it is positive."""
    if value is None:
        return "-"
    if key in _COUNTS:
        return str(value)
    if key.endswith("per_hour"):
        return f"{value:{sign}.1f}"
    if key.endswith("error_rate") or "psds" in key:
        return f"{value:{sign}.3f}"
    return f"{value:{sign}.1%}"


def _headlines(scores: Mapping[str, Any]) -> dict[str, str]:
    if scores["scored_by"] == "clip":
        return {key: name.replace("file", "clip") for key, name in BY_FILE.items()}
    return HEADLINES | BY_DETECTION | BY_FILE


def _difference(key: str, entry: Mapping[str, Any]) -> Row:
    ends = list(entry["interval"] or ())
    clear = bool(ends) and (ends[0] > 0 or ends[1] < 0)
    values = [cell(key, entry["a"]), cell(key, entry["b"]), cell(key, entry["difference"], "+")]
    return [*values, " to ".join(cell(key, end, "+") for end in ends), "*" * clear]


def _class_table(classes: Mapping[str, Any], columns: Mapping[str, str]) -> str:
    notes = [", ".join(row["notes"]) for row in classes.values()]
    rows = [[*row, note] for row, note in zip(_rows(classes, list(columns)), notes, strict=True)]
    return _table([["Class", *columns.values(), ""], *rows])


def _background(background: Mapping[str, Any]) -> str:
    keys = ["false_alarms", "false_alarms_per_hour"]
    firing = {name: row for name, row in background["classes"].items() if row["false_alarms"]}
    header = [f"Background, {background['seconds'] / 60:.1f} min", "False alarms", "An hour"]
    return _table([header, *_rows({"All classes": background}, keys), *_rows(firing, keys)])


def _rows(named: Mapping[str, Mapping[str, Any]], keys: Sequence[str]) -> list[Row]:
    return [[name or "(none)", *(cell(k, row[k]) for k in keys)] for name, row in named.items()]


def _table(rows: list[Row]) -> str:
    """Aligned columns, or nothing if there is only a header."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows)
    return "\n".join(line.rstrip() for line in lines) if len(rows) > 1 else ""
