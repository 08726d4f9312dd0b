"""Paths that may be remote, such as `gs://bucket/audio`, through universal-pathlib."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, cast

from sed_tf.errors import StorageError


def is_path(given: object) -> bool:
    """Whether a value names a file or folder, and is not its content or a Python table."""
    return isinstance(given, str | os.PathLike) or hasattr(given, "fs")


def as_path(given: str | os.PathLike[str]) -> Path:
    """A local path, or for a URL an object with the same methods.

    Raises StorageError if the URL's driver is missing or its store cannot be reached.
    """
    if not isinstance(given, str):
        return cast(Path, given) if hasattr(given, "open") else Path(given)
    if "://" not in given:
        return Path(given)
    try:
        from upath import UPath

        path = UPath(given)
        path.fs.invalidate_cache()  # Listings from an earlier call may be out of date.
    except (ImportError, ValueError) as error:
        raise StorageError(
            f"""{given}: {error}; run `pip install ".[beam]"` in sed-tf's source folder, """
            "and install the store's driver, such as gcsfs or s3fs"
        ) from None
    try:
        path.fs.info(path.path)
    except (FileNotFoundError, PermissionError):  # Output is new, and may be write-only.
        pass
    except Exception as error:  # Each store's driver has error types of its own.
        raise StorageError(
            f"{given}: cannot be reached ({error}); check the address and the store's credentials"
        ) from None
    return cast(Path, path)


def local_path(given: str | os.PathLike[str], use: str) -> Path:
    """A path that must be local. A URL raises StorageError, which names its `use`."""
    if "://" in str(given):
        raise StorageError(f"{given}: {use} must be on a local disk; give a local path")
    return Path(given)


def is_remote(path: Path) -> bool:
    """Whether a path from `as_path` was a URL."""
    return not isinstance(path, Path)


def absolute_name(path: Path) -> str:
    """A path's URL, or its full local name. Unlike `resolve`, this follows no links."""
    return str(path).rstrip("/") if is_remote(path) else os.path.abspath(path)  # noqa: PTH100


def names_in(folder: Path) -> set[str]:
    """The names directly in a folder, or none if it is missing, as an empty one is in a store."""
    if not folder.is_dir():
        return set()
    if not is_remote(folder):
        return {path.name for path in folder.iterdir()}
    store, root = cast(Any, folder).fs, cast(Any, folder).path.rstrip("/") + "/"
    keys = (key for key in store.ls(root, detail=False) if key.startswith(root))
    return {key.removeprefix(root).strip("/").removesuffix("_$folder$") for key in keys} - {""}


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
