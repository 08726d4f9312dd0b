"""DCASE's localisation labels (STARSS, TAU-NIGENS): a row for each 100 ms frame of each source.

The columns are frame, class, source, azimuth and then elevation, distance or both.
"""

import re
from collections import defaultdict
from pathlib import Path

from sed_tf import spans
from sed_tf.errors import LabelError
from sed_tf.events import Event
from sed_tf.labels.cells import Table
from sed_tf.labels.headings import heading
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import OWN, Sheet

FRAMES_A_SECOND = 10
_ROW = re.compile(r"\d{1,9} \d{1,4} \d{1,4}( -?\d+([.,]\d+)?){2,4}")


def is_starss(table: Table, reading: Reading) -> bool:
    """Whether the headings, or else the numbers, are those of frames with directions."""
    if table.header:
        first = [heading(text).key for text in table.header[:2]]
        named = first[1:] and first[0].startswith("frame") and "class" in first[1]
        return bool(named) and any("azi" in text.lower() for text in table.header)
    rows = [row for _, row in table.top if len(row) > 2]
    # A user who gives the unit has said that the first two columns are times.
    counted = reading.options.time_unit != "auto"
    if not rows or counted or not all(_ROW.fullmatch(" ".join(row)) for row in rows):
        return False
    ends = {row[1] for row in rows if int(row[1]) > int(row[0])}
    return len(rows) < 3 or len(ends) < len(rows)


def read(table: Table, reading: Reading, path: Path) -> Sheet:
    """Join each class's consecutive frames into events. A class is its number."""
    frames = defaultdict(list)
    started = False
    for line, row in table.checked_rows():
        if len(row) > 2 and all(text.isdecimal() and len(text) < 10 for text in row[:2]):
            frames[str(int(row[1]))].append((float(row[0]), float(row[0]) + 1))
            started = True
        elif started:
            raise LabelError(f"{table.where(line)}: has no frame and class number; correct the row")
    rate = reading.use("label_rate") or FRAMES_A_SECOND
    sheet = Sheet(path, reading)
    sheet.mention(OWN, table.source)
    for label, found in frames.items():
        for start, end in spans.union(found):
            sheet.add(OWN, table.source, Event(start / rate, end / rate, label))
    return sheet
