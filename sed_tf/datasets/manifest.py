"""The JSON of the features' manifest, in every format."""

import dataclasses
import sys
from typing import Any

from sed_tf import spans
from sed_tf.audio.frontend import FrontEnd
from sed_tf.datasets.recordings import Parts, Recording
from sed_tf.events import Event
from sed_tf.labels.annotation import Annotation, Stretch
from sed_tf.labels.packed import PackedEvents

FORMAT_VERSION = 2
_FIELDS = [field.name for field in dataclasses.fields(Recording)]


def recording_entry(recording: Recording) -> dict[str, Any]:
    """A recording as values for JSON."""
    known = {kind: items for kind, items in vars(recording.annotation).items() if items}
    if "events" in known:
        known["events"] = [e[:3] if e.confidence is None else e for e in known["events"]]
    return {name: getattr(recording, name) for name in _FIELDS} | {"annotation": known}


def read_events(entry: dict[str, Any]) -> dict[str, Any]:
    """A JSON object hook that packs each recording's events as soon as they are parsed."""
    rows = entry.get("events")  # Elsewhere, this may be the name of a class or a recording.
    if rows and isinstance(rows, list) and isinstance(rows[0], list):
        entry["events"] = PackedEvents(Event(a, b, sys.intern(name), *p) for a, b, name, *p in rows)
    return entry


def _read_parts(entry: dict[str, list[list[float]]]) -> Parts:
    return {split: [(start, end) for start, end in times] for split, times in entry.items()}


def _read_recording(entry: dict[str, Any]) -> Recording:
    known = entry["annotation"]
    annotation = Annotation(
        events=known.get("events", []),
        checked=[Stretch(*stretch) for stretch in known.get("checked", ())],
        doubts=[Stretch(*stretch) for stretch in known.get("doubts", ())],
        tags=[Stretch(*stretch) for stretch in known.get("tags", ())],
        tagged=[(start, end) for start, end in known.get("tagged", ())],
    )
    converted: dict[str, Any] = {
        "annotation": annotation,
        "parts": _read_parts(entry["parts"]),
        "excerpt": tuple(entry.get("excerpt") or ()) or None,
        "bands": {name: tuple(band) for name, band in entry.get("bands", {}).items()},
    }
    return Recording(**entry | converted)


def _from_format_1(stored: dict[str, Any]) -> None:
    history = stored["split_history"] = stored.pop("dealt")
    for entry in stored["recordings"]:
        # It remembered a recording by a hash of its opening alone.
        history[entry["name"]] = entry["content_hash"], entry["parts"]
        # Its spans were checked for every class, and no other audio was used.
        checked = [(start, end) for start, end in entry.pop("spans")]
        entry["annotation"] = {"events": entry.pop("events"), "checked": checked}
        parts = _read_parts(entry["parts"])
        entry["parts"] = {split: spans.intersection(own, checked) for split, own in parts.items()}


def read_fields(stored: dict[str, Any]) -> dict[str, Any]:
    """The fields of `Features`, from a manifest of any format that `read_events` has seen."""
    if stored.pop("format_version") == 1:
        _from_format_1(stored)
    history = stored["split_history"].items()
    return stored | {
        "front_end": FrontEnd(**stored["front_end"]),
        "recordings": [_read_recording(entry) for entry in stored["recordings"]],
        "split_history": {name: (sound, _read_parts(parts)) for name, (sound, parts) in history},
    }
