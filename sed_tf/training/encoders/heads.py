"""Training an encoder's head on the train split."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sed_tf.datasets.features import Features
from sed_tf.datasets.frame_labels import TAGGED
from sed_tf.datasets.recordings import Recording, Segment
from sed_tf.encoders.encoder import Encoder
from sed_tf.evaluation.segments import sample
from sed_tf.models.head import Context, Head, Hidden, Linear
from sed_tf.models.windows import Predict, Windows, predict_many
from sed_tf.networks import backend
from sed_tf.training.encoders.examples import (
    Examples,
    Targets,
    frame_targets,
    read_stretch,
    step_targets,
)
from sed_tf.training.encoders.linear import fit_linear, fit_projection, project

_MAX_STEPS, _PROJECTION_STEPS = 100_000, 10_000
# A hidden layer only overfits a few labelled steps, and takes over as they grow.
_MIN_HIDDEN_STEPS, _EQUAL_SHARE_STEPS = 4_000, 10_000
_FOLDS = 5


class Trained(NamedTuple):
    """A head, and for some recordings, by name, the one member that did not train on them."""

    head: Head
    unheard_by: dict[str, int]

    def for_recording(self, recording: Recording) -> Head:
        """As much of the head as has not heard this recording."""
        index = self.unheard_by.get(recording.name)
        return self.head if index is None else self.head.member(index)


class HeadTrainer:
    """Trains heads on one corpus.

    Args:
        predict, windows: The log-mel network, which gives times to tags.
        held_out: The segments on which the fusion will be weighed. Those in the train split are
            dealt into folds, and each member of a head leaves out one fold.
        members: How many members a head has, unless more are needed for folds.
    """

    def __init__(
        self,
        features: Features,
        predict: Predict,
        windows: Windows,
        held_out: Sequence[Segment],
        members: int,
    ) -> None:
        self._features, self._predict, self._windows = features, predict, windows
        self._hop, self._segments = features.front_end.hop_seconds, features.segments("train")
        spans: dict[str, list[tuple[int, int]]] = {}
        for recording, start, stop in self._segments:
            spans.setdefault(recording.name, []).append((start, stop))
        shared = {
            s.recording.name: s.recording
            for s in held_out
            if any(a < s.stop and s.start < b for a, b in spans.get(s.recording.name, ()))
        }
        self._members = max(members, _FOLDS) if shared else members
        # In order of class, so that a class's few recordings fall into different folds.
        ordered = sorted(shared.values(), key=lambda r: (sorted(r.examples), r.name))
        groups = {g: i for i, g in enumerate(dict.fromkeys(r.group or r.name for r in ordered))}
        self._unheard_by = {r.name: groups[r.group or r.name] % self._members for r in ordered}
        if len(groups) == 1 == len(spans):  # No member could learn from anything else.
            self._unheard_by = {}

    def train(self, encoder: Encoder, random: np.random.Generator) -> Trained:
        """Train a head on the encoder's stored embeddings, or on a sample if there are many."""
        context = Context.for_encoder(encoder)
        examples = self._examples(encoder, context.reach)
        labelled = np.flatnonzero(examples.targets.weights.any(axis=1))
        rows = [examples.embeddings[random.permutation(labelled)[:_PROJECTION_STEPS]]]
        # Unlabelled audio shows in which ways the embeddings vary, where labels are too few to.
        if (room := _PROJECTION_STEPS - len(rows[0])) > 0:
            unlabelled = self._sample(self._features.unlabelled(), encoder, room)
            rows += [read_stretch(self._features, encoder, s, 0).embeddings for s in unlabelled]
        projection = fit_projection(np.concatenate(rows), random)
        components = project(projection, examples.embeddings)
        linear, hidden = fit_linear(examples, components, self._members), None
        if len(labelled) >= _MIN_HIDDEN_STEPS:
            backend.start()
            from sed_tf.training.encoders.hidden import fit_hidden

            hidden = fit_hidden(examples, components, projection, context, self._members, random)
            share = len(labelled) / (len(labelled) + _EQUAL_SHARE_STEPS)
            linear = Linear(*(array * (1 - share) for array in linear))
            hidden = Hidden(*hidden[:2], hidden.output * share, hidden.output_bias * share)
        head = Head(encoder, self._features.classes, context, projection, linear, hidden)
        return Trained(head, self._unheard_by)

    def _examples(self, encoder: Encoder, reach: int) -> Examples:
        embeddings, targets, left_out = [], [], []
        for segment in self._sample(self._segments, encoder, _MAX_STEPS):
            stretch = read_stretch(self._features, encoder, segment, reach)
            embeddings.append(stretch.embeddings)
            targets.append(step_targets(stretch, self._targets(segment), reach))
            member = self._unheard_by.get(segment.recording.name, -1)
            left_out.append(np.full(len(stretch.embeddings), member))
        joined = Targets(*map(np.concatenate, zip(*targets, strict=True)))
        return Examples(np.concatenate(embeddings), joined, np.concatenate(left_out))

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
