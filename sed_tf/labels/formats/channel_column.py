"""A table's column of channels, which matters once the channels are not mixed."""

import dataclasses

from sed_tf.errors import LabelError
from sed_tf.labels.cells import NO_VALUE, Rows, Table, cell
from sed_tf.labels.formats import columns, kaleidoscope
from sed_tf.labels.reading import Reading
from sed_tf.labels.times import number

_SIDES = {"left": 1, "l": 1, "right": 2, "r": 2}


def by_channel(table: Table, reading: Reading) -> dict[int | None, Table]:
    """The rows of each channel, counted from 1. Those under None are for every channel."""
    column = table.column(["channel"]) if reading.channels else None
    if column is None or column in columns.ignored(table, reading) or not table.top:
        return {None: table}
    from_zero = kaleidoscope.is_kaleidoscope(table) or 0 in map(number, table.filled(column))

    def channel(text: str) -> int | None:
        if text.lower() in NO_VALUE or text.lower() in _SIDES:
            return _SIDES.get(text.lower())
        if (value := number(text)) is None or value < 0 or not value.is_integer():
            raise LabelError(
                f"{table.source}: {text[:40]!r} is no channel; write a number, left or right, or "
                f"give --ignore_columns={table.name(column)!r} if each row is for every channel"
            )
        return int(value) + from_zero

    channels = {text: channel(text) for text in table.values[column]}

    def only(wanted: int | None) -> Table:
        rows = Rows(lambda: (r for r in table.rows if channels[cell(r[1], column)] == wanted))
        return dataclasses.replace(table, rows=rows)

    return {wanted: only(wanted) for wanted in channels.values()}
