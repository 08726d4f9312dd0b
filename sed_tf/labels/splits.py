"""Tables about whole recordings: splits, folds and durations."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from sed_tf.errors import SedError
from sed_tf.labels.classes import case_twins
from sed_tf.labels.names import NameIndex
from sed_tf.labels.sheet import class_name
from sed_tf.labels.tables import CONTEXT_HEADINGS, FILE_HEADINGS, heading, load, read_table
from sed_tf.labels.times import check_decimal_marks, parse_seconds

log = logging.getLogger(__name__)
_SPLITS = {
    "": "",
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "eval", "evaluate", "evaluation"), "test"),
}
_FOLD_FILE = re.compile(r"(?<![a-z])fold_?(\d+)_([a-z]+)\.(txt|csv|tsv)$", re.IGNORECASE)


class Assignment(NamedTuple):
    """What a splits file says about a recording. A field that is not given is empty."""

    split: str = ""
    context: str = ""
    group: str = ""


def _matched(
    path: Path, rows: list[tuple[int, dict[str, str]]], names: Collection[str]
) -> list[tuple[str, str, dict[str, str]]]:
    """The recording, place and cells of each row that names a recording."""
    for line, row in rows:
        if not row["filename"] and any(row.values()):
            raise SedError(f"{path}, line {line}: the file name is missing; give one in every row")
    placed = [(f"{path}, line {line}", row) for line, row in rows if row["filename"]]
    found = NameIndex(names).match(path, {row["filename"]: where for where, row in placed})
    return [(found[row["filename"]], at, row) for at, row in placed if row["filename"] in found]


def _assign(values: dict, name: str, value: object, what: str, where: str) -> None:
    if values.setdefault(name, value) != value:
        raise SedError(f"{where}: {name} has both the {what} {values[name]} and {value}; keep one")


def read_splits(path: Path, names: Collection[str]) -> dict[str, Assignment]:
    """The split, context and group of each recording that the file mentions."""
    optional = {"split": ("subset", "set", "partition"), "context": CONTEXT_HEADINGS, "group": ()}
    rows = read_table(path, {"filename": FILE_HEADINGS}, optional)
    if not any(row[key] for _, row in rows for key in optional):
        raise SedError(f"{path}: gives no split, context or group; add a column with that heading")
    used = {row["split"].lower() for _, row in rows}
    if {"test", "testing"} & used and (both := used & {"eval", "evaluate", "evaluation"}):
        raise SedError(f"{path}: has both test and {min(both)} rows; call one val and one test")
    fields: dict[str, dict[str, str]] = {key: {} for key in optional}
    matched = _matched(path, rows, names)
    for name, where, row in matched:
        if row["split"].lower() not in _SPLITS:
            raise SedError(f"{where}: {row['split']!r} is not a split; write train, val or test")
        row["split"] = _SPLITS[row["split"].lower()]
        for key in (key for key in optional if row[key]):
            _assign(fields[key], name, class_name(row[key]), key, where)
    for key in ("context", "group"):
        if twins := case_twins(fields[key].values()):
            log.warning("%s: these are taken as different %ss: %s", path, key, twins)
    return {
        name: Assignment(*(values.get(name, "") for values in fields.values()))
        for name, _, _ in matched
    }


def _fold_lists(folder: Path, names: Collection[str]) -> list[dict[str, str]]:
    """Folds from TUT's lists, whose first column names the recordings."""
    entries = []
    for path in sorted(folder.glob("[!.]*")):
        if (file := _FOLD_FILE.search(path.name)) and file[2].lower() in _SPLITS:
            table = load(path)
            entries += [
                (int(file[1]), _SPLITS[file[2].lower()], row[0], table.where(line))
                for line, row in table.rows
                if heading(row[0])[0] not in FILE_HEADINGS
            ]
    if not entries:
        raise SedError(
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
            raise SedError(f"{folder}: fold {fold} has no test recording here; add its audio")
        if fold not in with_train:
            assigned.update({name: "train" for name in names if name not in assigned})
    return [folds[fold] for fold in sorted(folds)]


def read_folds(path: Path, names: Collection[str]) -> list[dict[str, str]]:
    """For each fold, the split of each recording in it."""
    if path.is_dir():
        inner = path / "evaluation_setup"
        return _fold_lists(inner if inner.is_dir() else path, names)
    folds: dict[str, str] = {}
    rows = read_table(path, {"filename": FILE_HEADINGS, "fold": ()})
    for name, where, row in _matched(path, rows, names):
        if not row["fold"]:
            raise SedError(f"{where}: {name} has no fold; give one in every row")
        # Spreadsheets and data frames turn 1 into 01 or 1.0.
        _assign(folds, name, re.sub(r"^0*(\d+)([.,]0+)?$", r"\1", row["fold"]), "fold", where)
    order = sorted(set(folds.values()), key=lambda fold: (len(fold), fold))
    if len(order) < 2:
        raise SedError(f"{path}: all the recordings are in one fold; give at least two")
    return [{n: "test" if f == fold else "train" for n, f in folds.items()} for fold in order]


def read_durations(path: Path) -> dict[str, float]:
    """Seconds by file name, as written."""
    rows = read_table(path, {"filename": FILE_HEADINGS, "duration": ("length", "seconds")})
    check_decimal_marks(path, ((line, row["duration"]) for line, row in rows))
    durations: dict[str, float] = {}
    for line, row in rows:
        where = f"{path}, line {line}"
        if not row["filename"]:
            raise SedError(f"{where}: the file name is missing; give one in every row")
        seconds = parse_seconds(row["duration"], where)
        _assign(durations, row["filename"], seconds, "duration", where)
    return durations
