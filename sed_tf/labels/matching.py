"""Which recording each entry of each label file is for."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sed_tf import storage
from sed_tf.labels.files import recording_names, relative_name
from sed_tf.labels.names import NameIndex, is_absolute, parts
from sed_tf.labels.sheet import OWN, Entry, Sheet

log = logging.getLogger(__name__)


class Source(NamedTuple):
    """The sheets that came from one file, folder or Python object."""

    path: Path
    sheets: list[Sheet]
    is_folder: bool = False


class Match(NamedTuple):
    """A recording, and what one file says of it."""

    name: str
    sheet: Sheet
    entry: Entry


ByRecording = dict[str, list[Match]]


def without_audio(sources: Sequence[Source]) -> list[Match]:
    """Name recordings as the files do. A file for one recording gives it its own name."""
    matches: list[Match] = []
    for source in sources:
        # An earlier source's spelling stands, so that x and x.wav are one recording.
        earlier = NameIndex(match.name for match in matches) if matches else None
        for sheet in source.sheets:
            named = {name: entry.where for name, entry in sheet.entries.items() if name != OWN}
            known = earlier.find_all(named) if earlier else {}
            matches += (Match(known.get(name, name), sheet, sheet.entries[name]) for name in named)
    if not any(OWN in sheet.entries for source in sources for sheet in source.sheets):
        return matches
    index, any_named = NameIndex(match.name for match in matches), bool(matches)
    for source in sources:
        for sheet in (sheet for sheet in source.sheets if OWN in sheet.entries):
            names = recording_names(relative_name(sheet.path, source.path))
            found = (index.find(name, str(sheet.path)) for name in names if any_named)
            matches.append(Match(next(filter(None, found), names[0]), sheet, sheet.entries[OWN]))
    return matches


def _spellings(sheet: Sheet, written: str, relative: str, index: NameIndex) -> list[str]:
    """The names to look for, likeliest first, for a name in the label file at `relative`."""
    if written == OWN:
        return recording_names(relative)
    name, folder = sheet.entries[written].path or written, parts(relative)[:-1]
    if not folder or is_absolute(name) or not index.has_folder(folder[-1]):
        names = [name]
    else:
        # A table among recordings means those beside it, not their namesakes in another folder.
        names = ["/".join([*folder, name]), *([name] if len(parts(name)) > 1 else [])]
    return names + recording_names(relative) if sheet.named_after_recording else names


def with_audio(source: Source, audio_root: Path, index: NameIndex) -> list[Match]:
    """The recording for each name in a source. Names that have none are reported."""
    root = storage.absolute_name(audio_root) + ("/" if storage.is_remote(audio_root) else os.sep)
    # Names in one pool come from one scheme, so two folders in it are two recordings.
    pools: dict[object, dict[str, str]] = defaultdict(dict)
    wanted = []
    one_folder = len({sheet.path.parent for sheet in source.sheets}) == 1
    for sheet in source.sheets:
        full = storage.absolute_name(sheet.path)
        inside = full.startswith(root)
        relative = full[len(root) :] if inside else relative_name(sheet.path, source.path)
        if one_folder and not index.has_folder(sheet.path.parent.name):
            relative = sheet.path.name  # A folder that holds all the labels may have any name.
        for written, entry in sheet.entries.items():
            names = _spellings(sheet, written, relative, index)
            name = next((n for n in names[:-1] if index.find(n, entry.where)), names[-1])
            pool = "files" if written == OWN else "paths" if is_absolute(name) else id(sheet)
            pools[pool][name] = entry.where
            wanted.append((pool, name, sheet, written))
    found = {pool: index.find_all(names) for pool, names in pools.items()}
    matches, missing = [], []
    for pool, name, sheet, written in wanted:
        if name in found[pool]:
            matches.append(Match(found[pool][name], sheet, sheet.entries[written]))
        else:
            missing.append(written or relative_name(sheet.path, source.path))
    if not matches and not source.is_folder and len(index) == 1 and len(wanted) == 1:
        sheet, only = source.sheets[0], next(iter(index))
        if OWN in sheet.entries:
            log.info("%s: taken as the labels of the only recording, %s", source.path, only)
            return [Match(only, sheet, sheet.entries[OWN])]
    # A table of verdicts is empty until the first one is given.
    if wanted or not all(sheet.reviewed for sheet in source.sheets):
        index.report(source.path, missing, bool(matches))
    return matches
