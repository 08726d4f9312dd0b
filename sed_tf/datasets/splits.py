"""Sharing labelled recordings among the splits, so that nothing leaks and nothing moves.

A group's split is drawn from its name, so it does not depend on which other recordings there are.
A draw is overruled only where a split would otherwise be of no use.
"""

import collections
import dataclasses
import itertools
import math
import posixpath
from collections.abc import Callable, Mapping, Sequence

from sed_tf import audio, spans
from sed_tf.datasets.draws import even_draw
from sed_tf.datasets.groups import Group
from sed_tf.datasets.recordings import SPLITS, Parts, Recording
from sed_tf.errors import DataError
from sed_tf.labels.names import listed
from sed_tf.spans import Span

Shares = Mapping[str, float]
SHARES = {"train": 0.6, "val": 0.2, "test": 0.2}
_VALIDATION_SHARES = {"train": 0.8, "val": 0.2}
_BACKGROUND_SHARES = {"train": 0.8, "test": 0.2}
SCARCE_EXAMPLES = 12
_LEAST_TRAINING_SHARE = 0.4
_LONGEST_GAP_SECONDS = 5.0
_TOGETHER_SECONDS = 1.0  # Files that were written within this time are equally old.
_LOSSLESS = (".wav", ".flac", ".aif", ".aiff", ".w64", ".wv")


def by_time(times: Sequence[Span], shares: Shares) -> Parts:
    """Consecutive stretches with these shares of the spans' time, and a gap between them."""
    total, parts = spans.seconds(times), {}
    gap = min(_LONGEST_GAP_SECONDS, 0.02 * total)
    cuts = [total * s / sum(shares.values()) for s in itertools.accumulate(shares.values())][:-1]
    lows, highs = [0, *(cut + gap / 2 for cut in cuts)], [*(c - gap / 2 for c in cuts), math.inf]
    for split, low, high in zip(shares, lows, highs, strict=True):
        own, before = [], 0.0
        for start, end in times:
            first, last = start + max(low - before, 0), start + high - before
            own.append((round(first, 6), min(round(last, 6), end)))
            before += end - start
        parts[split] = [(start, end) for start, end in own if end > start]
    return parts


def _extended(recording: Recording, earlier: Parts, shares: Shares) -> Parts:
    """A split by time as it was, with any newly labelled time shared out in the same way."""
    gap = _LONGEST_GAP_SECONDS
    taken = [(start - gap, end + gap) for own in earlier.values() for start, end in own]
    added = by_time(spans.difference(recording.spans, taken), {s: shares[s] for s in earlier})
    return {split: sorted([*own, *added[split]]) for split, own in earlier.items()}


def _original(recordings: Sequence[Recording]) -> Recording:
    """The likeliest to be what the others were copied from."""
    return min(
        recordings,
        key=lambda r: (
            not r.file_name.lower().endswith(_LOSSLESS),
            -round(r.duration, 3),
            len(r.name),
            r.name,
        ),
    )


def _scarce(groups: Sequence[Group]) -> bool:
    examples = collections.Counter[str]()
    for recording in (recording for group in groups for recording in group.recordings):
        examples.update(recording.examples)
    return max(examples.values(), default=0) < SCARCE_EXAMPLES


@dataclasses.dataclass
class _Place:
    """Where a whole group goes. `settled` is 2 if the user said so, and 1 if an earlier run did."""

    group: Group
    split: str
    draw: float
    settled: int


