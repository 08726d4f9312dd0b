"""From the text of labels to final classes: splitting, renaming, merging and dropping."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping

from sed_tf import storage
from sed_tf.errors import LabelError, SettingError
from sed_tf.labels import tables
from sed_tf.labels.cells import cell
from sed_tf.labels.formats import json_rows
from sed_tf.labels.headings import heading
from sed_tf.labels.label_text import (
    Meaning,
    class_name,
    is_placeholder,
    loosely,
    meaning,
    split_classes,
)
from sed_tf.labels.names import listed
from sed_tf.labels.options import LabelOptions
from sed_tf.labels.text import TextFile

log = logging.getLogger(__name__)
_HEADINGS = (r"(old|from|source|original|label)\w*", r"(new|to|target|mapped|class)\w*")


def _map_columns(row: list[str]) -> list[int]:
    """The columns of the old and the new names, if the row is a label map's header."""
    keys = [heading(text).key for text in row]
    found = [[i for i, key in enumerate(keys) if re.fullmatch(h, key)] for h in _HEADINGS]
    if not all(found):
        return []
    old, new = found[0][0], found[1][0]
    # A first row such as "toad,labels" is no header.
    return [old, new] if old < new or keys[old].startswith(("old", "from", "orig")) else []


def _pairs(options: LabelOptions) -> list[tuple[str, list[str]]]:
    """Each entry of the label map, with where it stands."""
    given = options.label_map
    if isinstance(given, Mapping):
        return [("label_map", [old, new]) for old, new in given.items()]
    # Unlike `Path`, this does not raise on a list too long for a name.
    if "://" not in given and not os.path.exists(given):  # noqa: PTH110
        mark = "=" if "=" in given else ":"
        if given and (mark not in given or re.match(r"[A-Za-z]:[/\\]", given)):
            raise SettingError(f"--label_map={given} is not a file; give one, or old=new pairs")
        # A comma belongs to the old name until that name has had its sign.
        entries = re.findall(rf"[^{mark}]+{mark}[^,]*,?|.+", given)
        return [("--label_map", entry.removesuffix(",").split(mark)) for entry in entries]
    file = TextFile(storage.as_path(given), options.encoding)
    if file.start().startswith("{"):
        items = next(json_rows.values(file))[1].items()
        return [(given, [old, "" if new is None else str(new)]) for old, new in items]
    table = tables.load(file)
    rows = list(table.rows)
    if rows and (columns := _map_columns(rows[0][1])):
        return [(table.where(line), [cell(row, i) for i in columns]) for line, row in rows[1:]]
    if all(len(row) == 1 for _, row in rows):
        return [(table.where(line), row[0].split("=")) for line, row in rows]
    return [(table.where(line), row + [""] * (len(row) == 1)) for line, row in rows]


def _twins(names: Iterable[str], key: Callable[[str], str] = loosely) -> str:
    """The names that differ only in case, width or a final period, listed for a message."""
    spellings = defaultdict(set)
    for name in names:
        spellings[key(name)].add(name)
    return listed(sorted(" and ".join(sorted(s)) for s in spellings.values() if len(s) > 1))


class LabelMap:
    """Gives the new name of any class, by `label_map` and `label_case`. `*` spares `kept`."""

    def __init__(self, options: LabelOptions, kept: Iterable[str] = ()) -> None:
        self._case = options.label_case
        self._names: dict[str, str] = {}
        for where, pair in _pairs(options):
            if len(pair) != 2:
                raise LabelError(
                    f"{where}: {listed(pair)!r} is not an old and a new name; write old=new"
                )
            old, new = (self._fold(class_name(name)) for name in pair)
            if self._names.setdefault(old, new) != new:
                raise LabelError(
                    f"{where}: {old!r} becomes both {self._names[old]!r} and {new!r}; keep one"
                )
        if options.label_map and not self._names:
            raise LabelError(f"{options.label_map}: renames no class; write an old and a new name")
        self._names = {self._fold(name): self._fold(name) for name in kept} | self._names

    def _fold(self, name: str) -> str:
        return name.lower() if self._case == "lower" else name

    @property
    def new_names(self) -> set[str]:
        return set(self._names.values())

    def __contains__(self, name: str) -> bool:
        return self._fold(name) in self._names

    def __call__(self, name: str) -> str:
        return self._names.get(self._fold(name), self._names.get("*", self._fold(name)))

    def warn_unused(self, classes: Iterable[str], source: object) -> None:
        if unused := sorted(self._names.keys() - {"*", *map(self._fold, classes)}):
            log.warning("%s: has no class that --label_map calls %s", source, listed(unused))

    def check_case(self, final: Collection[str], source: object) -> None:
        if self._case == "ask" and (found := _twins(final, str.lower)):
            raise LabelError(
                f"{source}: classes differ only in case ({found}); merge them with "
                "--label_case=lower or --label_map, or keep them apart with --label_case=keep"
            )
        if self._case != "keep" and (found := _twins(final)):
            raise LabelError(
                f"{source}: classes differ only in a final period or the width of their letters "
                f"({found}); merge them with --label_map, or keep them apart with --label_case=keep"
            )


