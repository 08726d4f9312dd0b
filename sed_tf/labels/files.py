"""Finding label files, telling their formats apart, and the recordings they are named after."""

import os
import re
from pathlib import Path, PurePosixPath

from sed_tf import storage
from sed_tf.labels import tables
from sed_tf.labels.formats import columns, headerless, json_rows, label_studio, raven, textgrid
from sed_tf.labels.options import LabelOptions
from sed_tf.labels.sheet import Sheet

_SUFFIXES = r"\.(txt|tsv|csv|ann|lab|textgrid|jsonl?)$"
_LABEL_FILE = re.compile(_SUFFIXES, re.IGNORECASE)
_NOT_FOR_US = re.compile(r"(^|/)(evaluation_setup/|__MACOSX/|~\$)")
_OTHER_FILE = re.compile(
    r"(read_?me|licen[cs]e|eula|changelog|citation|credits)\b"
    r"|(config|splits?|folds?|spans|(.*_)?durations|classes|notes)\.\w+$",
    re.IGNORECASE,
)
_TOOL_ENDING = re.compile(
    r"(\.detections(\.selections)?|(\.table\.\d+)?\.selections|\.birdnet\..+|\.audacity)?"
    + _SUFFIXES,
    re.IGNORECASE,
)
_WORDS = r"(labels?|annotations?|events|selections|regions|meta(data)?|textgrids?|raven|audacity)"
_DECORATION = re.compile(rf"^{_WORDS}[._ -]+|[._ -]+{_WORDS}([._ -].*)?$", re.IGNORECASE)
_LABEL_FOLDER = re.compile(rf"{_WORDS}|txt|csv|ann|selection.tables", re.IGNORECASE)


def find(folder: Path, options: LabelOptions) -> list[Path]:
    """The files under a folder that may hold labels, in a fixed order."""
    settings = {os.path.realpath(name) for name in (options.spans, options.label_map) if name}
    return [
        path
        for name, path in storage.files_under(folder).items()
        if _LABEL_FILE.search(name)
        and not _NOT_FOR_US.search(name)
        and not (settings and os.path.realpath(path) in settings)
    ]


def is_other(path: Path) -> bool:
    """Whether a file has a name that corpora give to something other than labels."""
    return bool(_OTHER_FILE.match(path.name))


def read(path: Path, options: LabelOptions) -> Sheet:
    """Read one file. Its content tells the format, since extensions are shared."""
    text = tables.read_text(path)
    if textgrid.is_textgrid(text):
        return textgrid.read(path, text, options)
    if re.match(r'\s*(\[\s*)?\{\s*"', text) or path.suffix.lower() in (".json", ".jsonl"):
        objects = json_rows.parse(path, text)
        if label_studio.is_export(tasks := [item for _, item in objects]):
            return label_studio.read(path, tasks, options)
        table = json_rows.as_table(path, objects)
    else:
        table = tables.load(path, columns.headings(options), text)
    if not table.header:
        return headerless.read(table, options)
    if raven.is_raven(table):
        return raven.read(table, options)
    return columns.read_rows(table, columns.layout(table, options), options)


def recording_name(relative: str) -> str:
    """A label file's path without the ending that its tool added."""
    return _TOOL_ENDING.sub("", relative)


def recording_names(relative: str) -> list[str]:
    """The recordings that a label file may be named after, likeliest first.

    `labels/x_annotations.txt` is for `labels/x_annotations`, `x_annotations` or `x`.
    """
    path = PurePosixPath(recording_name(relative))
    plain = [name for name in path.parent.parts if not _LABEL_FOLDER.fullmatch(name)]
    names = (path.name, _DECORATION.sub("", path.name))
    folders = (path.parent.parts, plain)
    return list(dict.fromkeys("/".join([*folder, name]) for name in names for folder in folders))
