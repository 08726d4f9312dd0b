"""Finding the fingerprints that hold the same sound, in time that is linear in their length.

A query has all of a fingerprint's rows, and a reference every `LAG`th. Hash tables on random sets
of sign bits propose alignments, and each alignment is then checked 20 s at a time. Both steps rely
on the lower half of the bands, which codecs and resampling harm least.
"""

import collections
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sed_tf.datasets.fingerprints import LAG, LEVELS, SIGNS, Fingerprint

# Lengths are in a reference's rows, of about 80 ms.
_CHECKED_ROWS = 240
_ENOUGH_ROWS, _ENOUGH_SHARE = 3600, 0.4
# Poor copies get up to 0.28 of the signs wrong, and other recordings over 0.4.
_MOST_WRONG = 0.33
_MOST_LEVEL_ERROR = 0.25
_ALIGNMENTS_TRIED = 6
_BLOCK_ROWS = 1 << 20
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
# Whether nothing more is to be learned of pairs of a query and a reference.
Skip = Callable[[NDArray[np.int64], NDArray[np.int64]], NDArray[np.bool_]]


class _Codes(NamedTuple):
    """The rows of many fingerprints, end to end, each with 64 signs from it and the rows after."""

    codes: NDArray[np.uint64]  # 0 for silence, and where a fingerprint ends too soon.
    signs: NDArray[np.uint16]  # Those of each row alone.
    starts: NDArray[np.int64]
    lengths: NDArray[np.int64]
    step: int

    @classmethod
    def of(cls, fingerprints: Sequence[Fingerprint], step: int) -> "_Codes":
        margin = 4 * step
        lengths = np.array([len(rows) for rows in fingerprints])
        starts = margin + np.cumsum(lengths + margin) - lengths - margin
        signs = np.zeros(starts[-1] + lengths[-1] + margin, np.uint16)
        for start, rows in zip(starts.tolist(), fingerprints, strict=True):
            signs[start : start + len(rows)] = _lower_signs(rows)
        codes = np.zeros((len(signs), 4), np.uint16)
        for part in range(4):
            codes[: len(signs) - part * step, part] = signs[part * step :]
        codes[:margin] = codes[(starts + lengths)[:, None] + np.arange(-3 * step, margin)] = 0
        return cls(codes.view(np.uint64)[:, 0], signs, starts, lengths, step)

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


def _signs_agree(ours: NDArray[np.uint16], theirs: NDArray[np.uint16]) -> NDArray[np.bool_]:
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
    """A reference's first row at the query's row `offset`, and the hits that propose that."""

    query: int
    reference: int
    offset: int
    hits: int
    first_hit: int  # In the reference's rows.
    last_hit: int
    hopeful: bool  # Whether the signs agree around the first hit.


def _overlap(offset: Any, query_rows: Any, reference_rows: Any) -> tuple[Any, Any]:
    """The reference's first row that the query covers, and the row after the last."""
    return np.maximum(-(offset // LAG), 0), np.minimum(
        reference_rows, -((offset - query_rows) // LAG)
    )


def _checked(middle: Any, start: Any, stop: Any) -> tuple[Any, Any]:
    """The rows to check around `middle`, as `_overlap` gives and within those that it gave."""
    first = np.maximum(np.minimum(middle - _CHECKED_ROWS // 2, stop - _CHECKED_ROWS), start)
    return first, np.minimum(first + _CHECKED_ROWS, stop)


def _hopeful(queries: _Codes, references: _Codes, table: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Rule out most alignments at once, given their other fields as [fields, alignments]."""
    query, reference, offset, _, first_hit, _ = table
    overlap = _overlap(offset, queries.lengths[query], references.lengths[reference])
    first, stop = _checked(first_hit, *overlap)
    rows = first[:, None] + np.arange((stop - first).max(initial=0))
    inside = rows < stop[:, None]
    ours = queries.signs.take((queries.starts[query] + offset)[:, None] + LAG * rows, mode="clip")
    theirs = references.signs.take(references.starts[reference][:, None] + rows, mode="clip")
    return _signs_agree(ours * inside, theirs * inside)


def _alignments(queries: _Codes, references: _Codes, seed: int, skip: Skip) -> list[_Alignment]:
    """What one hash table proposes, most hits first, without the pairs to `skip`."""
    here, there = map(np.concatenate, zip(*_hits(queries, references, seed), strict=True))
    (query, own_row), (reference, row) = queries.locate(here), references.locate(there)
    hits = np.stack([query, reference, own_row - LAG * row, row])[:, ~skip(query, reference)]
    hits = hits[:, np.lexsort(hits[::-1])]
    firsts = np.flatnonzero(np.diff(hits[:3], prepend=-1).any(axis=0))
    counts = np.diff(firsts, append=hits.shape[1])
    table = np.stack([*hits[:3, firsts], counts, hits[3, firsts], hits[3, firsts + counts - 1]])
    table = table[:, np.argsort(-counts, kind="stable")]
    blocks = np.array_split(table, len(counts) * _CHECKED_ROWS // _BLOCK_ROWS + 1, axis=1)
    hopeful = np.concatenate([_hopeful(queries, references, block) for block in blocks])
    return list(map(_Alignment, *table.tolist(), hopeful.tolist()))


def _same_sound(query: Fingerprint, reference: Fingerprint, at: _Alignment) -> bool:
    """Whether the two agree for long enough at an alignment."""
    start, stop = _overlap(at.offset, len(query), len(reference))
    needed = min(_ENOUGH_SHARE * min(len(query) / LAG, len(reference)), _ENOUGH_ROWS)
    long = needed > _CHECKED_ROWS
    if stop - start < needed or long and at.hits > 20 and at.last_hit - at.first_hit < needed / 4:
        return False

    def agrees(middle: float) -> bool | None:
        """None where both are silent."""
        first, after = _checked(round(middle), start, stop)
        theirs = reference[first:after]
        around = query[at.offset + LAG * first :][: LAG * len(theirs)]
        return _agree(around, theirs) if theirs.any() or around.any() else None

    # A longer stretch is checked in four places, which may lie on either side of the hit.
    lacking, step = 3 if long else 0, (needed - _CHECKED_ROWS) / 3
    for side in (step, -step):
        place = at.first_hit + side
        while lacking and start <= place < stop and agrees(place) is not False:
            lacking, place = lacking - 1, place + side
    # The hit itself is checked last: it seldom fails, and agreeing costs far more than failing.
    return not lacking and bool(agrees(at.first_hit))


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
    tried, pairs = collections.defaultdict[tuple[int, int], set[int]](set), set()
    for at in (a for seed in range(tables) for a in _alignments(ours, theirs, seed, skip)):
        offsets = tried[pair := (at.query, at.reference)]
        if at.offset in offsets or len(offsets) == _ALIGNMENTS_TRIED:
            continue
        offsets.add(at.offset)
        if not at.hopeful or skip(*pair):
            continue
        if _same_sound(queries[at.query], references[at.reference], at):
            pairs.add(pair)
            if among:
                fewer, more = sorted(labels[list(pair)], key=lambda label: len(members[label]))
                labels[members[fewer]] = more
                members[more] += members.pop(fewer)
            else:
                labels[at.query] = -1
    return pairs