def renames(
    classes: Collection[str], options: LabelOptions, source: object, warn: bool = True
) -> dict[str, str]:
    """The final name of each class, which is empty if it is dropped or becomes doubt.

    With `warn`, names in the label map that match no class are logged.
    """
    new_name = LabelMap(options)
    if warn:
        new_name.warn_unused(classes, source)
    final = {name: "" if new_name(name) == "?" else new_name(name) for name in classes}
    new_name.check_case(final.values(), source)
    return final


class Classes:
    """What each label of a corpus means, once it is split, read for doubt and renamed.

    Attributes:
        meanings: The final classes of each label. A label that is dropped has none.
        parts: The classes that each label names before they are renamed, in lower case.
        members: The `parts` that were merged into each final class.
        placeholders: The labels that say that there was nothing.
        renamed: The new name of each class that changed, which is empty if it is no class now.
    """

    def __init__(
        self,
        labels: Collection[str],
        options: LabelOptions,
        source: object,
        final: Collection[str] = (),
    ) -> None:
        """`final` holds the labels that are known to be classes, which `*` does not rename."""
        self._options, self._new_name = options, LabelMap(options, final)
        self.placeholders = {
            text for text in labels if is_placeholder(text) and not self._is_literal(text)
        }
        self.meanings: dict[str, list[Meaning]] = {}
        self.parts: dict[str, set[str]] = {}
        self.members: dict[str, set[str]] = defaultdict(set)
        typed = {text: self._typed(text, labels) for text in labels}
        for text, found in typed.items():
            self.parts[text] = {name.lower() for name, _ in found if name}
            self.meanings[text] = list(dict.fromkeys(filter(None, map(self._renamed, found))))
        names = {name for found in typed.values() for name, _ in found if name}
        self.renamed: dict[str, str] = {}
        for name in sorted(names):
            new = (self._renamed(Meaning(name)) or Meaning(None)).label or ""
            if new:
                self.members[new].add(name.lower())
            if new != name:
                self.renamed[name] = new
        for name in self.members.keys() & final:
            self.parts[name] = self.members[name]
        self._new_name.warn_unused(names, source)
        self._new_name.check_case(self.members, source)

    def named(self, labels: Iterable[str]) -> set[str]:
        """The final classes that some labels name."""
        return {name for text in labels for name, _ in self.meanings[text] if name}

    def _is_literal(self, text: str) -> bool:
        return self._options.literal_labels or text in self._new_name

    def _typed(self, text: str, labels: Collection[str]) -> list[Meaning]:
        if self._is_literal(text):
            return [Meaning(text)]
        if text == "[]":
            return []
        parts = split_classes(text, self._options.class_separator, labels) or [text]
        return [
            Meaning(part) if self._is_literal(part) else meaning(part)
            for part in parts
            if self._is_literal(part) or not is_placeholder(part)
        ]

    def _renamed(self, typed: Meaning) -> Meaning | None:
        if typed.label is None:
            return typed
        name = self._new_name(typed.label)
        if typed.label in self._new_name or name == "?" != typed.label:
            final = meaning(name)
            return final._replace(doubtful=final.doubtful or typed.doubtful) if name else None
        return Meaning(name, typed.doubtful) if name else None
