"""The lanes under an excerpt's spectrogram: for each class, its probability and its marks."""

from collections.abc import Collection, Sequence
from typing import Any

from sed_tf import spans
from sed_tf.evaluation.predictions import Prediction
from sed_tf.inference.detector import Detector
from sed_tf.pages import images
from sed_tf.report.excerpts import Excerpt
from sed_tf.report.marks import Mark, class_frames

_FEW_CLASSES = 8  # A model with no more than these always shows them all.
_MAX_LANES = 24
_QUIET_PROBABILITY = 0.1


def seconds(prediction: Prediction, frame: float, hop: float) -> float:
    """The time in the recording of a frame of a stretch."""
    return round((prediction.segment.start + frame) * hop, 6)


def mark_data(prediction: Prediction, mark: Mark, hop: float) -> dict[str, Any]:
    """A mark as the viewer takes it. Fields that are empty are left out."""
    extras = {"edge": mark.edge, "by_tag": mark.by_tag, "labelled_as": mark.labelled_as}
    return {
        "onset": seconds(prediction, mark.start, hop),
        "offset": seconds(prediction, mark.stop, hop),
        "label": mark.label,
        "kind": mark.kind,
        "probability": mark.probability,
    } | {key: value for key, value in extras.items() if value}


def excerpt_lanes(
    detector: Detector,
    prediction: Prediction,
    excerpt: Excerpt,
    marks: Sequence[Mark],
    focus: Collection[str],
) -> dict[str, Any]:
    """An excerpt's `lanes`, and `remarks` on the classes that have none.

    `marks` are those of the whole stretch. The classes in `focus` are the first to get a lane.
    """
    hop, (_, start, stop) = detector.hop_seconds, excerpt
    probabilities = prediction.probabilities[start:stop]
    peaks = dict(zip(detector.classes, probabilities.max(axis=0).tolist(), strict=True))
    inside: dict[str, list[dict[str, Any]]] = {}
    for mark in marks:
        if mark.start < stop and mark.stop > start:
            inside.setdefault(mark.label, []).append(mark_data(prediction, mark, hop))

    def unknown(name: str) -> list[dict[str, Any]]:
        if not prediction.segment.recording.annotation.labelled:
            return []
        frames = class_frames(prediction, name, hop)
        runs = spans.intersection(spans.difference(frames.unknown, frames.tagged), [(start, stop)])
        washes = (Mark(0, int(first), int(last), name, "unknown", None) for first, last in runs)
        return [mark_data(prediction, wash, hop) for wash in washes]

    def lane(name: str) -> dict[str, Any]:
        content: dict[str, Any] = {"name": name, "marks": unknown(name) + inside.get(name, [])}
        if name in peaks:
            column = detector.classes.index(name)
            content["threshold"] = detector.rules[column].threshold
            content["probabilities"] = images.pack(probabilities[:, column] * 255)
        return content

    least = 0 if len(peaks) <= _FEW_CLASSES else _QUIET_PROBABILITY
    active = sorted(
        inside.keys() | {name for name, peak in peaks.items() if peak >= least},
        key=lambda name: (name not in focus, name not in inside, -peaks.get(name, 0), name),
    )
    room = max(_MAX_LANES, len(focus))
    left_out = {
        "Quiet classes without a lane": len(peaks.keys() - active),
        "Active classes without room for a lane": len(active[room:]),
    }
    return {
        "lanes": [lane(name) for name in sorted(active[:room])],
        "remarks": [f"{what}: {count}." for what, count in left_out.items() if count],
    }
