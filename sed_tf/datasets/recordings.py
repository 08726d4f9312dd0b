"""A stored recording, and its segments: runs of frames that lie in one split."""

import collections
import dataclasses
import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sed_tf import audio
from sed_tf import spans as span_sets
from sed_tf.datasets.frame_labels import FrameLabels, to_last_frame
from sed_tf.events import Event, Timeline, frame_ranges, to_roll, whole_frames, within
from sed_tf.labels.annotation import Annotation, spans_of
from sed_tf.spans import Span

SPLITS = ("train", "val", "test")
# The time of one recording that each split holds.
Parts = dict[str, list[Span]]


@dataclasses.dataclass(frozen=True)
class Recording:
    """One recording, with what is known of it. Times are in seconds.

    Attributes:
        stamp: Changes when the audio file does.
        content_hash: A hash of the decoded samples.
        context: The scene. Augmentation mixes audio only within one.
        group: Recordings of one group, such as a site, stay in one split.
        parts: The time that each split holds.
        key: Names the shards. It depends on the audio and the front end, never on the labels.
        channel: The one channel that was read, from 1, if not all of them.
        background: Whether it was given as audio that holds none of the classes.
        file: Its audio file, from the audio folder, where its name does not give that.
        excerpt: Its stretch of that file, if it is a sample of long unlabelled audio.
        bands: The frequency bounds in hertz that its labels give, by class.
    """

    name: str
    stamp: str
    content_hash: str
    duration: float
    annotation: Annotation
    context: str = ""
    group: str = ""
    parts: Parts = dataclasses.field(default_factory=dict)
    key: str = ""
    frames: int = 0
    shard_bytes: list[int] = dataclasses.field(default_factory=list)
    channel: int | None = None
    background: bool = False
    file: str = ""
    excerpt: Span | None = None
    bands: dict[str, Span] = dataclasses.field(default_factory=dict)

    @property
    def file_name(self) -> str:
        """Its audio file, from the audio folder. Background audio has a full path."""
        return self.file or audio.file_name(self.name)

    def with_parts(self, parts: Parts) -> "Recording":
        """A copy with other parts. It shares what was worked out from the annotation."""
        changed = object.__new__(Recording)
        vars(changed).update(vars(self), parts=parts)
        return changed

    def is_aligned_with(self, other: "Recording") -> bool:
        """Whether they have the same samples, or are channels of one file."""
        same_samples = bool(self.content_hash) and self.content_hash == other.content_hash
        return same_samples or self.file_name == other.file_name

    @functools.cached_property
    def examples(self) -> collections.Counter[str]:
        """How many events and tags each class has."""
        tags = (tag.label for tag in self.annotation.tags if tag.label)
        return collections.Counter([*(event.label for event in self.events), *tags])

    @functools.cached_property
    def events(self) -> Sequence[Event]:
        """The events that count when they are listed or scored."""
        return self.annotation.likely_events

    @functools.cached_property
    def near(self) -> Timeline[Event]:
        """`near(start, end)` gives the events that may touch a stretch."""
        return Timeline(self.events)

    @functools.cached_property
    def spans(self) -> list[Span]:
        """The time of which anything is known, in order."""
        known, whole = self.annotation, [(0.0, self.duration)]
        if not span_sets.difference(whole, spans_of(known.checked, None)):
            return whole
        timed = [s[:2] for s in known.checked + known.tags] + [e[:2] for e in known.events]
        return span_sets.intersection([*known.tagged, *timed], whole)

    @functools.cached_property
    def is_complete(self) -> bool:
        """Whether every class is known at every moment."""
        checked = spans_of(self.annotation.checked, None)
        return not (self.annotation.doubts or span_sets.difference([(0.0, self.duration)], checked))

    def labelled(self, split: str) -> list[Span]:
        """The time in a split of which anything is known."""
        return span_sets.intersection(self.spans, self.parts[split]) if split in self.parts else []

    def roll(
        self, classes: Sequence[str], start: int, frames: int, hop: float
    ) -> NDArray[np.bool_]:
        """The frames [frames, classes] that the events cover, from frame `start` on."""
        events = self.near((start - 1) * hop, (start + frames + 1) * hop)
        return to_roll(events, classes, frames, hop, start)

    @functools.cached_property
    def _frame_labels(self) -> dict[float, FrameLabels]:
        return {}

    def frame_labels(
        self, classes: Sequence[str], start: int, frames: int, hop: float
    ) -> NDArray[np.uint8]:
        """The codes [frames, classes] of `sed_tf.datasets.frame_labels`, from frame `start` on."""
        if hop not in self._frame_labels:
            self._frame_labels[hop] = FrameLabels(self.annotation, self.duration, hop)
        return self._frame_labels[hop].codes(classes, start, frames)


class Segment(NamedTuple):
    """Consecutive frames of a recording that lie in one split."""

    recording: Recording
    start: int
    stop: int

    @property
    def frames(self) -> int:
        return self.stop - self.start

    def seconds(self, hop: float) -> Span:
        """Where the segment lies in its recording."""
        return self.start * hop, min(self.stop * hop, self.recording.duration)

    def events(self, hop: float) -> list[Event]:
        """The events, with times from the segment's start."""
        span = self.seconds(hop)
        return within(self.recording.near(*span), *span)

    def frame_labels(self, classes: Sequence[str], hop: float) -> NDArray[np.uint8]:
        """The codes [frames, classes] of `sed_tf.datasets.frame_labels`."""
        return self.recording.frame_labels(classes, self.start, self.frames, hop)


def _split_frames(recording: Recording, split: str, hop: float) -> list[Span]:
    parts = recording.parts.get(split, ())
    return [whole_frames(span, recording.duration, recording.frames, hop) for span in parts]


def _known_frames(recording: Recording, hop: float) -> list[Span]:
    """Stretches checked for every class give the frames wholly in them, the rest all they cover."""
    if recording.spans == [(0, recording.duration)]:
        return [(0, recording.frames)]
    checked = set(spans_of(recording.annotation.checked, None)).intersection(recording.spans)
    others = to_last_frame(
        (s for s in recording.spans if s not in checked), recording.duration, hop
    )
    whole = [whole_frames(span, recording.duration, recording.frames, hop) for span in checked]
    return whole + [(first, stop) for first, stop in frame_ranges(others, hop).tolist()]


def _segments(recording: Recording, ranges: Iterable[Span]) -> list[Segment]:
    return [Segment(recording, int(first), int(stop)) for first, stop in ranges if stop > first]


def segments_of(recordings: Iterable[Recording], split: str, hop: float) -> list[Segment]:
    """The frames in a split of which anything is known."""
    found = []
    for recording in (r for r in recordings if split in r.parts):
        known, inside = _known_frames(recording, hop), _split_frames(recording, split, hop)
        found += _segments(recording, span_sets.intersection(known, inside))
    return found


def unlabelled_of(recordings: Iterable[Recording], split: str, hop: float) -> list[Segment]:
    """The frames in a split of which nothing is known."""
    found = []
    for recording in (r for r in recordings if split in r.parts):
        known, inside = _known_frames(recording, hop), _split_frames(recording, split, hop)
        found += _segments(recording, span_sets.difference(inside, known))
    return found


def stretches_of(recordings: Iterable[Recording], split: str, hop: float) -> list[Segment]:
    """All the frames in a split, whatever is known of them."""
    return [s for r in recordings for s in _segments(r, _split_frames(r, split, hop))]
