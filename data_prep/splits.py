"""Sharing recordings among splits or folds, so that nothing leaks from one to another."""

import collections
import dataclasses
import logging
from collections.abc import Mapping, Sequence

import numpy as np

from sed_tf.errors import SedError
from sed_tf.events import Span
from sed_tf.records import SPLITS, Recording

log = logging.getLogger(__name__)
SHARES = {"train": 0.6, "val": 0.2, "test": 0.2}
_LONGEST_GAP_SECONDS = 5.0
Parts = dict[str, Span]


def units(recordings: Sequence[Recording]) -> list[list[Recording]]:
    """Recordings that must stay together: those of one group, and those with identical audio."""
    parent: dict[tuple, tuple] = {}

    def root(key: tuple) -> tuple:
        while parent.setdefault(key, key) != key:
            parent[key] = key = parent[parent[key]]
        return key

    for recording in recordings:
        if recording.group:
            parent[root(("audio", recording.content_hash))] = root(("group", recording.group))
    found = collections.defaultdict(list)
    for recording in recordings:
        found[root(("audio", recording.content_hash))].append(recording)
    return list(found.values())


def _labelled(recording: Recording) -> float:
    return sum(end - start for start, end in recording.spans)


def spread(
    groups: Sequence[list[Recording]], shares: Sequence[float], fixed: Mapping[int, int], seed: int
) -> list[int]:
    """A share's index for each group, so that each class and context is spread like the shares.

    Groups with the rarest classes choose first. Each goes where its classes are most lacking.
    """
    wanted = np.array(shares) / sum(shares)
    seconds = [sum(map(_labelled, group)) + 1e-9 for group in groups]
    tags = [
        {("class", event.label) for recording in group for event in recording.events}
        | {("context", recording.context) for recording in group}
        for group in groups
    ]
    totals = collections.Counter(tag for held in tags for tag in held)
    placed: dict = collections.defaultdict(lambda: np.zeros(len(shares)))
    time, count = np.zeros(len(shares)), np.zeros(len(shares), int)
    order = np.random.default_rng(seed).permutation(len(groups)).tolist()
    order.sort(key=lambda index: (index not in fixed, min(totals[tag] for tag in tags[index])))
    chosen, all_seconds = dict(fixed), sum(seconds)
    for done, index in enumerate(order):
        if index not in chosen:
            lack = (wanted - time / all_seconds) / wanted * 0.5
            for tag in tags[index]:
                weight = 2.0 if tag[0] == "context" else 1 / len(tags[index]) + 1 / totals[tag]
                lack = lack + weight * (wanted - placed[tag] / totals[tag]) / wanted
                # A share with none of a rare class comes first, and the largest of those.
                lack += 30 * (placed[tag] == 0) * (1 + wanted) / totals[tag]
            if len(groups) - done <= np.sum(count == 0):
                lack[count > 0] = -np.inf
            chosen[index] = int(np.argmax(lack + 1e-6 * wanted))
        for tag in tags[index]:
            placed[tag][chosen[index]] += 1
        time[chosen[index]] += seconds[index]
        count[chosen[index]] += 1
    return [chosen[index] for index in range(len(groups))]


def by_time(recording: Recording, shares: Mapping[str, float]) -> Parts:
    """Consecutive stretches with these shares of the labelled time, and a gap between them."""
    edges = np.array(recording.spans).ravel()
    elapsed = np.repeat(np.cumsum([0, *np.diff(recording.spans).ravel()]), 2)[1:-1]
    marks = np.cumsum([0, *shares.values()]) / sum(shares.values()) * elapsed[-1]
    gap = min(_LONGEST_GAP_SECONDS, 0.02 * elapsed[-1])
    starts = np.interp(marks[:-1] + gap / 2, elapsed, edges).round(6).tolist()
    ends = np.interp(marks[1:] - gap / 2, elapsed, edges).round(6).tolist()
    starts[0], ends[-1] = 0.0, recording.duration
    return dict(zip(shares, zip(starts, ends, strict=True), strict=True))


def _whole(group: list[Recording], split: str) -> dict[str, Parts]:
    return {recording.name: {split: (0.0, recording.duration)} for recording in group}


def _divide(
    groups: list[list[Recording]], shares: Mapping[str, float], fixed: dict[int, str], seed: int
) -> dict[str, Parts]:
    names, parts = list(shares), dict[str, Parts]()
    if len(groups) >= len(shares) or fixed:
        known = {index: names.index(split) for index, split in fixed.items()}
        for group, index in zip(
            groups, spread(groups, [*shares.values()], known, seed), strict=True
        ):
            parts |= _whole(group, names[index])
        return parts
    for group in groups:
        if len({recording.content_hash for recording in group}) > 1:
            raise SedError(
                f"{len(groups)} groups cannot fill the {', '.join(shares)} splits; "
                "use more groups, or give each recording's split in the splits file"
            )
        parts |= dict.fromkeys((r.name for r in group), by_time(group[0], shares))
    log.info(
        "Too few recordings to give each split its own: %s are split by time.", "/".join(shares)
    )
    return parts


def assign(
    recordings: Sequence[Recording],
    given: Mapping[str, str],
    earlier: Mapping[str, Parts],
    seed: int,
) -> list[Recording]:
    """The recordings with their parts: as given by name, else as earlier, else newly spread."""
    groups, fixed, parts = list[list[Recording]](), dict[int, str](), dict[str, Parts]()
    for group in units(recordings):
        named = {given[r.name] for r in group if r.name in given}
        before = [earlier[r.name] for r in group if earlier.get(r.name)]
        if (
            not named
            and (timed := [p for p in before if len(p) > 1])
            and len({r.content_hash for r in group}) == 1
        ):
            parts |= {recording.name: timed[0] for recording in group}
            continue
        if splits := named or {split for earlier_parts in before for split in earlier_parts}:
            # Of two splits, the one nearer to training keeps the test data clean.
            fixed[len(groups)] = min(splits, key=SPLITS.index)
            if len(splits) > 1:
                log.warning(
                    "warning: %s are identical or of one group, so all go into %s",
                    ", ".join(recording.name for recording in group[:5]),
                    fixed[len(groups)],
                )
        groups.append(group)
    parts |= _divide(groups, SHARES, fixed, seed) if groups else {}
    if not any("val" in own for own in parts.values()):
        log.info("No recording is marked val, so a fifth of the training audio is set aside.")
        training = [group for group in groups if "train" in parts[group[0].name]]
        kept = {
            i: s for i, g in enumerate(training) for s in earlier.get(g[0].name, ()) if s != "test"
        }
        kept = kept if len(training) > 1 and "val" in kept.values() else {}
        parts |= _divide(training, {"train": 0.8, "val": 0.2}, kept, seed) if training else {}
    return [dataclasses.replace(recording, parts=parts[recording.name]) for recording in recordings]
