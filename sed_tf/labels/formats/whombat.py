"""The Acoustic Objects Exchange Format, which Whombat exports.

It is read as plain JSON, since the soundevent package brings a geometry and array stack.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sed_tf.errors import LabelError
from sed_tf.events import Event
from sed_tf.labels.annotation import Band, Stretch
from sed_tf.labels.formats.json_rows import Json, laid_out_as
from sed_tf.labels.names import listed
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import Sheet, Verdict
from sed_tf.labels.text import NotLabels
from sed_tf.labels.times import parse_seconds
from sed_tf.spans import Span

_CLASS_KEYS = ("species", "scientific name", "dwc:scientificname", "class", "label")


def is_aoef(item: Json) -> bool:
    """Whether an object is an AOEF document."""
    return isinstance(item.get("data"), dict) and "collection_type" in item["data"]


def _points(coordinates: Any) -> Iterator[Any]:
    if isinstance(coordinates[0], list):
        for inner in coordinates:
            yield from _points(inner)
    else:
        yield coordinates


def _bounds(geometry: Json) -> tuple[Span, Band]:
    """The times and frequencies that a geometry spans. A band of zeros means none."""
    kind, given = geometry["type"], geometry["coordinates"]
    if kind == "TimeStamp":
        return (given, given), (0, 0)
    if kind == "TimeInterval":
        return (given[0], given[1]), (0, 0)
    points = [given[:2], given[2:]] if kind == "BoundingBox" else list(_points(given))
    times, frequencies = zip(*points, strict=True)
    return (min(times), max(times)), (min(frequencies), max(frequencies))


class _Collection:
    """A collection's objects by their ids, and the sheet that they are read into."""

    def __init__(self, data: Json, sheet: Sheet) -> None:
        self._data, self._sheet = data, sheet
        self._recordings, self._events, self._clips = (
            {item["uuid"]: item for item in self._all(kind)}
            for kind in ("recordings", "sound_events", "clips")
        )
        self._tags = {tag["id"]: tag for tag in self._all("tags")}
        self._timed = self._all("sound_event_annotations")
        self._key = self._class_key()
        self._states = {
            task["clip"]: {badge["state"] for badge in task.get("status_badges") or []}
            for task in self._all("tasks")
        }

    def _all(self, kind: str) -> list[Json]:
        return self._data.get(kind) or []

    def _class_key(self) -> str:
        """The key of the tags that hold the class."""
        tagged = self._timed or self._all("clip_annotations")
        found = sorted({self._tags[i]["key"] for item in tagged for i in item.get("tags") or []})
        given = self._sheet.reading.use("label_column")
        usual = [key for key in found if key.lower() in _CLASS_KEYS]
        keys = [key for key in found if key == given] if given else usual or found
        if found and len(keys) != 1:
            raise LabelError(
                f"{self._sheet.path}: its tags have the keys {listed(found, 30)}; "
                "choose the one that holds the class with --label_column=KEY"
            )
        return str(keys[0]) if keys else ""

    def _classes(self, item: Json) -> list[str]:
        tags = (self._tags[i] for i in item.get("tags") or [])
        return [str(tag["value"]) for tag in tags if tag["key"] == self._key]

    def _place(self, item: Json, span: Span) -> tuple[str, float, float, float]:
        """An object's recording, its span in the file's own time, and the time expansion."""
        recording = self._recordings[item["recording"]]
        expansion = float(recording.get("time_expansion") or 1)
        onset, offset = (parse_seconds(str(t), str(self._sheet.path), expansion) for t in span)
        return str(recording["path"]), onset, offset, expansion

    def read_clips(self) -> set[str]:
        """Mark finished clips as covered. Returns the annotations in rejected clips."""
        sheet, where = self._sheet, str(self._sheet.path)
        annotated = self._all("clip_annotations")
        for recording in self._recordings.values():
            entry = sheet.mention(str(recording["path"]), where)
            if self._clips:
                entry.covered = ()
        rejected: set[str] = set()
        for item in annotated:
            clip, states = self._clips[item["clip"]], self._states.get(item["clip"], set())
            name, onset, offset, _ = self._place(clip, (clip["start_time"], clip["end_time"]))
            finished = "tasks" not in self._data or states & {"completed", "verified"}
            if "rejected" in states:
                rejected.update(item.get("sound_events") or [])
            if "rejected" in states or not finished:
                sheet.reading.count("Clips not taken as complete, as unfinished or rejected", name)
            elif self._timed:
                sheet.cover(name, where, onset, offset, exact=True)
                for label in self._classes(item):
                    sheet.add(name, where, Event(onset, offset, label), Verdict.TAG)
            else:
                sheet.tag(name, where, self._classes(item), Stretch(onset, offset))
        return rejected

    def read_events(self, rejected: set[str]) -> None:
        """Add the sound events. One with no class is doubt, and so is one in a rejected clip."""
        for item in self._timed:
            sound = self._events[item["sound_event"]]
            span, (low, high) = _bounds(sound["geometry"])
            name, onset, offset, expansion = self._place(sound, span)
            where = f"{self._sheet.path}, annotation {item['uuid']}"
            for label in self._classes(item) or [self._sheet.reading.options.default_label or "?"]:
                event = Event(onset, offset, label + "?" * (item["uuid"] in rejected))
                self._sheet.add(name, where, event, band=(low / expansion, high / expansion))


def read(path: Path, document: Json, reading: Reading) -> Sheet:
    """Read an annotation set, annotation project or evaluation set."""
    data, sheet = document["data"], Sheet(path, reading)
    if data["collection_type"] not in ("annotation_set", "annotation_project", "evaluation_set"):
        raise NotLabels(f"{path}: holds a {data['collection_type']}; export an annotation project")
    with laid_out_as("Whombat", path):
        collection = _Collection(data, sheet)
        collection.read_events(collection.read_clips())
    return sheet
