"""Training an encoder's heads on its stored embeddings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sed_tf.datasets.features import Features
from sed_tf.datasets.frame_labels import TAGGED
from sed_tf.datasets.recordings import Segment
from sed_tf.encoders.embedding import Embeddings
from sed_tf.encoders.encoder import Encoder
from sed_tf.evaluation.segments import sample
from sed_tf.models.head import Context, Head, Hidden, Linear
from sed_tf.models.windows import Predict, Windows, predict_many
from sed_tf.training.encoders import linear
from sed_tf.training.encoders.examples import (
    Examples,
    Targets,
    frame_targets,
    read_stretch,
    step_targets,
)
from sed_tf.training.encoders.hidden import fit_hidden

_MAX_STEPS, _PROJECTION_STEPS = 100_000, 10_000
# A hidden layer only overfits a few labelled steps, and takes over as they grow.
_MIN_HIDDEN_STEPS, _EQUAL_SHARE_STEPS = 4_000, 10_000
_FOLDS = 5


class Trained(NamedTuple):
    """A head, and for some recordings, by name, the member that has not heard their val part."""

    head: Head
    unheard_by: dict[str, int]

    def for_segment(self, segment: Segment) -> Head:
        """As much of the head as has not heard this held-out segment."""
        index = self.unheard_by.get(segment.recording.name)
        return self.head if index is None else self.head.member(index)


class HeadTrainer:
    """Trains heads on the train split of one corpus.

    Args:
        predict, windows: The log-mel network, which gives times to tags.
        borrowed: Held-out segments to learn from too. They are split into folds, and each member
            of a head leaves one out, so that they can still be used to weigh it.
        members: How many members a head has, unless more are needed for folds.
    """

    def __init__(
        self,
        features: Features,
        predict: Predict,
        windows: Windows,
        borrowed: Sequence[Segment],
        members: int,
    ) -> None:
        self._features, self._predict, self._windows = features, predict, windows
        self._hop, self._borrowed = features.front_end.hop_seconds, borrowed
        self._members = max(members, _FOLDS) if borrowed else members
        # In order of class, so that a class's few recordings fall into different folds.
        ordered = sorted(
            (s.recording for s in borrowed), key=lambda r: (sorted(r.examples), r.name)
        )
        groups = {g: i for i, g in enumerate(dict.fromkeys(r.group or r.name for r in ordered))}
        self._unheard_by = {r.name: groups[r.group or r.name] % self._members for r in ordered}

    def train(self, encoder: Encoder, random: np.random.Generator) -> list[Trained]:
        """A classifier and a head of prototypes, from a sample of the steps if there are many."""
        context, members = Context.for_encoder(encoder), self._members
        examples = self._examples(encoder, context.reach)
        labelled = np.flatnonzero(examples.targets.weights.any(axis=1))
        rows = examples.embeddings[random.permutation(labelled)[:_PROJECTION_STEPS]]
        # Unlabelled audio shows in which ways the embeddings vary, where labels are too few to.
        unlabelled = self._unlabelled(encoder)
        rows = np.concatenate([rows, unlabelled])[:_PROJECTION_STEPS]
        projection = linear.fit_projection(rows, random)
        components = linear.project(projection, examples.embeddings)
        others, step = linear.project(projection, unlabelled), encoder.grid.step_seconds
        prototypes = linear.fit_prototypes(examples, components, members, others, step)
        regression, hidden = linear.fit_regression(examples, components, members), None
        if len(labelled) >= _MIN_HIDDEN_STEPS:
            hidden = fit_hidden(examples, components, projection, context, members, random)
            share = len(labelled) / (len(labelled) + _EQUAL_SHARE_STEPS)
            regression = Linear(*(array * (1 - share) for array in regression))
            hidden = Hidden(*hidden[:2], hidden.output * share, hidden.output_bias * share)
        common = encoder, self._features.classes, context, projection
        heads = Head(*common, regression, hidden), Head(*common, prototypes, None)
        return [Trained(head, self._unheard_by) for head in heads]

    def _examples(self, encoder: Encoder, reach: int) -> Examples:
        training = self._sample(self._features.segments("train"), encoder, _MAX_STEPS)
        members = [-1] * len(training) + [
            self._unheard_by[s.recording.name] for s in self._borrowed
        ]
        embeddings, targets, left_out = [], [], []
        for segment, member in zip([*training, *self._borrowed], members, strict=True):
            stretch = read_stretch(self._features, encoder, segment, reach)
            embeddings.append(stretch.embeddings)
            targets.append(step_targets(stretch, self._targets(segment), reach))
            left_out.append(np.full(len(stretch.embeddings), member))
        joined = Targets(*map(np.concatenate, zip(*targets, strict=True)))
        return Examples(np.concatenate(embeddings), joined, np.concatenate(left_out))

    def _unlabelled(self, encoder: Encoder) -> Embeddings:
        segments = self._sample(self._features.unlabelled(), encoder, _PROJECTION_STEPS)
        parts = [read_stretch(self._features, encoder, s, 0).embeddings for s in segments]
        return np.concatenate([np.zeros((0, encoder.dimensions), np.float16), *parts])

    def _sample(self, segments: list[Segment], encoder: Encoder, steps: int) -> list[Segment]:
        frames = max(int(steps * encoder.grid.step_seconds / self._hop), 1)
        return sample(segments, len(self._features.classes), self._hop, frames)

    def _targets(self, segment: Segment) -> Targets:
        codes, probabilities = segment.frame_labels(self._features.classes, self._hop), None
        if (codes == TAGGED).any():
            log_mels = np.concatenate(list(self._features.blocks(*segment)))
            (outputs,) = predict_many(self._predict, self._windows, [log_mels])
            probabilities = outputs[:, : codes.shape[1]]
        return frame_targets(codes, probabilities)
