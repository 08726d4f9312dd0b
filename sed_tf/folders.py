"""Output that survives kills, full disks and second runs, and stored files that are checked."""

import contextlib
import json
import os
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import filelock
import xxhash

from sed_tf.errors import SedError

_PARTIAL = ".sed-tf-partial"


@contextlib.contextmanager
def locked(lock: Path, out: Path) -> Iterator[None]:
    """Hold a lock that the system drops if the process dies."""
    try:
        holder = filelock.FileLock(lock).acquire(blocking=False)
    except filelock.Timeout:
        raise SedError(f"{out}: another run is writing here; wait, or change --out") from None
    with holder:
        yield


@contextlib.contextmanager
def claim(out: Path, kind: str) -> Iterator[None]:
    """Lock a folder that is new, empty, or holds earlier output of the same kind."""
    marker = out / f".sed-tf-{kind}"
    if out.is_file():
        raise SedError(f"{out}: is a file; give --out a new or empty folder")
    out.mkdir(parents=True, exist_ok=True)
    if not marker.exists():
        # File managers and file systems leave these in folders that users think of as empty.
        harmless = {".DS_Store", "Thumbs.db", "lost+found", marker.name, ".sed-tf.lock"}
        if others := sorted(set(os.listdir(out)) - harmless):
            raise SedError(
                f"{out}: holds other files, such as {others[0]}; give --out a new or empty folder"
            )
        marker.touch()
    with locked(out / ".sed-tf.lock", out):
        for leftover in out.glob(f".*{_PARTIAL}"):
            leftover.unlink()
        try:
            yield
        except SedError:
            if set(os.listdir(out)) <= {marker.name, ".sed-tf.lock"}:
                marker.unlink()
            raise


@contextlib.contextmanager
def replacing(path: Path, mode: str = "w") -> Iterator[IO[Any]]:
    """Write a file that appears whole or not at all."""
    partial = path.with_name(f".{uuid.uuid4().hex}{_PARTIAL}")
    text = {} if "b" in mode else {"encoding": "utf-8", "errors": "surrogateescape", "newline": ""}
    try:
        with partial.open(mode, **text) as stream:  # type: ignore[call-overload]
            yield stream
        partial.replace(path)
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
    return xxhash.xxh3_128_hexdigest(path.read_bytes())


def stamp(path: Path) -> tuple[int, int, int]:
    """Changes when a file does, without reading it. Copying tools can keep the first two."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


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
            f"restore a copy or run sed-tf {command} again"
        ) from None


@contextlib.contextmanager
def journal(path: Path) -> Iterator[tuple[dict[str, Any], Callable[[str, Any], None]]]:
    """A log of finished work: what earlier runs added, by key, and a function that adds more."""
    done = {}
    with path.open("a+b", buffering=0) as file:
        file.seek(0)
        for line in file.readall().splitlines():
            with contextlib.suppress(ValueError):  # A kill can cut a line short.
                key, value = json.loads(line)
                done[key] = value

        def add(key: str, value: Any) -> None:
            file.write(b"\n" + json.dumps([key, value]).encode())

        yield done, add
