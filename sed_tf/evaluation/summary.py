"""The validation scores and example counts that are stored with a model."""

import collections
import dataclasses
import itertools
import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import Segment
from sed_tf.evaluation.segments import to_items
from sed_tf.events import Event
from sed_tf.metrics import Scored, ScoreOptions, score
from sed_tf.metrics.tables import Array
from sed_tf.models.decoding import Rule, decode
from sed_tf.models.model import Model


def validation_summary(
    model: Model,
    segments: Sequence[Segment],
    probabilities: Sequence[Array],
    rules: Sequence[Rule],
    classes: Sequence[str] | None = None,
) -> dict[str, Any]:
    """What `rules` score on some segments, as entries for `Model.summary`.

    `probabilities` has an array [frames, classes] for each segment. The columns and the rules are
    those of `classes`, or else of the model's first classes.

    Returns:
        val_f1: Micro F1 by frame or, where most examples are tags, by clip.
        val_scored_by: "time" or "clip", whichever that is.
        val_notes: Sentences to show beside it.
        val_classes: Each class's `events`, `tags`, `precision`, `recall`, `f1`, `scored_by` and
            `notes`.
    """
    hop, names = model.front_end.hop_seconds, classes or model.classes[: len(rules)]
    pairs = zip(to_items(segments, hop), probabilities, strict=True)
    items = [_with_detections(item, values, rules, names, hop) for item, values in pairs]
    scores = score(items, names, hop, ScoreOptions(bootstrap=0))
    rows = {name: scores["classes"][name] for name in names}
    by_clip = 2 * sum(r["tags"] for r in rows.values()) > sum(r["files"] for r in rows.values())
    return {
        "val_f1": scores["file_f1_micro" if by_clip else "f1_micro"] or 0.0,
        "val_scored_by": "clip" if by_clip else "time",
        "val_notes": scores["notes"],
        "val_classes": {name: _class_summary(row) for name, row in rows.items()},
    }


def describe(summary: Mapping[str, Any]) -> str:
    """The validation F1 with its notes, to end a sentence: "a validation F1 of 0.912." """
    unit = " by clip" if summary["val_scored_by"] == "clip" else ""
    return " ".join([f"a validation F1 of {summary['val_f1']:.3f}{unit}.", *summary["val_notes"]])


def count_examples(features: Features, split: str = "train") -> dict[str, dict[str, float]]:
    """Each class's `events` and their `seconds`, its `tags`, and the `recordings` of both."""
    events, tags = collections.Counter[str](), collections.Counter[str]()
    seconds, recordings = collections.defaultdict[str, float](float), set[tuple[str, str]]()
    hop = features.front_end.hop_seconds
    # A recording at a time, as its item holds a copy of its events.
    by_name = itertools.groupby(features.segments(split), lambda segment: segment.recording.name)
    for item in (item for _, own in by_name for item in to_items(list(own), hop)):
        tags.update(item.tags)
        for event in item.reference:
            events[event.label] += 1
            seconds[event.label] += event.offset - event.onset
        recordings |= {
            (name, item.name) for name in (*item.tags, *(e.label for e in item.reference))
        }
    holding = collections.Counter(name for name, _ in recordings)
    return {
        name: {
            "events": events[name],
            "seconds": round(seconds[name], 3),
            "tags": tags[name],
            "recordings": holding[name],
        }
        for name in features.classes
    }


def frequency_bounds(features: Features) -> dict[str, list[float]]:
    """Each class's lowest and highest frequency in Hz: medians over the training recordings."""
    bounds = collections.defaultdict(list)
    for recording in (r for r in features.recordings if "train" in r.parts):
        for name, band in recording.bands.items():
            bounds[name].append(band)
    return {
        name: [statistics.median(ends) for ends in zip(*bands, strict=True)]
        for name, bands in bounds.items()
    }


def _with_detections(
    item: Scored, probabilities: Array, rules: Sequence[Rule], classes: Sequence[str], hop: float
) -> Scored:
    """The item with the events that the rules give, and with no labels of other classes."""
    end, known = item.duration or 0, set(classes)
    estimate = [
        Event(round(start * hop, 6), round(min((stop or 0) * hop, end), 6), classes[column])
        for start, stop, column, _ in decode([probabilities], rules)
    ]
    reference = [event for event in item.reference if event.label in known]
    return dataclasses.replace(item, reference=reference, estimate=estimate, tags=item.tags & known)


def _class_summary(row: Mapping[str, Any]) -> dict[str, Any]:
    by_clip = bool(row["tags"]) and not row["events"]
    scores = {key: row["file_" * by_clip + key] for key in ("precision", "recall", "f1")}
    counts = {key: row[key] for key in ("events", "tags", "notes")}
    return counts | scores | {"scored_by": "clip" if by_clip else "time"}
