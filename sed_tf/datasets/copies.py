"""Finding the fingerprints that hold the same sound, in time that is linear in their length.

A query has all of a fingerprint's rows, and a reference every `LAG`th. Hash tables on random sets
of sign bits propose alignments, and each alignment is then checked over up to 20 s. Both steps rely
on the lower half of the bands, which codecs and resampling harm least.
"""

import collections
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sed_tf.datasets.fingerprints import LAG, LEVELS, SIGNS, Fingerprint

# Lengths are in a reference's rows, of about 80 ms.
_CHECKED_ROWS = 240
_ENOUGH_ROWS, _ENOUGH_SHARE = 120, 0.4  # Of overlap: about 10 s, or this share of the shorter.
# Poor copies get up to 0.28 of the signs wrong, and other recordings over 0.4.
_MOST_WRONG = 0.33
_MOST_LEVEL_ERROR = 0.25
_ALIGNMENTS_TRIED = 3
_BLOCK_ROWS = 1 << 20
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class _Codes(NamedTuple):
    """The rows of many fingerprints, end to end, each with 64 signs from it and the rows after."""

    codes: NDArray[np.uint64]  # 0 for silence, and where a fingerprint ends too soon.
    starts: NDArray[np.int64]
    step: int

    @classmethod
    def of(cls, fingerprints: Sequence[Fingerprint], step: int) -> "_Codes":
        margin = 4 * step
        lengths = np.array([len(rows) for rows in fingerprints])
        starts = margin + np.cumsum(lengths + margin) - lengths - margin
        codes = np.zeros((starts[-1] + lengths[-1] + margin, 4), np.uint16)
        for start, rows in zip(starts.tolist(), fingerprints, strict=True):
            if (count := len(rows) - 3 * step) > 0:
                signs = _lower_signs(rows)
                for part in range(4):
                    codes[start : start + count, part] = signs[part * step :][:count]
        return cls(codes.view(np.uint64)[:, 0], starts, step)

    def locate(self, places: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The fingerprint and the row of each place."""
        index = np.searchsorted(self.starts, places, "right") - 1
        return index, places - self.starts[index]


def _lower_signs(rows: Fingerprint) -> NDArray[np.uint16]:
    return rows[:, SIGNS, :2].view(np.uint16)[:, 0]


def _hits(
    queries: _Codes, references: _Codes, seed: int
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    """The places of codes that one hash table brings together, and that are alike around there."""
    random, filled = np.random.default_rng(seed), np.flatnonzero(references.codes)
    # Keys grow with the table, so that chance gives each query under one candidate.
    bits = max(len(filled).bit_length() + 1, 14)
    mask = np.uint64(sum(1 << int(bit) for bit in random.permutation(64)[:bits]))

    def slots(codes: NDArray[np.uint64]) -> NDArray[np.int64]:
        return ((codes & mask) * _GOLDEN_RATIO >> np.uint64(63 - bits)).view(np.int64)

    table = np.zeros(2 << bits, np.int32)
    filled = filled[:: (-1) ** seed]  # A slot keeps its last code, so the order takes turns.
    table[slots(references.codes[filled])] = filled
    for first in range(0, len(queries.codes), _BLOCK_ROWS):
        codes = queries.codes[first : first + _BLOCK_ROWS]
        found = table[slots(codes)]
        alike = np.bitwise_count(codes ^ references.codes[found]) <= 13
        here = np.flatnonzero(alike & (found > 0) & (codes > 0))
        here, there = first + here, found[here].astype(np.int64)
        for side in (-4, 4):
            ours = queries.codes[here + side * queries.step]
            theirs = references.codes[there + side * references.step]
            alike = (np.bitwise_count(ours ^ theirs) <= 24) | (ours == 0) | (theirs == 0)
            here, there = here[alike], there[alike]
        yield here, there


def _wrong_share(a: NDArray[np.integer], b: NDArray[np.integer]) -> NDArray[np.float64]:
    """Along the last axis: 0 for equal signs, a half by chance. Shared silence does not count."""
    ones = (np.bitwise_count(a) + np.bitwise_count(b)).sum(axis=-1)
    return np.asarray(np.bitwise_count(a ^ b).sum(axis=-1) / np.maximum(ones, 1))


def _same_sound(query: Fingerprint, reference: Fingerprint, row: int, offset: int) -> bool:
    """Whether they agree around a reference's row, where its first row is the query's `offset`."""
    start, stop = max(-(offset // LAG), 0), min(len(reference), -((offset - len(query)) // LAG))
    if stop - start < min(_ENOUGH_SHARE * min(len(query) / LAG, len(reference)), _ENOUGH_ROWS):
        return False
    start = max(min(row - _CHECKED_ROWS // 2, stop - _CHECKED_ROWS), start)
    theirs = reference[start : min(start + _CHECKED_ROWS, stop)]
    around = query[offset + LAG * start :][: LAG * len(theirs)]
    ours, signs = around[::LAG], _lower_signs(theirs)
    wrong = _wrong_share(_lower_signs(ours), signs)
    # Clean tones give long runs of equal signs, which many sounds share. So the evidence is where
    # the signs flip from band to band, and the less there is, the better it must agree.
    our_flips, flips = ((x ^ x >> 1) & 0x7F7F for x in (_lower_signs(ours), signs))
    doubt = 2.7 / np.sqrt(1 + np.bitwise_count(flips).sum())
    if wrong > min(_MOST_WRONG, 0.5 - doubt) or _wrong_share(our_flips, flips) > 0.55 - doubt:
        return False
    # A quarter whose signs disagree was lost to a codec. In the others the levels must agree too.
    kept = _wrong_share(ours[:, SIGNS].T, theirs[:, SIGNS].T) < _MOST_WRONG
    a, b = (x[2:, LEVELS].astype(np.float32) - x[:-2, LEVELS] for x in (ours, theirs))
    level_error = np.square(a - b).sum(axis=0) / (a * a + b * b + 8).sum(axis=0)
    if (level_error[kept] > _MOST_LEVEL_ERROR).any():
        return False
    # A machine that repeats itself agrees about as well at other alignments, and a copy does not.
    half = len(theirs) // 2
    shifts = np.arange(LAG, len(around) - LAG * half)[:, None] + LAG * np.arange(half)
    elsewhere = _wrong_share(_lower_signs(around)[shifts], signs[:half])
    return bool((elsewhere > max(wrong + 0.05, min(5 * wrong, 0.31))).all())


def find_copies(
    queries: Sequence[Fingerprint], references: Sequence[Fingerprint] | None = None
) -> set[tuple[int, int]]:
    """The indices (query, reference) of fingerprints that hold the same sound.

    One may be a part of the other, or they may overlap. Of many copies of a sound, enough pairs
    are given to link them all.

    Args:
        queries: Whole fingerprints.
        references: Every `LAG`th row of others, made with the same front end. If not given, the
            queries are compared with each other.
    """
    among = references is None
    references = [rows[::LAG] for rows in queries] if references is None else references
    if not queries or not references:
        return set()
    ours, theirs = _Codes.of(queries, LAG), _Codes.of(references, 1)
    # Short recordings give few chances of a hit, so they get more tables.
    short = np.quantile([len(q) for q in queries] + [LAG * len(r) for r in references], 0.1)
    tables = int(np.clip(min(2000 / (short + 1), 8e6 / len(ours.codes)), 2, 32))
    votes: dict[tuple[int, int], collections.Counter[int]] = {}
    rows: dict[tuple[int, int, int], int] = {}
    for here, there in itertools.chain(*(_hits(ours, theirs, seed) for seed in range(tables))):
        (query, own_row), (reference, row) = ours.locate(here), theirs.locate(there)
        hits = np.stack([query, reference, own_row - LAG * row, row], axis=1)
        hits = hits[query != reference] if among else hits
        # Hits at one alignment come in runs, and a run's first stands for it.
        firsts = np.flatnonzero(np.diff(hits[:, :3], axis=0, prepend=-1).any(axis=1))
        counts = np.diff(firsts, append=len(hits)).tolist()
        for (q, r, offset, at), count in zip(hits[firsts].tolist(), counts, strict=True):
            votes.setdefault((q, r), collections.Counter())[offset] += count
            rows[q, r, offset] = at
    return {
        (q, r)
        for (q, r), offsets in votes.items()
        if any(
            _same_sound(queries[q], references[r], rows[q, r, offset], offset)
            for offset, _ in offsets.most_common(_ALIGNMENTS_TRIED)
        )
    }
