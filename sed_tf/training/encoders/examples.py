"""Stored segments as examples for a head: embeddings, with targets and weights at their steps."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sed_tf.audio.frontend import Floats
from sed_tf.datasets.features import Features
from sed_tf.datasets.frame_labels import ACTIVE, TAGGED
from sed_tf.datasets.recordings import Segment
from sed_tf.encoders.embedding import Embeddings
from sed_tf.encoders.encoder import Encoder
from sed_tf.encoders.stored import embedding_blocks
from sed_tf.models.fusion import step_positions


class Targets(NamedTuple):
    """How active each class is, and how much that is known. Both are [rows, classes]."""

    values: Floats
    weights: Floats


def frame_targets(codes: NDArray[np.uint8], probabilities: Floats | None) -> Targets:
    """Targets for a segment's label codes. Unknown frames have no weight.

    A tag says what, and the log-mel network's `probabilities` then say when: the target is the
    class's probability as a share of its peak within the tag. Without tags they are not needed.
    """
    known, tagged = codes <= ACTIVE, codes == TAGGED
    values = np.where(known, codes / np.float32(ACTIVE), np.float32(0))
    if probabilities is not None and tagged.any():
        inside = np.where(tagged, probabilities + np.float32(1e-9), np.float32(0))
        values += inside / np.maximum(inside.max(axis=0), np.float32(1e-9))
        known |= tagged
    return Targets(values, known.astype(np.float32))


class Examples(NamedTuple):
    """Padded stretches end to end. `left_out` [rows] is the member that skips a row, or -1."""

    embeddings: Embeddings
    targets: Targets
    left_out: NDArray[np.int64]


class Stretch(NamedTuple):
    """A segment's embeddings, and where its frames lie among those that are not padding."""

    embeddings: Embeddings
    positions: NDArray[np.float64]


def read_stretch(features: Features, encoder: Encoder, segment: Segment, reach: int) -> Stretch:
    """The steps around a segment's frames, and `reach` more at each end, as detection sees them."""
    last = encoder.grid.step_count(segment.recording.duration) - 1
    frames = np.arange(segment.start, segment.stop)
    positions = step_positions(frames, features.front_end.hop_seconds, encoder).clip(0, last)
    first, stop = int(positions[0]), int(np.ceil(positions[-1])) + 1
    steps = np.arange(first - reach, stop + reach).clip(0, last)
    blocks = embedding_blocks(features, encoder, segment.recording, steps[0], steps[-1] + 1)
    return Stretch(np.concatenate(list(blocks))[steps - steps[0]], positions - first)


def step_targets(stretch: Stretch, targets: Targets, reach: int) -> Targets:
    """The mean of the frames' targets at each row of a stretch. Padding has no weight."""
    shape = len(stretch.embeddings), targets.values.shape[1]
    rows = np.round(stretch.positions).astype(np.int64) + reach
    used, starts, counts = np.unique(rows, return_index=True, return_counts=True)
    known = np.add.reduceat(targets.weights, starts)
    values, weights = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    values[used] = np.add.reduceat(targets.values, starts) / np.maximum(known, 1)
    weights[used] = known / counts[:, None]
    return Targets(values, weights)
