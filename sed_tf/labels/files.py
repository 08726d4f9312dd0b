"""Label files by their names: which may hold labels, and which recording each is named after."""

import os
import re
from pathlib import Path, PurePosixPath

from sed_tf import storage
from sed_tf.labels.options import LabelOptions

_SUFFIXES = r"\.(txt|tsv|csv|ann|lab|phn|textgrid|jsonl?|ndjson|eaf|jams|rttm|data|xls[xmb]?|ods)$"
_LABEL_FILE = re.compile(_SUFFIXES, re.IGNORECASE)
_NOT_FOR_US = re.compile(r"(^|/)(evaluation_setup/|__MACOSX/|~\$)")
_OTHER_FILE = re.compile(
    r"(read_?me|licen[cs]e|eula|changelog|citation|credits)\b"
    r"|(config|splits?|folds?|spans|(.*_)?durations|classes|notes|.*_analysis_params)\.\w+$",
    re.IGNORECASE,
)
_TOOL_ENDING = re.compile(
    r"(\.detections(\.selections)?|(\.table\.\d+)?\.selections|\.birdnet\..+|_hawkears|\.audacity)?"
    + _SUFFIXES
    + r"|\.wrd$",
    re.IGNORECASE,
)
_WORDS = r"(labels?|annotations?|events|selections|regions|meta(data)?|textgrids?|raven|audacity)"
_DECORATION = re.compile(rf"^{_WORDS}[._ -]+|[._ -]+{_WORDS}([._ -].*)?$", re.IGNORECASE)
_LABEL_FOLDER = re.compile(rf"{_WORDS}|txt|csv|ann|selection.tables", re.IGNORECASE)


def find(folder: Path, options: LabelOptions) -> list[str]:
    """The files that may hold labels, by their path from the folder, in a fixed order."""
    given = (options.spans, options.label_map)
    settings = {os.path.realpath(name) for name in given if name and isinstance(name, str)}
    return [
        name
        for name, path in storage.files_under(folder).items()
        if _LABEL_FILE.search(name)
        and not _NOT_FOR_US.search(name)
        and not (settings and os.path.realpath(path) in settings)
    ]


def is_other(name: str) -> bool:
    """Whether a file has a name that corpora give to something other than labels."""
    return bool(_OTHER_FILE.match(name.rpartition("/")[2]))


def relative_name(path: Path, source: Path) -> str:
    """A label file's path from the folder that was given, or its name if it was given itself."""
    return "/".join(path.parts[len(source.parts) :]) or path.name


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
