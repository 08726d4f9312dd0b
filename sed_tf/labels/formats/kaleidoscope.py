"""Kaleidoscope's id.csv and cluster.csv: detections, of which a person has identified some."""

from collections.abc import Iterator
from pathlib import Path

from sed_tf.labels.annotation import Stretch
from sed_tf.labels.cells import Row, Rows, Table
from sed_tf.labels.formats import columns
from sed_tf.labels.formats.rows import read_rows
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import Sheet

_IDS = ("manual id", "auto id", "top1match")
_OWN_WORDS = {"noise": "nocall", "noid": "?", "no id": "?"}


def is_kaleidoscope(table: Table) -> bool:
    """Whether the header is one of Kaleidoscope's."""
    return all(map(table.columns, (["in file"], ["offset"], ["duration"], _IDS)))


def read(table: Table, reading: Reading, path: Path) -> Sheet:
    """Read the rows that have a MANUAL ID, which lists all that is in its row's stretch."""
    ids = table.columns(_IDS)

    def rows() -> Iterator[Row]:
        for line, row in table.checked_rows():
            yield line, [_label(text) if i in ids else text for i, text in enumerate(row)]

    at = columns.layout(table, reading)
    manual = table.column(["manual id"])
    if at.label is None or at.label == manual:
        at = at._replace(label=table.column(_IDS[1:]))
    if manual is not None and manual not in columns.ignored(table, reading):
        at = at._replace(correction=manual)
    # Bat tables give kHz without saying so. Their statistics and alternates are no verdicts.
    header = list(table.header)
    if table.columns(["fc"]) and at.high_frequency is not None:
        header[at.high_frequency] += " (kHz)"
    for i in table.columns(("pulses", "matching", "match ratio", "margin", "files", "n", "qual")):
        header[i] += " count"
    tidied = Table(table.source, header, Rows(rows))
    sheet = read_rows(tidied, at._replace(by_detector=True), reading, path)
    if at.correction is not None:
        for entry in sheet.entries.values():
            # The detector's own names, such as cluster.000, are no classes.
            entry.checked = [Stretch(event.onset, event.offset) for event in entry.events]
    return sheet


def _label(text: str) -> str:
    return ";".join(_OWN_WORDS.get(part.strip().lower(), part.strip()) for part in text.split(","))
