"""Folds: the same stored features under other splits."""

import collections
import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from sed_tf import spans
from sed_tf.datasets.features import Features
from sed_tf.datasets.fingerprints import Fingerprint
from sed_tf.datasets.groups import Group, clear_of, find_groups, with_mixture_groups
from sed_tf.datasets.recordings import Parts, Recording
from sed_tf.datasets.splits import Splitter
from sed_tf.errors import DataError

# The split of each recording in one fold, by name.
FoldTable = Mapping[str, str]


def spread(groups: Sequence[Group], count: int, seed: int) -> list[int]:
    """A fold for each group, so that each class and context is spread evenly over the folds.

    Groups with the rarest classes choose first. Each goes where its classes are most lacking.
    """
    seconds = [group.seconds + 1e-9 for group in groups]
    traits = [
        [("class", name) for name in sorted(group.classes)]
        + [("context", name) for name in sorted({r.context for r in group.recordings})]
        for group in groups
    ]
    totals = collections.Counter(trait for own in traits for trait in own)
    placed = {trait: np.zeros(count) for trait in totals}
    time, sizes, all_seconds = np.zeros(count), np.zeros(count, int), sum(seconds)
    order = np.random.default_rng(seed).permutation(len(groups)).tolist()
    # Lengths are ranked coarsely, so that the seed still orders recordings of like length.
    order.sort(key=lambda index: -round(10 * math.log(seconds[index])))
    order.sort(key=lambda index: min(totals[trait] for trait in traits[index]))
    folds, even = [0] * len(groups), 1 / count
    for done, index in enumerate(order):
        share = seconds[index] / all_seconds
        # A long group weighs more, and should not overfill a fold.
        need = (even - time / all_seconds - share / 2) / even * (0.5 + 100 * share)
        for trait in traits[index]:
            weight = 2.0 if trait[0] == "context" else 1 / len(traits[index]) + 1 / totals[trait]
            need += weight * (even - placed[trait] / totals[trait]) / even
            # A fold with none of a rare class comes first.
            need += 30 * (placed[trait] == 0) * (1 + even) / totals[trait]
        if len(groups) - done <= np.sum(sizes == 0):
            need[sizes > 0] = -np.inf
        folds[index] = fold = int(np.argmax(need))
        for trait in traits[index]:
            placed[trait][fold] += 1
        time[fold] += seconds[index]
        sizes[fold] += 1
    return folds


def _with_parts(
    features: Features,
    recordings: Sequence[Recording],
    parts: Mapping[str, Parts],
    fingerprints: Mapping[str, Fingerprint],
) -> Features:
    """Features with new parts for labelled recordings, and the unlabelled audio that they allow."""
    kept = {r.name: r.with_parts(parts[r.name]) for r in recordings if r.name in parts}
    held_out = [recording for recording in kept.values() if recording.parts.keys() - {"train"}]
    unlabelled = [r for r in recordings if r.parts and not r.spans]
    kept |= {
        recording.name: recording for recording in clear_of(unlabelled, held_out, fingerprints)
    }
    return dataclasses.replace(
        features, recordings=[kept[r.name] for r in recordings if r.name in kept]
    )


def _without_more_unlabelled(new: Recording, old: Recording) -> Parts:
    """A recording's new parts, less the unlabelled time that it did not give to training before."""
    if list(new.parts) != ["train"]:
        return new.parts
    return {"train": old.parts["train"] if list(old.parts) == ["train"] else old.spans}


