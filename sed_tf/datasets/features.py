"""A folder of stored features: a manifest, the filterbank, and log-mel and label TFRecords.

No TFRecord depends on the splits, so folds share them. docs/storage.md has the layout.
"""

import dataclasses
import functools
import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import xxhash
from numpy.typing import NDArray

from sed_tf import storage
from sed_tf.audio.frontend import FrontEnd
from sed_tf.datasets import manifest, shards
from sed_tf.datasets.recordings import (
    SPLITS,
    Parts,
    Recording,
    Segment,
    segments_of,
    stretches_of,
    unlabelled_of,
)
from sed_tf.datasets.shards import SHARD_FRAMES
from sed_tf.errors import DataError, SettingError
from sed_tf.storage import folders

MANIFEST, FILTERBANK, LABELS = "manifest.json", "filterbank.npy", "labels"


@dataclasses.dataclass(frozen=True)
class Features:
    """A folder of features.

    Attributes:
        dealt: Each name's hash and parts, which are kept even after the file has gone.
        labels_file: The label TFRecords, from `folder`. Where it is empty, as in format 1, the
            records are made from the recordings' annotations.
    """

    folder: Path
    front_end: FrontEnd
    classes: list[str]
    recordings: list[Recording]
    audio_folder: str
    split_seed: int
    dealt: dict[str, tuple[str, Parts]]
    labels_file: str = ""

    @classmethod
    def load(cls, folder: "str | Path | Features") -> "Features":
        """Open a folder of any format. Features that are already open are returned as they are."""
        if isinstance(folder, Features):
            return folder
        path = storage.as_path(folder) / MANIFEST
        with folders.stored(path, "features", manifest.FORMAT_VERSION, "features") as stored:
            version = stored["format_version"]
            return cls(
                path.parent,
                FrontEnd(**stored["front_end"]),
                stored["classes"],
                [manifest.read_recording(entry, version) for entry in stored["recordings"]],
                stored["audio_folder"],
                stored["split_seed"],
                {n: (sound, manifest.read_parts(p)) for n, (sound, p) in stored["dealt"].items()},
                stored.get("labels_file", ""),
            )

    def save(self) -> "Features":
        """Write the label TFRecords and then the manifest, and return the features as stored."""
        records = list(self._encode_labels())
        labels_file = f"{LABELS}/{xxhash.xxh3_128_hexdigest(b''.join(records))}.tfrecord"
        shards.write_records(self.folder / labels_file, records)
        stored = {
            "format_version": manifest.FORMAT_VERSION,
            "front_end": vars(self.front_end),
            "classes": self.classes,
            "audio_folder": self.audio_folder,
            "split_seed": self.split_seed,
            "dealt": self.dealt,
            "labels_file": labels_file,
            "recordings": [manifest.recording_entry(recording) for recording in self.recordings],
        }
        folders.write_json(self.folder / MANIFEST, stored, indent=None)
        return dataclasses.replace(self, labels_file=labels_file)

    def filterbank(self) -> NDArray[np.float32]:
        """The mel filters [bins, bands]."""
        try:
            return np.asarray(np.load(io.BytesIO((self.folder / FILTERBANK).read_bytes())))
        except (OSError, ValueError, EOFError):
            raise shards.damaged(self.folder / FILTERBANK) from None

    def segments(self, split: str) -> list[Segment]:
        """The audio in a split of which anything is known. There must be some."""
        if split not in SPLITS:
            raise SettingError(f"no split is named {split!r}; choose from {', '.join(SPLITS)}")
        found = segments_of(self.recordings, split, self.front_end.hop_seconds)
        if not found:
            raise DataError(
                f"{self.folder}: the {split} split is empty; name its recordings in the "
                "splits file, or add labelled audio, and extract the features again"
            )
        return found

    def unlabelled(self) -> list[Segment]:
        """The training audio of which nothing is known. There may be none."""
        return unlabelled_of(self.recordings, "train", self.front_end.hop_seconds)

    def stretches(self, split: str) -> list[Segment]:
        """All the audio in a split, labelled or not, unbroken where the one meets the other."""
        return stretches_of(self.recordings, split, self.front_end.hop_seconds)

    def identity(self, *splits: str) -> str:
        """Changes with what these splits hold, but not with where or when the audio was stored."""
        held = [
            (r.content_hash, vars(r.annotation), r.context, [r.parts.get(s) for s in splits])
            for r in self.recordings
            if r.parts.keys() & splits
        ]
        return folders.digest(vars(self.front_end), self.classes, held)

    def blocks(
        self, recording: Recording, start: int = 0, stop: int | None = None
    ) -> Iterator[NDArray[np.float32]]:
        """A recording's log-mels [frames, bands] from one frame to another, a shard at a time."""
        stop = recording.frames if stop is None else stop
        for index in range(start // SHARD_FRAMES, -(-stop // SHARD_FRAMES)):
            first = index * SHARD_FRAMES
            path = self.folder / shards.shard_name(recording.key, index)
            frames = min(recording.frames - first, SHARD_FRAMES)
            log_mel = shards.read_shard(path, frames, self.front_end.mel_bands)
            yield log_mel[max(start - first, 0) : stop - first]

    def label_records(self, shard_names: Iterable[str]) -> list[bytes]:
        """The serialised label record of each of these shards."""
        return [self._label_records[name] for name in shard_names]

    @functools.cached_property
    def _label_records(self) -> dict[str, bytes]:
        stored = self.labels_file
        records = shards.read_records(self.folder / stored) if stored else self._encode_labels()
        return {shards.labelled_shard(record): record for record in records}

    def _encode_labels(self) -> Iterator[bytes]:
        for recording in self.recordings:
            for index, start in enumerate(range(0, recording.frames, SHARD_FRAMES)):
                frames = min(recording.frames - start, SHARD_FRAMES)
                codes = recording.frame_labels(
                    self.classes, start, frames, self.front_end.hop_seconds
                )
                yield shards.label_record(shards.shard_name(recording.key, index), codes)
