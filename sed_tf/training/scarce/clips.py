"""Training audio whose labels are incomplete, cut into clips of a few seconds."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sed_tf.audio.frontend import Floats
from sed_tf.datasets import shards
from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import Segment
from sed_tf.datasets.shards import SHARD_FRAMES
from sed_tf.training.data.pools import split_by_shard

CLIP_FRAMES = 768
Codes = NDArray[np.uint8]


class Part(NamedTuple):
    """The stretches of a split that lie in one shard."""

    shard: str
    pieces: list[Segment]

    @property
    def frames(self) -> int:
        return sum(piece.frames for piece in self.pieces)

    @property
    def whole(self) -> Segment:
        """The whole shard."""
        recording, start, _ = self.pieces[0]
        first = start // SHARD_FRAMES * SHARD_FRAMES
        return Segment(recording, first, min(first + SHARD_FRAMES, recording.frames))

    def rows(self) -> list[slice]:
        """Where each piece lies in the shard."""
        first = self.whole.start
        return [slice(piece.start - first, piece.stop - first) for piece in self.pieces]

    def clips(self) -> list[slice]:
        """Where each clip lies in the shard. Those of a piece are equally long."""
        edges = (
            np.linspace(rows.start, rows.stop, 1 - (rows.start - rows.stop) // CLIP_FRAMES)
            for rows in self.rows()
        )
        return [slice(int(a), int(b)) for own in edges for a, b in itertools.pairwise(own)]

    def log_mels(self, features: Features) -> Floats:
        """The whole shard's log-mels [frames, bands]."""
        return next(features.blocks(*self.whole))

    def codes(self, features: Features) -> Codes:
        """The whole shard's stored labels [frames, classes]."""
        return self.whole.frame_labels(features.classes, features.front_end.hop_seconds)


def parts_of(stretches: Sequence[Segment]) -> Iterator[Part]:
    """Some stretches, which are in order of time within each recording, by shard."""

    def shard(piece: Segment) -> str:
        return shards.shard_name(piece.recording.key, piece.start // SHARD_FRAMES)

    pieces = (piece for stretch in stretches for piece in split_by_shard(stretch))
    return (Part(name, list(own)) for name, own in itertools.groupby(pieces, shard))


def sample(parts: Sequence[Part], frames: int, random: np.random.Generator) -> list[Part]:
    """A random choice of the parts that holds about this many frames, or all of them."""
    order = random.permutation(len(parts))
    count = np.searchsorted(np.cumsum([parts[index].frames for index in order]), frames) + 1
    return [parts[index] for index in sorted(order[:count])]
