"""A survey: events from one or more tables, and every recording that was searched for them."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sed_tf import audio, storage
from sed_tf.errors import DataError, SettingError
from sed_tf.inference.contents import Contents, Searched
from sed_tf.labels import LabelOptions, LabelSources
from sed_tf.labels.classes import renames
from sed_tf.labels.detections import Columns, Events, read_columns
from sed_tf.labels.names import NameIndex, listed, parts
from sed_tf.labels.sources import as_list
from sed_tf.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class Selection(Settings):
    """Which events to use."""

    classes: tuple[str, ...] = setting((), "Use only these classes.")
    min_confidence: float | None = setting(None, "Leave out events with a lower confidence.")


class Recording(NamedTuple):
    """One recording. `path` is where its audio was found; `searched` is from `detect`.

    `site` is set where the first folder of its name would mislead.
    """

    name: str
    path: Path | None = None
    channel: int | None = None
    searched: Searched | None = None
    site: str = ""

    @property
    def file(self) -> str:
        """Where its file is, or empty if that is not known."""
        return str(self.path or (self.searched.file if self.searched else ""))

    @property
    def folder(self) -> str:
        """The name of the folder that holds its file, or empty if that is not known."""
        if self.searched:
            return self.searched.folder
        return "".join(parts(os.path.abspath(self.file) if self.path else self.name)[-2:-1])  # noqa: PTH100


@dataclasses.dataclass(frozen=True)
class Survey:
    """`events` has the type `EVENT`, and indexes `recordings` and `classes`.

    `notes` tell the user what was left out.
    """

    recordings: list[Recording]
    classes: list[str]
    events: Events
    notes: list[str]


class _Table(NamedTuple):
    source: str
    columns: Columns
    contents: Contents | None
    path: Path | None = None

    @property
    def lists_silence(self) -> bool:
        """Whether recordings with no events are listed too, so that others were not searched."""
        with_events = np.count_nonzero(np.bincount(self.columns.events["recording"]))
        return bool(self.contents or with_events < len(self.columns.names))


def _read(given: Any, options: LabelOptions) -> _Table:
    if not storage.is_path(given):
        return _Table("the events", read_columns(given, options), None)
    path = storage.as_path(given)
    contents = Contents.read(path) if path.exists() else None
    if contents and contents.file_column and not options.file_column:
        options = options.replace(file_column=contents.file_column)
    columns = read_columns(path, options)
    if contents and columns.names and contents.recordings.keys().isdisjoint(columns.names):
        contents = None  # It is left from an earlier table of the same name.
    return _Table(str(path), columns, contents, path)


def _from_contents(name: str, contents: Contents | None) -> Recording:
    if searched := contents.recordings.get(name) if contents else None:
        return Recording(name, None, searched.channel, searched, searched.site)
    channel = name.removeprefix(audio.file_name(name))
    return Recording(name, None, int(channel[1:]) if channel else None)


def _recordings(table: _Table, absent: bool, notes: list[str]) -> list[Recording]:
    """The table's recordings in its own order, then those that `detect` searched to no result."""
    names = dict.fromkeys(table.columns.names)
    searched = table.contents.recordings if table.contents else {}
    unlisted = [name for name in searched if name not in names]
    if not absent and (removed := [name for name in unlisted if searched[name].has_events]):
        notes.append(_left_out(f"Recordings whose rows are gone from {table.source}", removed))
    silent = [name for name in unlisted if absent or not searched[name].has_events]
    return [_from_contents(name, table.contents) for name in (*names, *silent)]


def _left_out(what: str, names: Sequence[str]) -> str:
    return (
        f"{what}, left out: {len(names)} ({listed(names)}). If they hold none of the classes, "
        "give --unmentioned=absent."
    )


def _located(
    recordings: list[Recording], files: dict[str, Path], index: NameIndex, source: str
) -> list[Recording]:
    """The recordings, with the paths and names of those that are among `files`."""
    # A path from `detect` tells namesakes in different folders apart.
    written = [recording.file or audio.file_name(recording.name) for recording in recordings]
    matched = index.match(source, dict.fromkeys(written, source)) if written else {}
    located = []
    for recording, file in zip(recordings, written, strict=True):
        if found := matched.get(file):
            name = found + recording.name.removeprefix(audio.file_name(recording.name))
            recording = recording._replace(name=name, path=files[found], site="")
        located.append(recording)
    return located


def _beside(recordings: list[Recording], table: _Table) -> list[Recording]:
    """The recordings, with a path for those that lie where a local table says, from its folder."""
    if not isinstance(table.path, Path) or not table.path.is_file():
        return recordings
    located = []
    for recording in recordings:
        if not recording.searched:
            path = table.path.parent / audio.file_name(recording.name)
            recording = recording._replace(path=path if os.path.isfile(path) else None)  # noqa: PTH113
        located.append(recording)
    return located


