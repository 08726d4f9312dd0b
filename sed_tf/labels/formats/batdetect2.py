"""batdetect2's JSON: an object for a recording, or a list of them."""

from collections.abc import Iterable
from pathlib import Path

from sed_tf.events import Event
from sed_tf.labels.formats.json_rows import Json, laid_out_as
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import Sheet
from sed_tf.labels.text import NotLabels
from sed_tf.labels.times import parse_seconds

_OWN_WORDS = {"unknown": "?", "": "?", "not bat": "nocall"}


def is_batdetect2(item: Json) -> bool:
    """Whether an object is a recording's annotations."""
    return isinstance(item.get("annotation"), list) and "id" in item


def _add_call(sheet: Sheet, name: str, call: Json, expansion: float) -> None:
    where, label = f"{sheet.path}, {name}", str(call.get("class") or "")
    onset, offset = (
        parse_seconds(str(call[k]), where, expansion) for k in ("start_time", "end_time")
    )
    low, high = (float(call.get(k) or 0) / expansion for k in ("low_freq", "high_freq"))
    confidence = call.get("det_prob") if sheet.reading.detections else None
    event = Event(onset, offset, _OWN_WORDS.get(label.lower(), label), confidence)
    sheet.add(name, where, event, band=(low, high))


def read(path: Path, recordings: Iterable[Json], reading: Reading) -> Sheet:
    """Read calls, in the file's own time: slower than real time if it is time-expanded.

    The calls of a recording that is not marked as annotated say nothing of the time between them,
    and nothing at all if they are the detector's.
    """
    sheet, guesses = Sheet(path, reading), 0
    with laid_out_as("batdetect2", path):
        for item in recordings:
            name, expansion = str(item["id"]), float(item.get("time_exp") or 1)
            where = f"{path}, {name}"
            entry = sheet.mention(name, where)
            detected = any("det_prob" in call for call in item["annotation"])
            accepted = (detected and reading.use("confidence") == "detector") or reading.detections
            if not (item.get("annotated", True) or accepted) or item.get("issues"):
                entry.covered = ()
                reading.count(
                    "Recordings not marked as annotated, or marked as having issues", name
                )
                guesses += detected
                if (detected or item.get("issues")) and not reading.detections:
                    continue
            for call in item["annotation"]:
                _add_call(sheet, name, call, expansion)
    if guesses == len(sheet.entries) and not reading.detections:
        raise NotLabels(
            f"{path}: holds the detector's output, which is not marked as annotated; "
            "give --confidence=detector if every call in it is right"
        )
    sheet.named_after_recording = len(sheet.entries) == 1
    return sheet
