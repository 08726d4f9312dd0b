"""Hits, misses and false alarms, as the runs of frames that the page draws and lists."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sed_tf import spans
from sed_tf.evaluation.predictions import Prediction
from sed_tf.events import Event, Timeline, frame_ranges
from sed_tf.labels.annotation import spans_of
from sed_tf.spans import Span

FALSE_ALARM, MISS, HIT = "false_alarm", "miss", "hit"
DETECTION = "detection"  # Where the labels do not say whether it is right.


class Mark(NamedTuple):
    """Frames of one class, over which the labels and the detections do not change.

    Attributes:
        stretch: The index of its prediction, from whose start the frames are counted.
        probability: The mean, or None for a class that the model lacks.
        edge: It is a brief disagreement about where a detected event starts or ends.
        by_tag: It was judged by a tag of the whole clip, and not by timed labels.
        labelled_as: For a false alarm, another class that is labelled for most of its length.
    """

    stretch: int
    start: int
    stop: int
    label: str
    kind: str
    probability: float | None
    edge: bool = False
    by_tag: bool = False
    labelled_as: str | None = None


class ClassFrames(NamedTuple):
    """What the labels and the model say of one class in one stretch, each as sets of frames."""

    labelled: list[Span]
    detected: list[Span]
    tagged: list[Span]
    unknown: list[Span]


def class_frames(prediction: Prediction, label: str, hop: float) -> ClassFrames:
    """A class's frames in a stretch, counted from its start."""
    segment, scored = prediction.segment, prediction.scored

    def frames(times: Sequence[Span]) -> list[Span]:
        return spans.intersection(frame_ranges(times, hop).tolist(), [(0, segment.frames)])

    def of_class(events: Iterable[Event]) -> list[Span]:
        return frames([event[:2] for event in events if event.label == label])

    labelled = of_class(scored.reference)
    unknown = spans.difference(frames(scored.unknown_time(label)), labelled)
    tags = spans_of(segment.recording.annotation.tags, label) if label in scored.tags else []
    start, _ = segment.seconds(hop)
    tagged = frames(
        [(onset - start, min(end, segment.recording.duration) - start) for onset, end in tags]
    )
    return ClassFrames(labelled, of_class(scored.estimate), tagged, unknown)


def find_marks(
    stretch: int, prediction: Prediction, classes: Sequence[str], hop: float, collar: float
) -> list[Mark]:
    """A stretch's marks. Time in which a class is unknown holds none of its mistakes.

    `classes` names the columns of the probabilities. `collar` is the longest edge, in seconds.
    """
    scored = prediction.scored
    labels = {event.label for event in scored.reference + scored.estimate} | scored.tags
    by_label = {label: class_frames(prediction, label, hop) for label in sorted(labels)}
    others, marks = _OtherLabels(by_label), []
    for label, frames in by_label.items():
        column = prediction.probabilities[:, classes.index(label)] if label in classes else None
        for (first, last), kind, edge, by_tag in _compare(frames, collar / hop):
            start, stop = int(first), int(last)
            mean = None if column is None else round(float(column[start:stop].mean()), 3)
            other = others.under(start, stop, label) if kind == FALSE_ALARM and not edge else None
            marks.append(Mark(stretch, start, stop, label, kind, mean, edge, by_tag, other))
    return marks


def _compare(frames: ClassFrames, collar: float) -> Iterator[tuple[Span, str, bool, bool]]:
    """Each run of frames with its kind, whether it is an edge, and whether a tag decided it."""
    labelled, detected, tagged, unknown = frames
    hits = spans.intersection(labelled, detected)
    hit_lengths = {end: stop - start for start, stop in hits for end in (start, stop)}
    yield from ((run, HIT, False, False) for run in hits)
    false_alarms = spans.difference(detected, labelled + unknown)
    for kind, runs in ((FALSE_ALARM, false_alarms), (MISS, spans.difference(labelled, detected))):
        for start, stop in runs:
            beside = max(hit_lengths.get(start, 0), hit_lengths.get(stop, 0))
            yield (start, stop), kind, stop - start <= min(collar, beside / 2), False
    unchecked = spans.intersection(detected, unknown)
    yield from ((run, HIT, False, True) for run in spans.intersection(unchecked, tagged))
    yield from ((run, DETECTION, False, False) for run in spans.difference(unchecked, tagged))
    for clip in tagged:
        if not spans.intersection([clip], detected + labelled):
            yield clip, MISS, False, True


class _OtherLabels:
    """Finds the class that a false alarm was probably mistaken for."""

    def __init__(self, by_label: dict[str, ClassFrames]) -> None:
        self._detected = {label: Timeline(frames.detected) for label, frames in by_label.items()}
        self._labelled = Timeline(
            sorted(Event(*run, label) for label in by_label for run in by_label[label].labelled)
        )

    def under(self, start: int, stop: int, label: str) -> str | None:
        """A class labelled for half of these frames or more: the most missed, if there are two."""
        overlaps: dict[str, list[Span]] = {}
        for event in self._labelled(start, stop):
            if event.label != label and event.onset < stop and event.offset > start:
                overlap = max(event.onset, start), min(event.offset, stop)
                overlaps.setdefault(event.label, []).append(overlap)

        def missed(other: str) -> tuple[float, float]:
            left = spans.difference(overlaps[other], self._detected[other](start, stop))
            return spans.seconds(left), spans.seconds(overlaps[other])

        covering = [name for name in overlaps if 2 * spans.seconds(overlaps[name]) >= stop - start]
        return max(covering, key=missed, default=None)
