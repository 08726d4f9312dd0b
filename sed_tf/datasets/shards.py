"""The TFRecord files of `tf.train.Example` records, written and read without TensorFlow.

A shard holds up to `SHARD_FRAMES` consecutive frames of one recording, in records of up to
`CHUNK_FRAMES`. The label file holds a record for each shard. docs/storage.md has the layouts.

An example of byte strings is a few nested length-delimited fields, so they are framed here. The
protobuf package would need TensorFlow's message classes, and would copy each array twice more.
"""

import functools
import struct
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
from numpy.typing import DTypeLike, NDArray

from sed_tf import storage
from sed_tf.errors import StorageError

SHARDS = "shards"
CHUNK_FRAMES = 1024
SHARD_FRAMES = 16 * CHUNK_FRAMES


def shard_name(key: str, index: int) -> str:
    """The path of a recording's log-mel shard, from the features' folder."""
    return f"{SHARDS}/{key[:2]}/{key}-{index:05d}.tfrecord"


def damaged(path: Path) -> StorageError:
    return StorageError(f"{path}: is damaged or missing; delete it and extract the features again")


def _checksum(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def _field_head(number: int, length: int) -> bytes:
    """What comes before the content of a length-delimited protocol buffer field."""
    head = [number << 3 | 2]
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes([*head, length])


@functools.lru_cache(1024)
def _feature_head(name: str, length: int) -> bytes:
    """What comes before a byte string in an example's map of features."""
    head, key = b"", name.encode()
    for number in (1, 1, 2):  # The string is in a list, in a feature, in the map's value.
        head = _field_head(number, len(head) + length) + head
    head = _field_head(1, len(key)) + key + head
    return _field_head(1, len(head) + length) + head


def example(features: Mapping[str, bytes]) -> bytes:
    """A serialised `tf.train.Example`. It ends with the last value, which needs no parser."""
    parts: list[bytes] = []
    for name, value in features.items():
        parts += _feature_head(name, len(value)), value
    return b"".join([_field_head(1, sum(map(len, parts))), *parts])


def write_records(path: Path, records: Iterable[bytes]) -> int:
    """Write a TFRecord file, and return its size in bytes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with storage.replacing(path, "wb") as file:
        for record in records:
            length = struct.pack("<Q", len(record))
            file.writelines([length, _checksum(length), record, _checksum(record)])
        return file.tell()


def read_records(path: Path) -> list[bytes]:
    """The records of a TFRecord file, checked against their checksums."""
    records, position = [], 0
    try:
        data = path.read_bytes()
        while position < len(data):
            end = position + 12 + struct.unpack_from("<Q", data, position)[0]
            records.append(data[position + 12 : end])
            position = end + 4
            if data[end:position] != _checksum(records[-1]):
                raise damaged(path)
    except (OSError, struct.error):
        raise damaged(path) from None
    return records


def regroup(blocks: Iterable[NDArray[Any]], size: int) -> Iterator[NDArray[Any]]:
    """The same rows in blocks of `size`, of which the last may be shorter."""
    pending, count = [], 0
    for block in blocks:
        pending.append(block)
        count += len(block)
        while count >= size:
            joined = np.concatenate(pending)
            yield joined[:size]
            pending, count = [joined[size:]], count - size
    if count:
        yield np.concatenate(pending)


def write_shard(path: Path, rows: NDArray[Any], feature: str = "log_mel") -> int:
    """Write an array [rows, width] under a feature's name, and return the file's size."""
    rows = rows.astype(rows.dtype.newbyteorder("<"), copy=False)
    chunks = (rows[first : first + CHUNK_FRAMES] for first in range(0, len(rows), CHUNK_FRAMES))
    return write_records(path, (example({feature: chunk.tobytes()}) for chunk in chunks))


def read_shard(path: Path, rows: int, width: int, dtype: DTypeLike = "<f4") -> NDArray[Any]:
    """The array [rows, width] that `write_shard` wrote."""
    records, row_bytes = read_records(path), width * np.dtype(dtype).itemsize
    sizes = [row_bytes * min(rows - first, CHUNK_FRAMES) for first in range(0, rows, CHUNK_FRAMES)]
    try:
        chunks = [
            np.frombuffer(record, dtype, offset=len(record) - size)
            for record, size in zip(records, sizes, strict=True)
        ]
    except ValueError:
        raise damaged(path) from None
    return np.concatenate(chunks).reshape(rows, width)


def label_record(shard: str, codes: NDArray[np.uint8]) -> bytes:
    """The record of a shard's codes [frames, classes]. It holds only where they change."""
    padded = np.zeros((len(codes) + 2, codes.shape[1]), np.uint8)
    padded[1:-1] = codes
    before, after = padded[:-1].ravel(), padded[1:].ravel()
    positions = (before != after).nonzero()[0]
    return example(
        {
            "frames": struct.pack("<i", len(codes)),
            "positions": positions.astype("<i4").tobytes(),
            "steps": (after[positions] - before[positions]).tobytes(),
            "shard": shard.encode(),
        }
    )


def labelled_shard(record: bytes) -> str:
    """The name of the shard that a label record belongs to."""
    return record[record.rindex(f"{SHARDS}/".encode()) :].decode()
