"""Label Studio exports, as JSON or JSON-MIN."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from sed_tf.errors import LabelError
from sed_tf.events import Event
from sed_tf.labels.formats import verdicts
from sed_tf.labels.formats.json_rows import Json, laid_out_as
from sed_tf.labels.names import UPLOAD_PREFIX, is_audio_name, listed, parts
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import Sheet, Verdict
from sed_tf.labels.text import NotLabels
from sed_tf.labels.times import parse_seconds


class _Work(NamedTuple):
    """One person's annotation of a task: its regions, and its choices for the whole clip."""

    regions: list[tuple[Event, Verdict]]
    choices: list[str]
    author: str
    ground_truth: bool


def is_task(item: Json) -> bool:
    """Whether an object is one of Label Studio's tasks."""
    return (
        {"annotations", "data"} <= set(item)
        or {"annotation_id", "annotator"} <= set(item)
        or ("annotation_id" in item and "audio" in item)
    )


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
    return [{"completed_by": task.get("annotator"), "result": result, "brief": True}]


def _strings(value: Any) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value]) if item]


def _work(annotation: Json, where: str) -> _Work:
    # Notes and choices about a region repeat its times, so regions are gathered by time.
    labels: dict[tuple[float, float], list[str]] = defaultdict(list)
    judged, choices = {}, []
    for value in (result.get("value", {}) for result in annotation.get("result") or []):
        if "start" not in value:
            choices += _strings(value.get("choices"))
            continue
        onset, offset = (parse_seconds(str(value.get(k, "")), where) for k in ("start", "end"))
        labels[onset, offset] += _strings(value.get("labels"))
        for choice in map(verdicts.word, _strings(value.get("choices"))):
            if choice in verdicts.CLEAR:
                judged[onset, offset] = verdicts.CLEAR[choice]
    regions = [
        (Event(*span, label), judged.get(span, Verdict.ACCEPTED))
        for span, found in sorted(labels.items())
        for label in sorted(found) or [""]
    ]
    user = annotation.get("completed_by")
    author = str(user.get("id") if isinstance(user, dict) else user)
    return _Work(regions, sorted(choices), author, bool(annotation.get("ground_truth")))


def _agreed(works: list[_Work], where: str, timed: bool) -> _Work:
    """The annotation that is marked as ground truth, or else the one that all agree on."""
    first, *others = [work for work in works if work.ground_truth] or works
    if any(
        w.regions != first.regions or (not timed and w.choices != first.choices) for w in others
    ):
        raise LabelError(
            f"{where}: has {len(others) + 1} annotations that differ, by users "
            f"{listed(work.author for work in (first, *others))}; choose with --annotator=NUMBER, "
            "or mark one as ground truth"
        )
    return first


def read(path: Path, tasks: Iterable[Json], reading: Reading) -> Sheet:
    """Read the tasks that someone finished. In a project with no regions, choices are tags."""
    found: dict[str, tuple[str, list[_Work]]] = {}
    annotator, brief = reading.use("annotator"), False
    for position, task in enumerate(tasks, 1):
        with laid_out_as("Label Studio", f"{path}, task {position}"):
            where = f"{path}, task {task.get('id', position)}"
            annotations = _annotations(task)
            brief |= any("brief" in annotation for annotation in annotations)
            works = [_work(annotation, where) for annotation in annotations]
            if works or "data" in task or "audio" in task:
                kept = found.setdefault(_audio(task, where), (where, []))[1]
                kept += (work for work in works if annotator in ("", work.author))
    works = [work for _, kept in found.values() for work in kept]
    if not works:
        whose = f" by --annotator={annotator}" if annotator else ""
        raise LabelError(f"{path}: has no finished annotation{whose}; export labelled tasks")
    timed = any(work.regions for work in works)
    if brief and not timed:
        raise LabelError(f"{path}: has no regions; to use its choices as tags, export it as JSON")
    sheet, tagged = Sheet(path, reading), not timed and any(work.choices for work in works)
    for source, (where, kept) in found.items():
        name = source
        if "upload" in parts(source)[:-1]:
            name = UPLOAD_PREFIX.sub("", parts(source)[-1])
            name = parts(source)[-1] if name in sheet.entries else name
        entry = sheet.mention(name, where)
        entry.path = source
        if not kept:
            entry.covered = ()
            reading.count("Tasks left unlabelled, as they are unfinished or skipped", name)
            continue
        work = _agreed(kept, where, timed)
        for event, verdict in work.regions:
            sheet.add(name, where, event, verdict)
        if tagged:
            entry.covered = ()
            sheet.tag(name, where, work.choices)
    return sheet
