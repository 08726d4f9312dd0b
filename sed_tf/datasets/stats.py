"""A corpus in numbers (section 5.1 of the thesis)."""

import collections
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from sed_tf import spans
from sed_tf.datasets.features import Features
from sed_tf.datasets.frame_labels import ACTIVE
from sed_tf.datasets.recordings import SPLITS, Segment, segments_of
from sed_tf.datasets.shards import SHARD_FRAMES


def _seconds(segments: Iterable[Segment], hop: float) -> float:
    return spans.seconds(segment.seconds(hop) for segment in segments)


def _labelled(features: Features, split: str, background: bool = False) -> list[Segment]:
    recordings = (r for r in features.recordings if r.background == background)
    return segments_of(recordings, split, features.front_end.hop_seconds)


def _polyphony(segments: Iterable[Segment], classes: list[str], hop: float) -> list[int]:
    """How many frames have 0, 1, 2, ... active classes, of those in which every class is known."""
    histogram = np.zeros(len(classes) + 1, np.int64)
    for recording, start, stop in segments:
        for first in range(start, stop, SHARD_FRAMES):
            codes = recording.frame_labels(classes, first, min(stop - first, SHARD_FRAMES), hop)
            active = np.count_nonzero(codes >= ACTIVE // 2, axis=1)
            histogram += np.bincount(active[codes.max(axis=1) <= ACTIVE], minlength=len(histogram))
    return list(np.trim_zeros(histogram, "b").tolist())


def _describe(features: Features, splits: Iterable[str]) -> dict[str, Any]:
    classes, hop = features.classes, features.front_end.hop_seconds
    segments = [segment for split in splits for segment in _labelled(features, split)]
    by_class = {name: {"events": 0, "seconds": 0.0} for name in classes}
    tags = collections.Counter[str | None]()
    for segment in segments:
        for event in segment.events(hop):
            by_class[event.label]["events"] += 1
            by_class[event.label]["seconds"] += event.offset - event.onset
        start, end = segment.seconds(hop)
        tagged = segment.recording.annotation.tags
        tags.update(tag.label for tag in tagged if start <= (tag.onset + tag.offset) / 2 <= end)
    frames = _polyphony(segments, classes, hop)
    cardinality = sum(level * n for level, n in enumerate(frames)) / max(sum(frames), 1)
    background = (s for split in splits for s in _labelled(features, split, background=True))
    return {
        "recordings": len({segment.recording.name for segment in segments}),
        "seconds": _seconds(segments, hop),
        "fully_labelled_seconds": min(sum(frames) * hop, _seconds(segments, hop)),
        "unlabelled_seconds": _seconds(features.unlabelled(), hop) if "train" in splits else 0.0,
        "background_seconds": _seconds(background, hop),
        "events": sum(row["events"] for row in by_class.values()),
        "tags": tags.total(),
        "label_cardinality": cardinality,
        "label_density": cardinality / len(classes),
        "polyphony_frames": frames,
        "classes": by_class,
        "class_tags": {name: tags[name] for name in classes if tags[name]},
        "missing_classes": [name for name in classes if not by_class[name]["events"] + tags[name]],
    }


def corpus_stats(features: str | Path | Features) -> dict[str, dict[str, Any]]:
    """Figures for each split, and for `all` of them.

    `seconds` counts labelled audio, apart from background. Polyphony, cardinality and density
    come from the frames in which every class is known, `fully_labelled_seconds` in all.
    """
    corpus = Features.load(features)
    return {split: _describe(corpus, [split]) for split in SPLITS} | {
        "all": _describe(corpus, SPLITS)
    }


def summary_line(features: Features) -> str:
    """The number of classes, and the minutes of each kind of audio."""
    kinds = {split: _labelled(features, split) for split in SPLITS}
    extras = {
        "unlabelled": features.unlabelled(),
        "background for training": _labelled(features, "train", background=True),
        "background for testing": _labelled(features, "test", background=True),
    }
    kinds |= {kind: segments for kind, segments in extras.items() if segments}
    hop = features.front_end.hop_seconds
    sizes = ", ".join(f"{kind} {_seconds(own, hop) / 60:.1f}" for kind, own in kinds.items())
    count = len(features.classes)
    return f"{count} class{'es' * (count != 1)}; minutes of audio: {sizes}."


def format_stats(stats: dict[str, dict[str, Any]]) -> str:
    """The figures of `corpus_stats` as a table with a column for each split."""
    columns, total = list(stats.values()), stats["all"]
    width = max(24, *map(len, total["classes"]))

    def row(title: str, cells: Iterable[object]) -> str:
        return f"{title:{width}}" + "".join(f"{cell!s:>18}" for cell in cells)

    def minutes(title: str, key: str) -> str:
        return row(title, (f"{split[key] / 60:.1f}" for split in columns))

    def share(split: dict[str, Any], level: int) -> str:
        frames = split["polyphony_frames"]
        return f"{frames[level] / sum(frames) if level < len(frames) else 0:.1%}"

    lines = [row("", stats), minutes("minutes", "seconds")]
    if total["fully_labelled_seconds"] < 0.999 * total["seconds"]:
        lines.append(minutes("  with every class known", "fully_labelled_seconds"))
    for kind in ("unlabelled", "background"):
        if total[f"{kind}_seconds"]:
            lines.append(minutes(f"{kind} minutes", f"{kind}_seconds"))
    for key in ("recordings", "events", *(["tags"] if total["tags"] else [])):
        lines.append(row(key, (split[key] for split in columns)))
    for key in ("label_cardinality", "label_density"):
        cells = (f"{split[key]:.3f}" if split["polyphony_frames"] else "-" for split in columns)
        lines.append(row(key.replace("_", " "), cells))
    lines += ["", "Frames by polyphony"] if total["polyphony_frames"] else []
    for level in range(len(total["polyphony_frames"])):
        lines.append(row(str(level), (share(split, level) for split in columns)))
    lines += ["", "Events, and their seconds"] if total["events"] else []
    for name in total["classes"] if total["events"] else ():
        cells = ("{events} {seconds:9.1f}".format(**split["classes"][name]) for split in columns)
        lines.append(row(name, cells))
    lines += ["", "Tags"] if total["tags"] else []
    for name in total["class_tags"]:
        lines.append(row(name, (split["class_tags"].get(name, 0) for split in columns)))
    for name in SPLITS:
        if stats[name]["recordings"] and (missing := stats[name]["missing_classes"]):
            lines += ["", f"Missing from {name}: {', '.join(missing)}"]
    return "\n".join(lines)
