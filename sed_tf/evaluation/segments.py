"""Stored segments as items to score, and samples of a split that is too large to hold."""

import collections
import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from sed_tf.datasets.recordings import Segment
from sed_tf.datasets.shards import SHARD_FRAMES
from sed_tf.events import Event
from sed_tf.metrics import Scored, items_of
from sed_tf.metrics.tables import Array

MAX_FRAMES = 400_000
_MAX_CELLS, _SPARE_CELLS = 20_000_000, 80_000_000  # Frames times classes.
_EXAMPLES_PER_CLASS, _EVENT_FRAMES = 8, 256


def to_items(
    segments: Sequence[Segment],
    hop_seconds: float,
    probabilities: Sequence[Array] | None = None,
    estimate: Sequence[Event] = (),
) -> list[Scored]:
    """What is known of each segment, with its probabilities [frames, classes] if they are given.

    `estimate` holds detections in the segments' recording, of which there must then be only one.
    """
    items = []
    for _, run in itertools.groupby(segments, lambda segment: id(segment.recording)):
        own = list(run)
        recording, stretches = own[0].recording, [s.seconds(hop_seconds) for s in own]
        items += items_of(
            recording.name,
            recording.annotation,
            stretches,
            recording.duration,
            hop_seconds,
            estimate,
            recording.context,
        )
    if probabilities is None:
        return items
    pairs = zip(items, probabilities, strict=True)
    return [dataclasses.replace(item, probabilities=values) for item, values in pairs]


def sample(
    segments: list[Segment], classes: int, hop_seconds: float, frames: int = MAX_FRAMES
) -> list[Segment]:
    """About `frames` of the segments, evenly drawn, and some more around rare classes."""
    frames = min(frames, _MAX_CELLS // classes)
    if sum(segment.frames for segment in segments) <= frames:
        return segments
    pieces = [piece for s in segments for piece in _pieces(s, min(SHARD_FRAMES // 4, frames))]
    pieces = [pieces[index] for index in np.random.default_rng(0).permutation(len(pieces))]
    count = max(int((np.cumsum([piece.frames for piece in pieces]) <= frames).sum()), 1)
    extras = _around_rare_classes(pieces[:count], pieces[count:], hop_seconds)
    room = np.cumsum([extra.frames for extra in extras]) <= _SPARE_CELLS // classes
    return pieces[:count] + extras[: room.sum()]


def _pieces(segment: Segment, size: int) -> list[Segment]:
    recording, start, stop = segment
    if recording.annotation.tags:  # A tag says nothing about a part of its clip.
        return [segment]
    return [Segment(recording, at, min(at + size, stop)) for at in range(start, stop, size)]


def _around_rare_classes(chosen: list[Segment], rest: list[Segment], hop: float) -> list[Segment]:
    """Parts of `rest` for the classes that `chosen` lacks. Each gets one before any gets two."""

    def examples(piece: Segment) -> list[str | None]:
        tags = [tag.label for tag in piece.recording.annotation.tags]
        return [*tags, *(event.label for event in piece.events(hop))]

    def around(piece: Segment, event: Event) -> Segment:
        first = piece.start + max(int(event.onset / hop) - _EVENT_FRAMES // 2, 0)
        return piece._replace(start=first, stop=min(first + _EVENT_FRAMES, piece.stop))

    held = collections.Counter(label for piece in chosen for label in examples(piece))
    extras = []
    for piece in rest:
        if piece.recording.annotation.tags:
            options = [(min(examples(piece), key=held.__getitem__), piece)]
        else:
            options = [(event.label, around(piece, event)) for event in piece.events(hop)]
        for label, extra in options:
            if held[label] < _EXAMPLES_PER_CLASS:
                extras.append((held[label], extra))
                held.update(examples(extra))
    return [extra for _, extra in sorted(extras, key=lambda pair: pair[0])]
