"""From a trained log-mel network to a fusion with the heads that help it."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from sed_tf.audio.frontend import Floats
from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import Segment
from sed_tf.encoders.stored import encoders_of
from sed_tf.evaluation.held_out import HeldOutOutputs
from sed_tf.evaluation.segments import sample
from sed_tf.models.fusion import HEAD_CUES, Fusion, Term
from sed_tf.models.model import Model
from sed_tf.models.windows import Predict, predict_many
from sed_tf.training.encoders.cells import HeldOut
from sed_tf.training.encoders.heads import HeadTrainer, Trained
from sed_tf.training.encoders.weighing import NETWORK_ALONE, Weights, choose_weights
from sed_tf.training.scarce.holding_out import has_few_examples, has_trained_on_validation

_EXTRA_MEMBERS = 2  # A head's members cost little beside the network's.
_UNLABELLED_FRAMES = 100_000


def fit_fusion(
    model: Model,
    features: Features,
    predict: Predict,
    segments: Sequence[Segment],
    probabilities: Sequence[Floats],
    parent: Model | None = None,
    *,
    borrow: bool,
) -> tuple[Fusion | None, list[Floats]]:
    """Train heads on each of the features' encoders, and weigh them on held-out audio.

    Args:
        predict: The model's log-mel network.
        segments: Audio with any kind of labels: the val split, or a sample of it.
        probabilities: For each segment, [frames, the model's classes] from a network that did not
            train on it.
        parent: The model that was fine-tuned. Its heads keep their weights for the classes that
            the features lack. For the others they are weighed beside the new heads, unless they
            have trained on the segments.
        borrow: Whether the heads learn from the segments too, each member leaving out a fold.

    Returns:
        The fusion, or None if no encoder helps; and the segments' probabilities under it, from
        heads that did not train on them.
    """
    recipe, inherited = model.recipe, parent.fusion() if parent else None
    random = np.random.default_rng(recipe.training.seed)
    members = recipe.network.members + _EXTRA_MEMBERS
    borrowed = segments if borrow else ()
    trainer = HeadTrainer(features, predict, recipe.windows, borrowed, members)
    heads = [Trained(term.head, {}) for term in (inherited.terms if inherited else ())]
    first = len(heads) if parent and has_trained_on_validation(parent, segments) else 0
    for encoder in encoders_of(features):
        heads += trainer.train(encoder, random)
    few = borrow or has_few_examples(features)
    unlabelled = _outputs(model, features, predict, features.unlabelled() if few else [])
    held_out = HeldOut(features, model.classes, segments, probabilities, unlabelled)
    weights = choose_weights(held_out.cells(heads[first:], random))
    weights = weights._replace(heads={first + i: own for i, own in weights.heads.items()})
    weighed = features.classes
    if inherited and first and not weights.heads:
        # Audio that the network has learned cannot show that the parent's heads do not help.
        weighed = [name for name in weighed if name not in inherited.classes]
    network, terms = _by_class(weights, heads, model.classes, weighed, inherited)
    used = [index for index, term in enumerate(terms) if term.weights.any()]
    if not used:
        return None, list(probabilities)
    fusion = Fusion(model.classes, network, [terms[index] for index in used])
    return fusion, held_out.fused(fusion, [heads[index] for index in used])


def _outputs(
    model: Model, features: Features, predict: Predict, segments: list[Segment]
) -> HeldOutOutputs:
    """The network's probabilities for a sample of some segments."""
    chosen = sample(
        segments, len(model.classes), features.front_end.hop_seconds, _UNLABELLED_FRAMES
    )
    log_mels = (np.concatenate(list(features.blocks(*segment))) for segment in chosen)
    return HeldOutOutputs(chosen, list(predict_many(predict, model.recipe.windows, log_mels)))


def _by_class(
    weights: Weights,
    heads: Sequence[Trained],
    classes: list[str],
    weighed: list[str],
    inherited: Fusion | None,
) -> tuple[Floats, list[Term]]:
    """The chosen weights for the `weighed` classes, and the parent's for the others."""
    unused = np.zeros(len(HEAD_CUES))

    def table(names: list[str], new: ArrayLike, old: Mapping[str, ArrayLike]) -> Floats:
        rows = [new if name in weighed else old.get(name, unused) for name in names]
        return np.array(rows, np.float32).T

    network: dict[str, ArrayLike] = dict.fromkeys(classes, NETWORK_ALONE)
    parents: list[dict[str, ArrayLike]] = [{} for _ in heads]
    if inherited:
        network |= dict(zip(inherited.classes, inherited.network_weights.T, strict=True))
        for index, (head, old) in enumerate(inherited.terms):
            parents[index] = dict(zip(head.classes, old.T, strict=True))
    terms = [
        Term(head, table(head.classes, weights.heads.get(index, unused), parents[index]))
        for index, (head, _) in enumerate(heads)
    ]
    return table(classes, weights.network, network), terms
