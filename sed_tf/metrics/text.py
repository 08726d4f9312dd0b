"""Scores as text for a terminal. F1, precision and recall are in percent; `-` is undefined."""

from collections.abc import Sequence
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


def format_scores(scores: dict[str, Any]) -> str:
    """The result of `score` as tables: headlines, classes, contexts and polyphony."""
    extra = {key: name for key, name in FROM_PROBABILITIES.items() if scores[key] is not None}
    rows = [["Score", "Value", "95% interval" if scores["intervals"] else "", "All silent"]]
    for key, name in (HEADLINES | extra).items():
        interval = " to ".join(cell(key, end) for end in scores["intervals"].get(key, ()))
        silent = cell(key, scores["silent"][key]) if key in scores["silent"] else ""
        rows.append([name, cell(key, scores[key]), interval, silent])
    tables = [rows]

    columns = CLASS_COLUMNS | ({"average_precision": "AP"} if extra else {})
    tables.append([["Class", *columns.values()], *_rows(scores["classes"], list(columns))])
    if scores["contexts"]:
        header = ["Context", *(HEADLINES[key] for key in THESIS_KEYS)]
        mean = _rows({"Mean over contexts": scores["context_mean"]}, THESIS_KEYS)
        tables.append([header, *_rows(scores["contexts"], THESIS_KEYS), *mean])
    levels = {str(row["level"]): row for row in scores["polyphony"]}
    header = ["Polyphony", "Frames", HEADLINES["f1_avg_frame"]]
    tables.append([header, *_rows(levels, ["frames", "f1_avg_frame"])])
    return "\n\n".join(_table(table) for table in tables if len(table) > 1)


def _rows(named: dict[str, dict[str, Any]], keys: Sequence[str]) -> list[list[str]]:
    return [[name or "(none)", *(cell(k, row[k]) for k in keys)] for name, row in named.items()]


def cell(key: str, value: float | None) -> str:
    if value is None:
        return "-"
    if key in ("events", "detections", "frames"):
        return str(value)
    return f"{value:.3f}" if key.endswith("error_rate") or "psds" in key else f"{value:.1%}"


def _table(rows: list[list[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows)
    return "\n".join(line.rstrip() for line in lines)
