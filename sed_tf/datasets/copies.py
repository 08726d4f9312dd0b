"""Finding the fingerprints that hold the same sound, in time that is linear in their length.

A query has all of a fingerprint's rows, and a reference every `LAG`th. Hash tables on random sets
of sign bits propose alignments, and each alignment is then checked 20 s at a time. Both steps rely
on the lower half of the bands, which codecs and resampling harm least.
"""

import collections
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sed_tf.datasets.fingerprints import LAG, LEVELS, SIGNS, Fingerprint

# Lengths are in a reference's rows, of about 80 ms.
_CHECKED_ROWS = 240
_ENOUGH_ROWS, _ENOUGH_SHARE = 3600, 0.4
# Poor copies get up to 0.28 of the signs wrong, and other recordings over 0.4.
_MOST_WRONG = 0.33
_MOST_LEVEL_ERROR = 0.25
_ALIGNMENTS_TRIED = 6
_BLOCK_ROWS = 1 << 17  # A block's arrays stay in the processor's cache.
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]
# Whether nothing more is to be learned of pairs of a query and a reference.
Skip = Callable[[Indices, Indices], Flags]


class _Codes(NamedTuple):
    """The rows of many fingerprints, end to end, each with 64 signs from it and the rows after."""

    codes: NDArray[np.uint64]  # 0 for silence, and where a fingerprint ends too soon.
    signs: NDArray[np.uint16]  # Those of each row alone.
    starts: Indices
    lengths: Indices
    step: int

    @classmethod
    def of(cls, fingerprints: Sequence[Fingerprint], step: int) -> "_Codes":
        margin = 4 * step
        lengths = np.array([len(rows) for rows in fingerprints])
        starts = margin + np.cumsum(lengths + margin) - lengths - margin
        signs = np.zeros(starts[-1] + lengths[-1] + _CHECKED_ROWS * step, np.uint16)
        for start, rows in zip(starts.tolist(), fingerprints, strict=True):
            signs[start : start + len(rows)] = _lower_signs(rows)
        codes = np.zeros((len(signs), 4), np.uint16)
        for part in range(4):
            codes[: len(signs) - part * step, part] = signs[part * step :]
        codes[:margin] = codes[(starts + lengths)[:, None] + np.arange(-3 * step, margin)] = 0
        return cls(codes.view(np.uint64)[:, 0], signs, starts, lengths, step)

    def owners(self, places: Indices) -> Indices:
        """The fingerprint that each place is in."""
        return np.searchsorted(self.starts, places, "right") - 1

    def rows(self, owners: Indices, firsts: Indices, count: int) -> NDArray[np.uint16]:
        """The signs [owners, count] of every `step`th row. They may run on into the next owner."""
        windows = sliding_window_view(self.signs, _CHECKED_ROWS * self.step)
        return np.asarray(windows[self.starts[owners] + firsts, : count * self.step : self.step])


def _lower_signs(rows: Fingerprint) -> NDArray[np.uint16]:
    return rows[:, SIGNS, :2].view(np.uint16)[:, 0]


def _hits(queries: _Codes, references: _Codes, seed: int) -> Iterator[tuple[Indices, Indices]]:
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
        found = table.take(slots(codes))
        alike = np.bitwise_count(codes ^ references.codes.take(found)) <= 13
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


def _signs_agree(ours: NDArray[np.uint16], theirs: NDArray[np.uint16]) -> Flags:
    """Whether the signs agree, along the last axis. Zeros may pad both."""
    # Clean tones give long runs of equal signs, which many sounds share. So the evidence is where
    # the signs flip from band to band, and the less there is, the better it must agree.
    our_flips, flips = ((x ^ x >> 1) & 0x7F7F for x in (ours, theirs))
    doubt = 2.7 / np.sqrt(1 + np.bitwise_count(flips).sum(axis=-1))
    close = _wrong_share(ours, theirs) <= np.minimum(_MOST_WRONG, 0.5 - doubt)
    return np.asarray(close & (_wrong_share(our_flips, flips) <= 0.55 - doubt))


