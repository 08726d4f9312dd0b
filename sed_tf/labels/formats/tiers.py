"""Choosing among the tiers of a TextGrid, ELAN or JAMS file, and what their texts mean."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sed_tf.errors import LabelError
from sed_tf.events import Event
from sed_tf.labels.label_text import class_name
from sed_tf.labels.names import listed
from sed_tf.labels.sheet import Sheet, Verdict

_PRESENT = re.compile(r"|1|x|y|yes|true|on|\+|\*", re.IGNORECASE)
_ABSENT = re.compile(r"0|n|no|false|off|-", re.IGNORECASE)


class Mark(NamedTuple):
    """An interval or point on a tier, with its text as the label."""

    where: str
    event: Event


def choose(names: Collection[str], texts: Mapping[str, set[str]], sheet: Sheet) -> list[str]:
    """The tiers to read. `texts` holds the distinct texts on each."""
    reading, path = sheet.reading, sheet.path
    wanted = [class_name(name) for name in reading.use("tier")]
    if absent := [name for name in wanted if name not in texts]:
        raise LabelError(f"{path}: has no tier {absent[0]!r}; give --tier from {listed(texts, 30)}")
    if reading.use("tier_classes"):
        return wanted or list(names)
    options = reading.options
    chosen = [texts[name] for name in wanted or names if texts[name]]
    found = set().union(*chosen) - {"?"}
    only_marks = all(_PRESENT.fullmatch(text) or _ABSENT.fullmatch(text) for text in found)
    several = sum(map(bool, texts.values())) > 1
    renamed = options.label_map or options.literal_labels or (options.default_label and "" in found)
    if found and not renamed and several and (only_marks or (len(found) == 1 and len(chosen) > 1)):
        raise LabelError(
            f"{path}: its tiers ({listed(wanted or names, 30)}) are marked only with "
            f"{listed(map(repr, sorted(found)))}; give --tier_classes to make each tier's name "
            "its class"
        )
    if not wanted and len(names) > 1:
        raise LabelError(
            f"{path}: has the tiers {listed(names, 30)}; choose with --tier=NAME if their texts "
            "are the classes, or give --tier_classes if their names are"
        )
    return wanted or list(names)


def add(
    tiers: Mapping[str, list[Mark]], names: Collection[str], recording: str, sheet: Sheet
) -> None:
    """Add the marks of the tiers that are chosen from `names`, or by the user, to a sheet."""
    texts = {name: {class_name(m.event.label) for m in marks} for name, marks in tiers.items()}
    by_name = sheet.reading.options.tier_classes
    for name in choose(names, texts, sheet):
        for where, event in tiers[name]:
            text = class_name(event.label)
            if not by_name:
                sheet.add(recording, where, event)
            elif not _ABSENT.fullmatch(text):
                verdict = Verdict.DOUBT if text in ("?", "1?", "x?") else Verdict.ACCEPTED
                sheet.add(recording, where, event._replace(label=name), verdict)
