"""JAMS files, including Scaper's. Each namespace is a tier.

They are read as plain JSON, since the jams package brings pandas and refuses unknown namespaces.
"""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from sed_tf.errors import LabelError
from sed_tf.events import Event
from sed_tf.labels.annotation import is_likely
from sed_tf.labels.formats import tiers
from sed_tf.labels.formats.json_rows import Json, cell_text, laid_out_as
from sed_tf.labels.formats.tiers import Mark
from sed_tf.labels.names import listed
from sed_tf.labels.packed import PackedEvents
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import OWN, Sheet
from sed_tf.labels.times import parse_seconds

_AUTOMATIC = re.compile(r"auto|program|algorithm|machine|model|estimat", re.IGNORECASE)


def is_jams(item: Json) -> bool:
    """Whether an object is a JAMS document."""
    return {"annotations", "file_metadata"} <= set(item)


def _annotator(annotation: Json, position: int) -> list[str]:
    """The names that an annotation goes by: its annotator's, and its number."""
    given = (annotation.get("annotation_metadata") or {}).get("annotator") or {}
    return [*(str(given[key]) for key in ("name", "id") if key in given), str(position)]


def _probability(observation: Json, annotation: Json, reading: Reading) -> float | None:
    confidence = observation.get("confidence")
    if isinstance(confidence, bool) or not isinstance(confidence, int | float):
        return None
    source = (annotation.get("annotation_metadata") or {}).get("data_source") or ""
    whose = reading.use("confidence")
    soft = whose == "annotator" or (whose == "auto" and not _AUTOMATIC.search(source))
    return float(confidence) if reading.detections or (soft and 0 <= confidence < 1) else None


def _marks(annotation: Json, where: str, reading: Reading) -> list[Mark]:
    data: Any = annotation["data"]
    if isinstance(data, dict):  # Dense namespaces store a list for each field.
        data = [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]
    marks = []
    for observation in data:
        value = observation.get("value")
        if isinstance(value, dict):
            if value.get("role") == "background":
                continue
            value = value["label"]
        onset, length = (parse_seconds(str(observation[k]), where) for k in ("time", "duration"))
        probability = _probability(observation, annotation, reading)
        marks.append(
            Mark(where, Event(onset, round(onset + length, 9), cell_text(value), probability))
        )
    return marks


def read(path: Path, document: Json, reading: Reading) -> Sheet:
    """Read the chosen namespaces. Tags that span the whole recording say nothing of when."""
    sheet, wanted = Sheet(path, reading), reading.use("annotator")
    versions = defaultdict(list)
    with laid_out_as("JAMS", path):
        seconds = float(document["file_metadata"].get("duration") or 0)
        for position, annotation in enumerate(document["annotations"], 1):
            names = _annotator(annotation, position)
            if not wanted or wanted in names:
                marks = _marks(annotation, f"{path}, annotation {position}", reading)
                versions[str(annotation["namespace"])].append((names[0], annotation, marks))
        if not versions:
            whose = f" by --annotator={wanted}" if wanted else ""
            raise LabelError(f"{path}: has no annotation{whose}; give a file that has one")
        found = {name: items[0][2] for name, items in versions.items()}
        for name in (name for name in found if name in (reading.options.tier or found)):
            if len({tuple(mark.event for mark in marks) for *_, marks in versions[name]}) > 1:
                raise LabelError(
                    f"{path}: has {name} annotations that differ, by "
                    f"{listed(author for author, *_ in versions[name])}; choose with --annotator"
                )
            annotation = versions[name][0][1]
            start = float(annotation.get("time") or 0)
            length = float(annotation.get("duration") or 0)
            if length and (start or length < seconds):
                sheet.cover(OWN, str(path), start, start + length, exact=True)
    entry = sheet.mention(OWN, str(path))
    tiers.add(found, found, OWN, sheet)
    events = entry.events
    tag_spaces = all(name.startswith("tag_") for name in reading.options.tier or found)
    whole = all(event.onset == 0 and event.offset >= seconds > 0 for event in events)
    if tag_spaces and events and whole and not reading.detections:
        likely = [event.label for event in events if is_likely(event)]
        entry.events, entry.covered = PackedEvents(), ()
        sheet.tag(OWN, str(path), likely)
    return sheet
