"""The table that `--spans` names: which stretches were labelled, and for which classes."""

import math
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from sed_tf import storage
from sed_tf.errors import LabelError
from sed_tf.labels import headings, tables
from sed_tf.labels.annotation import WHOLE, Stretch
from sed_tf.labels.cells import NO_VALUE, Table, cell
from sed_tf.labels.formats import columns, objects, rows, verdicts
from sed_tf.labels.label_text import class_name
from sed_tf.labels.names import NameIndex
from sed_tf.labels.options import LabelOptions
from sed_tf.labels.reading import Reading

_REQUIRED = {"filename": headings.FILES}
_OPTIONAL = {
    "onset": headings.ONSETS,
    "offset": headings.OFFSETS,
    "duration": headings.DURATIONS,
    "event_label": (*headings.LABELS, *headings.CLASS_LISTS),
}


def _table(options: LabelOptions) -> Table:
    given = options.spans
    if isinstance(given, str):
        path = storage.as_path(given)
        return tables.load_columns(path, _REQUIRED, _OPTIONAL, options.encoding)[0]
    if isinstance(given, Mapping):
        given = [(name, *span) for name, found in given.items() for span in found]
    return objects.as_table(given, "spans")


def _layout(table: Table, reading: Reading) -> columns.Layout:
    onset, offset, duration, label = (table.column((key, *more)) for key, more in _OPTIONAL.items())
    second = duration if offset is None else offset
    file = table.column(headings.FILES)
    at = columns.Layout(onset, second, label, file, is_duration=offset is None)
    at = at._replace(folder=table.column(headings.FOLDERS))
    unused = columns.unused(table, at, reading)
    odd = [i for i in unused if not headings.heading(table.name(i)).words & headings.NOTES]
    if file is None or (onset is None) != (second is None) or (onset is None and odd):
        raise LabelError(
            f"{table.source}: is not a table of spans; {table.describe()}; "
            "head the columns filename, onset, offset and, if needed, event_label"
        )
    for column in odd:
        described = headings.heading(table.name(column)).words & headings.DESCRIPTIVE
        if verdicts.may_judge(table, column) or (label is None and not described):
            raise LabelError(
                f"{table.source}: the column {table.name(column)!r} may limit what was labelled; "
                "head a column of classes event_label, keep only the rows that were labelled, "
                f"and name other columns in --ignore_columns={table.name(column)!r}"
            )
    return at


def read_spans(
    options: LabelOptions, index: NameIndex, durations: Mapping[str, float]
) -> dict[str, list[Stretch]]:
    """The labelled stretches of each recording in the table, with their classes as typed.

    With no durations there is no audio to check names by, so a name that is new is kept.
    """
    if not options.spans:
        return {}
    # The flags about columns and units describe the label files, not this table.
    reading = Reading(LabelOptions(ignore_columns=options.ignore_columns, time_unit="s"))
    table = _table(options)
    at = _layout(table, reading)
    found = list(rows.timed_rows(table, at, reading, Path(table.source)))
    written = {row.name: row.where for row in found}
    names = index.find_all(written)
    if names and not durations:
        names = {name: names.get(name, name) for name in written}
    index.report(table.source, [name for name in written if name not in names], bool(names))
    stretches = defaultdict(list)
    for row in (row for row in found if row.name in names):
        name, (start, end) = names[row.name], row.span or WHOLE[:2]
        seconds = durations.get(name, math.inf)
        if end <= start:
            raise LabelError(f"{row.where}: the span does not end after it starts; correct it")
        if row.span and (
            start >= seconds or end > max(2 * seconds, seconds + options.max_overshoot)
        ):
            raise LabelError(
                f"{row.where}: the span ends at {end:g} s but {name} lasts {seconds:g} s; "
                "give spans in seconds from the start of the recording"
            )
        text = cell(row.cells, at.label)
        label = None if text.lower() in NO_VALUE else class_name(text)
        stretches[name].append(Stretch(start, math.inf if end >= seconds else end, label))
    return stretches
