"""The stored features: a manifest, the filterbank, and shards of TFRecords.

A shard holds up to `SHARD_FRAMES` consecutive frames of one recording, as `tf.train.Example`
records of up to `CHUNK_FRAMES`. Each has two byte strings:

    labels   uint8 [frames, ceil((classes + 1) / 8)]: a bit per class, high first, then the weight
    log_mel  little-endian float32 [frames, bands], not normalised

Nothing in a shard depends on the splits. The few bytes of framing are written here because
importing TensorFlow takes longer than extracting hours of audio.
"""

import dataclasses
import functools
import io
import math
import struct
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import google_crc32c
import numpy as np

from sed_tf import storage
from sed_tf.audio.frontend import FrontEnd
from sed_tf.errors import SedError
from sed_tf.events import Event, Timeline, to_roll, within
from sed_tf.spans import Span
from sed_tf.storage import folders

FORMAT_VERSION = 1
MANIFEST, FILTERBANK, SHARDS = "manifest.json", "filterbank.npy", "shards"
CHUNK_FRAMES = 1024
SHARD_FRAMES = 16 * CHUNK_FRAMES
SPLITS = ("train", "val", "test")
Parts = dict[str, list[Span]]


@dataclasses.dataclass(frozen=True)
class Recording:
    """One recording.

    `spans` are its labelled stretches and `parts` each split's, in seconds. `stamp` changes with
    the file, and `key`, which names the shards, with anything in them.
    """

    name: str
    stamp: str
    content_hash: str
    duration: float
    events: list[Event]
    spans: list[Span]
    context: str = ""
    group: str = ""
    parts: Parts = dataclasses.field(default_factory=dict)
    key: str = ""
    frames: int = 0
    shard_bytes: list[int] = dataclasses.field(default_factory=list)

    @functools.cached_property
    def near(self) -> Timeline[Event]:
        """`near(start, end)` gives the events that may touch a stretch."""
        return Timeline(self.events)

    def roll(self, classes: Sequence[str], start: int, frames: int, hop: float) -> np.ndarray:
        events = self.near((start - 1) * hop, (start + frames + 1) * hop)
        return to_roll(events, classes, frames, hop, start)

    def labelled(self, split: str) -> list[Span]:
        """The labelled stretches that lie in a split."""
        near = Timeline(self.spans)
        pairs = ((part, span) for part in self.parts.get(split, ()) for span in near(*part))
        shared = ((max(a[0], b[0]), min(a[1], b[1])) for a, b in pairs)
        return sorted(span for span in shared if span[1] > span[0])


class Segment(NamedTuple):
    """Consecutive labelled frames of a recording that lie in one split."""

    recording: Recording
    start: int
    stop: int

    @property
    def frames(self) -> int:
        return self.stop - self.start

    def seconds(self, hop: float) -> Span:
        return self.start * hop, min(self.stop * hop, self.recording.duration)

    def events(self, hop: float) -> list[Event]:
        span = self.seconds(hop)
        return within(self.recording.near(*span), *span)


def whole_frames(span: Span, duration: float, frames: int, hop: float) -> tuple[int, int]:
    """The frames that lie wholly in a span. The recording's last, partial frame counts."""
    stop = frames if span[1] >= duration else math.floor(span[1] / hop + 1e-6)
    return math.ceil(span[0] / hop - 1e-6), stop


def segments_of(recordings: Iterable[Recording], split: str, hop: float) -> list[Segment]:
    found = []
    for recording in recordings:
        for span in recording.labelled(split):
            first, stop = whole_frames(span, recording.duration, recording.frames, hop)
            if stop > first:
                found.append(Segment(recording, first, stop))
    return found


def shard_name(key: str, index: int) -> str:
    return f"{SHARDS}/{key[:2]}/{key}-{index:05d}.tfrecord"


