"""Heads that rule an inherited class out, where its parent's heads still raise false alarms.

The class has no example to train new heads on. Its prototype stands in for its true sounds.
"""

import collections
import dataclasses
import itertools

import numpy as np
from scipy.special import logit

from sed_tf.audio.frontend import Floats
from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import Segment
from sed_tf.models.fusion import HEAD_CUES, Fusion, Term
from sed_tf.models.head import Head, Linear, trim
from sed_tf.models.model import Model
from sed_tf.models.windows import Predict, predict_many
from sed_tf.training.absences import absences
from sed_tf.training.encoders.cells import fuse_segment
from sed_tf.training.encoders.examples import Targets, read_stretch, step_targets
from sed_tf.training.scarce.clips import CLIP_FRAMES
from sed_tf.training.scarce.holding_out import all_for_training

_MOST_CLIPS = 200  # Of each kind: with named absences, of background, and the rest.
_MARGIN = 6.0  # In logits. The capped cue ignores the first 3 of a fall, which spares true sounds.
_RIDGE, _PROTOTYPE_WEIGHT = 1.0, 1e4
_OVERSHOOT = 1.5  # A regression falls short of the peaks.
_SCALE = np.float32(16)


def with_vetoes(fusion: Fusion, model: Model, features: Features, predict: Predict) -> Fusion:
    """The fusion, with a veto for each inherited class that it detects where that is absent."""
    first, hop = len(features.classes), features.front_end.hop_seconds
    inherited = model.classes[first:]
    if model.summary["spent_validation"]:
        features = all_for_training(features)
    if not inherited or not (clips := _clips(features, inherited, model.recipe.training.seed)):
        return fusion
    log_mels = (np.concatenate(list(features.blocks(*clip))) for clip in clips)
    outputs = zip(clips, predict_many(predict, model.recipe.windows, log_mels), strict=True)
    fused = (_logits(features, fusion, *pair) for pair in outputs)
    thresholds = np.array([rule.threshold for rule in model.rules[first:]])
    drops = [
        absences(clip, inherited, hop) * _needed_drops(values[:, first:], thresholds)
        for clip, values in zip(clips, fused, strict=True)
    ]
    # A class's last head is that of prototypes, unless it is a veto, which has no bias.
    heads = [term.head for term in fusion.terms if term.head.linear.bias.any()]
    last = {name: index for index, head in enumerate(heads) for name in head.classes}
    by_head = collections.defaultdict(list)
    for column, name in enumerate(inherited):
        if name in last and any(frames[:, column].any() for frames in drops):
            by_head[last[name]].append(column)
    vetoes = [
        _veto(heads[i], [inherited[c] for c in own], features, clips, [d[:, own] for d in drops])
        for i, own in by_head.items()
    ]
    return dataclasses.replace(fusion, terms=fusion.terms + vetoes)


def _clips(features: Features, inherited: list[str], seed: int) -> list[Segment]:
    """A sample of the training audio, or none if no inherited class is absent anywhere."""
    kinds = collections.defaultdict(list)
    for recording, start, stop in features.stretches("train"):
        for edges in itertools.pairwise([*range(start, stop, CLIP_FRAMES), stop]):
            clip = Segment(recording, *edges)
            absent = absences(clip, inherited, features.front_end.hop_seconds).any()
            kinds[absent, recording.background].append(clip)
    if not any(absent for absent, _ in kinds):
        return []
    random = np.random.default_rng(seed)
    return [own[i] for own in kinds.values() for i in random.permutation(len(own))[:_MOST_CLIPS]]


def _logits(features: Features, fusion: Fusion, clip: Segment, probabilities: Floats) -> Floats:
    """A clip's fused logits. They are scaled down on the way, or the sigmoid would saturate."""
    terms = [term._replace(weights=term.weights / _SCALE) for term in fusion.terms]
    scaled = Fusion(fusion.classes, fusion.network_weights / _SCALE, terms)
    return np.asarray(
        _SCALE * logit(fuse_segment(features, scaled, clip, probabilities).clip(0, 0.9999))
    )


def _needed_drops(logits: Floats, thresholds: Floats) -> Floats:
    """The fall in each logit that would rule its class out, or 0 if it is far from a detection."""
    excess = np.maximum(logits - logit(thresholds), 0)
    return np.where(logits > logit(thresholds / 2), _OVERSHOOT * excess + _MARGIN, 0)


def _veto(
    prototypes: Head,
    classes: list[str],
    features: Features,
    clips: list[Segment],
    drops: list[Floats],
) -> Term:
    """A ridge regression that falls on false alarms, and is 0 on other audio and the prototype.

    `drops` has an array [frames, classes] for each clip, which is 0 but on false alarms.
    """
    rows, targets, context = [], [], prototypes.context
    for clip, frames in zip(clips, drops, strict=True):
        stretch = read_stretch(features, prototypes.encoder, clip, context.reach)
        components = prototypes.projection.apply(np, stretch.embeddings.astype(np.float32))
        rows.append(context.mean(components))
        padded = step_targets(stretch, Targets(frames, np.sign(frames)), context.reach)
        targets.append([trim(part, context.reach) for part in padded])
    x, columns = np.concatenate(rows), []
    values, shares = (np.concatenate(part).T for part in zip(*targets, strict=True))
    spread = x.T @ x / len(x) + _RIDGE * np.eye(x.shape[1])
    for name, drop, share in zip(classes, values, shares, strict=True):
        own = prototypes.linear.weights[:, :, prototypes.classes.index(name)].mean(axis=0)
        # A few false alarms count as much as all the other audio.
        wrong = x.T * (share / share.sum())
        matrix = spread + wrong @ x + _PROTOTYPE_WEIGHT * np.outer(own, own)
        columns.append(-np.linalg.solve(matrix, wrong @ drop))
    weights = np.stack(columns, axis=1).astype(np.float32)[None]
    linear = Linear(weights, np.zeros_like(weights[:, :1]))
    # The capped cue can only speak against a class.
    cues = np.outer(np.equal(HEAD_CUES, "own capped"), np.ones(len(classes))).astype(np.float32)
    return Term(dataclasses.replace(prototypes, classes=classes, linear=linear, hidden=None), cues)
