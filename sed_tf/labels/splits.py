"""Tables about whole recordings: splits, folds and durations."""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

from sed_tf.errors import LabelError
from sed_tf.labels import headings, tables
from sed_tf.labels.cells import NO_VALUE, Table, cell
from sed_tf.labels.formats import objects
from sed_tf.labels.headings import heading
from sed_tf.labels.label_text import class_name, loosely
from sed_tf.labels.names import NameIndex, in_folder, listed
from sed_tf.labels.options import LabelOptions
from sed_tf.labels.text import TextFile
from sed_tf.labels.times import UNITS, TimeReader

T = TypeVar("T")
log = logging.getLogger(__name__)
_SPLITS = {
    "": "",
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "eval", "evaluate", "evaluation"), "test"),
}
# Recordings that share a value under such a heading sound alike.
_GROUP_WORDS = {
    *headings.PLACES,
    *("group", "location", "place", "source", "session", "speaker", "individual", "subject"),
}
_HARMLESS = headings.NOTES | {"fold", "duration", "length", "label", "labels", "class", "index"}
_FOLD_FILE = re.compile(r"(?<![a-z])fold_?(\d+)_([a-z]+)\.(txt|csv|tsv)$", re.IGNORECASE)


class Assignment(NamedTuple):
    """What a splits file says about a recording. A field that is not given is empty."""

    split: str = ""
    context: str = ""
    group: str = ""


def _matched(
    table: Table, file: int | None, names: Collection[str]
) -> list[tuple[str, str, list[str]]]:
    """The recording, place and cells of each row that names a recording."""
    folder = table.column(headings.FOLDERS)
    placed = [
        (in_folder(cell(row, folder), table.file_name(line, row, file)), table.where(line), row)
        for line, row in table.checked_rows()
    ]
    index = NameIndex(names, by_channel=True)
    found = index.match(table.source, {name: where for name, where, _ in placed})
    return [
        (recording, where, row)
        for name, where, row in placed
        if name in found
        for recording in index.expand(found[name])
    ]


def _assign(values: dict[str, T], name: str, value: T, what: str, where: str) -> None:
    if values.setdefault(name, value) != value:
        raise LabelError(
            f"{where}: {name} has both the {what} {values[name]} and {value}; keep one"
        )


def _group_column(table: Table, columns: list[int]) -> int | None:
    """The column headed group, or else the site or the like whose values hold all the others'."""
    found = [i for i in columns if heading(table.name(i)).words & _GROUP_WORDS and table.filled(i)]
    if named := [i for i in found if heading(table.name(i)).key == "group"]:
        return named[0]
    found = [i for i in found if len(table.values[i]) > 1]
    for column in found:
        pairs = ({(cell(row, i), cell(row, column)) for _, row in table.rows} for i in found)
        if all(len(both) == len(dict(both)) for both in pairs):
            return column
    if found:
        raise LabelError(
            f"{table.source}: recordings could be grouped by {listed(map(table.name, found))}; "
            "head the column whose recordings must stay in one split group"
        )
    return None


def _check_others(table: Table, others: list[int], split: int | None) -> None:
    """Refuse a column that may be meant to group recordings, and name those that are not used."""
    open_splits = split is None or "" in table.values[split]
    for column in others if open_splits else ():
        name, counts = table.name(column), table.values[column]
        if len(counts) > 1 and max(counts.values()) > 1 and not heading(name).words & _HARMLESS:
            raise LabelError(
                f"{table.source}: the column {name!r} is not split, context or group; give it one "
                f"of those headings, or give --ignore_columns={name!r}"
            )
    if others:
        log.warning(
            "%s: these columns are not used: %s", table.source, listed(map(table.name, others))
        )


def _spellings(table: Table, column: int | None) -> dict[str, str]:
    """Each value of a column in its commonest spelling, so that `Pond` and `pond` are one place."""
    counts = Counter(cell(row, column) for _, row in table.rows)
    usual: dict[str, str] = {}
    names = {text: class_name(text) for text, _ in counts.most_common()}
    return {text: usual.setdefault(loosely(name), name) for text, name in names.items()}


