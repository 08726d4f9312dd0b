"""AviaNZ's .data files: metadata, then [start, end, low Hz, high Hz, labels] for each segment."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sed_tf.events import Event
from sed_tf.labels.formats.json_rows import laid_out_as
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import OWN, Sheet, Verdict
from sed_tf.labels.times import parse_seconds

_QUESTION_MARK = 50  # The certainty that AviaNZ shows as one, and gives unreviewed detections.


def is_avianz(first: Any) -> bool:
    """Whether the first item of a JSON list is AviaNZ's metadata or a segment."""
    if isinstance(first, dict):
        return "Duration" in first and ("Operator" in first or "Reviewer" in first)
    return isinstance(first, list) and len(first) == 5 and isinstance(first[4], list | str | int)


def _labels(given: Any) -> list[dict[str, Any]]:
    """A segment's labels as objects. Older files have names, with a question mark for doubt."""
    labels = given if isinstance(given, list) else [given]
    return [label if isinstance(label, dict) else {"species": label} for label in labels]


def read(path: Path, items: Iterable[Any], reading: Reading) -> Sheet:
    """Read segments. A file with a filter's detections says nothing of the time between them."""
    sheet = Sheet(path, reading)
    entry = sheet.mention(OWN, str(path))
    segments = (item for item in items if not isinstance(item, dict))
    with laid_out_as("AviaNZ", path):
        for position, (start, end, low, high, given) in enumerate(segments, 1):
            if start == -1:  # The metadata of older files.
                continue
            where = f"{path}, segment {position}"
            onset, offset = sorted(parse_seconds(str(time), where) for time in (start, end))
            # Older files give heights from 0 to 1, which AviaNZ takes as the full band.
            band = (min(low, high), max(low, high)) if max(low, high) > 1 else None
            for label in _labels(given) or [{"species": "Don't Know"}]:
                name = "?" if label["species"] in (None, "Don't Know") else str(label["species"])
                certainty = float(label.get("certainty", 100))
                automatic = label.get("filter") not in (None, "", "M")
                if automatic:
                    entry.covered = ()
                    sheet.reviewed = True
                doubtful = certainty in (0, _QUESTION_MARK) or (automatic and certainty < 100)
                probability = certainty / 100 if 0 <= certainty < 100 else None
                event = Event(onset, offset, name, probability)
                sheet.add(OWN, where, event, Verdict.DOUBT if doubtful else Verdict.ACCEPTED, band)
    return sheet
