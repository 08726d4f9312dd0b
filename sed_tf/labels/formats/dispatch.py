"""Telling label formats apart. The content decides, since extensions are shared."""

import dataclasses
import functools
import itertools
import re
from pathlib import Path

from sed_tf.errors import LabelError
from sed_tf.labels import tables
from sed_tf.labels.cells import Table
from sed_tf.labels.formats import (
    avianz,
    batdetect2,
    class_columns,
    columns,
    elan,
    file_column,
    headerless,
    jams,
    json_rows,
    kaleidoscope,
    label_studio,
    raven,
    rttm,
    starss,
    textgrid,
    whombat,
    workbook,
)
from sed_tf.labels.formats.channel_column import by_channel
from sed_tf.labels.formats.rows import read_rows
from sed_tf.labels.names import listed
from sed_tf.labels.options import LabelOptions
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import OWN, Sheet
from sed_tf.labels.text import MAX_DOCUMENT_BYTES, NotLabels, TextFile, check_size

_JSON_START = re.compile(r'(\[\s*)?\{\s*"|\[\s*\[\s*-?\d')
_REVIEW_HEADER = b"filename,onset,offset,event_label,verdict,queue,asked_by"
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".jams", ".data")
_NEVER_EMPTY = (".eaf", ".jams", ".xls", ".xlsx", ".xlsm", ".xlsb", ".ods")


def read_file(file: TextFile, reading: Reading) -> list[Sheet]:
    """What one file says. A workbook, or a table whose channels are read apart, gives several."""
    path = file.path
    if not file.size and path.suffix.lower() in _NEVER_EMPTY:
        raise LabelError(f"{path}: is empty, as a failed save leaves it; save it again")
    if file.head.startswith(_REVIEW_HEADER):
        return [_read_review(file, reading)]
    if workbook.is_workbook(file.head):
        return _read_workbook(file, reading)
    if elan.is_elan(file.head):
        return [elan.read(file, reading)]
    start = file.start()
    if textgrid.is_textgrid(start):
        return [textgrid.read(path, "".join(file.blocks()), reading)]
    if _JSON_START.match(start) or path.suffix.lower() in _JSON_SUFFIXES:
        return _read_json(file, start, reading)
    if rttm.is_rttm(file, start):
        return [rttm.read(file, reading)]
    return read_table(tables.load(file, columns.known_headings(reading.options)), path, reading)


def read_table(table: Table, path: Path, reading: Reading) -> list[Sheet]:
    """What a table says. If channels are read apart and it names them, each has its own sheet."""
    return [
        dataclasses.replace(_read_table(rows, path, reading), channel=channel)
        for channel, rows in by_channel(table, reading).items()
    ]


def _read_table(table: Table, path: Path, reading: Reading) -> Sheet:
    """What a table says, by its headings or else by the position of its columns."""
    if starss.is_starss(table, reading):
        return starss.read(table, reading, path)
    if not table.header:
        return headerless.read(table, reading, path)
    if raven.is_raven(table):
        return raven.read(table, reading, path)
    if kaleidoscope.is_kaleidoscope(table):
        return kaleidoscope.read(table, reading, path)
    at = columns.layout(table, reading)
    if classes := class_columns.find(table, at, reading):
        return class_columns.read(table, at, classes, reading, path)
    return read_rows(table, file_column.find(table, at, reading, path), reading, path)


def _read_review(file: TextFile, reading: Reading) -> Sheet:
    """The verdicts of `sed-tf review`, to which options that describe other files do not apply."""
    plain = dataclasses.replace(reading, options=LabelOptions(ignore_columns=("queue", "asked_by")))
    file.encoding = ""
    table = tables.load(file, columns.known_headings(plain.options))
    sheet = _read_table(table, file.path, plain)
    sheet.final_classes = sheet.reviewed = True
    return sheet


def _read_json(file: TextFile, start: str, reading: Reading) -> list[Sheet]:
    path = file.path
    # Lists and JSON Lines are parsed an item at a time; other documents whole.
    in_items = start.startswith("[") or bool(re.match(r"\{.*\}\s*\n\s*\{", start))
    if not in_items:
        check_size(path, file.size, MAX_DOCUMENT_BYTES)
    lines = functools.partial(json_rows.values, file)
    top = [item for _, item in itertools.islice(lines(), 1 if not in_items else 1000)]
    items = (item for _, item in lines())
    if avianz.is_avianz(top[0]) if top else path.suffix.lower() == ".data":
        return [avianz.read(path, items, reading)]
    if top and isinstance(first := top[0], dict):
        if jams.is_jams(first):
            return [jams.read(path, first, reading)]
        if whombat.is_aoef(first):
            return [whombat.read(path, first, reading)]
        if batdetect2.is_batdetect2(first):
            return [batdetect2.read(path, items, reading)]
        if any(isinstance(item, dict) and label_studio.is_task(item) for item in top):
            return [label_studio.read(path, items, reading)]
    return read_table(json_rows.as_table(path, lines), path, reading)


def _read_workbook(file: TextFile, reading: Reading) -> list[Sheet]:
    wanted = reading.use("sheet")
    sheets, others = {}, {}
    for name, table in workbook.load(file, columns.known_headings(reading.options), wanted).items():
        try:
            sheets[name] = read_table(table, file.path, reading)
        except NotLabels as error:
            if wanted:
                raise
            others[name] = error
    if not wanted and not all(own[0].maybe_metadata for own in sheets.values()):
        for name in [name for name, own in sheets.items() if own[0].maybe_metadata]:
            others[name] = NotLabels(sheets.pop(name)[0].path)
    if not sheets:
        raise next(iter(others.values()), NotLabels(f"{file.path}: is empty; give one with labels"))
    unnamed = [name for name, own in sheets.items() if OWN in own[0].entries]
    if len(unnamed) > 1 and not wanted:
        raise LabelError(
            f"{file.path}: the sheets {listed(unnamed)} name no recording; add a filename column "
            "to each, or choose those of the one recording with --sheet=NAME"
        )
    for name in others:
        reading.count("Sheets passed over as not labels", f"{name} in {file.path.name}")
    return [sheet for own in sheets.values() for sheet in own]
