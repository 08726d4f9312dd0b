"""Raven selection tables, for one recording or a sequence of them. BirdNET also writes these."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from sed_tf.errors import LabelError, SettingError
from sed_tf.labels.cells import Row, Rows, Table, cell
from sed_tf.labels.formats import columns
from sed_tf.labels.formats.rows import read_rows
from sed_tf.labels.names import is_audio_name
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import Sheet
from sed_tf.labels.times import number

_BEGINS = ("begin file", "begin path")


def is_raven(table: Table) -> bool:
    """Whether the header is a selection table's."""
    own = ("selection", "view", *_BEGINS, "file offset")
    return all(map(table.columns, (own, ["begin time"], ["end time", "delta time"])))


def _selections(table: Table, at: columns.Layout) -> Table:
    """One row for each selection. Raven writes one per view, and some have cells left empty."""
    selection = table.column(["selection"])

    def key(item: Row) -> object:
        line, row = item
        return cell(row, selection) or line, cell(row, at.onset), cell(row, at.second)

    def rows() -> Iterator[Row]:
        found = table.checked_rows()
        for _, views in itertools.groupby(sorted(found, key=order) if by_view else found, key):
            (line, kept), *others = views
            for other_line, row in others:
                if any(len({cell(kept, i), cell(row, i)} - {""}) > 1 for i in (at.label, at.file)):
                    yield other_line, row  # Not a view: tables that were joined repeat numbers.
                else:
                    kept = [a or b for a, b in itertools.zip_longest(kept, row, fillvalue="")]
            yield line, kept

    view = table.column(["view"])
    runs = itertools.groupby(cell(row, view) for _, row in table.rows)
    # A table that was sorted by view has each view in one run, and a selection's rows apart.
    by_view = view is not None and 1 < len(table.values[view]) == sum(1 for _ in runs)
    first_lines: dict[object, int] = {}

    def order(item: Row) -> int:
        return first_lines.setdefault(key(item), item[0])

    return Table(table.source, table.header, Rows(rows))


def _runs_on(table: Table, at: columns.Layout) -> bool:
    """Whether any File Offset differs from Begin Time by more than its coarser rounding."""
    times = (
        (number(cell(row, at.onset)), number(cell(row, at.file_offset))) for _, row in table.rows
    )
    return any(None not in pair and abs((pair[0] or 0) - (pair[1] or 0)) > 1e-3 for pair in times)


def read(table: Table, reading: Reading, path: Path) -> Sheet:
    """Read selections, with times counted from the start of the file that each begins in."""
    at = columns.layout(table, reading)
    if at.is_duration and at.second in table.columns(["end time"]):
        raise SettingError(f"--second_time=duration does not apply to {path}, a Raven table")
    named = table.columns(reversed(_BEGINS))
    if not reading.options.file_column:
        top = table.top[0][1] if table.top else []
        unusual = [i for i, text in enumerate(top) if is_audio_name(text) and i != at.label]
        filled = [i for i in (*named, at.file, *unusual) if i is not None and any(table.values[i])]
        at = at._replace(file=next(iter(filled), None))
    own = table.header[7:9] == ["Confidence", "Annotation"]  # As detect writes it.
    at = at._replace(
        file_offset=table.column(["file offset"]),
        by_detector=at.by_detector or own or bool(table.columns(["score", "detector"])),
    )
    selections = _selections(table, at)
    if at.file is None and at.file_offset is not None and _runs_on(selections, at):
        raise LabelError(
            f"{path}: covers several recordings but does not name them; "
            "add the Begin File measurement in Raven and save it again"
        )
    sheet = read_rows(selections, at, reading, path)
    if len(sheet.entries) > 1 and at.file_offset is None and at.file in named:
        raise LabelError(
            f"{path}: covers several recordings, so its times run on from one to the next; "
            "add the File Offset measurement in Raven and save it again"
        )
    if at.file in table.columns(["begin path"]):
        sheet.shorten_names()
    return sheet
