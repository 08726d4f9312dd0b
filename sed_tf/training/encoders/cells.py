"""Held-out audio in memory, with the network's probabilities and the heads' cues for it."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.ndimage
from numpy.typing import NDArray

from sed_tf.audio.frontend import Floats
from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import Segment
from sed_tf.evaluation.held_out import HeldOutOutputs
from sed_tf.models.fusion import (
    Fusion,
    head_cues,
    head_reach,
    interpolate,
    network_cues,
    peak_reach,
)
from sed_tf.training.encoders.examples import Targets, frame_targets, read_stretch
from sed_tf.training.encoders.heads import Trained
from sed_tf.training.encoders.weighing import Cells

_CELLS = 150_000
_PIECE_SECONDS = 2.5
_UNLABELLED_SHARE = 0.5  # Its whole weight, beside that of the labelled audio.


class _Chosen(NamedTuple):
    """Cells of one segment."""

    frames: NDArray[np.int64]
    columns: NDArray[np.int64]


class HeldOut:
    """Segments that the network did not train on, with its probabilities [frames, classes].

    `classes` names those columns. The features' classes are the first of them.

    A few labelled clips nearly all hold some class, so they cannot teach the weights to reject
    other sounds. `unlabelled` audio therefore stands in for absence, with less weight. Where it
    does hold a class, that lowers all probabilities alike, and the thresholds follow.
    """

    def __init__(
        self,
        features: Features,
        classes: list[str],
        segments: Sequence[Segment],
        probabilities: Sequence[Floats],
        unlabelled: HeldOutOutputs,
    ) -> None:
        self._features, self._classes, self._hop = features, classes, features.front_end.hop_seconds
        self._segments, self._labelled = [*segments, *unlabelled.segments], len(segments)
        self._probabilities = [*probabilities, *unlabelled.probabilities]
        self._reach = peak_reach(self._hop)
        known, unknown = (sum(s.frames for s in own) for own in (segments, unlabelled.segments))
        self._unlabelled_weight = _UNLABELLED_SHARE * min(known / max(unknown, 1), 1)

    def cells(self, heads: Sequence[Trained], random: np.random.Generator) -> Cells:
        """A sample of the known cells. It favours those that are active, or are taken to be."""
        names = self._features.classes
        own = [p[:, : len(names)] for p in self._probabilities]

        def targets(index: int) -> Targets:
            if index >= self._labelled:
                absent = np.zeros_like(own[index])
                return Targets(absent, absent + np.float32(self._unlabelled_weight))
            return frame_targets(self._segments[index].frame_labels(names, self._hop), own[index])

        def importance(index: int, known: Targets) -> Floats:
            anything = own[index].max(axis=1, keepdims=True)
            return np.asarray(known.weights * (0.02 + known.values + own[index] + 0.1 * anything))

        total = sum(float(importance(i, targets(i)).sum()) for i in range(len(own)))
        chosen, network, values, counts, pieces, first_piece = [], [], [], [], [], 0
        for index, probabilities in enumerate(self._probabilities):
            known = targets(index)
            chances = np.minimum(importance(index, known) * np.float32(_CELLS / total), 1)
            frames, columns = np.nonzero(random.random(chances.shape, np.float32) < chances)
            chosen.append(_Chosen(frames, columns))
            counts.append(known.weights[frames, columns] / chances[frames, columns])
            padded = _padded(probabilities, self._reach)
            cues = np.broadcast_arrays(*network_cues(np, padded, self._reach))
            network.append(np.stack([cue[frames, columns] for cue in cues], axis=1))
            values.append(known.values[frames, columns])
            pieces.append(first_piece + (frames * self._hop / _PIECE_SECONDS).astype(np.int64))
            first_piece += int(len(probabilities) * self._hop / _PIECE_SECONDS) + 1
        pairs = [self._head_cells(head, chosen, random) for head in heads]
        return Cells(
            network=np.concatenate(network),
            heads=[real for real, _ in pairs],
            controls=[control for _, control in pairs],
            encoders=[trained.head.encoder.content_hash for trained in heads],
            targets=np.concatenate(values),
            counts=np.concatenate(counts),
            pieces=np.concatenate(pieces),
        )

    def _head_cells(
        self, trained: Trained, chosen: list[_Chosen], random: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """A head's cues [cells, cues] at the cells' own times, and at other times."""
        head, tracks, positions, first = trained.head, [], [], 0
        for segment, cells in zip(self._segments, chosen, strict=True):
            stretch = read_stretch(self._features, head.encoder, segment, head_reach(head))
            unheard = trained.for_segment(segment)
            cues = head_cues(np, unheard, stretch.embeddings.astype(np.float32))
            tracks.append(np.stack(np.broadcast_arrays(*cues)))  # [cues, steps, head's classes]
            positions.append(first + stretch.positions[cells.frames])
            first += len(cues[0])
        moved = [(own + random.uniform(0.25, 0.75) * first) % first for own in positions]
        # A parent's head says nothing about a class that it lacks.
        sources = [head.classes.index(c) if c in head.classes else -1 for c in self._classes]
        columns = np.array(sources)[np.concatenate([cells.columns for cells in chosen])]
        joined = np.concatenate(tracks, axis=1)

        def at(times: list[NDArray[np.float64]]) -> Floats:
            places = [np.concatenate(times), columns]
            values = [scipy.ndimage.map_coordinates(c, places, None, 1, "nearest") for c in joined]
            return np.asarray(np.stack(values, axis=1) * (columns >= 0)[:, None])

        return at(positions), at(moved)

    def fused(self, fusion: Fusion, heads: Sequence[Trained]) -> list[Floats]:
        """Each labelled segment's fused probabilities. `heads` are those of the fusion's terms."""
        results, labelled = [], self._segments[: self._labelled]
        for segment, probabilities in zip(labelled, self._probabilities, strict=False):
            pairs = zip(fusion.terms, heads, strict=True)
            terms = [term._replace(head=trained.for_segment(segment)) for term, trained in pairs]
            unheard = dataclasses.replace(fusion, terms=terms)
            results.append(fuse_segment(self._features, unheard, segment, probabilities))
        return results


def fuse_segment(
    features: Features, fusion: Fusion, segment: Segment, probabilities: Floats
) -> Floats:
    """A segment's fused probabilities [frames, classes], from the network's."""
    evidence, reach = np.zeros_like(probabilities), peak_reach(features.front_end.hop_seconds)
    for term in fusion.terms:
        stretch = read_stretch(features, term.head.encoder, segment, head_reach(term.head))
        by_step = fusion.evidence(np, term, stretch.embeddings.astype(np.float32))
        evidence += interpolate(by_step, stretch.positions)
    return np.asarray(fusion.fuse(np, _padded(probabilities, reach), reach, evidence))


def _padded(probabilities: Floats, reach: int) -> Floats:
    return np.pad(probabilities, ((reach, reach), (0, 0)), "edge")
