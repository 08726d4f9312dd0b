"""Paths that may be remote, such as `gs://bucket/audio`, through universal-pathlib."""

import contextlib
import io
import os
import tempfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import IO, Any, cast

from sed_tf.errors import SedError


def as_path(given: str | Path) -> Path:
    """A local path, or for a URL an object with the same methods."""
    if not isinstance(given, str):
        return given if hasattr(given, "open") else Path(given)
    if "://" not in given:
        return Path(given)
    try:
        from upath import UPath

        path = UPath(given)
        path.fs  # noqa: B018 - This loads the driver.
    except (ImportError, ValueError) as error:
        raise SedError(
            f"{given}: {error}; install sed-tf[beam] and the store's driver, such as gcsfs or s3fs"
        ) from None
    return path  # type: ignore[return-value]


def is_remote(path: Path) -> bool:
    return not isinstance(path, Path)


def readers(folder: Path) -> int:
    """Threads for a glance at each file: many hide a store's delay, but only slow a disk."""
    return 16 if is_remote(folder) else 1


def _refuse(error: OSError) -> None:
    if Path(error.filename).name not in ("lost+found", "System Volume Information", "$RECYCLE.BIN"):
        raise error


def files_under(folder: Path, on_hidden: Callable[[str], object] = str) -> dict[str, Path]:
    """The files under a folder that are not hidden, by their path from it.

    `on_hidden` is called with the path of each hidden file or folder.
    """
    found = {}
    for name, path in _remote_files(folder) if is_remote(folder) else _local_files(folder):
        if "/." in f"/{name}":
            on_hidden(name)
        else:
            found[name] = path
    return found


def _local_files(folder: Path) -> Iterator[tuple[str, Path]]:
    """Files, and hidden folders in place of their contents."""
    visited = set()
    for parent, folders, files in os.walk(folder, onerror=_refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:  # Links can form a loop.
            folders.clear()
            continue
        visited.add(real)
        files += [name for name in folders if name.startswith(".")]
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        here, prefix = Path(parent), f"{Path(parent).relative_to(folder).as_posix()}/"
        yield from ((prefix.removeprefix("./") + name, here / name) for name in sorted(files))


def _remote_files(folder: Any) -> Iterator[tuple[str, Path]]:
    root = folder.path.rstrip("/") + "/"
    for key in folder.fs.find(root):
        # Consoles and sync tools mark a folder with an empty object whose name ends so.
        if key.startswith(root) and not key.endswith(("/", "_$folder$")):
            yield key.removeprefix(root), folder / key.removeprefix(root)


class _ReadAhead(io.RawIOBase):
    """A remote file. Requests start small, for headers, and grow while reading goes straight on."""

    _SMALLEST, _LARGEST = 1 << 16, 1 << 23

    def __init__(self, path: Any) -> None:
        self._file = path.fs.open(path.path, "rb", cache_type="none")
        self._file.seek(0, os.SEEK_END)
        self._size, self._position = self._file.tell(), 0
        self._start, self._buffer = 0, b""

    def read(self, size: int = -1) -> bytes:
        start = self._position
        stop = self._size if size < 0 else min(start + size, self._size)
        end = self._start + len(self._buffer)
        if start < stop and not self._start <= start < stop <= end:
            onward = self._start <= start <= end + self._SMALLEST
            ahead = min(max(4 * len(self._buffer) * onward, self._SMALLEST), self._LARGEST)
            # Near the end, tags and last frames are read backwards.
            self._start = max(min(start, self._size - self._SMALLEST), 0)
            self._file.seek(self._start)
            self._buffer = self._file.read(max(stop - self._start, ahead))
        data = self._buffer[start - self._start : stop - self._start] if start < stop else b""
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = (0, self._position, self._size)[whence] + offset
        return self._position

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()


def open_binary(path: Path) -> IO[bytes]:
    """Open a file to read and seek in. Reading a remote file's header downloads little else."""
    return cast(IO[bytes], _ReadAhead(path)) if is_remote(path) else path.open("rb")


@contextlib.contextmanager
def fetched(path: Path, leave: Collection[str] = ()) -> Iterator[Path]:
    """A local copy of a small remote file or folder, without files of some suffixes."""
    if not is_remote(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        for name, source in (files_under(path) if path.is_dir() else {"": path}).items():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            if source.suffix.lower() not in leave:
                (copy / name).write_bytes(source.read_bytes())
        yield copy
