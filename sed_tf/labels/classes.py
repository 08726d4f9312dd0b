"""Renaming, merging and dropping classes, and those that differ only in case."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from sed_tf.errors import SedError
from sed_tf.labels import tables
from sed_tf.labels.formats import json_rows
from sed_tf.labels.names import listed
from sed_tf.labels.options import LabelOptions
from sed_tf.labels.sheet import class_name

log = logging.getLogger(__name__)
_HEADER = re.compile(r"(old|from|source|original|label)\w* (new|to|target|mapped|class)\w*")


def _pairs(label_map: str) -> list[tuple[str, list[str]]]:
    """Each entry of --label_map, with where it stands."""
    if not os.path.exists(label_map):  # noqa: PTH110 - Path raises on a list too long for a name.
        mark = "=" if "=" in label_map else ":"
        if mark not in label_map:
            raise SedError(f"--label_map={label_map} is not a file; give one, or old=new pairs")
        # A comma belongs to the old name until that name has had its sign.
        entries = re.findall(rf"[^{mark}]+{mark}[^,]*,?|.+", label_map)
        return [("--label_map", entry.removesuffix(",").split(mark)) for entry in entries]
    path = Path(label_map)
    text = tables.read_text(path)
    if text.lstrip().startswith("{"):
        items = json_rows.parse(path, text)[0][1].items()
        return [(label_map, [old, "" if new is None else str(new)]) for old, new in items]
    table = tables.load(path, text=text)
    if table.rows and _HEADER.fullmatch(" ".join(tables.heading(c)[0] for c in table.rows[0][1])):
        del table.rows[0]
    if all(len(row) == 1 for _, row in table.rows):
        return [(table.where(line), row[0].split("=")) for line, row in table.rows]
    return [(table.where(line), row + [""] * (len(row) == 1)) for line, row in table.rows]


def case_twins(names: Iterable[str]) -> str:
    """The names that differ only in case, listed for a message."""
    spellings = defaultdict(set)
    for name in names:
        spellings[name.lower()].add(name)
    return listed(sorted(" and ".join(sorted(s)) for s in spellings.values() if len(s) > 1))


def renames(classes: Collection[str], options: LabelOptions, source: object) -> dict[str, str]:
    """The final name of each class, which is empty if the class is dropped."""
    fold = str.lower if options.label_case == "lower" else str
    mapping: dict[str, str] = {}
    for where, pair in _pairs(options.label_map) if options.label_map else ():
        if len(pair) != 2:
            raise SedError(f"{where}: {listed(pair)!r} is not an old and a new name; write old=new")
        old, new = (fold(class_name(name)) for name in pair)
        if mapping.setdefault(old, new) != new:
            raise SedError(f"{where}: {old!r} becomes both {mapping[old]!r} and {new!r}; keep one")
    if unused := sorted(mapping.keys() - {"*", *map(fold, classes)}):
        log.warning("%s: has no class that --label_map calls %s", source, listed(unused))
    final = {name: mapping.get(fold(name), mapping.get("*", fold(name))) for name in classes}
    if options.label_case == "ask" and (twins := case_twins(final.values())):
        raise SedError(
            f"{source}: classes differ only in case ({twins}); merge them with "
            "--label_case=lower or --label_map, or keep them apart with --label_case=keep"
        )
    return final