class Splitter:
    """Gives recordings their parts. `notes` then holds what the user should be told.

    Args:
        given: The split of each recording, by name, for which the user gave one.
        earlier: The parts that recordings had before, by name. They stay where they can.
        spend_scarce: Whether scarce labels all go to training.
        written: When a recording's file was last written, in seconds. Copies take the draw of
            the oldest, as nothing else tells an exact copy from its original.
    """

    def __init__(
        self,
        seed: int,
        given: Mapping[str, str],
        earlier: Mapping[str, Parts],
        spend_scarce: bool = False,
        written: Callable[[Recording], float] = lambda recording: 0.0,
    ) -> None:
        self._seed, self._given, self._earlier = seed, given, earlier
        self._spend_scarce, self._written = spend_scarce, written
        self._parts: dict[str, Parts] = {}
        self._joined: list[str] = []
        self.notes: list[str] = []

    def split(self, groups: Sequence[Group]) -> list[Recording]:
        """The groups' recordings, each with its parts, in the order of the groups."""
        named = {id(group): split for group in groups if (split := self._given_split(group))}
        self._check_given(groups, named)
        background = [g for g in groups if all(r.background for r in g.recordings)]
        labelled = [g for g in groups if not all(r.background for r in g.recordings)]
        scarce = self._spend_scarce and _scarce(labelled)
        self._share(labelled, {"train": 1} if scarce else SHARES, named, self._earlier)
        self._share(background, _BACKGROUND_SHARES, named, self._earlier)
        training = [group for group in labelled if named.get(id(group)) == "train"]
        if not any("val" in parts for parts in self._parts.values()):
            if scarce:
                self.notes.append(
                    f"No class has {SCARCE_EXAMPLES} examples, so none is set aside from training."
                )
            elif training:
                self._set_aside_validation(training)
        if self._joined:
            self.notes.append(
                "warning: groups or copies now join recordings of several splits, and each goes "
                f"into one ({listed(self._joined)}); train again before you compare scores"
            )
        return [
            recording.with_parts(self._parts[recording.name])
            for group in groups
            for recording in group.recordings
        ]

    def _given_split(self, group: Group) -> str:
        """Of several splits, the one nearest to training keeps the test data clean."""
        splits = {self._given[r.name] for r in group.recordings if r.name in self._given}
        if len(splits) > 1:
            self.notes.append(
                f"warning: {listed([r.name for r in group.recordings])} hold the same sound or "
                f"are of one group, so all go into {min(splits, key=SPLITS.index)}"
            )
        return min(splits, key=SPLITS.index, default="")

    def _check_given(self, groups: Sequence[Group], named: Mapping[int, str]) -> None:
        """Refuse groups that leave nothing of a split that the user asked for."""
        left = set(named.values())
        for recording in (r for group in groups if len(group.sounds) > 1 for r in group.recordings):
            if (split := self._given.get(recording.name)) and split not in left:
                raise DataError(
                    f"every {split} recording shares its group with another split, as "
                    f"{recording.name} does; give each group one split, or remove the splits "
                    "file's column of splits or of groups"
                )

    def _set_aside_validation(self, training: list[Group]) -> None:
        self.notes.append(
            "No recording is marked val, so a fifth of the training audio becomes it."
        )
        if len(training) == 1 and len(training[0].sounds) > 1:
            self.notes.append("Training has only one group, so validation audio comes from it too.")
            training = [Group([copies]) for copies in training[0].sounds]
        names = (recording.name for group in training for recording in group.recordings)
        done_before = any("val" in self._earlier.get(name, ()) for name in names)
        self._share(training, _VALIDATION_SHARES, {}, self._earlier if done_before else {})

    def _share(
        self,
        groups: Sequence[Group],
        shares: Shares,
        named: Mapping[int, str],
        earlier: Mapping[str, Parts],
    ) -> None:
        """Give every group its parts: as named, else as earlier, else newly."""
        total = sum(group.seconds for group in groups)
        useful = [group for group in groups if group.classes] or groups
        too_few, places = len(useful) < len(shares), []
        allowed = shares.keys() if len(shares) > 1 else set(SPLITS)
        for group in groups:
            before = [p for r in group.recordings if (p := earlier.get(r.name))]
            before = [parts for parts in before if parts.keys() <= allowed]
            timed = next((parts for parts in before if len(parts) > 1), None)
            too_big = not before and group.seconds > shares["train"] * total
            needed = too_few and any(group is other for other in useful)
            if id(group) in named:
                places.append(_Place(group, named[id(group)], 0, 2))
            elif (timed or too_big or needed) and _divisible(group):
                self._split_by_time(group, SHARES if timed else shares, timed)
            else:
                places.append(self._place(group, shares, before))
        if any(place.settled < 2 for place in places):
            _fill_training(places)
            if len(places) == len(groups):
                self._fill_held_out(places, shares)
        for place in places:
            for recording in place.group.recordings:
                self._parts[recording.name] = {place.split: [(0.0, recording.duration)]}

    def _drawn_name(self, group: Group) -> str:
        """The name that a group's split is drawn from. A new copy does not change it."""
        recordings = group.recordings
        if name := min((r.group for r in recordings if r.group), default=""):
            return name
        if len(recordings) > 1:
            times = {r.name: self._written(r) for r in recordings}
            latest = min(times.values()) + _TOGETHER_SECONDS
            recordings = [r for r in recordings if times[r.name] <= latest]
        return posixpath.splitext(audio.file_name(_original(recordings).name))[0]

    def _place(self, group: Group, shares: Shares, before: Sequence[Parts]) -> _Place:
        name = self._drawn_name(group)
        draw, splits = even_draw(self._seed, name), {s for own in before for s in own}
        if len(splits) == 1:
            return _Place(group, splits.pop(), draw, 1)
        edges = zip(shares, itertools.accumulate(shares.values()), strict=True)
        split = next((split for split, edge in edges if draw < edge), "train")
        if splits:
            self._joined.append(f"{name} in {split}")
        return _Place(group, split, draw, 0)

    def _split_by_time(self, group: Group, shares: Shares, before: Parts | None) -> None:
        first = _original(group.recordings)
        parts = _extended(first, before, shares) if before else by_time(first.spans, shares)
        self.notes.append(
            f"{first.name} is split by time, as whole recordings cannot fill the splits."
        )
        for recording in group.recordings:
            aligned = recording.is_aligned_with(first)
            self._parts[recording.name] = parts if aligned else {}
            if not aligned:
                self.notes.append(f"warning: {recording.name} is left out, as a copy of it")

    def _fill_held_out(self, places: Sequence[_Place], shares: Shares) -> None:
        """Give each split that has no examples the group that is least missed elsewhere."""
        useful = [place for place in places if place.group.classes] or places
        total = sum(place.group.seconds for place in places)
        for split, edge in zip(shares, itertools.accumulate(shares.values()), strict=True):
            held = collections.Counter(place.split for place in useful)
            if held[split]:
                continue
            donors = [place for place in useful if held[place.split] > 1 and place.settled < 2]
            if not donors:
                if not any(place.settled == 2 for place in places):
                    self._note_unfilled(split, [place.group for place in useful], shares)
                continue
            training = [place.group for place in places if place.split == "train"]
            spare = sum(group.seconds for group in training) - _LEAST_TRAINING_SHARE * total
            sources = collections.Counter(name for group in training for name in group.classes)
            costs = [
                (
                    place.settled,
                    place.split == "train" and place.group.seconds > spare,
                    place.split == "train" and any(sources[c] == 1 for c in place.group.classes),
                    abs(place.draw - (edge - shares[split] / 2)),
                )
                for place in donors
            ]
            chosen = donors[costs.index(min(costs))]
            chosen.split = split
            if chosen.settled:
                name = chosen.group.recordings[0].name
                self.notes.append(f"warning: {name} moves into {split}, which would be empty")

    def _note_unfilled(self, split: str, groups: Sequence[Group], shares: Shares) -> None:
        """Too few groups are the user's to mend. Too many copies can only be reported."""
        if any(len(group.sounds) > 1 for group in groups):
            raise DataError(
                f"{len(groups)} groups cannot fill the {', '.join(shares)} splits; "
                "use more groups, or give each recording's split in the splits file"
            )
        self.notes.append(
            f"warning: {split} is empty, as the recordings are too few or repeat each other's "
            "sound; add other recordings"
        )


def _divisible(group: Group) -> bool:
    """Whether a group can be split by time: it is one sound, without tags to cut through."""
    untagged = not any(recording.annotation.tags for recording in group.recordings)
    return untagged and group.is_only(_original(group.recordings))


def _fill_training(places: Sequence[_Place]) -> None:
    """Move newly drawn groups into training while it lacks their classes or enough audio."""
    training = [place.group for place in places if place.split == "train"]
    classes = {name for group in training for name in group.classes}
    lacking = _LEAST_TRAINING_SHARE * sum(place.group.seconds for place in places)
    lacking -= sum(group.seconds for group in training)
    for place in sorted(places, key=lambda place: (-place.group.seconds, place.draw)):
        wanted = lacking > 1e-6 or place.group.classes - classes
        if wanted and place.split != "train" and not place.settled:
            place.split, lacking = "train", lacking - place.group.seconds
            classes |= place.group.classes
