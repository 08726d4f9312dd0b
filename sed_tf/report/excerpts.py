"""Choosing the bounded number of excerpts that a report holds."""

import collections
import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sed_tf.report.lists import LISTED, Lists
from sed_tf.report.marks import Mark
from sed_tf.settings import Settings, setting

# By default, this many excerpts have the usual length. Short ones follow, up to the total.
_FULL_LENGTH, _DEFAULT_TOTAL = 60, 400
_SHORT_SHARE = 0.25


@dataclasses.dataclass(frozen=True)
class ReportOptions(Settings):
    """How much a report holds."""

    excerpts: int | None = setting(
        None,
        "The most excerpts to include, each with spectrogram and sound. By default there are "
        f"{_FULL_LENGTH}, and short ones for the rest of each class's worst cases.",
        low=0,
        high=100_000,
    )
    excerpt_frames: int = setting(
        1000, "The usual length of an excerpt, in the model's frames.", low=10, high=8000
    )


class Excerpt(NamedTuple):
    """Frames of a stretch, counted from its start."""

    stretch: int
    start: int
    stop: int


class Selection:
    """The chosen excerpts: first those that hold the lists' heads, then a spread of the rest.

    `stretch_frames` gives the length of each stretch. `focus` has, for each chosen excerpt, the
    classes that it was chosen for.
    """

    def __init__(self, stretch_frames: Sequence[int], lists: Lists, options: ReportOptions) -> None:
        self._lengths, self._usual = stretch_frames, options.excerpt_frames
        self._by_stretch: dict[int, list[Excerpt]] = collections.defaultdict(list)
        self.focus: dict[Excerpt, set[str]] = {}
        full, total = _FULL_LENGTH, _DEFAULT_TOTAL
        if options.excerpts is not None:
            full = total = options.excerpts
        self._cover(lists.by_priority(), full, total)
        by_rank = itertools.zip_longest(*(marks[:LISTED] for marks in lists.ranked.values()))
        self._cover((mark for row in by_rank for mark in row if mark), full, full)
        tiles = (self._tile(s, i) for s in range(len(self._lengths)) for i in range(self._tiles(s)))
        rest = [tile for tile in tiles if tile not in self.focus]
        room = min(full - len(self.focus), len(rest))
        for index in range(room):
            self._add(rest[index * len(rest) // room])

    def holding(self, mark: Mark) -> Excerpt | None:
        """A chosen excerpt that shows a mark whole, or else fills most of its length with it."""
        middle = (mark.start + mark.stop) // 2
        for excerpt in self._by_stretch[mark.stretch]:
            shown = min(mark.stop, excerpt.stop) - max(mark.start, excerpt.start)
            enough = min(mark.stop - mark.start, self._usual // 2)
            if excerpt.start <= middle < excerpt.stop and shown >= enough:
                return excerpt
        return None

    def _cover(self, marks: Iterable[Mark], full: int, total: int) -> None:
        """Add excerpts for marks, up to `total`. Those past `full` are short."""
        for mark in marks:
            excerpt = self.holding(mark)
            if not excerpt and len(self.focus) < total:
                excerpt = self._add(self._around(mark, short=len(self.focus) >= full))
            if excerpt:
                self.focus[excerpt].add(mark.label)

    def _add(self, excerpt: Excerpt) -> Excerpt:
        self._by_stretch[excerpt.stretch].append(excerpt)
        self.focus.setdefault(excerpt, set())
        return excerpt

    def _tiles(self, stretch: int) -> int:
        return max(round(self._lengths[stretch] / self._usual), 1)

    def _tile(self, stretch: int, index: int) -> Excerpt:
        """One of a stretch's equal parts, with margins so that an event on a cut is heard whole."""
        length, tiles, margin = self._lengths[stretch], self._tiles(stretch), self._usual // 20
        start, stop = length * index // tiles, length * (index + 1) // tiles
        return Excerpt(stretch, max(start - margin, 0), min(stop + margin, length))

    def _around(self, mark: Mark, short: bool) -> Excerpt:
        """The tile that holds a mark whole, or else an excerpt centred on it."""
        length, middle = self._lengths[mark.stretch], (mark.start + mark.stop) // 2
        tile = self._tile(mark.stretch, middle * self._tiles(mark.stretch) // length)
        if not short and tile.start <= mark.start and mark.stop <= tile.stop:
            return tile
        least = round(self._usual * _SHORT_SHARE) if short else self._usual
        frames = min(max(least, (mark.stop - mark.start) * 3 // 2), self._usual, length)
        start = min(max(middle - frames // 2, 0), length - frames)
        return Excerpt(mark.stretch, start, start + frames)
