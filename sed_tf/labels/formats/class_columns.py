"""Tables with a column for each class: DCASE's few-shot tables, and tables of ones and zeros."""

import functools
from pathlib import Path

from sed_tf.errors import LabelError
from sed_tf.events import Event
from sed_tf.labels.annotation import WHOLE, Stretch
from sed_tf.labels.cells import Table, cell
from sed_tf.labels.formats import verdicts
from sed_tf.labels.formats.columns import Layout, unused
from sed_tf.labels.formats.rows import timed_rows
from sed_tf.labels.headings import heading
from sed_tf.labels.label_text import class_name
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import Sheet, Verdict
from sed_tf.labels.text import NotLabels
from sed_tf.labels.times import number

_FEW_SHOT = {"pos": Verdict.ACCEPTED, "neg": Verdict.REJECTED, "unk": Verdict.DOUBT}
_MARKS = {
    **_FEW_SHOT,
    **dict.fromkeys(("1", "true", "yes", "x"), Verdict.ACCEPTED),
    **dict.fromkeys(("0", "false", "no"), Verdict.REJECTED),
    "?": Verdict.DOUBT,
}
_SHOTS = 5  # The challenge's evaluation files label only the first five events, under Q.


@functools.lru_cache(256)
def _mark(text: str) -> str:
    """A cell as `_MARKS` has it, so that 1.0 is 1."""
    return f"{value:.0f}" if (value := number(text)) in (0, 1) else text.lower()


def _marks(table: Table, column: int) -> set[str]:
    return set(map(_mark, table.filled(column)))


def find(table: Table, at: Layout, reading: Reading) -> list[int]:
    """The columns that each stand for a class, if the table has no column of labels."""
    columns = unused(table, at, reading)
    if at.label is not None:
        # A class may be called Tag or Call, and so pass for the column of labels.
        if not table.top or cell(table.top[0][1], at.label).lower() not in _FEW_SHOT:
            return []
        if not _marks(table, at.label) <= _FEW_SHOT.keys() or not table.columns(["audiofilename"]):
            return []
        columns.append(at.label)
    elif reading.options.verdict_column:
        return []
    named = [
        i
        for i in columns
        if cell(table.header, i)
        and not verdicts.is_verdict_heading(table.header[i])
        and (not heading(table.header[i]).describes or _marks(table, i) & _FEW_SHOT.keys())
    ]
    marked = [i for i in named if _marks(table, i) <= _MARKS.keys()]
    few_shot = any(_marks(table, i) & _FEW_SHOT.keys() for i in marked)
    if not few_shot and (reading.options.default_label or not any(map(table.filled, marked))):
        return []
    usual, remedy = (set(_FEW_SHOT), "POS, NEG or UNK") if few_shot else ({"0"}, "1 or 0")
    if odd := [i for i in named if i not in marked and _marks(table, i) & usual]:
        name, value = table.name(odd[0]), min(_marks(table, odd[0]) - _MARKS.keys())
        raise (NotLabels if at.onset is None else LabelError)(
            f"{table.source}: the column {name!r} holds {value!r}; if it is a class, write "
            f"{remedy} in each of its cells; if not, give --ignore_columns={name!r}"
        )
    return marked if few_shot or marked == named else []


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
            verdict = _MARKS.get(_mark(cell(row.cells, column)), blank)
            if row.span is None and verdict is Verdict.ACCEPTED:
                verdict = Verdict.TAG
            if not (few_shot and (verdict is Verdict.REJECTED or row.span is None)):
                sheet.add(row.name, row.where, Event(*(row.span or WHOLE[:2]), name), verdict)
    if list(classes.values()) == ["Q"]:
        for entry in (e for e in sheet.entries.values() if len(e.events) == _SHOTS):
            entry.covered = (Stretch(0.0, entry.end, "Q"),)
    return sheet
