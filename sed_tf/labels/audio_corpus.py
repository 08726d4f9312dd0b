"""A folder of recordings together with their labels."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sed_tf import audio, storage
from sed_tf.errors import LabelError
from sed_tf.labels.annotation import Annotation, Labels
from sed_tf.labels.corpus import labels_for
from sed_tf.labels.options import LabelOptions
from sed_tf.labels.sources import LabelSources
from sed_tf.parallel import workers

MAX_CLASSES = 2000


@dataclasses.dataclass(frozen=True)
class Corpus:
    """Recordings by name, with what is known of each.

    Attributes:
        paths: Every recording that was found.
        infos: Those that are readable and were kept. Each has an annotation in `labels`.
        failures: Why each unreadable recording could not be read.
        background: The recordings that were given as holding none of the classes.
    """

    paths: dict[str, Path]
    infos: dict[str, audio.AudioInfo]
    labels: Labels
    failures: dict[str, str]
    background: frozenset[str] = frozenset()

    @classmethod
    def unlabelled(cls, folder: Path, channel: str | int | None = None) -> "Corpus":
        """The recordings under a folder, with nothing known of them. `channel` is as for `find`."""
        return cls._probed(audio.tracks(audio.find_audio(folder), channel), folder)

    @classmethod
    def _probed(cls, tracks: Mapping[str, audio.Track], folder: Path) -> "Corpus":
        failures: dict[str, str] = {}
        count = storage.readers(folder)
        infos = dict(
            workers.each(lambda n: audio.probe(*tracks[n]), tracks, failures, count, "headers")
        )
        paths = {name: track.path for name, track in tracks.items()}
        return cls(paths, infos, Labels({name: Annotation() for name in infos}), failures)

    @classmethod
    def find(
        cls,
        folder: Path,
        labels: LabelSources | None,
        options: LabelOptions = LabelOptions(),
        keep_unlabelled: bool = False,
        background: str | Path | Sequence[str | Path] = (),
        channel: str | int | None = None,
    ) -> "Corpus":
        """The recordings under a folder, with their labels.

        Args:
            labels: As for `read_labels`. With None, the label files lie among the recordings.
            keep_unlabelled: Keep recordings of which nothing is known, with empty annotations.
            background: Folders of audio that holds none of the classes, inside `folder` or not.
            channel: One channel to read, counted from 1, or "each" to make every channel a
                recording. A file's labels then apply to all of its channels.
        """
        files = audio.find_audio(folder)
        folders: Sequence[Any] = (
            background if isinstance(background, list | tuple) else [background]
        )
        empty_files: dict[str, Path] = {}
        for given in folders:
            empty_files |= _background(storage.as_path(given), files | empty_files)
        paths, empty = audio.tracks(files, channel), audio.tracks(empty_files, channel)
        found = cls._probed(paths | empty, folder)
        infos = found.infos
        if not infos.keys() & paths.keys():
            workers.raise_failures(found.failures, len(found.paths))
        read = labels_for(
            {name: info.seconds for name, info in infos.items() if name in paths},
            folder,
            labels,
            options,
            found.failures.keys() & paths.keys(),
            {name: info.sample_rate for name, info in infos.items()},
            [name for name in empty if name in paths and name in infos],
            {name: info.channel for name, info in infos.items() if info.channel},
        )
        for name in (name for name in empty if name in infos):
            read.annotations[name] = Annotation.absent(infos[name].seconds)
        if len(read.classes) > MAX_CLASSES:
            raise LabelError(
                f"{folder}: its labels have {len(read.classes)} classes, over the limit of "
                f"{MAX_CLASSES}; check --label_column, or merge classes with --label_map"
            )
        known = {name: read.annotations.get(name, Annotation()) for name in infos}
        read.annotations = {name: a for name, a in known.items() if keep_unlabelled or a.labelled}
        infos = {name: infos[name] for name in read.annotations}
        for path, info in {found.paths[name]: info for name, info in infos.items()}.items():
            audio.log_warnings(path, info)
        return cls(found.paths, infos, read, found.failures, frozenset(empty.keys() & infos.keys()))


def _place(path: Path) -> str:
    return str(path) if storage.is_remote(path) else os.path.realpath(path)


def _background(folder: Path, others: Mapping[str, Path]) -> dict[str, Path]:
    """A background folder's recordings. Those that are among `others` keep their names."""
    names = {_place(path): name for name, path in others.items()}
    found = audio.find_audio(folder)
    prefix = Path(_place(folder)).name
    while any(name.startswith(f"{prefix}/") for name in others):
        prefix = f"background-{prefix}"
    return {names.get(_place(path), f"{prefix}/{name}"): path for name, path in found.items()}
