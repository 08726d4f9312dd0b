"""The recordings that a run of `detect` is given, and what each may be called."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sed_tf import audio, storage
from sed_tf.errors import SettingError, StorageError
from sed_tf.labels.names import parts


class Input(NamedTuple):
    """A file, or one of its channels.

    `source` is its absolute path. `names` are what an output may call it, shortest first: its path
    from the folder that was given, its path as typed, and `source`. Each ends as in `a.wav#2` if
    the file's channels are separate recordings. `sites` has its site under the first of those names
    and under the others, or nothing where that is the name's first folder.
    """

    path: Path
    channel: int | None
    source: str
    names: tuple[str, ...]
    sites: tuple[str, str]

    def site(self, name: str) -> str:
        """Its entry in `sites`, under one of its names."""
        return self.sites[name != self.names[0]]


def _sites(folders: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    """By source, `Input.sites`. `folders` has the folder that was given for each."""
    roots = {folder: parts(folder) for folder in set(folders.values())}
    shared = len(os.path.commonprefix(list(roots.values())))
    own_names = {root[-1] for root in roots.values() if len(root) > shared}
    sites = {}
    for source, folder in folders.items():
        root, path = roots[folder], parts(source)[:-1]
        if len(roots) == 1:  # Its name is longer only if it clashes with another run's.
            sites[source] = "", "/".join(path[max(shared - 1, 0) : shared + 1])
        else:
            site = root[-1] if len(own_names) == len(roots) else "".join(path[shared : shared + 1])
            sites[source] = site, site
    return sites


def find_inputs(given: Iterable[str | os.PathLike[str]], channel: str | int | None) -> list[Input]:
    """The recordings in some files and folders, each once. `channel` is as the flag takes it."""
    paths: dict[str, Path] = {}
    names: dict[str, str] = {}
    in_folders: dict[str, str] = {}
    alone: dict[str, str] = {}
    for place in map(storage.as_path, given):
        if not place.exists():
            raise StorageError(f"{place}: no such file or folder; check the path")
        if place.is_dir():
            found, folder, folders = audio.find_audio(place), place, in_folders
        else:
            found, folder, folders = {place.name: place}, place.parent, alone
        root = storage.absolute_name(folder)
        for name, path in found.items():
            source = storage.absolute_name(path)
            paths.setdefault(source, path)
            names.setdefault(source, name)
            folders.setdefault(source, root)
    if not paths:
        raise SettingError("no audio was given; name files or folders after the flags")
    inputs, sites = [], _sites(alone) | _sites(in_folders)
    for source, (path, number) in audio.tracks(paths, channel).items():
        file = source if source in paths else audio.file_name(source)
        ending = source.removeprefix(file)
        own_names = names[file] + ending, f"{path}{ending}", source
        inputs.append(Input(path, number, source, own_names, sites[file]))
    return inputs


def distinct_names(
    inputs: Sequence[Input], is_free: Callable[[str], bool] = lambda name: True
) -> dict[str, str]:
    """By source, the shortest kind of name that keeps all the inputs apart."""
    names: tuple[str, ...] = ()
    for names in zip(*(item.names for item in inputs), strict=True):
        if len(set(names)) == len(names) and all(map(is_free, names)):
            break
    return {item.source: name for item, name in zip(inputs, names, strict=True)}
