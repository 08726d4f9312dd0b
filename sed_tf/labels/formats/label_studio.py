"""Label Studio exports, as JSON or JSON-MIN."""

from collections import defaultdict
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from sed_tf.errors import SedError
from sed_tf.events import Event
from sed_tf.labels.names import UPLOAD_PREFIX, is_audio_name, listed, parts
from sed_tf.labels.options import LabelOptions
from sed_tf.labels.sheet import Sheet
from sed_tf.labels.tables import NotLabels
from sed_tf.labels.times import parse_seconds

Json = dict[str, Any]


def is_export(tasks: list[Json]) -> bool:
    """Whether the objects are Label Studio's tasks."""
    return any({"annotations", "data"} <= set(t) or "annotation_id" in t for t in tasks)


def _audio(task: Json, where: str) -> str:
    """The path of a task's recording, out of its URL."""
    data = task.get("data", task)
    for key, url in sorted(data.items(), key=lambda item: item[0] != "audio"):
        if isinstance(url, str):
            path = unquote(url.split("?d=")[-1].split("?")[0])
            if path and (key == "audio" or is_audio_name(path)):
                return path
    raise NotLabels(f"{where}: names no audio file; export an audio project")


def _annotations(task: Json) -> list[Json]:
    """Finished annotations. A JSON-MIN task is itself one, with each control's regions in it."""
    if "annotations" in task:
        return [a for a in task["annotations"] or [] if not a.get("was_cancelled")]
    if not task.get("annotation_id"):
        return []
    lists = [value for value in task.values() if isinstance(value, list)]
    result = [{"value": item} for items in lists for item in items if isinstance(item, dict)]
    return [{"completed_by": task.get("annotator"), "result": result}]


def _author(annotation: Json) -> str:
    user = annotation.get("completed_by")
    return str(user.get("id") if isinstance(user, dict) else user)


def _events(annotation: Json, where: str) -> list[Event]:
    # Notes and choices about a region repeat its times, so regions are gathered by time.
    regions: dict[tuple[float, float], list[str]] = defaultdict(list)
    for value in (result.get("value", {}) for result in annotation.get("result") or []):
        if "start" in value:
            onset, offset = (parse_seconds(str(value.get(k, "")), where) for k in ("start", "end"))
            labels = value.get("labels") or []
            regions[onset, offset] += map(str, labels if isinstance(labels, list) else [labels])
    return sorted(Event(*span, label) for span, found in regions.items() for label in found or [""])


def _agreed(annotations: list[Json], where: str) -> list[Event]:
    """The events of the annotation marked as ground truth, or else those that all agree on."""
    best = [a for a in annotations if a.get("ground_truth")] or annotations
    first, *others = (_events(annotation, where) for annotation in best)
    if any(other != first for other in others):
        raise SedError(
            f"{where}: has {len(best)} annotations that differ, by users "
            f"{listed(map(_author, best))}; choose with --annotator=NUMBER, or mark one as "
            "ground truth"
        )
    return first


def read(path: Path, tasks: list[Json], options: LabelOptions) -> Sheet:
    """Read the tasks that someone finished. The others were not labelled, so are left out."""
    sheet = Sheet(path, options)
    found: dict[str, tuple[str, list[Json]]] = {}
    where = str(path)
    try:
        for position, task in enumerate(tasks, 1):
            where = f"{path}, task {task.get('id', position)}"
            for annotation in _annotations(task):
                if options.annotator in ("", _author(annotation)):
                    found.setdefault(_audio(task, where), (where, []))[1].append(annotation)
        for source, (where, annotations) in found.items():
            name = source
            if "upload" in parts(source)[:-1]:
                name = UPLOAD_PREFIX.sub("", parts(source)[-1])
                name = parts(source)[-1] if name in sheet.events else name
            sheet.paths[name] = source
            sheet.mention(name, where)
            for event in _agreed(annotations, where):
                sheet.add(name, where, event)
    except (AttributeError, TypeError):
        raise SedError(f"{where}: is not laid out as Label Studio does; export it again") from None
    if not found:
        whose = f" by --annotator={options.annotator}" if options.annotator else ""
        raise SedError(f"{path}: has no finished annotation{whose}; export labelled tasks")
    tagged = [a for _, annotations in found.values() for a in annotations if a.get("result")]
    if tagged and not any(_events(annotation, where) for annotation in tagged):
        raise NotLabels(f"{path}: tags whole clips, with no times; label regions of the audio")
    return sheet
