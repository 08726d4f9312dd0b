"""Short hashes that say whether settings or files have changed."""

import hashlib
import json
from pathlib import Path
from typing import Any

import xxhash

from sed_tf.storage.paths import is_remote

_ENCODER = json.JSONEncoder(sort_keys=True, default=str)


def digest(*parts: Any) -> str:
    """A hash of values that JSON can hold, as 32 hex digits."""
    return xxhash.xxh3_128_hexdigest(_ENCODER.encode(parts).encode())


def file_digest(path: Path) -> str:
    """A hash of a file's bytes, as 32 hex digits."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def stamp(path: Path) -> str:
    """A hash that changes when a file does, found without reading the file."""
    status: Any = path.stat()
    if not is_remote(path):
        # Copying can keep everything but the ctime.
        return digest(path.name, status.st_size, status.st_mtime, status.st_ctime)
    # S3 gives times in milliseconds in a listing and in seconds otherwise, but always the same tag.
    tag = status.as_info().get("ETag")
    return digest(path.name, status.st_size, tag or status.st_mtime, 0)
