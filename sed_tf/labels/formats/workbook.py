"""Excel and OpenDocument workbooks, as a table for each sheet."""

import datetime
from collections.abc import Iterator, Sequence
from typing import Any

from sed_tf.errors import LabelError
from sed_tf.labels.cells import TOP_ROWS, Table, header_index, is_data, trimmed
from sed_tf.labels.formats.json_rows import cell_text
from sed_tf.labels.names import listed
from sed_tf.labels.spreadsheets import unguarded
from sed_tf.labels.text import NotLabels, TextFile, check_size

MAX_BYTES = 20_000_000  # A workbook is compressed, and is parsed whole.
_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def is_workbook(head: bytes) -> bool:
    """Whether a file starts as a workbook does."""
    return head.startswith(_SIGNATURES)


def _text(value: Any) -> str:
    if isinstance(value, str):
        return unguarded(value)
    return cell_text(value.total_seconds() if isinstance(value, datetime.timedelta) else value)


def _cells(sheet: Any, excel: bool) -> Iterator[list[str]]:
    """Each row's text. In Excel's files, a cell that is merged down stands in each of its rows."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges if excel else ():
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    left = sheet.start[1] if sheet.start else 0
    return (trimmed(map(_text, row[left:])) for row in rows)


def load(file: TextFile, headings: Sequence[str], wanted: Sequence[str] = ()) -> dict[str, Table]:
    """The `wanted` sheets by name, or else all that are visible and hold something."""
    import python_calamine as calamine

    check_size(file.path, file.size, MAX_BYTES)
    tables, excel = {}, b"application/vnd.oasis" not in file.head[:200]
    try:
        with file.open() as stream:
            book = calamine.CalamineWorkbook.from_filelike(stream)
        if absent := [name for name in wanted if name not in book.sheet_names]:
            raise LabelError(
                f"{file.path}: has no sheet {absent[0]!r}; give --sheet from "
                f"{listed(book.sheet_names, 30)}"
            )
        visible = calamine.SheetVisibleEnum.Visible
        for name in wanted or [s.name for s in book.sheets_metadata if s.visible == visible]:
            cells = _cells(book.get_sheet_by_name(name, load_merged_cells=excel), excel)
            rows = [(line, row) for line, row in enumerate(cells, 1) if row]
            at = header_index(rows[:TOP_ROWS], headings)
            header, rows = ([], rows) if at is None else (rows[at][1], rows[at + 1 :])
            if header or rows:
                source = f"{file.path}, sheet {name}"
                tables[name] = Table(
                    source, header, [row for row in rows if is_data(row[1], header)]
                )
    except calamine.CalamineError as error:
        raise NotLabels(
            f"{file.path}: is not a workbook that can be read ({error}); save it again, or as CSV"
        ) from None
    return tables
