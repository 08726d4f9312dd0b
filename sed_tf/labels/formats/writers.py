"""Detections as tables for a corpus, or as a file per recording for Audacity and Raven."""

import itertools
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from sed_tf.errors import SettingError
from sed_tf.events import Event
from sed_tf.labels.annotation import Annotation
from sed_tf.labels.spreadsheets import guarded, write_rows

FORMATS = ("tsv", "csv", "jsonl", "audacity", "raven")
COLUMNS = ("filename", "onset", "offset", "event_label", "confidence")
CLOCK_COLUMNS = ("clock_onset", "clock_offset")
HEADERS = COLUMNS, (*COLUMNS, *CLOCK_COLUMNS)
_TEXT_COLUMNS = ("filename", "event_label", *CLOCK_COLUMNS)
_TABLES = {".tsv": "tsv", ".txt": "tsv", ".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_ENDINGS = {"audacity": ".detections.txt", "raven": ".detections.selections.txt"}
_RAVEN = (
    "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"
    "\tConfidence\tAnnotation"
)
RAVEN_NAME_COLUMN = "Recording"
_RAVEN_FILES = f"\tBegin Path\tFile Offset (s)\t{RAVEN_NAME_COLUMN}"
_RAVEN_CLOCK = "\tClock Onset\tClock Offset"
_RAVEN_BREAKS = str.maketrans("\t\r\n", "   ")  # Raven has no quoting.
Bands = Mapping[str, Sequence[float]]  # By class, the lowest and highest frequency in Hz.
ClockText = Callable[[Event], list[str]]  # An event's onset and offset on a clock.


class Sound(NamedTuple):
    """A recording in a Raven table for several. Its boxes end at `max_hz` at most."""

    name: str
    path: str
    channel: int
    seconds: float
    max_hz: float
    events: Iterable[Event]
    clock: ClockText | None


def format_for(path: Path) -> str:
    """The table format that a file's extension asks for."""
    if path.name.lower().endswith(".selections.txt"):
        return "raven"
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


def _clock_cells(event: Event, clock: ClockText | None) -> list[str]:
    return clock(event) if clock else []


def _rows(
    recordings: Iterable[tuple[str, Iterable[Event]]], clocks: Callable[[str], ClockText] | None
) -> Iterator[list[str]]:
    for name, events in recordings:
        empty, clock = True, clocks(name) if clocks else None
        for event in events:
            empty = False
            yield [name, *_cells(event), *_clock_cells(event, clock)]
        if empty:
            yield [name, *[""] * 6]


def write_table(
    stream: IO[str],
    recordings: Iterable[tuple[str, Iterable[Event]]],
    format: str,
    confidence: bool = True,
    clocks: Callable[[str], ClockText] | None = None,
) -> None:
    """Write tsv, csv or jsonl as the events come. A recording with none gets its name alone.

    `clocks` gives each recording's clock by its name, for two more columns after the confidence.
    """
    header = HEADERS[1] if clocks else COLUMNS if confidence else COLUMNS[:-1]
    if format == "jsonl":
        for row in _rows(recordings, clocks):
            item = {
                key: text if key in _TEXT_COLUMNS else float(text)
                for key, text in zip(header, row, strict=False)
                if text
            }
            stream.write(json.dumps(item, ensure_ascii=False) + "\n")
        return
    rows = (row[: len(header)] for row in _rows(recordings, clocks))
    write_rows(stream, itertools.chain([header], rows), {"tsv": "\t", "csv": ","}[format])


def write_tags(stream: IO[str], recordings: Iterable[tuple[str, Iterable[str]]]) -> None:
    """Write each recording's classes as DCASE's weak TSV."""
    write_rows(stream, [("filename", "event_labels")])
    write_rows(stream, ((name, ",".join(sorted(classes))) for name, classes in recordings))


def write_annotations(stream: IO[str], recordings: Iterable[tuple[str, Annotation]]) -> None:
    """Write all that is known as a TSV of verdicts, which reads back the same.

    Empty times mean the whole recording, and an empty class means every class.
    """
    write_rows(stream, [(*COLUMNS[:-1], "verdict", "annotator_probability")])
    for name, known in recordings:
        rows: list[tuple[float, float, str | None, str, float | None]] = [
            *((*stretch, "checked", None) for stretch in known.checked),
            *((*span, None, "tagged", None) for span in known.tagged),
            *((*stretch, "tag", None) for stretch in known.tags),
            *((*stretch, "doubt", None) for stretch in known.doubts),
            *((*event[:3], "accepted", event.confidence) for event in known.events),
        ]
        write_rows(stream, ((name, *_times(onset, offset), *rest) for onset, offset, *rest in rows))


def _times(onset: float, offset: float) -> tuple[str, str]:
    return ("", "") if (onset, offset) == (0, math.inf) else (f"{onset:.6f}", f"{offset:.6f}")


def _selection(
    number: int, event: Event, max_hz: float, bands: Bands, channel: int, start: float = 0
) -> str:
    moved = event._replace(onset=start + event.onset, offset=start + event.offset)
    onset, offset, label, confidence = _cells(moved)
    low, high = bands.get(label, (0, max_hz))
    low, high = low if low < max_hz else 0, min(high, max_hz)
    box = f"{number}\tSpectrogram 1\t{channel}\t{onset}\t{offset}\t{low:.1f}\t{high:.1f}"
    return f"{box}\t{confidence}\t{guarded(label)}"


def write_recording(
    stream: IO[str],
    events: Iterable[Event],
    format: str,
    max_hz: float,
    bands: Mapping[str, Sequence[float]] = {},
    channel: int = 1,
    clock: ClockText | None = None,
) -> None:
    """Write an Audacity label track or a Raven table.

    A Raven box spans its class's `bands`, or else all frequencies, and ends at `max_hz` at most.
    """
    if format == "audacity":
        stream.writelines("\t".join(map(guarded, _cells(event)[:3])) + "\n" for event in events)
        return
    print(_RAVEN + (_RAVEN_CLOCK if clock else ""), file=stream)
    for number, event in enumerate(events, 1):
        selection = _selection(number, event, max_hz, bands, channel)
        print(selection, *_clock_cells(event, clock), sep="\t", file=stream)


def write_raven_table(
    stream: IO[str], sounds: Iterable[Sound], bands: Bands, clock_times: bool
) -> None:
    """Write one Raven table for many files. Its times run on as if they were played in turn."""
    print(_RAVEN + _RAVEN_FILES + (_RAVEN_CLOCK if clock_times else ""), file=stream)
    starts, end, number = dict[str, float](), 0.0, 0
    for sound in sounds:
        if sound.path not in starts:  # A file's channels share its place.
            starts[sound.path], end = end, end + sound.seconds
        start = starts[sound.path]
        path, name = (guarded(text.translate(_RAVEN_BREAKS)) for text in (sound.path, sound.name))
        for event in sound.events:
            number += 1
            selection = _selection(number, event, sound.max_hz, bands, sound.channel, start)
            place = path, f"{event.onset:.6f}", name
            print(selection, *place, *_clock_cells(event, sound.clock), sep="\t", file=stream)


def is_detections(path: Path) -> bool:
    """Whether a file has the name or the exact columns that these writers give detections."""
    if not path.is_file():
        return False
    if path.name.endswith(tuple(_ENDINGS.values())):
        return True
    with path.open("rb") as file:
        line = file.readline(65536).rstrip(b"\r\n")
        if not line.startswith(b'{"filename": '):
            headers = [mark.join(columns) for mark in "\t," for columns in HEADERS]
            headers += [_RAVEN + _RAVEN_FILES, _RAVEN + _RAVEN_FILES + _RAVEN_CLOCK]
            return line in map(str.encode, headers)
        # Recordings with no events do not show the columns, so look at the first that has one.
        while line and b'", "' not in line:
            line = file.readline(65536)
    try:
        return not line or tuple(json.loads(line)) in HEADERS
    except (ValueError, TypeError, RecursionError):
        return False