def cross_validation_folds(
    features: Features, folds: int | Sequence[FoldTable], seed: int = 0
) -> list[Features]:
    """The features under each fold's splits, whatever splits they had.

    Args:
        folds: How many to make, balanced over classes and contexts, or the user's own. Of three or
            more that are made here, the next one validates. Otherwise a fifth of training does.
    """
    recordings = with_mixture_groups(features.recordings, features.audio_folder)
    stored = {recording.name: recording for recording in recordings}
    fingerprints = features.fingerprints(recordings)
    labelled = [r for r in recordings if r.spans and not r.background]
    if isinstance(folds, int):
        groups = find_groups(labelled, fingerprints)
        if len(groups) < folds:
            raise DataError(
                f"folds={folds} needs as many recordings or groups, and there are {len(groups)}; "
                "add more, or make fewer folds. Mixtures that share clips are one group, and "
                "sed-tf mix --train_groups makes more"
            )
        homes = list(zip(groups, spread(groups, folds, seed), strict=True))
        roles = {0: "test", 1: "val" if folds > 2 else "train"}
        folds = [
            {
                r.name: roles.get((own - fold) % folds, "train")
                for g, own in homes
                for r in g.recordings
            }
            for fold in range(folds)
        ]
    else:
        groups = find_groups([r for r in labelled if any(r.name in t for t in folds)], fingerprints)
    made = []
    for table in folds:
        sounds = ([[r for r in copies if r.name in table] for copies in g.sounds] for g in groups)
        listed = [Group([*filter(None, own)]) for own in sounds if any(own)]
        split = Splitter(seed, table, {}).split(listed)
        parts = {r.name: _without_more_unlabelled(r, stored[r.name]) for r in split}
        parts |= {r.name: r.parts for r in recordings if r.background}
        made.append(_with_parts(features, recordings, parts, fingerprints))
    return made


def training_folds(features: Features, count: int, seed: int = 0) -> list[Features]:
    """Folds of the labelled training audio, for choosing rules where validation audio is scarce.

    Each fold's `val` split is its share of that audio, with the features' own validation audio in
    the first fold. Its `train` split is the rest. Test audio is in no fold.

    Returns:
        Up to `count` folds, each with examples in both splits. Where one group holds all the
        examples, its recordings are shared out, and where one recording does, its time is. There
        are none if there are not two examples to share.
    """
    recordings = [r for r in features.recordings if r.parts.keys() - {"test"}]
    fingerprints = features.fingerprints(recordings)
    labelled = [r for r in recordings if r.labelled("train") and not r.background]
    groups = find_groups(labelled, fingerprints)
    if sum(bool(group.classes) for group in groups) < 2:
        groups = [Group([copies]) for group in groups for copies in group.sounds]
    useful = [group for group in groups if group.classes]
    held: list[dict[str, Parts]] = []
    if len(useful) > 1:
        count = min(count, len(useful))
        empty = [group for group in groups if not group.classes]
        homes = spread(useful, count, seed) + [index % count for index in range(len(empty))]
        held = [{} for _ in range(count)]
        for group, fold in zip(useful + empty, homes, strict=True):
            held[fold] |= {r.name: {"val": r.parts["train"]} for r in group.recordings}
    elif useful:
        first, *copies = useful[0].recordings
        held = [{first.name: p} | {r.name: {} for r in copies} for p in _time_folds(first, count)]
    made = []
    for index, changed in enumerate(held):
        parts = {}
        for recording in (r for r in recordings if r.spans):
            own = dict(changed.get(recording.name, {"train": recording.parts.get("train", [])}))
            if index == 0:
                own["val"] = sorted(own.get("val", []) + recording.parts.get("val", []))
            parts[recording.name] = {split: times for split, times in own.items() if times}
        made.append(_with_parts(features, recordings, parts, fingerprints))
    return made


def _time_folds(recording: Recording, count: int) -> list[Parts]:
    """One recording's training time in folds, cut in the pauses between its events."""
    times = recording.parts["train"]
    sounds = spans.intersection([event[:2] for event in recording.events], times)
    count = min(count, len(sounds))
    pauses = [
        (sounds[n - 1][1], sounds[n][0])
        for n in (len(sounds) * i // count for i in range(1, count))
    ]
    folds = []
    # The middle third of each pause is left as a gap.
    edges = [(0.0, 0.0), *(((2 * a + b) / 3, (a + 2 * b) / 3) for a, b in pauses), (math.inf,) * 2]
    for before, after in itertools.pairwise(edges):
        train = spans.difference(times, [(before[0], after[1])])
        folds.append({"train": train, "val": spans.intersection(times, [(before[1], after[0])])})
    return folds if count > 1 else []
