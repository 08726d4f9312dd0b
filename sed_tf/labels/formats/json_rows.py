"""JSON Lines, or a JSON list, with an object for each event."""

import json
from pathlib import Path
from typing import Any

from sed_tf.labels.tables import NotLabels, Table

Objects = list[tuple[int, dict[str, Any]]]


def parse(path: Path, text: str) -> Objects:
    """The objects in a file, each with its line, or its place if they are in a list."""
    decoder = json.JSONDecoder()
    values: list[tuple[int, Any]] = []
    at, line = 0, 1
    try:
        while at < len(text):
            end = at + 1
            if not text[at].isspace():
                value, end = decoder.raw_decode(text, at)
                values += enumerate(value, 1) if isinstance(value, list) else [(line, value)]
            at, line = end, line + text.count("\n", at, end)
    except (ValueError, RecursionError) as error:
        line, cause = getattr(error, "lineno", line), getattr(error, "msg", "too deep or long")
        raise NotLabels(
            f"{path}, line {line}: is not valid JSON ({cause}); export it again"
        ) from None
    if not all(isinstance(value, dict) for _, value in values):
        raise NotLabels(f"{path}: holds neither Label Studio tasks nor events; export those")
    return values


def as_table(path: Path, objects: Objects) -> Table:
    """The objects as rows under their keys, so that they are read like any event table."""
    header = list(dict.fromkeys(key for _, item in objects for key in item))
    if not header or header == ["filename"]:
        header = ["filename", "onset", "offset", "event_label"]
    rows = [(line, [_text(item.get(key)) for key in header]) for line, item in objects]
    return Table(path, "\t", header, rows)


def _text(value: Any) -> str:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    return "" if value is None else str(value).strip()
