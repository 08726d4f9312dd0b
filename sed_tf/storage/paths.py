"""Paths that may be remote, such as `gs://bucket/audio`, through universal-pathlib."""

import contextlib
import os
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO

from sed_tf.errors import SedError


def as_path(given: str | Path) -> Path:
    """A local path, or for a URL an object with the same methods."""
    if not isinstance(given, str):
        return given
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


def files_under(folder: Path) -> dict[str, Path]:
    """The files under a folder that are not hidden, by their path from it."""
    if is_remote(folder):
        return _remote_files(folder)
    found, visited = dict[str, Path](), set()
    for parent, folders, files in os.walk(folder, onerror=_refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:  # Links can form a loop.
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        here, prefix = Path(parent), f"{Path(parent).relative_to(folder).as_posix()}/"
        found |= {prefix.removeprefix("./") + n: here / n for n in sorted(files) if n[0] != "."}
    return found


def _remote_files(folder: Path) -> dict[str, Path]:
    root = folder.path.rstrip("/") + "/"  # type: ignore[attr-defined]
    names = (name.removeprefix(root) for name in folder.fs.find(root))  # type: ignore[attr-defined]
    return {name: folder / name for name in names if "/." not in f"/{name}"}


@contextlib.contextmanager
def readable(path: Path) -> Iterator[bytes | IO[bytes]]:
    """What a decoder takes: a local name, which is quicker, or an open remote file."""
    if is_remote(path):
        with path.open("rb") as file:
            yield file
    else:
        yield os.fsencode(path.absolute())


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
