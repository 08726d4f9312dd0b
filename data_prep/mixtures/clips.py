"""Isolated sounds for mixing: their classes, sources, active stretches and splits.

Clips cut from one source recording, or that hold the same sound, form a group that stays in one
split. Without a table, ESC-50's and UrbanSound8K's file names still reveal the source.
"""

import dataclasses
import logging
import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sed_tf import spans
from sed_tf.audio import find_audio
from sed_tf.datasets.groups import linked
from sed_tf.datasets.recordings import SPLITS
from sed_tf.errors import LabelError
from sed_tf.labels import headings
from sed_tf.labels.names import NameIndex, listed
from sed_tf.labels.tables import read_table

log = logging.getLogger(__name__)
HOP_SECONDS = 0.025
_TABLES = ("clips.tsv", "clips.csv", "meta/esc50.csv", "metadata/UrbanSound8K.csv")
_SOURCE_IN_NAME = re.compile(r"\d-(\d+)-[A-Z](?:-\d+)?|(\d{3,})-\d-\d+-\d+")


@dataclasses.dataclass(frozen=True)
class Clip:
    """One file. Its source and split are empty where nothing gives them."""

    path: Path
    label: str
    source: str = ""
    split: str = ""

    @classmethod
    def named(cls, path: Path, label: str, source: str = "", split: str = "") -> "Clip":
        """With the source taken from the file's name, unless one is given."""
        match = _SOURCE_IN_NAME.fullmatch(path.stem)
        return cls(path, label, source or (match[1] or match[2] if match else ""), split)


def find_clips(place: Path) -> list[Clip]:
    """The clips of a table, of a folder that holds one, or of a folder per class."""
    for table in (place, *(place / name for name in _TABLES)):
        if table.is_file():
            return _from_table(table)
    files = find_audio(place)
    if loose := [name for name in files if "/" not in name]:
        raise LabelError(
            f"{place}: clips lie outside any class folder ({listed(loose, 3)}); put each in a "
            "folder named after its class, or give --clips a table of filename and event_label"
        )
    return [Clip.named(path, name.split("/")[0]) for name, path in files.items()]


def _from_table(table: Path) -> list[Clip]:
    rows = read_table(
        table,
        {
            "filename": ("slice_file_name", *headings.FILES),
            "event_label": ("category", "class", "label"),
        },
        {"source": ("src_file", "fsID", "group"), "split": ()},
    )
    for line, row in rows:
        if not (row["filename"] and row["event_label"]):
            raise LabelError(f"{table}, line {line}: the file name or class is missing; give both")
        if row["split"].lower() not in ("", *SPLITS):
            raise LabelError(
                f"{table}, line {line}: {row['split']!r} is not a split; write train, val or test"
            )
    folder = table.absolute().parent
    files = find_audio(folder.parent if folder.name in ("meta", "metadata") else folder)
    places = {row["filename"]: f"{table}, line {line}" for line, row in rows}
    found = NameIndex(files).match(table, places)
    log.info("Clips, as listed in %s: %d", table, len(found))
    return [
        Clip.named(files[name], row["event_label"], row["source"], row["split"].lower())
        for _, row in rows
        if (name := found.get(row["filename"]))
    ]


def activity(
    samples: NDArray[np.float32], sample_rate: int, threshold: float, min_gap_seconds: float = 0
) -> tuple[NDArray[np.float64], float]:
    """Active stretches in seconds [stretches, 2], and their RMS.

    A 25 ms step is active if the 50 ms frame around it has more than `threshold` times the clip's
    mean energy. Pauses shorter than `min_gap_seconds` are bridged.
    """
    if not len(samples) or samples.min() == samples.max():
        return np.zeros((0, 2)), 0.0
    so_far = np.r_[0, np.cumsum(np.square(samples - samples.mean(), dtype=np.float64))]
    hop = HOP_SECONDS * sample_rate
    centres = (np.arange(np.ceil(len(samples) / hop)) + 0.5) * hop
    first, last = np.round([centres - hop, centres + hop]).astype(np.int64).clip(0, len(samples))
    energy = (so_far[last] - so_far[first]) / (last - first)
    active = energy > threshold * so_far[-1] / len(samples)
    if not active.any():
        return np.zeros((0, 2)), 0.0
    times = spans.merge(spans.runs(active), min_gap_seconds / HOP_SECONDS - 1e-6)[0] * HOP_SECONDS
    return times.clip(max=len(samples) / sample_rate), float(np.sqrt(energy[active].mean()))


def assign_splits(
    clips: Sequence[Clip],
    copies: Mapping[Path, Sequence[Hashable]],
    shares: Mapping[str, float],
    random: np.random.Generator,
) -> list[Clip]:
    """The clips with their splits. Given ones stay; the rest spread each class by `shares`.

    `copies` has links that each file shares with those that hold the same sound.
    """
    groups = linked(clips, ([*copies[c.path], c.source or c.path] for c in clips))
    groups = [groups[index] for index in random.permutation(len(groups))]
    sizes = Counter(clip.label for clip in clips)
    # Given splits come first, then rare classes, which have the least room for chance.
    groups.sort(key=lambda g: (not any(c.split for c in g), min(sizes[c.label] for c in g)))
    counts: Counter[tuple[str, str]] = Counter()
    assigned, moved = [], []
    order = sorted(shares, key=lambda split: {"test": 1, "val": 2}.get(split, 0))
    for group in groups:
        label = min((clip.label for clip in group), key=sizes.__getitem__)
        fill = {s: counts[label, s] / shares[s] for s in order}
        given = [split for split in SPLITS if any(clip.split == split for clip in group)]
        split = given[0] if given else min(fill, key=fill.__getitem__)
        moved += [clip.path.name for clip in group if clip.split not in ("", split)]
        counts.update((clip.label, split) for clip in group)
        assigned += [dataclasses.replace(clip, split=split) for clip in group]
    if moved:
        log.warning("Clips moved to join their source or a copy in its split: %s", listed(moved))
    return assigned
