"""Files that appear whole or not at all, and versioned JSON files."""

import contextlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from sed_tf.errors import StorageError
from sed_tf.storage.digests import digest
from sed_tf.storage.paths import is_remote

PARTIAL = ".sed-tf-partial"


@contextlib.contextmanager
def replacing(
    path: Path, mode: str = "w", approve: Callable[[Path], None] | None = None
) -> Iterator[IO[Any]]:
    """Open a file that takes the place of `path` once the block has finished without error.

    Text is UTF-8. `approve` is called with the finished file just before, and may raise to stop it.
    """
    # The next run reuses the name, and so clears away what a kill leaves.
    partial = path.with_name(f".{digest(path.name)}{PARTIAL}")
    text = {} if "b" in mode else {"encoding": "utf-8", "errors": "surrogateescape", "newline": ""}
    try:
        with partial.open(mode, **text) as stream:  # type: ignore[call-overload]
            yield stream
        if approve:
            approve(partial)
        (partial.rename if is_remote(path) else partial.replace)(path)
    except BaseException as error:
        if isinstance(error, OSError) and error.filename in (None, str(partial)):
            error.filename = str(path)
        partial.unlink(missing_ok=True)
        raise


def write_json(path: Path, content: Any, indent: int | None = 1) -> None:
    """Replace a file with `content` as JSON."""
    with replacing(path) as stream:
        stream.write(json.dumps(content, indent=indent) + "\n")


@contextlib.contextmanager
def stored(
    path: Path, kind: str, version: int, command: str, object_hook: Callable[..., Any] | None = None
) -> Iterator[dict[str, Any]]:
    """Read the JSON file of some stored features or a model.

    Args:
        path: The file, which has a `format_version`.
        kind: What messages call the folder's content, such as "model".
        version: The newest format that this release reads.
        command: The command that writes it.
        object_hook: As in `json.loads`.

    Raises:
        StorageError: If it is missing or too new, or the block fails to unpack it.
    """
    if not path.is_file():
        state = f"holds no finished {kind}" if path.parent.is_dir() else "no such folder"
        raise StorageError(f"{path.parent}: {state}; give the folder that sed-tf {command} wrote")
    try:
        content = json.loads(path.read_bytes(), object_hook=object_hook)
        if content["format_version"] > version:
            raise StorageError(
                f"{path}: format {content['format_version']} is newer than this release's "
                f"{version}; upgrade sed-tf"
            )
        yield content
    except (ValueError, KeyError, TypeError, EOFError, FileNotFoundError) as error:
        raise StorageError(
            f"{path.parent}: damaged {kind} ({type(error).__name__}: {error}); "
            f"restore a copy, or delete {path.name} and run sed-tf {command} again"
        ) from None
