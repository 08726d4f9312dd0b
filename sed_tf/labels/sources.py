"""Reading whatever is given as labels: files, folders and Python objects."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sed_tf import audio, storage
from sed_tf.errors import LabelError
from sed_tf.labels import files
from sed_tf.labels.annotation import Labels
from sed_tf.labels.formats import objects
from sed_tf.labels.formats.dispatch import read_file, read_table
from sed_tf.labels.formats.writers import is_detections
from sed_tf.labels.matching import Source
from sed_tf.labels.names import listed
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import Sheet
from sed_tf.labels.text import NotLabels, TextFile

log = logging.getLogger(__name__)
# A path or URL; labels by recording; or a table, as a data frame or a list of rows.
LabelSource = str | os.PathLike[str] | Labels | Mapping[str, Any] | objects.DataFrame
LabelSources = LabelSource | Sequence[Any]


def as_list(given: LabelSources | None) -> list[Any]:
    """The separate sources in what was given. A list of rows is one source."""
    if given is None or (isinstance(given, str) and not given):
        return []
    if isinstance(given, list | tuple) and not (given and objects.is_row(given[0])):
        return list(given)
    return [given]


def read_source(given: Any, reading: Reading, required: bool = True) -> Source:
    """The sheets of one source. A folder may hold none unless they are `required`."""
    if isinstance(given, Labels | Mapping):
        return Source(objects.NAME, [objects.read(given, reading)])
    if isinstance(given, list | tuple | objects.DataFrame):
        return Source(objects.NAME, read_table(objects.as_table(given), objects.NAME, reading))
    if not storage.is_path(given):
        raise LabelError(
            f"labels cannot be a {type(given).__name__}; give a path, a mapping from each "
            "recording's name to its events, a list of rows, or a data frame"
        )
    path = storage.as_path(given if hasattr(given, "exists") else os.fspath(given))
    if not path.exists():
        raise LabelError(f"{path}: does not exist; give a label file or a folder of them")
    with storage.fetched(path, leave=audio.SUFFIXES) as local:
        if local.is_dir():
            return Source(path, _read_folder(path, local, reading, required), is_folder=True)
        return Source(path, read_file(TextFile(path, reading.options.encoding, local), reading))


def _read_folder(folder: Path, local: Path, reading: Reading, required: bool) -> list[Sheet]:
    """Read the label files under a folder. With no audio at hand, detections will do.

    `local` is the folder itself, or the copy of a remote one.
    """

    def has_recording(name: str) -> bool:
        return reading.recording(files.recording_name(name)) is not None

    def read(name: str) -> list[Sheet]:
        return read_file(TextFile(folder / name, reading.options.encoding, local / name), reading)

    found = files.find(local, reading.options)
    found = [name for name in found if not files.is_other(name) or has_recording(name)]
    detections = dict.fromkeys(
        name for name in found if not reading.detections and is_detections(local / name)
    )
    sheets, others = [], []
    for name in (name for name in found if name not in detections):
        try:
            sheets += read(name)
        except NotLabels as error:
            # A text file named after a recording was meant as its labels. JSON is often metadata.
            if not name.lower().endswith(".json") and has_recording(name):
                raise
            others.append(str(error))
    if reading.options.folder_tags or not all(sheet.maybe_metadata for sheet in sheets):
        hint = "has classes and no times; if they are tags, name the file itself as labels"
        others += (f"{sheet.path}: {hint}" for sheet in sheets if sheet.maybe_metadata)
        sheets = [sheet for sheet in sheets if not sheet.maybe_metadata]
    if not sheets and reading.index is None:
        sheets, detections = [sheet for name in detections for sheet in read(name)], {}
    if not sheets and required:
        if others:
            raise LabelError(f"{folder}: holds no label file that can be read; {others[0]}")
        held = "detections, which are not taken for labels" if detections else "no label files"
        raise LabelError(
            f"{folder}: holds {held}; give the file or folder with the labels, "
            "or --folder_tags if each recording's folder names its class"
        )
    if others:
        log.warning("Files passed over as not labels: %d. The first is %s", len(others), others[0])
    if detections:
        log.info("Files passed over as detections: %d (%s)", len(detections), listed(detections, 2))
    return sheets
