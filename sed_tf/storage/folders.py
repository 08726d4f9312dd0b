"""Output that survives kills, full disks and second runs, and stored files that are checked."""

import contextlib
import hashlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import filelock
import xxhash

from sed_tf import storage
from sed_tf.errors import SedError

_PARTIAL, LOCK = ".sed-tf-partial", ".sed-tf.lock"


@contextlib.contextmanager
def locked(lock: Path, out: Path) -> Iterator[None]:
    """Hold a lock that the system drops if the process dies. Remote stores have none."""
    if storage.is_remote(lock):
        yield
        return
    try:
        holder = filelock.FileLock(lock).acquire(blocking=False)
    except filelock.Timeout:
        raise SedError(f"{out}: another run is writing here; wait, or change --out") from None
    with holder:
        yield


def own(out: Path, kind: str) -> Path:
    """Mark a folder that is new, empty, or holds earlier output of the same kind."""
    marker = out / f".sed-tf-{kind}"
    if out.is_file():
        raise SedError(f"{out}: is a file; give --out a new or empty folder")
    out.mkdir(parents=True, exist_ok=True)
    # File managers and file systems leave these in folders that users think of as empty.
    names = {path.name for path in out.iterdir()} - {".DS_Store", "Thumbs.db", "lost+found", LOCK}
    if names and marker.name not in names:
        raise SedError(
            f"{out}: holds other files, such as {max(names)}; give --out a new or empty folder"
        )
    marker.touch()
    return marker


@contextlib.contextmanager
def claim(out: Path, kind: str) -> Iterator[None]:
    """Own and lock a folder."""
    marker = own(out, kind)
    with locked(out / LOCK, out):
        for leftover in out.glob(f".*{_PARTIAL}"):
            leftover.unlink()
        try:
            yield
        except SedError:
            if {path.name for path in out.iterdir()} <= {marker.name, LOCK}:
                marker.unlink()
            raise


@contextlib.contextmanager
def replacing(
    path: Path, mode: str = "w", approve: Callable[[Path], None] | None = None
) -> Iterator[IO[Any]]:
    """Write a file that appears whole or not at all. `approve` sees it just before it does."""
    # The next run reuses the name, and so clears away what a kill leaves.
    partial = path.with_name(f".{digest(path.name)}{_PARTIAL}")
    text = {} if "b" in mode else {"encoding": "utf-8", "errors": "surrogateescape", "newline": ""}
    try:
        with partial.open(mode, **text) as stream:  # type: ignore[call-overload]
            yield stream
        if approve:
            approve(partial)
        (partial.rename if storage.is_remote(path) else partial.replace)(path)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: Any, indent: int | None = 1) -> None:
    with replacing(path) as stream:
        stream.write(json.dumps(content, indent=indent) + "\n")


def digest(*parts: Any) -> str:
    """A short name for JSON-ready values, which changes when they do."""
    return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True, default=str).encode())


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]


def stamp(path: Path) -> str:
    """Changes when a file does, without reading it. Copying can keep all but the ctime."""
    status = path.stat()
    changed = 0 if storage.is_remote(path) else status.st_ctime
    return digest(path.name, status.st_size, status.st_mtime, changed)


@contextlib.contextmanager
def stored(path: Path, kind: str, version: int, command: str) -> Iterator[dict[str, Any]]:
    """Read a versioned JSON file. Whatever goes wrong while it is unpacked is called damage."""
    if not path.is_file():
        state = "holds no finished" if path.parent.is_dir() else "no such folder of"
        raise SedError(f"{path.parent}: {state} {kind}; run sed-tf {command} first")
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] > version:
            raise SedError(
                f"{path}: format {content['format_version']} is newer than this release's "
                f"{version}; upgrade sed-tf"
            )
        yield content
    except (ValueError, KeyError, TypeError, EOFError, FileNotFoundError) as error:
        raise SedError(
            f"{path.parent}: damaged {kind} ({type(error).__name__}: {error}); "
            f"restore a copy, or delete {path.name} and run sed-tf {command} again"
        ) from None


@contextlib.contextmanager
def journal(path: Path) -> Iterator["Journal"]:
    """Open a journal. Remote stores cannot append, so theirs is kept here and sent at the end."""
    if not path.exists():
        path.touch()
    with storage.fetched(path) as local:
        opened = Journal(local)
        try:
            yield opened
            opened.compact()
        finally:
            if local != path:
                path.write_bytes(local.read_bytes())


class Journal:
    """Finished work by key, appended to a file so that it outlives a kill. Values stay on disk."""

    def __init__(self, path: Path) -> None:
        self._path, self._offsets, self._lines = path, dict[str, int](), 0
        with path.open("rb") as file:
            while line := file.readline():
                self._lines += 1
                with contextlib.suppress(ValueError):  # A kill can cut a line short.
                    self._offsets[json.loads(line)[0]] = file.tell() - len(line)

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

    def get(self, key: str) -> Any:
        return self[key] if key in self._offsets else None

    def compact(self) -> None:
        """Drop the values that were replaced, once they are most of the file. Call it last."""
        if self._lines > 1.5 * len(self._offsets) + 10:
            with replacing(self._path) as file:
                file.writelines("\n" + json.dumps([key, self[key]]) for key in self._offsets)