def _agree(around: Fingerprint, theirs: Fingerprint) -> bool:
    """Whether a query's rows hold the sound of a reference's rows that start where they do."""
    ours = around[::LAG]
    our_signs, signs = _lower_signs(ours), _lower_signs(theirs)
    if not _signs_agree(our_signs, signs):
        return False
    # A quarter whose signs disagree was lost to a codec. In the others the levels must agree too.
    kept = _wrong_share(ours[:, SIGNS].T, theirs[:, SIGNS].T) < _MOST_WRONG
    a, b = (x[2:, LEVELS].astype(np.float32) - x[:-2, LEVELS] for x in (ours, theirs))
    level_error = np.square(a - b).sum(axis=0) / (a * a + b * b + 8).sum(axis=0)
    if (level_error[kept] > _MOST_LEVEL_ERROR).any():
        return False
    # A machine that repeats itself agrees about as well at other alignments, and a copy does not.
    half = min(len(theirs) // 2, _CHECKED_ROWS // 4)
    shifts = np.arange(LAG, len(around) - LAG * half)[:, None] + LAG * np.arange(half)
    wrong = float(_wrong_share(our_signs, signs))
    elsewhere = _wrong_share(_lower_signs(around)[shifts], signs[:half])
    return bool((elsewhere > max(wrong + 0.05, min(5 * wrong, 0.31))).all())


class _Alignment(NamedTuple):
    """A reference's first row at the query's row `offset`. Fields are numbers, or arrays of them.

    The other rows are the reference's. The query covers those from `start` to `stop`, and the two
    must agree around `hit`. If `step` is above 0, they must do so in four places that far apart.
    """

    query: Any
    reference: Any
    offset: Any
    start: Any
    stop: Any
    hit: Any
    step: Any

    def select(self, chosen: NDArray[Any]) -> "_Alignment":
        return _Alignment(*(field[chosen] for field in self))

    def checked(self, steps: int) -> tuple[Any, Any, Any]:
        """Whether a place some steps from the hit is covered, and the rows to check around it."""
        place = self.hit + steps * self.step
        first = np.rint(place).astype(np.int64) - _CHECKED_ROWS // 2
        first = np.maximum(np.minimum(first, self.stop - _CHECKED_ROWS), self.start)
        covered = (self.start <= place) & (place < self.stop)
        return covered, first, np.minimum(first + _CHECKED_ROWS, self.stop)


def _tally(queries: _Codes, references: _Codes, seed: int, skip: Skip) -> Sequence[Indices]:
    """Each alignment's query, reference, offset, count of hits, and first and last hit."""
    blocks = []
    for here, there in _hits(queries, references, seed):
        query, reference = queries.owners(here), references.owners(there)
        kept = np.flatnonzero(~skip(query, reference))
        query, reference = query[kept], reference[kept]
        row = there[kept] - references.starts[reference]
        blocks.append((query, reference, here[kept] - queries.starts[query] - LAG * row, row))
    *keys, row = map(np.concatenate, zip(*blocks, strict=True))
    order = np.lexsort(keys[::-1])  # It is stable, so each alignment's hits stay in order.
    firsts = np.flatnonzero(np.any([np.diff(key[order], prepend=-1) for key in keys], axis=0))
    counts = np.diff(firsts, append=len(order))
    first, last = order[firsts], order[firsts + counts - 1]
    return *(key[first] for key in keys), counts, row[first], row[last]


def _alignments(
    queries: _Codes, references: _Codes, seed: int, skip: Skip
) -> tuple[_Alignment, Flags]:
    """What one hash table proposes, most hits first, and whether each is long enough for a copy."""
    query, reference, offset, hits, first_hit, last_hit = _tally(queries, references, seed, skip)
    query_rows, reference_rows = queries.lengths[query], references.lengths[reference]
    start = np.maximum(-(offset // LAG), 0)
    stop = np.minimum(reference_rows, -((offset - query_rows) // LAG))
    needed = np.minimum(_ENOUGH_SHARE * np.minimum(query_rows / LAG, reference_rows), _ENOUGH_ROWS)
    step = (needed - _CHECKED_ROWS) / 3
    bunched = (step > 0) & (hits > 20) & (last_hit - first_hit < needed / 4)
    found = _Alignment(query, reference, offset, start, stop, first_hit, step)
    order = np.argsort(-hits, kind="stable")
    return found.select(order), ((stop - start >= needed) & ~bunched)[order]


def _signs_allow(queries: _Codes, references: _Codes, at: _Alignment, steps: int) -> Flags:
    """For many alignments, whether the signs agree some steps from the hit, or are all unset."""
    covered, first, stop = at.checked(steps)
    width = int((stop - first).max(initial=0))
    inside = np.arange(width) < (stop - first)[:, None]
    ours = queries.rows(at.query, at.offset + LAG * first, width) * inside
    theirs = references.rows(at.reference, first, width) * inside
    unset = ~(ours | theirs).any(axis=1) if steps else False
    return np.asarray(covered & (_signs_agree(ours, theirs) | unset))


def _hopeful(queries: _Codes, references: _Codes, found: _Alignment, among: Indices) -> Indices:
    """Of some alignments, those that the signs do not rule out. Few others would be copies."""

    def passing(chosen: Indices, *places: int) -> Indices:
        for steps in places:
            chosen = chosen[_signs_allow(queries, references, found.select(chosen), steps)]
        return chosen

    # Of four places in a row, two lie on one side of the hit.
    long = found.step[among] > 0
    sides = passing(among[long], 2, 1), passing(among[long], -2, -1)
    return passing(np.union1d(among[~long], np.concatenate(sides)), 0)


def _same_sound(query: Fingerprint, reference: Fingerprint, at: _Alignment) -> bool:
    """Whether the two agree for long enough at an alignment."""

    def agrees(steps: int) -> bool:
        """Silence in both agrees, except at the hit."""
        covered, first, stop = at.checked(steps)
        theirs = reference[first:stop]
        around = query[at.offset + LAG * first :][: LAG * len(theirs)]
        silent = not (theirs.any() or around.any())
        return covered and (steps != 0 if silent else _agree(around, theirs))

    lacking = 3 if at.step > 0 else 0
    for side in (1, -1):
        steps = side
        while lacking and agrees(steps):
            lacking, steps = lacking - 1, steps + side
    return not lacking and agrees(0)


def _candidates(
    queries: _Codes, references: _Codes, tables: int, skip: Skip
) -> Iterator[_Alignment]:
    """The alignments that are worth a full check, one at a time. Each pair gets a few tries."""
    tried = collections.defaultdict[tuple[int, int], set[int]](set)
    for seed in range(tables):
        found, long_enough = _alignments(queries, references, seed, skip)
        new = np.zeros_like(long_enough)
        keys = zip(*(field.tolist() for field in found[:3]), strict=True)
        for index, (query, reference, offset) in enumerate(keys):
            offsets = tried[query, reference]
            if offset not in offsets and len(offsets) < _ALIGNMENTS_TRIED:
                offsets.add(offset)
                new[index] = True
        chosen = np.flatnonzero(new & long_enough)
        for block in np.array_split(chosen, len(chosen) * _CHECKED_ROWS // _BLOCK_ROWS + 1):
            hopeful = found.select(_hopeful(queries, references, found, block))
            yield from map(_Alignment, *hopeful)


def find_copies(
    queries: Sequence[Fingerprint], references: Sequence[Fingerprint] | None = None
) -> set[tuple[int, int]]:
    """The indices (query, reference) of fingerprints that hold the same sound.

    They do if they share a stretch that is 40% of the shorter one, or about five minutes long.

    Args:
        queries: Whole fingerprints.
        references: Every `LAG`th row of others, made with the same front end. A query is matched
            to at most one. Without them, the queries are compared with each other, and just
            enough pairs are given to link all the copies of each sound.
    """
    among = references is None
    references = [rows[::LAG] for rows in queries] if references is None else references
    if not queries or not references:
        return set()
    ours, theirs = _Codes.of(queries, LAG), _Codes.of(references, 1)
    # Among queries, linked ones have one label. Otherwise a query that is matched has -1.
    labels, members = np.arange(len(queries)), {index: [index] for index in range(len(queries))}

    def skip(query: Any, reference: Any) -> Any:
        return labels[query] == (labels[reference] if among else -1)

    # Short recordings give few chances of a hit, so they get more tables.
    short = np.quantile([len(q) for q in queries] + [LAG * len(r) for r in references], 0.1)
    tables = int(np.clip(min(2000 / (short + 1), 8e6 / len(ours.codes)), 2, 32))
    pairs = set()
    for at in _candidates(ours, theirs, tables, skip):
        pair = int(at.query), int(at.reference)
        if not skip(*pair) and _same_sound(queries[at.query], references[at.reference], at):
            pairs.add(pair)
            if among:
                fewer, more = sorted(labels[list(pair)], key=lambda label: len(members[label]))
                labels[members[fewer]] = more
                members[more] += members.pop(fewer)
            else:
                labels[at.query] = -1
    return pairs
