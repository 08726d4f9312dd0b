"""Labels that are given as Python objects."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from sed_tf.errors import LabelError
from sed_tf.events import Event
from sed_tf.labels.annotation import WHOLE, Annotation, Labels
from sed_tf.labels.cells import Table
from sed_tf.labels.formats import json_rows
from sed_tf.labels.formats.writers import COLUMNS
from sed_tf.labels.label_text import split_classes
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import Sheet, Verdict
from sed_tf.labels.times import parse_seconds

NAME = Path("labels")  # Stands for the file in messages.


@runtime_checkable
class DataFrame(Protocol):
    """What is needed of a pandas data frame."""

    def to_dict(self, orient: Any) -> Any: ...
    def reset_index(self) -> Any: ...


def is_row(item: Any) -> bool:
    """Whether an item of a list is a table's row, rather than a source of labels."""
    if isinstance(item, Mapping):
        return "filename" in item or any(isinstance(v, int | float) for v in item.values())
    return isinstance(item, tuple | list) and bool(item) and not isinstance(item[0], tuple | list)


def as_table(given: Any, name: object = NAME) -> Table:
    """A table from a data frame, or rows that are dicts or (filename, onset, offset, label)."""
    if isinstance(given, DataFrame):
        named_index = any(getattr(given, "index").names)  # noqa: B009
        given = (given.reset_index() if named_index else given).to_dict("records")
    if not all(isinstance(row, Mapping | tuple | list) for row in given):
        raise LabelError(f"{name}: give each row as a dict, or as (filename, onset, offset, label)")
    rows = [
        dict(row) if isinstance(row, Mapping) else dict(zip(COLUMNS, row, strict=False))
        for row in given
    ]
    return json_rows.as_table(name, lambda: enumerate(rows, 1))


def read(given: Labels | Mapping[str, Any], reading: Reading) -> Sheet:
    """Read a mapping from each recording to its annotation, its events or its class names."""
    sheet = Sheet(NAME, reading, covers=())
    for key, value in (given.annotations if isinstance(given, Labels) else given).items():
        name, where = str(key), f"{NAME}[{str(key)!r}]"
        entry = sheet.mention(name, where)
        if isinstance(value, str):
            value = split_classes(value, reading.options.class_separator) or []
        if isinstance(value, Annotation):
            _add_annotation(sheet, name, where, value)
        elif not isinstance(value, Iterable) or isinstance(value, Mapping):
            raise LabelError(f"{where}: give a list of events or of classes, or an Annotation")
        elif (items := list(value)) and all(isinstance(item, str) for item in items):
            sheet.tag(name, where, items)
        else:
            entry.covered = (WHOLE,)
            for item in items:
                event = _event(item, where)
                soft = event.confidence is not None and reading.use("confidence") == "annotator"
                kept = soft or reading.detections
                sheet.add(name, where, event if kept else event._replace(confidence=None))
    if isinstance(given, Labels):
        for name, context in given.contexts.items():
            sheet.mention(name, str(NAME), context)
        for name, bands in given.bands.items():
            sheet.mention(name, str(NAME)).bands.update(bands)
    return sheet


def _event(item: Any, where: str) -> Event:
    try:
        onset, offset, label, confidence = Event(*item)
        confidence = None if confidence is None else float(confidence)
    except (TypeError, ValueError):
        raise LabelError(f"{where}: {item!r} is no event; give (onset, offset, label)") from None
    start = parse_seconds(str(onset), where)
    end = math.inf if offset == math.inf else parse_seconds(str(offset), where)
    return Event(start, end, "" if label is None else str(label), confidence)


def _add_annotation(sheet: Sheet, name: str, where: str, known: Annotation) -> None:
    kinds: dict[Verdict, Iterable[Any]] = {
        Verdict.ACCEPTED: known.events,
        Verdict.CHECKED: known.checked,
        Verdict.DOUBT: known.doubts,
        Verdict.TAG: known.tags,
        Verdict.TAGGED: known.tagged,
    }
    for verdict, items in kinds.items():
        for item in items:
            event = _event((*item, None) if len(item) == 2 else item, where)
            if not 0 <= (event.confidence or 0) <= 1:
                raise LabelError(f"{where}: the probability {event.confidence} is not from 0 to 1")
            sheet.add(name, where, event, verdict)
