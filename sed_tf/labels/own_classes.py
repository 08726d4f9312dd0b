"""Label files that were checked only for their own classes, as with one table a species."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from sed_tf import spans
from sed_tf.labels.annotation import Stretch
from sed_tf.labels.classes import Classes
from sed_tf.labels.matching import ByRecording, Source
from sed_tf.labels.names import listed
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import Entry, Sheet

log = logging.getLogger(__name__)


class _Part(NamedTuple):
    """Sheets that were labelled for the same classes, and the text of their labels."""

    path: Path
    sheets: list[Sheet]
    texts: set[str]


def _is_complete(entry: Entry) -> bool:
    return bool(entry.tagged) or any(stretch.label is None for stretch in entry.covered)


def _parts(sources: Iterable[Source], classes: Classes) -> list[_Part]:
    """Each table of several recordings is a part, and so is the rest of each source."""
    parts = []
    for source in sources:
        sheets: dict[int | None, list[Sheet]] = defaultdict(list)
        for sheet in source.sheets:
            if any(map(_is_complete, sheet.entries.values())):
                apart = len(sheet.entries) > 1 and sheet.channel is None
                sheets[id(sheet) if apart else None].append(sheet)
        for key, own in sheets.items():
            texts = {text for sheet in own for text in sheet.labels()}
            if classes.named(texts):  # A list of recordings with no events is about every class.
                parts.append(_Part(own[0].path if key else source.path, own, texts))
    return parts


def _joined(parts: Iterable[_Part], classes: Classes) -> list[_Part]:
    """The parts, with those that share a class as one."""
    joined: list[_Part] = []
    for part in parts:
        named = classes.named(part.texts)
        for other in [other for other in joined if named & classes.named(other.texts)]:
            joined = [kept for kept in joined if kept is not other]
            part = _Part(other.path, other.sheets + part.sheets, other.texts | part.texts)
        joined.append(part)
    return joined


def _differ(parts: Sequence[_Part], found: ByRecording, spanned: Collection[str]) -> bool:
    """Whether some recording is in only some of the parts."""
    home = {id(sheet): index for index, part in enumerate(parts) for sheet in part.sheets}
    return any(
        0 < len({home[id(sheet)] for _, sheet, _ in entries if id(sheet) in home}) < len(parts)
        for name, entries in found.items()
        if name not in spanned
    )


def _narrow(entry: Entry, texts: Iterable[str], classes: Classes) -> None:
    """Make what an entry says of every class hold only for some labels."""
    general = [*(s[:2] for s in entry.covered if s.label is None), *entry.tagged]
    covered = [stretch for stretch in entry.covered if stretch.label]
    for text in texts:
        named = classes.named([text])
        tags = (tag[:2] for tag in entry.tags if named & classes.named([tag.label or ""]))
        covered += (Stretch(*span, text) for span in spans.difference(general, tags))
    entry.covered, entry.tagged = tuple(covered), ()


def narrow(
    sources: Sequence[Source],
    found: ByRecording,
    spanned: Collection[str],
    classes: Classes,
    reading: Reading,
) -> None:
    """Make classes unknown in the files that were not checked for them.

    Unless `own_classes` says which those are, they are files that share no class and list
    different recordings. `spanned` names the recordings that a table of spans settles.
    """
    options = reading.options
    complete = options.fully_labelled or options.unmentioned == "absent" or reading.detections
    if options.own_classes is None and not complete:
        if sum(len(source.sheets) for source in sources) < 2:
            return
        parts = _joined(_parts(sources, classes), classes)
        if not _differ(parts, found, spanned):
            return
        log.warning(
            "warning: %s share no class, so each is taken as checked for its own classes alone. "
            "If their recordings hold none of the others, give --noown_classes",
            listed(part.path for part in parts),
        )
    else:
        parts = _parts(sources, classes) if options.own_classes else []
    for part in parts:
        texts = sorted(part.texts)
        for entry in (entry for sheet in part.sheets for entry in sheet.entries.values()):
            _narrow(entry, texts, classes)
