"""Columns of confidences: an annotator's are soft targets, and a detector's are not."""

from sed_tf.errors import LabelError
from sed_tf.labels.annotation import ACTIVE_PROBABILITY
from sed_tf.labels.cells import Table
from sed_tf.labels.formats.columns import Layout, chosen, unused
from sed_tf.labels.headings import heading
from sed_tf.labels.reading import Reading
from sed_tf.labels.times import number

_SCORES = {"confidence", "conf", "score", "logit"}
_PROBABILITIES = {"probability", "prob", "p", "likelihood"}
_ANNOTATORS = {"annotator", "annotators", "rater", "human", "soft", "agreement", "certainty"}
_DETECTORS = {"detector", "model", "birdnet", "det", "auto", "predicted", "prediction"}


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
            if (
                None not in values
                and not rating
                and column != chosen(table, reading, "verdict_column")
            ):
                found.append(column)
    found.sort(key=lambda column: not heading(table.name(column)).words & _ANNOTATORS)
    return at._replace(confidence=found[0]) if found else at


def is_soft(table: Table, at: Layout, reading: Reading, reviewed: bool) -> bool:
    """Whether the confidences are annotators' probabilities. Doubt that matters is an error."""
    if at.confidence is None:
        return False
    name = table.name(at.confidence)
    words, whose = heading(name).words, reading.use("confidence")
    # With no header, a number after the class is MAESTRO's soft label.
    maestro = not table.header and at.file is None
    if whose == "auto":
        if words & _ANNOTATORS:
            whose = "annotator"
        elif (
            at.by_detector or reviewed or words & _DETECTORS or (reading.detections and not maestro)
        ):
            whose = "detector"
        elif words & _PROBABILITIES or maestro:
            whose = "annotator"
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
    rated = not fractions and "score" not in words and len(values) > 1
    if whose == "auto" and (low or rated):
        other = "--confidence=annotator" if fractions else f"--verdict_column={name!r}"
        raise LabelError(
            f"{table.source}: the column {name!r} may be a detector's or an annotator's; give "
            f"--confidence=detector if every row is a true event, or {other} if low values mean "
            "that the sound is probably not there"
        )
    return bool(whose == "annotator")
