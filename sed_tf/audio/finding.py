"""Finding the recordings in a folder."""

import collections
import contextlib
import logging
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from sed_tf import storage
from sed_tf.audio.formats import signatures
from sed_tf.audio.sources import opened
from sed_tf.errors import AudioError, StorageError

log = logging.getLogger(__name__)
SUFFIXES = frozenset(
    {
        *(".wav", ".wave", ".bwf", ".rf64", ".w64", ".aif", ".aiff", ".aifc", ".au", ".caf"),
        *(".flac", ".wv", ".ape", ".tta", ".ogg", ".oga", ".opus", ".spx", ".mp2", ".mp3"),
        *(".m4a", ".m4b", ".aac", ".ac3", ".wma", ".amr", ".mka"),
        *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".ogv", ".avi", ".wmv", ".flv"),
        *(".mpg", ".mpeg", ".mts", ".m2ts"),
    }
)
# Looking inside each label file in a remote store would take a request apiece.
_TEXT_SUFFIXES = {".txt", ".tsv", ".csv", ".json", ".xml", ".textgrid", ".eaf", ".jams", ".lab"}
_KINDS_LISTED = 12


def _suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def _is_recording(path: Path) -> bool:
    if (suffix := path.suffix.lower()) in SUFFIXES:
        return True
    # Opening a named pipe would wait for ever.
    if suffix in _TEXT_SUFFIXES if storage.is_remote(path) else not path.is_file():
        return False
    with contextlib.suppress(AudioError), opened(path) as file:
        return signatures.identify(file).kind is not None
    return False


def _by_kind(others: Iterable[str], hidden: Iterable[str]) -> str:
    kinds = collections.defaultdict(list)
    for name in others:
        kinds[_suffix(name) or "with no extension"].append(name)
    for name in hidden:
        kinds["hidden"].append(name)
    commonest = sorted(kinds.items(), key=lambda kind: (-len(kind[1]), kind[0]))
    listed = [
        f"{len(names)} {kind} ({names[0]}{', ...' if names[1:] else ''})"
        for kind, names in commonest[:_KINDS_LISTED]
    ]
    if rest := sum(len(names) for _, names in commonest[_KINDS_LISTED:]):
        listed.append(f"{rest} of other kinds")
    return ", ".join(listed)


def find_audio(folder: Path, quiet: bool = False) -> dict[str, Path]:
    """The recordings under a folder, by their path from it, in order of name.

    A file is a recording if its extension or its content says so, unless it is hidden. The other
    files are counted by kind in the log, unless `quiet`.
    """
    if not folder.is_dir():
        raise StorageError(f"{folder}: no such folder; give a folder of recordings")
    hidden: list[str] = []
    files = dict(sorted(storage.files_under(folder, hidden.append).items()))
    found = {name: path for name, path in files.items() if _is_recording(path)}
    hidden = sorted(name for name in hidden if "sed-tf" not in name)  # Less our locks and journals.
    passed_over = _by_kind((name for name in files if name not in found), hidden)
    if not found:
        only = f", only {passed_over}" if passed_over else ""
        raise AudioError(
            f"{folder}: no recordings here{only}; give a folder of WAV, FLAC, MP3 or M4A files"
        )
    if passed_over and not quiet:
        count = len(files) - len(found) + len(hidden)
        some = "1 file that is" if count == 1 else f"{count} files that are"
        log.info("%s: passed over %s not audio: %s.", folder, some, passed_over)
    return found
