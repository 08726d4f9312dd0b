"""Reading a detector's output, as events or as arrays, in which a million take little memory."""

import csv
import dataclasses
import itertools
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sed_tf import storage
from sed_tf.events import Event, EventTable
from sed_tf.labels.corpus import read_alone
from sed_tf.labels.formats.writers import HEADERS
from sed_tf.labels.label_text import class_name
from sed_tf.labels.names import is_audio_name
from sed_tf.labels.options import LabelOptions
from sed_tf.labels.reading import Reading
from sed_tf.labels.sources import LabelSources
from sed_tf.labels.spreadsheets import unguarded
from sed_tf.labels.text import MAX_BYTES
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


def _to_table(columns: Columns) -> EventTable:
    found: list[list[Event]] = [[] for _ in columns.names]
    rows = itertools.chain.from_iterable(
        columns.events[first : first + _BLOCK_ROWS].tolist()
        for first in range(0, len(columns.events), _BLOCK_ROWS)
    )
    for recording, label, onset, offset, confidence in rows:
        found[recording].append(Event(onset, offset, columns.classes[label], confidence))
    return {name: sorted(own) for name, own in sorted(zip(columns.names, found, strict=True))}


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
    plain = all(text and text == text.strip() for text in names) and all(
        text and text == class_name(text) for text in labels
    )
    if not (sound_times and plain and np.isfinite(events["confidence"]).all()):
        return None
    return Columns(list(map(unguarded, names)), list(map(unguarded, labels)), events)


def _own_table(source: Any, options: LabelOptions, limit: float = np.inf) -> Columns | None:
    """The source, if it is a table of `detect`'s of up to `limit` bytes, and no option applies."""
    path = storage.as_path(source) if isinstance(source, str) else source
    is_file = hasattr(path, "is_file") and path.is_file()
    if options != LabelOptions() or not is_file or path.stat().st_size > limit:
        return None
    with storage.fetched(path) as local:
        return _read_own(local)


def _read_any(source: LabelSources, options: LabelOptions) -> EventTable:
    labels = read_alone(source, Reading(options, detections=True))
    return {name: list(known.events) for name, known in labels.annotations.items()}


def read_detections(detections: LabelSources, options: LabelOptions = LabelOptions()) -> EventTable:
    """Read a detector's output in any label format, or as a Python object.

    Returns:
        Each recording's detections with their confidences. Overlaps are not joined, and rows that
        a reviewer rejected are left out.
    """
    own = _own_table(detections, options, MAX_BYTES)
    # Another name may be a comment or a total that someone added.
    if own and all(map(is_audio_name, own.names)):
        return _to_table(own)
    return _read_any(detections, options)


def read_columns(source: Any, options: LabelOptions) -> Columns:
    """As `read_detections`, but as arrays. A table of `detect`'s may then be of any size."""
    return _own_table(source, options) or _from_table(_read_any(source, options))
