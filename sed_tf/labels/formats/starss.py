"""DCASE's localisation labels (STARSS, TAU-NIGENS): a row for each 100 ms frame of each source.

The columns are frame, class, source, azimuth and then elevation, distance or both.
"""

from collections import defaultdict
from pathlib import Path

from sed_tf import spans
from sed_tf.errors import LabelError
from sed_tf.events import Event
from sed_tf.labels.cells import Table, numbers_in
from sed_tf.labels.headings import heading
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import OWN, Sheet
from sed_tf.labels.times import number

FRAMES_A_SECOND = 10


def _frame_and_class(row: list[str]) -> tuple[int, int] | None:
    values = [number(text) for text in row[:2]]
    whole = [int(v) for v in values if v is not None and 0 <= v < 1e9 and v.is_integer()]
    return (whole[0], whole[1]) if len(whole) == 2 and len(row) > 2 else None


def is_starss(table: Table, reading: Reading) -> bool:
    """Whether the headings, or else the numbers, are those of frames with directions."""
    if table.header:
        first = [heading(text).key for text in table.header[:2]]
        named = first[1:] and first[0].startswith("frame") and "class" in first[1]
        return bool(named) and any("azi" in text.lower() for text in table.header)
    rows = [row for _, row in table.top if len(row) > 2]
    # A user who gives the unit has said that the first two columns are times.
    counted = reading.options.time_unit != "auto"
    numeric = [row for row in rows if 5 <= numbers_in(row) == len(row) <= 7]
    found = [pair for pair in map(_frame_and_class, numeric) if pair and pair[1] < 10_000]
    if not rows or counted or len(found) < len(rows):
        return False
    ends = {second for first, second in found if second > first}
    return len(rows) < 3 or len(ends) < len(rows)


def read(table: Table, reading: Reading, path: Path) -> Sheet:
    """Join each class's consecutive frames into events. A class is its number."""
    frames = defaultdict(list)
    for line, row in table.checked_rows():
        if found := _frame_and_class(row):
            frames[str(found[1])].append((found[0], found[0] + 1))
        elif frames:
            raise LabelError(f"{table.where(line)}: has no frame and class number; correct the row")
    rate = reading.use("label_rate") or FRAMES_A_SECOND
    sheet = Sheet(path, reading)
    sheet.mention(OWN, table.source)
    for label, active in frames.items():
        for start, end in spans.union(active):
            sheet.add(OWN, table.source, Event(start / rate, end / rate, label))
    return sheet
