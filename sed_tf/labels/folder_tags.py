"""Tags from the folders that recordings lie in."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from sed_tf.errors import LabelError
from sed_tf.events import Event
from sed_tf.labels.annotation import WHOLE
from sed_tf.labels.formats import verdicts
from sed_tf.labels.headings import PLACES
from sed_tf.labels.label_text import is_placeholder
from sed_tf.labels.names import Parts, listed, parts
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import Sheet, Verdict

log = logging.getLogger(__name__)
_NOISE = re.compile(r"_*(noises?|background([ _-]?noise)?|silence)_*", re.IGNORECASE)
# These hold none of the classes too, but may also sort the recordings of one class.
_REST = re.compile(r"_*(negatives?|other|none)_*", re.IGNORECASE)
_UNLABELLED = re.compile(r"unlabell?ed|unsorted|unknown", re.IGNORECASE)
_CALL = re.compile(r"(song|call|alarm)s?", re.IGNORECASE)
_SPLIT = re.compile(r"train(ing)?|val(id(ation)?)?|test(ing)?|fold_?\d+", re.IGNORECASE)
# Folders that sort recordings by date, place or kind of file.
_SHELF = re.compile(
    r"(19|20)\d\d([-_.]?[01]\d([-_.]?[0-3]\d)?)?|audio|wavs?|flac|mp3s?|clips|recordings|data|raw"
    rf"|({'|'.join(PLACES)}|day|night|session)[ _-]?(\d+|[a-z])|sites?([ _-].+)?|.+[ _-]site",
    re.IGNORECASE,
)


def _is_noise(folder: str) -> bool:
    return bool(_NOISE.fullmatch(folder)) or is_placeholder(folder)


def _is_no_class(folder: str) -> bool:
    return _is_noise(folder) or bool(_REST.fullmatch(folder) or _UNLABELLED.fullmatch(folder))


def _verdict(folder: str) -> Verdict | None:
    """What a folder inside a class's own says of its recordings, if it is one such as wrong."""
    if _UNLABELLED.fullmatch(folder):
        return Verdict.UNREVIEWED
    return Verdict.REJECTED if _is_no_class(folder) else verdicts.in_place_of_class(folder, "")


def _candidates(paths: Collection[Parts]) -> dict[Parts, Parts]:
    """The folders in each path that may name a class: no split, date, site or kind of file."""

    def may_name(folder: str) -> bool:
        return not (_SPLIT.fullmatch(folder) or _SHELF.fullmatch(folder))

    children = defaultdict(set)
    for path in filter(None, paths):
        children[path[:-1]].add(path[-1])
    found = {path: tuple(filter(may_name, path)) for path in paths}
    for parent, folders in children.items():
        splits = [folder for folder in folders if _SPLIT.fullmatch(folder)]
        # Among classes, and with no test folder beside it, train is the vehicle.
        if [folder.lower() for folder in splits] == ["train"] and any(map(may_name, folders)):
            found[*parent, splits[0]] += (splits[0],)
    return found


def _level(paths: Iterable[Parts], root: Path, reading: Reading) -> int:
    """Which of nested folders names the class, counted as `class_folder` is."""
    if given := int(reading.use("class_folder")):
        return given
    nested = sorted(path for path in paths if len(path) > 1 and not _is_no_class(path[0]))
    inner = {path[-1] for path in nested}
    # Noise lies beside the classes, unless the folders sort one class's detections.
    sorts = any(_CALL.fullmatch(name) or _verdict(name) is Verdict.ACCEPTED for name in inner)
    if not nested or (any(map(_is_noise, inner)) and not sorts):
        return -1
    path = max(nested, key=len)
    levels = zip([*range(1, len(path)), -1], path, strict=True)
    raise LabelError(
        f"{root}: in {'/'.join(path)}, more than one folder may name the class; give "
        + ", or ".join(f"--class_folder={level} if {name!r} is a class" for level, name in levels)
    )


def _class_depths(paths: Collection[Parts], level: int) -> dict[Parts, int]:
    """Where the class stands in each path. A path that stops short of one is left out."""
    parents = {path[:depth] for path in paths for depth in range(len(path))}
    depths = {
        path: level - 1 if level > 0 else len(path) + level
        for path in paths
        if len(path) >= abs(level) and (level > 0 or path not in parents)
    }
    classes = {path[depth] for path, depth in depths.items()}
    for path in filter(None, paths):
        if _is_no_class(path[0]):
            depths[path] = 0
        elif path not in depths and (path[-1] in classes or _is_no_class(path[-1])):
            depths[path] = len(path) - 1
    return depths


def read(names: Collection[str], root: Path, reading: Reading) -> Sheet:
    """A tag for each recording, from its folder. One that lies in no class folder is unlabelled."""
    sheet, literal = Sheet(root, reading, covers=()), reading.options.literal_labels
    paths = {parts(name)[:-1] for name in names}
    candidates = {path: path for path in paths} if literal else _candidates(paths)
    depths = _class_depths(set(candidates.values()), _level(candidates.values(), root, reading))
    # Beside a folder of a class's accepted recordings lie those that nobody has reviewed.
    waiting = {path[:-1] for path in depths if _verdict(path[-1]) is Verdict.ACCEPTED}
    noise = set()
    for name in names:
        path, where = candidates[folders := parts(name)[:-1]], str(root / name)
        if path not in depths:
            if folders:
                reading.count("Recordings in folders that name no class", "/".join(folders))
            continue
        folder, *inner = path[depths[path] :]
        verdict = next(filter(None, map(_verdict, inner)), Verdict.ACCEPTED)
        if literal:
            sheet.tag(name, where, [folder])
        elif _UNLABELLED.fullmatch(folder) or path in waiting:
            continue
        elif _is_no_class(folder):
            noise.add(folder)
            sheet.add(name, where, Event(*WHOLE[:2], ""), Verdict.CHECKED)
        elif folder.startswith("-") or verdict is Verdict.REJECTED:
            sheet.add(name, where, Event(*WHOLE[:2], folder.removeprefix("-")), Verdict.REJECTED)
        elif verdict is Verdict.ACCEPTED:
            sheet.tag(name, where, [folder])
    if not sheet.entries:
        raise LabelError(
            f"{root}: no recording without timed labels lies in a folder that names a class; "
            "give the folder above the class folders, or leave out --folder_tags"
        )
    if noise:
        log.info("Folders that hold none of the classes: %s", listed(sorted(noise)))
    return sheet
