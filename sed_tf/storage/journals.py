"""A record of finished work, so that a run that was stopped can go on.

sqlite3 is not used, as committing each entry takes it five times as long.
"""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sed_tf.storage.files import replacing
from sed_tf.storage.remote import fetched


@contextlib.contextmanager
def journal(path: Path) -> Iterator["Journal"]:
    """Open a journal. A remote store cannot append, so its journal is uploaded at the end."""
    if not path.exists():
        path.touch()
    with fetched(path) as local:
        opened = Journal(local)
        try:
            yield opened
            opened.compact()
        finally:
            if local != path:
                path.write_bytes(local.read_bytes())


class Journal:
    """A mapping from keys to JSON values that outlives a kill. The values stay on disk."""

    def __init__(self, path: Path) -> None:
        self._path, self._offsets, self._lines = path, dict[str, int](), 0
        with path.open("rb") as file:
            while line := file.readline():
                self._lines += 1
                with contextlib.suppress(ValueError):  # A kill can cut a line short.
                    key, *value = json.loads(line)
                    self._offsets[key] = file.tell() - len(line)
                    if not value:
                        del self._offsets[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._offsets)

    def __contains__(self, key: str) -> bool:
        return key in self._offsets

    def __getitem__(self, key: str) -> Any:
        with self._path.open("rb") as file:
            file.seek(self._offsets[key])
            return json.loads(file.readline())[1]

    def __setitem__(self, key: str, value: Any) -> None:
        with self._path.open("ab") as file:
            offset = file.tell() + 1
            file.write(b"\n" + json.dumps([key, value]).encode())
        self._offsets[key], self._lines = offset, self._lines + 1

    def __delitem__(self, key: str) -> None:
        with self._path.open("ab") as file:
            file.write(b"\n" + json.dumps([key]).encode())
        del self._offsets[key]
        self._lines += 1

    def get(self, key: str) -> Any:
        """The value, or None if the key has none."""
        return self[key] if key in self._offsets else None

    def compact(self) -> None:
        """Drop the values that were replaced, once they are most of the file. Call it last."""
        if self._lines > 1.5 * len(self._offsets) + 10:
            with replacing(self._path) as file:
                file.writelines("\n" + json.dumps([key, self[key]]) for key in self._offsets)