def read_splits(
    splits: Path | Mapping[str, str], names: Collection[str], options: LabelOptions = LabelOptions()
) -> dict[str, Assignment]:
    """The split, context and group of each recording that is mentioned.

    Args:
        splits: A table, or each recording's split by its name.
        names: The recordings.
        options: Its `encoding` and `ignore_columns` apply.
    """
    if isinstance(splits, Mapping):
        table = objects.as_table([{"filename": n, "split": s} for n, s in splits.items()], "splits")
    else:
        known = {"split": headings.SPLITS, "context": headings.CONTEXTS, "group": headings.PLACES}
        table, _ = tables.load_columns(
            splits, {"filename": headings.FILES}, known, options.encoding
        )
    file, split, context = map(table.column, (headings.FILES, headings.SPLITS, headings.CONTEXTS))
    taken = {file, split, context, *table.columns((*headings.FOLDERS, *options.ignore_columns))}
    others = [i for i, text in enumerate(table.header) if text and i not in taken]
    columns = {"split": split, "context": context, "group": _group_column(table, others)}
    if not any(any(table.values[i]) for i in columns.values() if i is not None):
        raise LabelError(
            f"{table.source}: gives no split, context or group; add a column with that heading"
        )
    _check_others(table, [i for i in others if i != columns["group"]], split)
    if (group := columns["group"]) is not None and heading(table.name(group)).key != "group":
        log.info("%s: recordings with the same %s are one group", table.source, table.name(group))
    used = set() if split is None else {text.lower() for text in table.values[split]}
    if {"test", "testing"} & used and (both := used & {"eval", "evaluate", "evaluation"}):
        raise LabelError(
            f"{table.source}: has both test and {min(both)} rows; call one val and one test"
        )
    fields: dict[str, dict[str, str]] = {key: {} for key in columns}
    meanings = {key: _spellings(table, columns[key]) for key in ("context", "group")}
    matched = _matched(table, file, names)
    for name, where, row in matched:
        if cell(row, split).lower() not in _SPLITS:
            raise LabelError(
                f"{where}: {cell(row, split)!r} is not a split; write train, val or test"
            )
        for key, column in columns.items():
            text = cell(row, column)
            if text := _SPLITS[text.lower()] if key == "split" else meanings[key][text]:
                _assign(fields[key], name, text, key, where)
    return {
        name: Assignment(*(values.get(name, "") for values in fields.values()))
        for name, _, _ in matched
    }


def _fold_lists(folder: Path, names: Collection[str], encoding: str) -> list[dict[str, str]]:
    """Folds from TUT's lists, whose first column names the recordings."""
    entries = []
    for path in sorted(folder.glob("[!.]*")):
        if (file := _FOLD_FILE.search(path.name)) and file[2].lower() in _SPLITS:
            table = tables.load(TextFile(path, encoding))
            entries += [
                (int(file[1]), _SPLITS[file[2].lower()], row[0], table.where(line))
                for line, row in table.rows
                if heading(row[0]).key not in headings.keys(headings.FILES)
            ]
    if not entries:
        raise LabelError(
            f"{folder}: holds no lists such as fold1_train.txt or fold1_test.txt; "
            "give an evaluation_setup folder, or a table with filename and fold columns"
        )
    found = NameIndex(names).match(folder, {written: where for *_, written, where in entries})
    folds: dict[int, dict[str, str]] = defaultdict(dict)
    for fold, split, written, where in entries:
        assigned = folds[fold]
        if written in found:
            _assign(assigned, found[written], split, "split", where)
    with_train = {fold for fold, split, _, _ in entries if split == "train"}
    for fold, assigned in folds.items():
        if "test" not in assigned.values():
            raise LabelError(f"{folder}: fold {fold} has no test recording here; add its audio")
        if fold not in with_train:
            assigned.update({name: "train" for name in names if name not in assigned})
    return [folds[fold] for fold in sorted(folds)]


def read_folds(path: Path, names: Collection[str], encoding: str = "") -> list[dict[str, str]]:
    """For each fold, the split of each recording in it."""
    if path.is_dir():
        inner = path / "evaluation_setup"
        return _fold_lists(inner if inner.is_dir() else path, names, encoding)
    folds: dict[str, str] = {}
    table, at = tables.load_columns(path, {"filename": headings.FILES, "fold": ()}, {}, encoding)
    for name, where, row in _matched(table, at["filename"], names):
        fold = unicodedata.normalize("NFKC", cell(row, at["fold"]))
        if fold.lower() in NO_VALUE or fold.startswith("#") and not fold[1:].isdecimal():
            raise LabelError(f"{where}: {name} has no fold; give one in every row")
        # Spreadsheets and data frames turn 1 into 01 or 1.0.
        _assign(folds, name, re.sub(r"^0*(\d+)([.,]0+)?$", r"\1", fold), "fold", where)
    order = sorted(set(folds.values()), key=lambda fold: (len(fold), fold))
    if len(order) < 2:
        raise LabelError(f"{path}: all the recordings are in one fold; give at least two")
    return [{n: "test" if f == fold else "train" for n, f in folds.items()} for fold in order]


def read_durations(path: Path, encoding: str = "") -> dict[str, float]:
    """Seconds by file name, as written."""
    required = {"filename": headings.FILES, "duration": ("length", "seconds")}
    table, at = tables.load_columns(path, required, {}, encoding)
    unit = heading(cell(table.header, at["duration"])).unit or "s"
    if unit not in UNITS:
        raise LabelError(f"{path}: gives durations in {unit}; give them in seconds")
    times, durations = TimeReader(path), dict[str, float]()
    for line, row in table.checked_rows():
        name = table.file_name(line, row, at["filename"])
        seconds = times.seconds(cell(row, at["duration"]), line, UNITS[unit])
        _assign(durations, name, seconds, "duration", table.where(line))
    times.check()
    return durations
