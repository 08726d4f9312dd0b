"""Sharing recordings among splits or folds, so that nothing leaks from one to another."""

import collections
import dataclasses
import logging
import math
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from sed_tf.datasets.recordings import SPLITS, Parts, Recording
from sed_tf.errors import SedError
from sed_tf.spans import Span

log = logging.getLogger(__name__)
Item = TypeVar("Item")
SHARES = {"train": 0.6, "val": 0.2, "test": 0.2}
_LONGEST_GAP_SECONDS = 5.0


def linked(items: Sequence[Item], links: Callable[[Item], tuple[str, str]]) -> list[list[Item]]:
    """Items that any chain joins. `links` gives an item's audio hash, and its group or nothing."""
    parent: dict[tuple, tuple] = {}

    def root(key: tuple) -> tuple:
        while parent.setdefault(key, key) != key:
            parent[key] = key = parent[parent[key]]
        return key

    for sound, group in map(links, items):
        if group:
            parent[root(("audio", sound))] = root(("group", group))
    found = collections.defaultdict(list)
    for item in items:
        found[root(("audio", links(item)[0]))].append(item)
    return list(found.values())


def units(recordings: Sequence[Recording]) -> list[list[Recording]]:
    """Recordings that must stay together: those of one group, and those with identical audio."""
    return linked(recordings, lambda recording: (recording.content_hash, recording.group))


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
    # Lengths are ranked coarsely, so that the seed still orders recordings of like length.
    order.sort(key=lambda index: -round(10 * math.log(seconds[index])))
    order.sort(key=lambda index: (index not in fixed, min(totals[tag] for tag in tags[index])))
    chosen, all_seconds = dict(fixed), sum(seconds)
    for done, index in enumerate(order):
        if index not in chosen:
            share = seconds[index] / all_seconds
            # A long group weighs more, and should not overfill a small share.
            lack = (wanted - time / all_seconds - share / 2) / wanted * (0.5 + 100 * share)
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


def by_time(spans: Sequence[Span], shares: Mapping[str, float]) -> Parts:
    """Consecutive stretches with these shares of the spans' time, and a gap between them."""
    total, parts = sum(end - start for start, end in spans), {}
    gap = min(_LONGEST_GAP_SECONDS, 0.02 * total)
    marks = (np.cumsum([0, *shares.values()]) / sum(shares.values()) * total).tolist()
    lows, highs = (
        [0, *(m + gap / 2 for m in marks[1:-1])],
        [*(m - gap / 2 for m in marks[1:-1]), math.inf],
    )
    for split, low, high in zip(shares, lows, highs, strict=True):
        own, before = [], 0.0
        for start, end in spans:
            own.append(
                (round(start + max(low - before, 0), 6), min(round(start + high - before, 6), end))
            )
            before += end - start
        parts[split] = [(start, end) for start, end in own if end > start]
    return parts


def _extended(recording: Recording, earlier: Parts) -> Parts:
    """A split by time as it was, with any newly labelled time dealt out in the same way."""
    fresh = list(recording.spans)
    for low, high in (span for spans in earlier.values() for span in spans):
        low, high = low - _LONGEST_GAP_SECONDS, high + _LONGEST_GAP_SECONDS
        pieces = [piece for a, b in fresh for piece in ((a, min(b, low)), (max(a, high), b))]
        fresh = [(start, end) for start, end in pieces if end > start]
    added = by_time(fresh, {split: SHARES[split] for split in earlier})
    return {
        split: sorted((a, b) for a, b in [*spans, *added[split]])
        for split, spans in earlier.items()
    }


def _whole(group: list[Recording], split: str) -> dict[str, Parts]:
    return {recording.name: {split: [(0.0, recording.duration)]} for recording in group}


def _deal(
    groups: list[list[Recording]],
    shares: Mapping[str, float],
    earlier: Mapping[str, Parts],
    seed: int,
) -> dict[str, Parts]:
    """Parts for the groups. What was dealt earlier, among these shares, stays."""
    names, parts, fixed, whole = list(shares), dict[str, Parts](), {}, list[list[Recording]]()
    total = sum(_labelled(recording) for group in groups for recording in group)
    eventful = sum(any(recording.events for recording in group) for group in groups)
    for group in groups:
        first, alike = group[0], len({recording.content_hash for recording in group}) == 1
        before = [p for r in group if (p := earlier.get(r.name)) and p.keys() <= shares.keys()]
        too_big = (
            _labelled(first) > shares["train"] * total or first.events and eventful < len(shares)
        )
        if alike and (len(before[0]) > 1 if before else too_big):
            timed = _extended(first, before[0]) if before else by_time(first.spans, shares)
            parts |= dict.fromkeys((recording.name for recording in group), timed)
            log.info("%s is split by time, as whole recordings cannot fill the splits.", first.name)
            continue
        if before:
            fixed[len(whole)] = min(names.index(split) for own in before for split in own)
        whole.append(group)
    if not parts and not fixed and len(whole) < len(shares):
        raise SedError(
            f"{len(whole)} groups cannot fill the {', '.join(shares)} splits; "
            "use more groups, or give each recording's split in the splits file"
        )
    for group, index in zip(whole, spread(whole, [*shares.values()], fixed, seed), strict=True):
        parts |= _whole(group, names[index])
    return parts


def assign(
    recordings: Sequence[Recording],
    given: Mapping[str, str],
    earlier: Mapping[str, Parts],
    seed: int,
) -> list[Recording]:
    """The recordings with their parts: as given by name, else as earlier, else newly dealt."""
    named, open_groups, parts = collections.defaultdict(list), [], dict[str, Parts]()
    for group in units(recordings):
        if not (splits := {given[r.name] for r in group if r.name in given}):
            open_groups.append(group)
            continue
        # Of two splits, the one nearer to training keeps the test data clean.
        split = min(splits, key=SPLITS.index)
        named[split].append(group)
        parts |= _whole(group, split)
        if len(splits) > 1:
            some = ", ".join(recording.name for recording in group[:5])
            log.warning("warning: %s are identical or of one group, so all go into %s", some, split)
    if open_groups:
        # The named groups count toward the shares, as if they had been dealt earlier.
        everything = open_groups + [group for groups in named.values() for group in groups]
        parts = _deal(everything, SHARES, {**earlier, **parts}, seed)
    if named["train"] and not any("val" in own for own in parts.values()):
        log.info("No recording is marked val, so a fifth of the training audio is set aside.")
        carved = earlier if any("val" in earlier.get(g[0].name, ()) for g in named["train"]) else {}
        parts |= _deal(named["train"], {"train": 0.8, "val": 0.2}, carved, seed)
    return [dataclasses.replace(recording, parts=parts[recording.name]) for recording in recordings]
