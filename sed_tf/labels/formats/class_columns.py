"""Tables with a column for each class: DCASE's few-shot tables, and tables of ones and zeros."""

from pathlib import Path

from sed_tf.errors import LabelError
from sed_tf.events import Event
from sed_tf.labels import headings
from sed_tf.labels.annotation import WHOLE, Stretch
from sed_tf.labels.cells import Table, cell
from sed_tf.labels.formats import verdicts
from sed_tf.labels.formats.columns import Layout, unused
from sed_tf.labels.formats.rows import timed_rows
from sed_tf.labels.headings import heading
from sed_tf.labels.label_text import class_name
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import Sheet, Verdict

_FEW_SHOT = {"pos": Verdict.ACCEPTED, "neg": Verdict.REJECTED, "unk": Verdict.DOUBT}
_MARKS = {
    **_FEW_SHOT,
    **dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "x"), Verdict.ACCEPTED),
    **dict.fromkeys(("0", "0.0", "0,0", "false", "no"), Verdict.REJECTED),
    "?": Verdict.DOUBT,
}
_SHOTS = 5  # The challenge's evaluation files label only the first five events, under Q.


def _marks(table: Table, column: int) -> set[str]:
    return {text.lower() for text in table.filled(column)}


def find(table: Table, at: Layout, reading: Reading) -> list[int]:
    """The columns that each stand for a class, if the table has no column of labels."""
    columns = unused(table, at, reading)
    if at.label is not None:
        # A class may be called Tag or Call, and following an older hint names its column.
        if not table.top or cell(table.top[0][1], at.label).lower() not in _FEW_SHOT:
            return []
        if not _marks(table, at.label) <= _FEW_SHOT.keys() or not table.columns(["audiofilename"]):
            return []
        columns.append(at.label)
    elif reading.options.verdict_column:
        return []
    others = headings.DESCRIPTIVE | headings.NOTES
    named = [
        i
        for i in columns
        if cell(table.header, i)
        and not verdicts.is_verdict_heading(table.header[i])
        and (not heading(table.header[i]).words & others or _marks(table, i) & _FEW_SHOT.keys())
    ]
    marked = [i for i in named if _marks(table, i) <= _MARKS.keys()]
    few_shot = any(_marks(table, i) & _FEW_SHOT.keys() for i in marked)
    if few_shot and (odd := [i for i in named if i not in marked and _marks(table, i) & {"pos"}]):
        value = min(_marks(table, odd[0]) - _MARKS.keys())
        raise LabelError(
            f"{table.source}: the column {table.name(odd[0])!r} holds {value!r}; "
            "write POS, NEG or UNK in each of its cells"
        )
    plain = marked == named and not reading.options.default_label
    return marked if few_shot or (plain and any(_marks(table, i) for i in marked)) else []


def read(table: Table, at: Layout, columns: list[int], reading: Reading, path: Path) -> Sheet:
    """Read each mark. The table says nothing of classes that have no column."""
    classes = {column: class_name(table.header[column]) for column in columns}
    few_shot = any(_marks(table, column) & _FEW_SHOT.keys() for column in columns)
    # Few-shot tables time every sound of their classes. The others speak only of their rows.
    covers = tuple(WHOLE._replace(label=name) for name in classes.values()) if few_shot else ()
    sheet = Sheet(path, reading, covers, maybe_metadata=at.onset is None)
    # Where only the classes that are present were marked, an empty cell is an absence.
    sparse = not any(_MARKS[m] is Verdict.REJECTED for i in columns for m in _marks(table, i))
    blank = Verdict.REJECTED if sparse else Verdict.DOUBT
    for row in timed_rows(table, at._replace(label=None), reading, path):
        sheet.mention(row.name, row.where, class_name(cell(row.cells, at.context)))
        for column, name in classes.items():
            verdict = _MARKS.get(cell(row.cells, column).lower(), blank)
            if row.span is None and verdict is Verdict.ACCEPTED:
                verdict = Verdict.TAG
            if not (few_shot and (verdict is Verdict.REJECTED or row.span is None)):
                sheet.add(row.name, row.where, Event(*(row.span or WHOLE[:2]), name), verdict)
    if list(classes.values()) == ["Q"]:
        for entry in (e for e in sheet.entries.values() if len(e.events) == _SHOTS):
            entry.covered = (Stretch(0.0, entry.end, "Q"),)
    return sheet
