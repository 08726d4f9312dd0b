"""The recordings that must stay in one split: those of one group, and copies of one sound."""

import collections
import dataclasses
import functools
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from sed_tf import audio, spans, storage
from sed_tf.datasets.copies import find_copies
from sed_tf.datasets.fingerprints import LAG, Fingerprint
from sed_tf.datasets.recordings import Recording

Item = TypeVar("Item")
MIXTURE_NAME = re.compile(r"(train|val|test)_\d{4,}\.wav")


def linked(items: Sequence[Item], links: Iterable[Sequence[Hashable]]) -> list[list[Item]]:
    """The items in sets that chains of shared links join. `links` has some for each item."""
    parents = list(range(len(items)))
    holders: dict[Hashable, int] = {}

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = index = parents[parents[index]]
        return index

    for index, own in enumerate(links):
        for link in own:
            parents[root(index)] = root(holders.setdefault(link, index))
    found = collections.defaultdict(list)
    for index, item in enumerate(items):
        found[root(index)].append(item)
    return list(found.values())


def copy_links(hashes: Sequence[str], fingerprints: Sequence[Fingerprint]) -> list[list[Hashable]]:
    """For each recording, links that it shares with those that hold the same sound."""
    distinct = dict(zip(hashes, fingerprints, strict=True))
    names = list(distinct)
    links: dict[str, list[Hashable]] = {name: [("sound", name)] for name in names}
    for query, reference in find_copies(list(distinct.values())):
        links[names[query]].append(("sound", names[reference]))
    return [links[name] for name in hashes]


@dataclasses.dataclass(frozen=True)
class Group:
    """Recordings that stay together. Each of `sounds` lists the copies and channels of a sound."""

    sounds: list[list[Recording]]
    fingerprints: Mapping[str, Fingerprint] | None = None

    @functools.cached_property
    def recordings(self) -> list[Recording]:
        return [recording for copies in self.sounds for recording in copies]

    @functools.cached_property
    def seconds(self) -> float:
        """The labelled time."""
        return sum(spans.seconds(recording.spans) for recording in self.recordings)

    @functools.cached_property
    def classes(self) -> set[str]:
        """The classes that occur."""
        return {name for recording in self.recordings for name in recording.examples}

    def is_only(self, whole: Recording) -> bool:
        """Whether the group holds little but this recording, its channels and copies of it."""
        others = [r for r in self.recordings if not r.is_aligned_with(whole)]
        if not others or len(self.sounds) > 1 or self.fingerprints is None:
            return not others
        pieces = [p for r in others for p in np.array_split(self.fingerprints[r.name], 4)]
        return len(find_copies(pieces, [self.fingerprints[whole.name][::LAG]])) == len(pieces)


def find_groups(
    recordings: Sequence[Recording], fingerprints: Mapping[str, Fingerprint] | None = None
) -> list[Group]:
    """Group labelled recordings. Copies are known only given `fingerprints`, by name."""
    links: list[list[Hashable]] = [[audio.file_name(r.name)] for r in recordings]
    if fingerprints is not None:
        hashes = [recording.content_hash for recording in recordings]
        copies = copy_links(hashes, [fingerprints[recording.name] for recording in recordings])
        links = [own + more for own, more in zip(links, copies, strict=True)]
    sounds = linked(recordings, links)
    return [
        Group(own, fingerprints)
        for own in linked(sounds, ([r.group for r in s if r.group] for s in sounds))
    ]


def clear_of(
    unlabelled: Sequence[Recording],
    held_out: Sequence[Recording],
    fingerprints: Mapping[str, Fingerprint] | None = None,
) -> list[Recording]:
    """The unlabelled recordings that share no group, file or sound with the held-out ones."""
    groups = {recording.group for recording in held_out} - {""}
    files = {recording.file_name for recording in held_out}
    clear = [r for r in unlabelled if r.group not in groups and r.file_name not in files]
    if fingerprints is None or not clear:
        return clear
    hashes = {recording.content_hash for recording in held_out}
    references = [fingerprints[recording.name][::LAG] for recording in held_out]
    copies = {q for q, _ in find_copies([fingerprints[r.name] for r in clear], references)}
    return [r for i, r in enumerate(clear) if i not in copies and r.content_hash not in hashes]


def with_mixture_groups(recordings: Sequence[Recording], audio_folder: str) -> list[Recording]:
    """Mixtures that `mix` made for one split share clips, so they are a group unless given one."""
    if not (storage.as_path(audio_folder).parent / ".sed-tf-mix").exists():
        return list(recordings)
    return [
        dataclasses.replace(r, group=r.group or match[1])
        if (match := MIXTURE_NAME.fullmatch(r.name))
        else r
        for r in recordings
    ]
