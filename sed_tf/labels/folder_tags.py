"""Tags from the folders that recordings lie in."""

import logging
import re
from collections.abc import Collection
from pathlib import Path

from sed_tf.errors import LabelError
from sed_tf.events import Event
from sed_tf.labels.annotation import WHOLE
from sed_tf.labels.headings import PLACES
from sed_tf.labels.names import listed, parts
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import Sheet, Verdict

log = logging.getLogger(__name__)
_NOISE = re.compile(
    r"_*(noises?|background([ _-]?noise)?|silence|negatives?|other|none|no[ _-]?calls?)_*",
    re.IGNORECASE,
)
_UNLABELLED = re.compile(r"unlabell?ed|unsorted|unknown", re.IGNORECASE)
_SPLIT = re.compile(r"train(ing)?|val(id(ation)?)?|test(ing)?|fold_?\d+", re.IGNORECASE)

# Folders that sort a class's recordings by date, place or kind of file.
_SHELF = re.compile(
    r"(19|20)\d\d([-_.]?[01]\d([-_.]?[0-3]\d)?)?|audio|wavs?|flac|mp3s?|clips|recordings|data|raw"
    rf"|({'|'.join(PLACES)}|day|night|session)[ _-]?(\d+|[a-z])",
    re.IGNORECASE,
)


def _class_folder(name: str, holders: Collection[tuple[str, ...]]) -> str:
    """The highest folder above a recording that holds recordings itself, or says what they are."""
    folders = parts(name)[:-1]
    named = [(i, folder) for i, folder in enumerate(folders, 1) if not _SPLIT.fullmatch(folder)]
    named = [(i, folder) for i, folder in named if not _SHELF.fullmatch(folder)] or named
    for depth, folder in named:
        if folders[:depth] in holders or _NOISE.fullmatch(folder) or _UNLABELLED.fullmatch(folder):
            return folder
    return named[-1][1] if named else ""


def read(names: Collection[str], root: Path, reading: Reading) -> Sheet:
    """A tag for each recording, from its folder. One that lies in no folder is unlabelled."""
    sheet = Sheet(root, reading, covers=())
    holders = {parts(name)[:-1] for name in names}
    noise = set()
    for name in names:
        folder = _class_folder(name, holders)
        where = str(root / name)
        if _NOISE.fullmatch(folder) and not reading.options.literal_labels:
            noise.add(folder)
            sheet.add(name, where, Event(*WHOLE[:2], ""), Verdict.CHECKED)
        elif folder.startswith("-") and not reading.options.literal_labels:
            sheet.add(name, where, Event(*WHOLE[:2], folder[1:]), Verdict.REJECTED)
        elif folder and not _UNLABELLED.fullmatch(folder):
            sheet.tag(name, where, [folder])
    if not sheet.entries:
        raise LabelError(
            f"{root}: no recording without timed labels lies in a folder that names a class; "
            "give the folder above the class folders, or leave out --folder_tags"
        )
    if noise:
        log.info("Folders that hold none of the classes: %s", listed(sorted(noise)))
    return sheet
