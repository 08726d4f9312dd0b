"""A corpus in numbers (section 5.1)."""

from pathlib import Path
from typing import Any

import numpy as np

from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import SPLITS, Segment, segments_of
from sed_tf.events import frame_ranges


def _describe(segments: list[Segment], classes: list[str], hop: float) -> dict[str, Any]:
    by_class = {name: {"events": 0, "seconds": 0.0} for name in classes}
    histogram = np.zeros(len(classes) + 1, np.int64)
    for segment in segments:
        events, steps = segment.events(hop), np.zeros(segment.frames + 1, np.int32)
        reached = dict[str, int]()
        ranges = np.minimum(frame_ranges([event[:2] for event in events], hop), segment.frames)
        for event, (first, stop) in zip(events, ranges.tolist(), strict=True):
            by_class[event.label]["events"] += 1
            by_class[event.label]["seconds"] += event.offset - event.onset
            # Two short events of one class can fall into the same frame.
            first = max(first, reached.get(event.label, 0))
            reached[event.label] = stop = max(first, stop)
            steps[first] += 1
            steps[stop] -= 1
        histogram += np.bincount(np.cumsum(steps[:-1]), minlength=len(histogram))
    cardinality = float(histogram @ np.arange(len(histogram)) / max(int(histogram.sum()), 1))
    return {
        "recordings": len({segment.recording.name for segment in segments}),
        "seconds": sum(float(np.diff(segment.seconds(hop))[0]) for segment in segments),
        "events": sum(row["events"] for row in by_class.values()),
        "label_cardinality": cardinality,
        "label_density": cardinality / len(classes),
        "polyphony_frames": np.trim_zeros(histogram, "b").tolist(),
        "classes": by_class,
        "missing_classes": [name for name, row in by_class.items() if not row["events"]],
    }


def corpus_stats(features: str | Path) -> dict[str, dict[str, Any]]:
    """Figures for each split, and for `all` of them."""
    corpus = Features.load(features)
    hop = corpus.front_end.hop_seconds
    parts = {split: segments_of(corpus.recordings, split, hop) for split in SPLITS}
    parts["all"] = sum(parts.values(), [])
    return {name: _describe(segments, corpus.classes, hop) for name, segments in parts.items()}


def format_stats(stats: dict[str, dict[str, Any]]) -> str:
    columns, classes = list(stats.values()), stats["all"]["classes"]
    width = max(24, *map(len, classes))

    def row(title: str, cells: Any) -> str:
        return f"{title:{width}}" + "".join(f"{cell:>18}" for cell in cells)

    def share(split: dict[str, Any], level: int) -> str:
        frames = split["polyphony_frames"]
        return f"{frames[level] / sum(frames) if level < len(frames) else 0:.1%}"

    lines = [row("", stats), row("minutes", (f"{s['seconds'] / 60:.1f}" for s in columns))]
    lines += [row(key, (s[key] for s in columns)) for key in ("recordings", "events")]
    for key in ("label_cardinality", "label_density"):
        lines.append(row(key.replace("_", " "), (f"{s[key]:.3f}" for s in columns)))
    lines += ["", "Frames by polyphony"]
    for level in range(len(stats["all"]["polyphony_frames"])):
        lines.append(row(str(level), (share(split, level) for split in columns)))
    lines += ["", "Events, and their seconds"]
    for name in classes:
        cells = ("{events} {seconds:9.1f}".format(**split["classes"][name]) for split in columns)
        lines.append(row(name, cells))
    for name in SPLITS:
        if stats[name]["recordings"] and (missing := stats[name]["missing_classes"]):
            lines += ["", f"Missing from {name}: {', '.join(missing)}"]
    return "\n".join(lines)
