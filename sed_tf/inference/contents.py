"""The hidden list of the recordings behind an output of `detect`.

A table of events does not say how long its recordings are, where they lie, or which classes were
sought. `summarize` and `clips` find that here, without opening the audio.
"""

import dataclasses
from pathlib import Path
from typing import NamedTuple

from sed_tf import storage
from sed_tf.audio.pauses import Pauses

_VERSION = 1


class Searched(NamedTuple):
    """One recording that `detect` searched.

    Attributes:
        file: Its absolute path, or empty once another recording has taken its place.
        folder: The name of the folder that held it.
        stamp: The file's `storage.stamp` at the time.
        noted_start: The start in its metadata, in ISO 8601, or empty.
        clock_start: The start that the table's clock times count from, if it has those.
        pauses: As in `Metadata`.
        site: Its site, if that is not the first folder of its name.
    """

    file: str
    folder: str
    channel: int | None
    stamp: str
    seconds: float
    has_events: bool
    noted_start: str
    time_expansion: float
    clock_start: str
    pauses: Pauses = ()
    site: str = ""


@dataclasses.dataclass(frozen=True)
class Contents:
    """The classes that were sought, and the recordings by their names in the output.

    `file_column` is the heading of the column that holds those names, where it is unusual.
    """

    classes: list[str]
    recordings: dict[str, Searched]
    file_column: str = ""

    def write(self, out: Path) -> None:
        """Store the list beside the table `out`, or inside the folder `out`."""
        storage.write_json(_path(out), {"format_version": _VERSION, **vars(self)}, indent=None)

    @classmethod
    def read(cls, out: Path) -> "Contents | None":
        """The list for a table or folder of events, or None if it has none."""
        if not (path := _path(out)).is_file():
            return None
        with storage.stored(path, "list of recordings", _VERSION, "detect") as stored:
            recordings = {name: Searched(*row) for name, row in stored["recordings"].items()}
            return cls(stored["classes"], recordings, stored["file_column"])


def _path(out: Path) -> Path:
    return (
        out / ".sed-tf.recordings"
        if out.is_dir()
        else out.parent / f".{out.name}.sed-tf.recordings"
    )
