"""Finding a column that names the recording, under a heading that is not a usual one."""

import itertools
from pathlib import Path

from sed_tf.errors import LabelError
from sed_tf.labels import headings
from sed_tf.labels.cells import Table, cell
from sed_tf.labels.files import recording_names
from sed_tf.labels.formats.columns import Layout, unused
from sed_tf.labels.headings import heading
from sed_tf.labels.names import is_audio_name, listed
from sed_tf.labels.reading import Reading
from sed_tf.labels.times import number

_SURE = {
    *("file", "filename", "recording", "rec", "video", "clip", "audio", "wav", "utterance", "utt"),
}
_PLACES = {
    *headings.PLACES,
    *("standort", "ort", "lieu", "sitio", "lugar", "sito", "locatie", "stanowisko"),
}
_LIKELY = {
    *("id", "name", "source", "session", "take", "track", "trial", "tape", "night", "sample"),
    *("segment", "item", "ytid", "uuid", "location", "point", "unit", "folder", "record", "song"),
    *("aufnahme", "datei", "enregistrement", "fichier", "grabación", "archivo", "opname"),
}
_ROW_IDS = {"annotation", "event", "label", "class", "species", "call", "detection", "row", "box"}


def find(table: Table, at: Layout, reading: Reading, path: Path) -> Layout:
    """The layout with its file column, if the table has one. Doubt about it is an error."""
    others = unused(table, at, reading)
    if at.file is not None:
        _check_places(table, at, others)
        return at
    for column in others:
        if any(is_audio_name(cell(row, column)) for _, row in table.top):
            return at._replace(file=column)
    others = [column for column in others if _may_name(table, column)]
    if not others:
        return at
    own = reading.recording(*recording_names(path.name))
    for column in others if reading.index else ():
        names = table.filled(column)[:100]
        # Row numbers match recordings that are numbered.
        if all(reading.recording(name) for name in names) and not (own and names[0].isdecimal()):
            return at._replace(file=column)
    if own:
        return at
    sure = [column for column in others if heading(table.name(column)).words & _SURE]
    if len(sure) == 1 and not _counts_rows(table, sure[0]):
        return at._replace(file=sure[0])
    for column in others:
        if len(table.filled(column)) > 1 and _splits_rows(table, at, column):
            name = table.name(column)
            raise LabelError(
                f"{table.source}: the column {name!r} ({listed(table.filled(column), 3)}) may name "
                f"recordings; if it does, give --file_column={name!r}; if all the rows are of one "
                f"recording, give --ignore_columns={name!r}"
            )
    return at


def _may_name(table: Table, column: int) -> bool:
    """Whether a column has a name or whole number in every row, and is no description."""
    words, values = heading(table.name(column)).words, table.values[column]
    described = words & (
        headings.DESCRIPTIVE - {"number", "index", "date", "day"} | headings.NOTES | _ROW_IDS
    )
    measured = all(number(text) is not None and not text.isdecimal() for text in values)
    return bool(values) and "" not in values and not measured and not described


def _counts_rows(table: Table, column: int) -> bool:
    values = table.values[column]
    return all(count == 1 and text.isdecimal() for text, count in values.items()) and (
        max(map(int, values)) <= 2 * len(values)
    )


def _splits_rows(table: Table, at: Layout, column: int) -> bool:
    """Whether a column's heading, or how the times fall under its values, suggests recordings."""
    if _counts_rows(table, column):
        return False
    words, values = heading(table.name(column)).words, table.values[column]
    if words & _PLACES:
        return True
    pairs = itertools.pairwise(
        (cell(row, column), number(cell(row, at.onset)) or 0.0) for _, row in table.rows
    )
    changes = restarts = disorder = 0
    for (value, onset), (next_value, next_onset) in pairs:
        changes += value != next_value
        restarts += value != next_value and next_onset <= onset
        disorder += value == next_value and next_onset < onset
    if words & (_LIKELY | _SURE):
        return bool(restarts) or max(values.values()) > 1
    # A measurement or a remark seldom recurs, while a recording's name does.
    recurs, in_blocks = values.total() >= 2 * len(values), changes < len(values)
    if restarts and in_blocks and (recurs or not disorder):
        return True
    return recurs and _separates_overlaps(table, at, column)


def _separates_overlaps(table: Table, at: Layout, column: int) -> bool:
    """Whether events of one class overlap, and only where they differ in this column."""
    latest, found = dict[str, tuple[str, float, float]](), False
    for _, row in table.rows:
        onset, second = number(cell(row, at.onset)), number(cell(row, at.second))
        if onset is None or second is None:
            continue
        label, value = cell(row, at.label), cell(row, column)
        offset = onset + second if at.is_duration else second
        other, start, end = latest.get(label, (value, 0.0, 0.0))
        if onset < end and start < offset:
            if other == value:
                return False
            found = True
        latest[label] = value, onset, offset
    return found


def _check_places(table: Table, at: Layout, others: list[int]) -> None:
    """Refuse a table in which recordings from different places share a file name."""
    for column in others if at.folder is None else ():
        if heading(table.name(column)).words & _PLACES:
            places: dict[str, str] = {}
            for line, row in table.rows:
                name, place = cell(row, at.file), cell(row, column)
                if place and places.setdefault(name, place).casefold() != place.casefold():
                    raise LabelError(
                        f"{table.where(line)}: {name} is under both {places[name]!r} and {place!r}"
                        f"; if those are folders of recordings, give "
                        f"--folder_column={table.name(column)!r}; if it is one recording, give "
                        f"--ignore_columns={table.name(column)!r}"
                    )
