"""Folds: the same stored features under other splits."""

import collections
import dataclasses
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


def hold_out(features: Features, count: int, seed: int = 0) -> Features | None:
    """The features with about one in `count` of the training examples as their val split.

    It is for features that have no validation audio. Where one group holds all the examples, its
    recordings are shared out, and where one recording does, its time is. Test audio is left out.
    The result is None if there are not two examples to share.
    """
    recordings = [r for r in features.recordings if "train" in r.parts]
    fingerprints = features.fingerprints(recordings)
    labelled = [r for r in recordings if r.labelled("train") and not r.background]
    groups = find_groups(labelled, fingerprints)
    if sum(bool(group.classes) for group in groups) < 2:
        groups = [Group([copies]) for group in groups for copies in group.sounds]
    useful = [group for group in groups if group.classes]
    parts = {r.name: {"train": r.parts["train"]} for r in recordings if r.spans}
    if len(useful) > 1:
        count = min(count, len(useful))
        homes = list(zip(useful, spread(useful, count, seed), strict=True))
        shares = [[group for group, home in homes if home == fold] for fold in range(count)]
        sizes = [sum(r.examples.total() for g in share for r in g.recordings) for share in shares]
        # Groups differ in size, and a share with a single call would show little.
        held = shares[int(np.abs(np.array(sizes) - sum(sizes) / count).argmin())]
        held += [group for group in groups if not group.classes][::count]
        parts |= {r.name: {"val": r.parts["train"]} for group in held for r in group.recordings}
    elif useful and (divided := _hold_out_time(useful[0].recordings[0], count)):
        first, *copies = useful[0].recordings
        parts |= {first.name: divided} | {r.name: {} for r in copies}
    else:
        return None
    return _with_parts(features, recordings, parts, fingerprints)


def _hold_out_time(recording: Recording, count: int) -> Parts:
    """One recording's training time with its first sounds as val, or nothing if it has only one."""
    times = recording.parts["train"]
    sounds = spans.intersection([event[:2] for event in recording.events], times)
    if len(sounds) < 2:
        return {}
    held = max(len(sounds) // count, 1)
    # The middle third of the pause after them is left as a gap.
    end, start = sounds[held - 1][1], sounds[held][0]
    return {
        "train": spans.difference(times, [(0.0, (end + 2 * start) / 3)]),
        "val": spans.intersection(times, [(0.0, (2 * end + start) / 3)]),
    }
