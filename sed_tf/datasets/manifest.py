"""Recordings as the manifest's JSON holds them, in every format."""

import dataclasses
from typing import Any

from sed_tf import spans
from sed_tf.datasets.recordings import Parts, Recording
from sed_tf.events import Event
from sed_tf.labels.annotation import Annotation, Stretch

FORMAT_VERSION = 2
_FIELDS = [field.name for field in dataclasses.fields(Recording)]


def recording_entry(recording: Recording) -> dict[str, Any]:
    """A recording as values for JSON."""
    known = {kind: items for kind, items in vars(recording.annotation).items() if items}
    if "events" in known:
        known["events"] = [e[:3] if e.confidence is None else e for e in known["events"]]
    return {name: getattr(recording, name) for name in _FIELDS} | {"annotation": known}


def read_parts(entry: dict[str, list[list[float]]]) -> Parts:
    return {split: [(start, end) for start, end in times] for split, times in entry.items()}


def read_recording(entry: dict[str, Any], version: int) -> Recording:
    """The recording of a manifest's entry."""
    entry = dict(entry, parts=read_parts(entry["parts"]))
    if version == 1:
        # Its spans were checked for every class, and no other audio was used.
        checked = [(start, end) for start, end in entry.pop("spans")]
        entry["annotation"] = {"events": entry.pop("events"), "checked": checked}
        entry["parts"] = {s: spans.intersection(own, checked) for s, own in entry["parts"].items()}
    known = entry.pop("annotation")
    annotation = Annotation(
        events=[Event(*event) for event in known.get("events", ())],
        checked=[Stretch(*stretch) for stretch in known.get("checked", ())],
        doubts=[Stretch(*stretch) for stretch in known.get("doubts", ())],
        tags=[Stretch(*stretch) for stretch in known.get("tags", ())],
        tagged=[(start, end) for start, end in known.get("tagged", ())],
    )
    return Recording(annotation=annotation, **entry)