@dataclasses.dataclass(frozen=True)
class Features:
    """A folder of features.

    `dealt` remembers each name's sketch of its audio and its parts, even after the file has gone.
    """

    folder: Path
    front_end: FrontEnd
    classes: list[str]
    recordings: list[Recording]
    audio_folder: str
    split_seed: int
    dealt: dict[str, tuple[str, Parts]]

    @classmethod
    def load(cls, folder: str | Path) -> "Features":
        path = storage.as_path(folder) / MANIFEST
        with folders.stored(path, "features", FORMAT_VERSION, "features") as manifest:
            for entry in manifest["recordings"]:
                entry["events"] = [Event(*event) for event in entry["events"]]
            return cls(
                path.parent,
                FrontEnd(**manifest["front_end"]),
                manifest["classes"],
                [Recording(**entry) for entry in manifest["recordings"]],
                manifest["audio_folder"],
                manifest["split_seed"],
                manifest["dealt"],
            )

    def save(self) -> None:
        fields = dataclasses.fields(Recording)
        manifest = {
            "format_version": FORMAT_VERSION,
            "front_end": vars(self.front_end),
            "classes": self.classes,
            "audio_folder": self.audio_folder,
            "split_seed": self.split_seed,
            "dealt": self.dealt,
            "recordings": [
                {field.name: getattr(recording, field.name) for field in fields}
                | {"events": [event[:3] for event in recording.events]}
                for recording in self.recordings
            ],
        }
        folders.write_json(self.folder / MANIFEST, manifest, indent=None)

    def filterbank(self) -> np.ndarray:
        try:
            return np.load(io.BytesIO((self.folder / FILTERBANK).read_bytes()))
        except (OSError, ValueError, EOFError):
            raise damaged(self.folder / FILTERBANK) from None

    def segments(self, split: str) -> list[Segment]:
        """A split's labelled audio, of which there must be some."""
        if split not in SPLITS:
            raise SedError(f"no split is named {split!r}; choose from {', '.join(SPLITS)}")
        found = segments_of(self.recordings, split, self.front_end.hop_seconds)
        if not found:
            raise SedError(
                f"{self.folder}: the {split} split is empty; name its recordings in the "
                "splits file, or add labelled audio, and run sed-tf features again"
            )
        return found

    def identity(self, *splits: str) -> str:
        """Changes with what these splits hold, but not with where or when the audio was stored."""
        held = [
            (r.content_hash, r.events, r.context, [r.labelled(split) for split in splits])
            for r in self.recordings
            if r.parts.keys() & splits
        ]
        return folders.digest(vars(self.front_end), self.classes, held)

    def blocks(
        self, recording: Recording, start: int = 0, stop: int | None = None
    ) -> Iterator[np.ndarray]:
        """A recording's log-mels from one frame to another, a shard at a time."""
        stop = recording.frames if stop is None else stop
        for index in range(start // SHARD_FRAMES, -(-stop // SHARD_FRAMES)):
            first = index * SHARD_FRAMES
            path = self.folder / shard_name(recording.key, index)
            frames = min(recording.frames - first, SHARD_FRAMES)
            log_mel = read_shard(path, frames, self.front_end.mel_bands)
            yield log_mel[max(start - first, 0) : stop - first]


def damaged(path: Path) -> SedError:
    return SedError(f"{path}: is damaged or missing; delete it and run sed-tf features again")


def _checksum(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def _field(number: int, *parts: bytes) -> list[bytes]:
    """A length-delimited protocol buffer field."""
    length, head = sum(map(len, parts)), [number << 3 | 2]
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return [bytes([*head, length]), *parts]


def write_shard(path: Path, log_mel: np.ndarray, roll: np.ndarray, weights: np.ndarray) -> int:
    """Write frames with their labels [frames, classes] and weights [frames]; return the size."""
    labels = np.packbits(np.column_stack([roll, weights]), axis=1)
    path.parent.mkdir(parents=True, exist_ok=True)
    with folders.replacing(path, "wb") as file:
        for first in range(0, len(log_mel), CHUNK_FRAMES):
            entries = []
            # The log-mels go last, where `read_shard` finds them by their size.
            for name, array in (
                (b"labels", labels),
                (b"log_mel", log_mel.astype("<f4", copy=False)),
            ):
                value = _field(1, *_field(1, array[first : first + CHUNK_FRAMES].tobytes()))
                entries += _field(1, *_field(1, name), *_field(2, *value))
            example = b"".join(_field(1, *entries))
            length = struct.pack("<Q", len(example))
            file.writelines([length, _checksum(length), example, _checksum(example)])
        return file.tell()


def read_shard(path: Path, frames: int, bands: int) -> np.ndarray:
    """A shard's log-mels [frames, bands]."""
    chunks, position = [], 0
    try:
        data = path.read_bytes()
        for first in range(0, frames, CHUNK_FRAMES):
            end = position + 12 + struct.unpack_from("<Q", data, position)[0]
            example, position = data[position + 12 : end], end + 4
            if data[end:position] != _checksum(example):
                raise damaged(path)
            size = 4 * bands * min(frames - first, CHUNK_FRAMES)
            chunks.append(np.frombuffer(example, "<f4", offset=len(example) - size))
    except (OSError, struct.error):
        raise damaged(path) from None
    return np.concatenate(chunks).reshape(frames, bands)


def read_shards(paths: Any, bands: int, classes: int) -> tuple[Any, Any]:
    """With tf ops: all the shards' log-mels [frames, bands] and label bytes [frames, bytes]."""
    import tensorflow as tf

    records = tf.data.TFRecordDataset(paths).batch(1 << 30).get_single_element()
    string = tf.io.FixedLenFeature([], tf.string)
    chunks = tf.io.parse_example(records, {"log_mel": string, "labels": string})
    log_mel = tf.io.decode_raw(tf.strings.reduce_join(chunks["log_mel"]), tf.float32)
    labels = tf.io.decode_raw(tf.strings.reduce_join(chunks["labels"]), tf.uint8)
    return tf.reshape(log_mel, [-1, bands]), tf.reshape(labels, [-1, classes // 8 + 1])


def unpack_labels(packed: Any, classes: int) -> Any:
    """With tf ops: label bytes [..., bytes] as float32 targets [..., classes]."""
    import tensorflow as tf

    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float32)
    unpacked = tf.gather(bits, tf.cast(packed, tf.int32))
    return tf.reshape(unpacked, tf.concat([tf.shape(packed)[:-1], [8 * (classes // 8 + 1)]], 0))[
        ..., :classes
    ]


def unpack_weights(packed: Any, classes: int) -> Any:
    """With tf ops: whether each frame of label bytes [..., bytes] counts."""
    import tensorflow as tf

    return tf.bitwise.bitwise_and(packed[..., -1], 128 >> classes % 8) > 0
