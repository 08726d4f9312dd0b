"""A table of events as arrays, so that a million take little time and memory."""

import csv
import dataclasses
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sed_tf import storage
from sed_tf.events import EventTable
from sed_tf.labels import LabelOptions, read_detections
from sed_tf.labels.formats.writers import HEADERS
from sed_tf.labels.tables import FORMULA
from sed_tf.labels.times import MAX_SECONDS

# `recording` and `label` are places in lists of names. `confidence` is NaN where none is given.
EVENT = np.dtype(
    [("recording", "i4"), ("label", "i4"), ("onset", "f8"), ("offset", "f8"), ("confidence", "f8")]
)
Events = NDArray[Any]
_BLOCK_ROWS = 500  # Larger blocks outlive the garbage collector's youngest generation, and slow it.


@dataclasses.dataclass(frozen=True)
class Columns:
    """`events` has the type `EVENT`. `names` includes the recordings that are listed as silent."""

    names: list[str]
    classes: list[str]
    events: Events


class _Numbers(dict[str, int]):
    """Numbers each text as it is first seen."""

    def __missing__(self, text: str) -> int:
        self[text] = len(self)
        return self[text]


def _from_table(table: EventTable) -> Columns:
    labels = _Numbers()
    rows = (
        (number, labels[label], onset, offset, np.nan if confidence is None else confidence)
        for number, events in enumerate(table.values())
        for onset, offset, label, confidence in events
    )
    events = np.fromiter(rows, EVENT)
    return Columns(list(table), list(labels), events)


def _block(rows: list[list[str]], names: _Numbers, labels: _Numbers) -> Events:
    numbers = [names[row[0]] for row in rows]
    filled = [any(row[1:]) for row in rows]
    events = np.empty(sum(filled), EVENT)
    if len(events):
        _, onset, offset, label, confidence, *_ = zip(
            *itertools.compress(rows, filled), strict=True
        )
        events["recording"] = list(itertools.compress(numbers, filled))
        events["label"] = list(map(labels.__getitem__, label))
        for field, texts in (("onset", onset), ("offset", offset), ("confidence", confidence)):
            events[field] = list(map(float, texts))
    return events


def _read_own(path: Path) -> Columns | None:
    """A TSV or CSV just as `detect` writes it, or None for anything else.

    The general reader takes about eight times as long, as it weighs what each cell could mean.
    """
    names, labels, blocks = _Numbers(), _Numbers(), [np.empty(0, EVENT)]
    with path.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
        header = file.readline(1000).rstrip("\r\n")
        separator = "\t" if "\t" in header else ","
        if tuple(header.split(separator)) not in HEADERS:
            return None
        rows = filter(None, csv.reader(file, delimiter=separator, strict=True))
        try:
            while block := list(itertools.islice(rows, _BLOCK_ROWS)):
                blocks.append(_block(block, names, labels))
        except (ValueError, csv.Error):
            return None
    events = np.concatenate(blocks)
    onset, offset = events["onset"], events["offset"]
    sound_times = np.all((onset >= 0) & (onset <= offset) & (offset < MAX_SECONDS))
    if not sound_times or not all(text and text == text.strip() for text in (*names, *labels)):
        return None
    return Columns(_unquoted(names, separator), _unquoted(labels, separator), events)


def _unquoted(texts: Iterable[str], separator: str) -> list[str]:
    return [t[1:] if separator == "," and t[0] == "'" and FORMULA.match(t) else t for t in texts]


def read_columns(source: Any, options: LabelOptions) -> Columns:
    """Read a detector's output: a path in any label format, or a Python object."""
    if options == LabelOptions() and hasattr(source, "is_file") and source.is_file():
        with storage.fetched(source) as local:
            if own := _read_own(local):
                return own
    return _from_table(read_detections(source, options))
