"""Reading from remote stores, and copying between them and the local disk."""

import collections
import contextlib
import io
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any, cast

from sed_tf.errors import StorageError
from sed_tf.storage.digests import file_digest
from sed_tf.storage.paths import files_under, is_remote


def readers(folder: Path) -> int:
    """How many threads should read small files: many hide a store's delay, but only slow a disk."""
    return 16 if is_remote(folder) else 1


class _ReadAhead(io.RawIOBase):
    """A remote file. Requests start small, for headers, and grow while reading goes straight on."""

    _SMALLEST, _LARGEST = 1 << 16, 1 << 23

    def __init__(self, path: Any) -> None:
        self._file = path.fs.open(path.path, "rb", cache_type="none")
        self._file.seek(0, os.SEEK_END)
        self._size, self._position = self._file.tell(), 0
        # Starts and bytes. Decoders go back and forth between a file's two ends.
        self._buffers = collections.deque([(0, b"")], maxlen=2)

    def read(self, size: int = -1) -> bytes:
        start = self._position
        stop = self._size if size < 0 else min(start + size, self._size)
        if start >= stop:
            return b""
        held = (b for b in self._buffers if b[0] <= start and stop <= b[0] + len(b[1]))
        first, buffer = next(held, None) or self._download(start, stop)
        data = buffer[start - first : stop - first]
        self._position += len(data)
        return data

    def _download(self, start: int, stop: int) -> tuple[int, bytes]:
        first, buffer = self._buffers[-1]
        onward = first <= start <= first + len(buffer) + self._SMALLEST
        ahead = min(max(4 * len(buffer) * onward, self._SMALLEST), self._LARGEST)
        # Near the end, tags and last frames are read backwards.
        first = max(min(start, self._size - self._SMALLEST), 0)
        self._file.seek(first)
        self._buffers.append((first, self._file.read(max(stop - first, ahead))))
        return self._buffers[-1]

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = (0, self._position, self._size)[whence] + offset
        return self._position

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()


def open_binary(path: Path) -> IO[bytes]:
    """Open a file to read and seek in. Reading a remote file's header downloads little else."""
    return cast(IO[bytes], _ReadAhead(path)) if is_remote(path) else path.open("rb", 4096)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with source.open("rb") as reader, target.open("wb") as writer:
        shutil.copyfileobj(reader, writer, 1 << 23)


@contextlib.contextmanager
def fetched(path: Path, leave: Collection[str] = ()) -> Iterator[Path]:
    """A temporary local copy of a remote file or folder. A local path is given as it is.

    Files whose suffixes are in `leave` are not copied.
    """
    if not is_remote(path):
        yield path
        return
    if not path.exists():
        raise StorageError(f"{path}: no such file or folder; check the path")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.name or "bucket")
        if not path.is_dir():
            _copy(path, copy)
        else:
            copy.mkdir()
            files = files_under(path)
            for name in files:
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
            wanted = (name for name, source in files.items() if source.suffix.lower() not in leave)
            with ThreadPoolExecutor(readers(path)) as pool:
                list(pool.map(lambda name: _copy(files[name], copy / name), wanted))
        yield copy


@contextlib.contextmanager
def mirrored(folder: Path, last: str) -> Iterator[Path]:
    """Like `fetched` for a folder, but what the block changes is copied back if it succeeds.

    The file named `last` goes back after the others, as it is what marks them as whole.
    """
    with fetched(folder) as copy:
        if not is_remote(folder):
            yield copy
            return
        before = {name: file_digest(path) for name, path in files_under(copy).items()}
        yield copy
        after = files_under(copy)
        for name in sorted(after, key=lambda name: name == last):
            if file_digest(after[name]) != before.get(name):
                _copy(after[name], folder / name)
        for name in before.keys() - after.keys():
            (folder / name).unlink(missing_ok=True)


def upload(local: Path, out: Path) -> None:
    """Copy a folder's files to `out`. Each subfolder that has files replaces its namesake."""
    files = files_under(local)
    # A page or a SavedModel's graph comes after the files that it refers to, which lie deeper.
    for name in sorted(files, key=lambda name: -name.count("/")):
        _copy(files[name], out / name)
    for folder in {name.partition("/")[0] for name in files if "/" in name}:
        for name, path in files_under(out / folder).items():
            if f"{folder}/{name}" not in files:
                path.unlink()