def _renamed(recording: Recording, table: _Table, taken: set[str]) -> Recording:
    """A namesake from another table, under the folder that its name counts from."""
    own = parts(recording.name)
    folder = "".join(parts(recording.file)[-len(own) - 1 : -len(own)]) or recording.folder
    if (name := f"{folder}/{recording.name}") in taken:
        return recording._replace(name=f"{recording.name} ({table.source})")
    return recording._replace(name=name, site=recording.site or "/".join([folder, *own[:-1]][:2]))


def _join(tables: list[_Table], lists: list[list[Recording]]) -> tuple[list[Recording], list[Any]]:
    """Each recording once, and for each table the places of its own recordings among them."""
    recordings, places = list[Recording](), []
    seen: dict[tuple[str, int | None], tuple[int, _Table]] = {}
    names: set[str] = set()
    for table, own in zip(tables, lists, strict=True):
        numbers = []
        for recording in own:
            key = recording.file or recording.name, recording.channel
            number, first = seen.setdefault(key, (len(recordings), table))
            if first is not table:
                raise DataError(
                    f"{recording.name}: is in both {first.source} and {table.source}, and would "
                    "count twice; give only one of them"
                )
            if number == len(recordings):
                if recording.name in names:  # Two sites' tables may use the same names.
                    recording = _renamed(recording, table, names)
                names.add(recording.name)
                recordings.append(recording)
            numbers.append(number)
        places.append(np.array(numbers, np.int32))
    return recordings, places


def _classes(tables: list[_Table], options: LabelOptions, wanted: Sequence[str]) -> list[str]:
    """The classes to report: those that occur, and those that `detect` sought in vain."""
    known = {name for table in tables for name in table.columns.classes}
    sought = [set(table.contents.classes) for table in tables if table.contents]
    as_named = options.replace(label_case=options.label_case.replace("ask", "keep"))
    known |= set(renames(set().union(*sought), as_named, "the model", warn=False).values()) - {""}
    if unknown := [name for name in wanted if name not in known]:
        raise SettingError(
            f"classes={unknown[0]}: the events have no such class; "
            f"choose from {listed(sorted(known), 50)}"
        )
    for name in sorted(wanted or known):
        if len({name in own for own in sought}) > 1:
            raise DataError(
                f"only some of the tables were searched for {name}, so zeros would mislead; "
                "give --classes that all of them have, or one table at a time"
            )
    return sorted(set(wanted) or known)


def _selected(table: _Table, places: Any, classes: list[str], selection: Selection) -> Events:
    events, numbers = table.columns.events, {name: i for i, name in enumerate(classes)}
    labels = np.array([numbers.get(name, -1) for name in table.columns.classes], np.int32)
    events["recording"], events["label"] = places[events["recording"]], labels[events["label"]]
    kept = events["label"] >= 0
    if (least := selection.min_confidence) is not None:
        if np.isnan(events["confidence"][kept]).any():
            raise SettingError(
                f"{table.source}: has events with no confidence; leave out min_confidence={least}"
            )
        if least > 1 >= events["confidence"][kept].max(initial=0) and kept.any():
            raise SettingError(
                f"min_confidence={least:g} would leave no event, as the confidences in "
                f"{table.source} go up to 1; give a fraction, such as 0.8"
            )
        kept &= events["confidence"] >= least
    return events if kept.all() else events[kept]


def read_survey(
    events: LabelSources,
    audio_folder: str | os.PathLike[str] | None,
    selection: Selection,
    label_options: LabelOptions,
) -> Survey:
    """Read tables of events, and find their recordings. No audio is opened."""
    if label_options.spans:
        raise SettingError("spans=FILE does not apply to a survey's detections; leave it out")
    absent, notes = label_options.unmentioned == "absent", list[str]()
    options = label_options.replace(unmentioned=LabelOptions().unmentioned)
    if not (tables := [_read(given, options) for given in as_list(events)]):
        raise SettingError("no events were given; name the table that detect wrote")
    lists = [_recordings(table, absent, notes) for table in tables]
    files = audio.find_audio(storage.as_path(audio_folder)) if audio_folder else {}
    if files:
        index = NameIndex(files)
        lists = [
            _located(own, files, index, t.source) for own, t in zip(lists, tables, strict=True)
        ]
    else:
        lists = [_beside(own, table) for own, table in zip(lists, tables, strict=True)]
        if not all(table.lists_silence for table in tables):
            notes.append(
                "The events list no silent recordings, so zeros and recorded time may be missing; "
                "give the folder that was searched as --audio."
            )
    recordings, places = _join(tables, lists)
    named = {audio.file_name(recording.name) for recording in recordings}
    if others := [name for name in files if name not in named]:
        if absent or not any(table.lists_silence for table in tables):
            recordings += (Recording(name, files[name]) for name in others)
        else:
            notes.append(_left_out("Recordings that the events do not list as searched", others))
    classes = _classes(tables, options, selection.classes)
    parts = [_selected(t, own, classes, selection) for t, own in zip(tables, places, strict=True)]
    return Survey(recordings, classes, np.concatenate(parts) if parts[1:] else parts[0], notes)
