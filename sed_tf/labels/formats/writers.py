"""Detections as tables for a corpus, or as a file per recording for Audacity and Raven."""

import csv
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

from sed_tf.errors import SettingError
from sed_tf.events import Event
from sed_tf.labels.annotation import Annotation
from sed_tf.labels.tables import FORMULA

FORMATS = ("tsv", "csv", "jsonl", "audacity", "raven")
COLUMNS = ("filename", "onset", "offset", "event_label", "confidence")
_TABLES = {".tsv": "tsv", ".txt": "tsv", ".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_ENDINGS = {"audacity": ".detections.txt", "raven": ".detections.selections.txt"}
_RAVEN = (
    "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"
    "\tConfidence\tAnnotation\n"
)


def format_for(path: Path) -> str:
    """The table format that a file's extension asks for."""
    if path.suffix.lower() not in _TABLES:
        raise SettingError(
            f"{path}: the extension names no format; end it in .tsv, .csv or .jsonl, "
            "or give --format"
        )
    return _TABLES[path.suffix.lower()]


def detection_name(name: str, format: str) -> str:
    """The file for one recording's detections. It keeps the extension, so no two collide."""
    return name + _ENDINGS[format]


def _cells(event: Event) -> list[str]:
    confidence = "" if event.confidence is None else f"{event.confidence:.3f}"
    return [f"{event.onset:.6f}", f"{event.offset:.6f}", event.label, confidence]


def _rows(recordings: Iterable[tuple[str, Iterable[Event]]]) -> Iterator[list[str]]:
    for name, events in recordings:
        empty = True
        for event in events:
            empty = False
            yield [name, *_cells(event)]
        if empty:
            yield [name, "", "", "", ""]


def write_table(
    stream: IO[str],
    recordings: Iterable[tuple[str, Iterable[Event]]],
    format: str,
    confidence: bool = True,
) -> None:
    """Write tsv, csv or jsonl as the events come. A recording with none gets its name alone."""
    header = COLUMNS if confidence else COLUMNS[:-1]
    if format == "jsonl":
        for row in _rows(recordings):
            item = {
                key: text if key in ("filename", "event_label") else float(text)
                for key, text in zip(header, row, strict=False)
                if text
            }
            stream.write(json.dumps(item, ensure_ascii=False) + "\n")
        return
    writer = csv.writer(stream, delimiter={"tsv": "\t", "csv": ","}[format], lineterminator="\n")
    writer.writerow(header)
    for row in _rows(recordings):
        if format == "csv":
            row = ["'" + text if FORMULA.match(text) else text for text in row]
        writer.writerow(row[: len(header)])


def write_tags(stream: IO[str], recordings: Iterable[tuple[str, Iterable[str]]]) -> None:
    """Write each recording's classes as DCASE's weak TSV."""
    writer = csv.writer(stream, delimiter="\t", lineterminator="\n")
    writer.writerow(("filename", "event_labels"))
    writer.writerows((name, ",".join(sorted(classes))) for name, classes in recordings)


def write_annotations(stream: IO[str], recordings: Iterable[tuple[str, Annotation]]) -> None:
    """Write all that is known as a TSV of verdicts, which reads back the same.

    Empty times mean the whole recording, and an empty class means every class.
    """
    writer = csv.writer(stream, delimiter="\t", lineterminator="\n")
    writer.writerow((*COLUMNS[:-1], "verdict", "annotator_probability"))
    for name, known in recordings:
        rows: list[tuple[float, float, str | None, str, float | None]] = [
            *((*stretch, "checked", None) for stretch in known.checked),
            *((*span, None, "tagged", None) for span in known.tagged),
            *((*stretch, "tag", None) for stretch in known.tags),
            *((*stretch, "doubt", None) for stretch in known.doubts),
            *((*event[:3], "accepted", event.confidence) for event in known.events),
        ]
        for onset, offset, *rest in rows:
            whole = onset == 0 and offset == math.inf
            writer.writerow(
                (name, *(("", "") if whole else (f"{onset:.6f}", f"{offset:.6f}")), *rest)
            )


def write_recording(
    stream: IO[str],
    events: Iterable[Event],
    format: str,
    max_hz: float,
    bands: Mapping[str, Sequence[float]] = {},
) -> None:
    """Write an Audacity label track or a Raven table.

    A Raven box spans its class's `bands`, or else all frequencies, and ends at `max_hz` at most.
    """
    if format == "raven":
        stream.write(_RAVEN)
    for count, (onset, offset, label, confidence) in enumerate(map(_cells, events), 1):
        if format == "raven":
            low, high = bands.get(label, (0, max_hz))
            low, high = low if low < max_hz else 0, min(high, max_hz)
            box = f"{count}\tSpectrogram 1\t1\t{onset}\t{offset}\t{low:.1f}\t{high:.1f}"
            stream.write(f"{box}\t{confidence}\t{label}\n")
        else:
            stream.write(f"{onset}\t{offset}\t{label}\n")


def is_detections(path: Path) -> bool:
    """Whether a file has the name or the exact columns that these writers give detections."""
    if not path.is_file():
        return False
    if path.name.endswith(tuple(_ENDINGS.values())):
        return True
    with path.open("rb") as file:
        line = file.readline(65536).rstrip(b"\r\n")
        if not line.startswith(b'{"filename": '):
            return line in (separator.join(COLUMNS).encode() for separator in "\t,")
        # Recordings with no events do not show the columns, so look at the first that has one.
        while line and b'", "' not in line:
            line = file.readline(65536)
    try:
        return not line or tuple(json.loads(line)) == COLUMNS
    except (ValueError, TypeError, RecursionError):
        return False
