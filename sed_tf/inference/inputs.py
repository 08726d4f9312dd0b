"""The recordings that a run of `detect` is given, and what each may be called."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from sed_tf import audio, storage
from sed_tf.errors import SettingError, StorageError


class Input(NamedTuple):
    """A file, or one of its channels.

    `source` is its absolute path. `names` are what an output may call it, shortest first: its path
    from the folder that was given, its path as typed, and `source`. Each ends as in `a.wav#2` if
    the file's channels are separate recordings.
    """

    path: Path
    channel: int | None
    source: str
    names: tuple[str, ...]


def find_inputs(given: Iterable[str | os.PathLike[str]], channel: str | int | None) -> list[Input]:
    """The recordings in some files and folders, each once. `channel` is as the flag takes it."""
    paths: dict[str, Path] = {}
    names: dict[str, str] = {}
    for place in map(storage.as_path, given):
        if not place.exists():
            raise StorageError(f"{place}: no such file or folder; check the path")
        found = audio.find_audio(place) if place.is_dir() else {place.name: place}
        for name, path in found.items():
            source = storage.absolute_name(path)
            paths.setdefault(source, path)
            names.setdefault(source, name)
    if not paths:
        raise SettingError("no audio was given; name files or folders after the flags")
    inputs = []
    for source, (path, number) in audio.tracks(paths, channel).items():
        file = source if source in paths else audio.file_name(source)
        ending = source.removeprefix(file)
        inputs.append(
            Input(path, number, source, (names[file] + ending, f"{path}{ending}", source))
        )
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
