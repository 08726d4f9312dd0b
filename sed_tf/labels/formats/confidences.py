"""Columns of confidences: an annotator's are soft targets, and a detector's are not."""

import functools
import re
from pathlib import Path

from sed_tf.errors import LabelError
from sed_tf.labels.annotation import ACTIVE_PROBABILITY
from sed_tf.labels.cells import Table, cell
from sed_tf.labels.formats.columns import Layout, chosen, unused
from sed_tf.labels.headings import heading
from sed_tf.labels.reading import Reading
from sed_tf.labels.times import number

_SCORES = {"confidence", "conf", "score", "logit"}
_PROBABILITIES = {"probability", "prob", "p", "likelihood"}
_ANNOTATORS = {"annotator", "annotators", "rater", "human", "soft", "agreement", "certainty"}
_DETECTORS = {"detector", "model", "birdnet", "det", "auto", "predicted", "prediction"}
_OUTPUT = re.compile("detect|predict|result|output|correct", re.IGNORECASE)  # In a file's name.


@functools.lru_cache(16384)
def value(text: str) -> float | None:
    """The number in a cell, with a percentage as a fraction."""
    return number(text.removesuffix("%").strip(), 0.01 if text.endswith("%") else 1.0)


def find(table: Table, at: Layout, reading: Reading) -> Layout:
    """The layout with its column of confidences, if it has one. An annotator's comes first."""
    found = []
    for column in unused(table, at, reading):
        words = heading(table.name(column)).words
        named = words & (_SCORES | _PROBABILITIES | {"soft", "agreement", "certainty"})
        if named and not words & {"min", "threshold"}:
            values = [value(text) for text in table.filled(column)]
            # A rating such as 1 to 3 is a verdict.
            rating = "certainty" in words and not all(0 <= (v or 0) <= 1 for v in values)
            if rating or column == chosen(table, reading, "verdict_column"):
                continue
            if None not in values:
                found.append(column)
            elif any(0 < (v or 0) < 1 for v in values):
                name, text = table.name(column), table.filled(column)[values.index(None)]
                raise LabelError(
                    f"{table.source}: the column {name!r} holds {text[:40]!r} among numbers; "
                    f"correct that cell, or give --ignore_columns={name!r} if every row is right"
                )
    found.sort(key=lambda column: not heading(table.name(column)).words & _ANNOTATORS)
    return at._replace(confidence=found[0]) if found else at


def _on_grid(table: Table, at: Layout) -> bool:
    """Whether the rows rate several classes in each whole second, as MAESTRO's do."""
    spans = [(number(cell(row, at.onset)), number(cell(row, at.second))) for _, row in table.top]
    seconds = all(a is not None and a.is_integer() and b == a + 1 for a, b in spans)
    segments = {(cell(row, at.file), cell(row, at.onset)) for _, row in table.top}
    return seconds and len(spans) >= 10 and len(segments) <= len(spans) / 2


def _whose(table: Table, at: Layout, reading: Reading, reviewed: bool, path: Path) -> str:
    """Whose the confidences are by the heading and the kind of table, or else "auto"."""
    words = heading(cell(table.header, at.confidence)).words
    # With no header, a number after the class is MAESTRO's soft label.
    maestro = not table.header and at.file is None and not at.by_detector
    if words & _ANNOTATORS or maestro:
        return "annotator"
    if reviewed or reading.detections or words & _DETECTORS:
        return "detector"
    if at.by_detector:
        return "auto" if _on_grid(table, at) else "detector"
    return "annotator" if words & _PROBABILITIES and not _OUTPUT.search(path.name) else "auto"


def is_soft(table: Table, at: Layout, reading: Reading, reviewed: bool, path: Path) -> bool:
    """Whether the confidences are annotators' probabilities. Doubt that matters is an error."""
    if at.confidence is None:
        return False
    name, whose = table.name(at.confidence), reading.use("confidence")
    if whose == "auto":
        whose = _whose(table, at, reading, reviewed, path)
    if whose == "detector":
        return False
    values = [value(text) or 0.0 for text in table.filled(at.confidence)]
    fractions = all(0 <= v <= 1 for v in values)
    if whose == "annotator" and not fractions:
        raise LabelError(
            f"{table.source}: the column {name!r} is not between 0 and 1; write annotators' "
            "probabilities as fractions, or give --confidence=detector if they are a detector's"
        )
    low = fractions and any(v < ACTIVE_PROBABILITY for v in values)
    rated = not fractions and "score" not in heading(name).words and len(values) > 1
    if whose == "auto" and (low or rated):
        other = "--confidence=annotator" if fractions else f"--verdict_column={name!r}"
        raise LabelError(
            f"{table.source}: the column {name!r} may be a detector's or an annotator's; give "
            f"--confidence=detector if every row is a true event, or {other} if low values mean "
            "that the sound is probably not there"
        )
    return bool(whose == "annotator")
