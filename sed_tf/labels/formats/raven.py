"""Raven selection tables, for one recording or a sequence of them."""

from sed_tf.errors import SedError
from sed_tf.events import Event
from sed_tf.labels.formats import columns
from sed_tf.labels.names import parts
from sed_tf.labels.options import LabelOptions
from sed_tf.labels.sheet import OWN, Sheet
from sed_tf.labels.tables import Row, Table, cell, check_widths
from sed_tf.labels.times import check_decimal_marks, number, parse_seconds

_BEGINS = ("begin file", "begin path")


def is_raven(table: Table) -> bool:
    """Whether the header is a selection table's."""
    own = ("selection", "view", *_BEGINS, "file offset")
    return all(map(table.columns, (own, ["begin time"], ["end time", "delta time"])))


def _selections(table: Table, at: columns.Layout) -> list[Row]:
    """One row for each selection. Raven writes one per view, and some have cells left empty."""
    selection = table.column(["selection"])
    merged: dict[object, Row] = {}
    for line, row in table.rows:
        key = (cell(row, selection) or line, cell(row, at.onset), cell(row, at.second))
        first, kept = merged.get(key, (line, row))
        if any(len({cell(kept, i), cell(row, i)} - {""}) > 1 for i in (at.label, at.file)):
            merged[line] = line, row  # Not a view: tables that were joined repeat their numbers.
        else:
            width = range(max(len(kept), len(row)))
            merged[key] = first, [cell(kept, i) or cell(row, i) for i in width]
    return list(merged.values())


def read(table: Table, options: LabelOptions) -> Sheet:
    """Read selections, with times counted from the start of the file that each begins in."""
    sheet = Sheet(table.path, options)
    check_widths(table)
    at = columns.layout(table, options.replace(second_time="offset"))
    path, shift = table.column(["begin path"]), table.column(["file offset"])
    if not options.file_column and (named := table.columns(_BEGINS)):
        at = at._replace(file=named[0])
    rows = _selections(table, at)
    times = (at.onset, at.second, shift)
    check_decimal_marks(table.path, ((n, cell(row, i)) for n, row in rows for i in times))
    sources = {cell(row, path) or cell(row, at.file) for _, row in rows}
    if at.file is None or sources <= {""}:
        sheet.mention(OWN, str(table.path))
        if shift is not None and any(_moved(row, at.onset, shift) for _, row in rows):
            raise SedError(
                f"{table.path}: covers several recordings but does not name them; "
                "add the Begin File measurement in Raven and save it again"
            )
    elif "" in sources:
        line = next(n for n, row in rows if not (cell(row, path) or cell(row, at.file)))
        raise SedError(f"{table.where(line)}: the file name is missing; give one in every row")
    elif len(sources) > 1 and shift is None and at.file in table.columns(_BEGINS):
        raise SedError(
            f"{table.path}: covers several recordings, so its times run on from one to the next; "
            "add the File Offset measurement in Raven and save it again"
        )
    # The bare name reads better, unless recordings in different folders share it.
    bare = len({parts(source)[-1:] for source in sources}) == len(sources)
    for line, row in rows:
        where = table.where(line)
        source = cell(row, path) or cell(row, at.file)
        name = (parts(source) or (OWN,))[-1] if bare and cell(row, path) else source
        sheet.paths[name] = source
        onset, offset = (parse_seconds(cell(row, i), where) for i in (at.onset, at.second))
        if at.is_duration:
            offset = round(onset + offset, 9)
        if shift is not None and _moved(row, at.onset, shift):
            start = parse_seconds(cell(row, shift), where)
            onset, offset = start, round(start + offset - onset, 9)
        confidence = number(cell(row, at.confidence))
        sheet.add(name, where, Event(onset, offset, cell(row, at.label), confidence))
    return sheet


def _moved(row: list[str], onset: int, shift: int) -> bool:
    """Whether File Offset differs from Begin Time by more than its coarser rounding."""
    begin, within = number(cell(row, onset)), number(cell(row, shift))
    return begin is None or within is None or abs(begin - within) > 1e-3
