"""A split's audio as pools: random shares of its shards, each small enough for memory.

Any frames of one context in a pool can be mixed. A corpus of a few hours is a single pool.
"""

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import Segment
from sed_tf.datasets.shards import SHARD_FRAMES, label_record, shard_name
from sed_tf.events import frame_ranges
from sed_tf.training.absences import absences

POOL_FRAMES = 1 << 19
Integers = NDArray[np.int64]


class Layout(NamedTuple):
    """A pool's frames: stretches of recordings end to end, with each context's side by side."""

    lengths: Integers  # [stretches]
    contexts: Integers  # [stretches], ascending
    event_starts: Integers  # [events], as frames of the pool
    event_lengths: Integers
    event_classes: Integers
    emphasis: NDArray[np.float32] | None = None  # [frames], unless all are drawn equally often

    @property
    def starts(self) -> Integers:
        return np.cumsum(self.lengths) - self.lengths

    def context_spans(self) -> tuple[Integers, Integers]:
        """The first frame, and the length, of each context."""
        firsts = np.unique(self.contexts, return_index=True)[1]
        return self.starts[firsts], np.add.reduceat(self.lengths, firsts)


class PoolFiles(NamedTuple):
    """Where a pool's frames are stored."""

    paths: Any  # [shards], of log-mel TFRecords
    label_records: Any  # [shards]
    absence_records: Any  # [shards], of the inherited classes; empty if there are none
    rows: Any  # [frames]: each frame's place in those shards, set end to end


class Estimate(NamedTuple):
    """Labels that take the place of a shard's stored ones. Frames count from the shard's start."""

    label_record: bytes
    event_ranges: Integers  # [events, 2]
    event_classes: Integers  # [events]
    emphasis: NDArray[np.float16]  # [frames]: how often each is drawn; a labelled frame has 1


class _Shard(NamedTuple):
    name: str
    frames: int


def split_by_shard(segment: Segment) -> Iterator[Segment]:
    """The segment, cut where one shard ends and the next begins."""
    first = (segment.start // SHARD_FRAMES + 1) * SHARD_FRAMES
    edges = [segment.start, *range(first, segment.stop, SHARD_FRAMES), segment.stop]
    return (Segment(segment.recording, *pair) for pair in itertools.pairwise(edges))


def _shard_of(piece: Segment) -> _Shard:
    index = piece.start // SHARD_FRAMES
    frames = min(piece.recording.frames - index * SHARD_FRAMES, SHARD_FRAMES)
    return _Shard(shard_name(piece.recording.key, index), frames)


class Pools:
    """Divides some segments of a corpus into `count` pools, in a new way for each epoch.

    `estimates` has other labels for some of the shards, by name. `inherited` are the classes of a
    model in fine-tuning that the corpus lacks.
    """

    def __init__(
        self,
        features: Features,
        segments: Sequence[Segment],
        estimates: Mapping[str, Estimate],
        inherited: Sequence[str] = (),
    ) -> None:
        self._features, self._estimates, self._inherited = features, estimates, inherited
        self._pieces: dict[_Shard, list[Segment]] = {}
        self._events: dict[str, tuple[Integers, Integers]] = {}  # Frame ranges and classes.
        column = {name: index for index, name in enumerate(features.classes)}
        for segment in segments:
            for piece in split_by_shard(segment):
                self._pieces.setdefault(_shard_of(piece), []).append(piece)
            if (recording := segment.recording).name not in self._events:
                spans = [(event.onset, event.offset) for event in recording.events]
                self._events[recording.name] = (
                    frame_ranges(spans, features.front_end.hop_seconds),
                    np.array([column[event.label] for event in recording.events], np.int64),
                )
        stored = sum(shard.frames for shard in self._pieces)
        self.count = min(-(-stored // POOL_FRAMES), len(self._pieces))

    def epoch(self, random: np.random.Generator) -> Iterator[tuple[PoolFiles, Layout]]:
        """Pools that hold every frame once."""
        shards = list(self._pieces)
        for chosen in np.array_split(random.permutation(len(shards)), self.count):
            pool = [shards[index] for index in sorted(chosen)]
            pieces = [piece for shard in pool for piece in self._pieces[shard]]
            pieces.sort(key=lambda piece: piece.recording.context)
            yield self._files(pool, pieces), self._layout(pieces)

    def _files(self, pool: Sequence[_Shard], pieces: Sequence[Segment]) -> PoolFiles:
        firsts = itertools.accumulate((shard.frames for shard in pool), initial=0)
        first_row = dict(zip(pool, firsts, strict=False))
        rows = [
            first_row[_shard_of(piece)] + piece.start % SHARD_FRAMES + np.arange(piece.frames)
            for piece in pieces
        ]
        names = [shard.name for shard in pool]
        records = [
            self._estimates[name].label_record if name in self._estimates else stored
            for name, stored in zip(names, self._features.label_records(names), strict=True)
        ]
        return PoolFiles(
            np.array([os.fsencode(self._features.folder / shard.name) for shard in pool], object),
            np.array(records, object),
            np.array([self._absence_record(shard) for shard in pool if self._inherited], object),
            np.concatenate(rows).astype(np.int32),
        )

    def _absence_record(self, shard: _Shard) -> bytes:
        recording, start, _ = self._pieces[shard][0]
        first = start - start % SHARD_FRAMES
        whole = Segment(recording, first, first + shard.frames)
        absent = absences(whole, self._inherited, self._features.front_end.hop_seconds)
        return label_record(shard.name, absent.astype(np.uint8))

    def _layout(self, pieces: Sequence[Segment]) -> Layout:
        events, first = [], 0
        emphasis = np.ones(sum(piece.frames for piece in pieces), np.float32)
        for piece in pieces:
            (ranges, classes), start = self._events[piece.recording.name], piece.start
            if estimate := self._estimates.get(_shard_of(piece).name):
                ranges, classes = estimate.event_ranges, estimate.event_classes
                start %= SHARD_FRAMES
                emphasis[first : first + piece.frames] = estimate.emphasis[start:][: piece.frames]
            starts, stops = np.clip(ranges - start, 0, piece.frames).T
            events.append(np.stack([first + starts, stops - starts, classes])[:, stops > starts])
            first += piece.frames
        lengths = np.array([piece.frames for piece in pieces])
        contexts = np.unique([piece.recording.context for piece in pieces], return_inverse=True)[1]
        starts, sizes, classes = np.concatenate(events, axis=1)
        return Layout(lengths, contexts, starts, sizes, classes, emphasis)
