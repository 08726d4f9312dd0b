"""Event-based scores: pairing reference and estimated events within collars, as in sed_eval.

Two events fit if their onsets differ by at most the collar, and their offsets by at most the
collar or `offset_ratio` of the reference's length. Hits are a largest set of fitting pairs of one
class. Leftovers that fit but differ in class pair up, in the order given, as substitutions.
"""

import numpy as np

from sed_tf.errors import needing_whole_install
from sed_tf.metrics.options import ScoreOptions
from sed_tf.metrics.tables import Array, Counts, Events


def count_hits(reference: Array, estimate: Array, options: ScoreOptions = ScoreOptions()) -> int:
    """Hits among one class's events, each side given as onsets and offsets [events, 2].

    Event F1 is `2 * hits / (len(reference) + len(estimate))`. To count many recordings in one
    call, shift their times apart by more than the collar.
    """
    reference, estimate = (np.asarray(t, np.float64).reshape(-1, 2) for t in (reference, estimate))
    pairs = _fitting(reference, estimate, reference[:, 0], estimate[:, 0], options)
    return len(_match(*pairs)[0])


def compare_events(reference: Events, estimate: Events, options: ScoreOptions) -> dict[str, Counts]:
    """Event counts under the names that the grids use."""
    # Complex numbers sort by real part first, which keeps the items apart at full precision.
    keys = [events.item + 1j * events.times[:, 0] for events in (reference, estimate)]
    rows, columns = _fitting(reference.times, estimate.times, keys[0], keys[1], options)
    same = reference.label[rows] == estimate.label[columns]
    hit_rows, hit_columns = _match(rows[same], columns[same])
    missed, extra = np.ones(len(reference.item)), np.ones(len(estimate.item))
    missed[hit_rows] = extra[hit_columns] = 0
    errors = np.r_[missed, extra]
    left = missed[rows] * extra[columns] > 0
    # A substitution is one error, not a miss and a false alarm.
    errors[_substituted(rows[left], columns[left])] = 0
    item, label = np.r_[reference.item, estimate.item], np.r_[reference.label, estimate.label]
    return {
        "reference": Counts.of(reference),
        "estimate": Counts.of(estimate),
        "either": Counts(item, np.r_[np.ones_like(missed), extra], label),
        "errors": Counts(item, errors),
    }


def _fitting(
    reference: Array,
    estimate: Array,
    reference_keys: Array,
    estimate_keys: Array,
    options: ScoreOptions,
) -> tuple[Array, Array]:
    """Indices of the pairs that fit. Keys are onsets, or `item + 1j * onset`."""
    collar = options.collar_seconds
    reach = (collar + 1e-6) * (1j if np.iscomplexobj(reference_keys) else 1)
    order = np.argsort(estimate_keys, kind="stable")
    low, high = np.searchsorted(
        estimate_keys[order], [reference_keys - reach, reference_keys + reach]
    )
    rows = np.repeat(np.arange(len(reference)), high - low)
    columns = order[np.arange(len(rows)) + (high - np.cumsum(high - low))[rows]]
    onset_gap, offset_gap = np.abs(reference[rows] - estimate[columns]).T
    slack = np.maximum(collar, options.offset_ratio * (reference[:, 1] - reference[:, 0]))
    fits = (onset_gap <= collar) & (offset_gap <= slack[rows])
    return rows[fits], columns[fits]


def _match(rows: Array, columns: Array) -> tuple[Array, Array]:
    """A largest set of the given pairs that uses no row or column twice."""
    if np.bincount(rows).max(initial=0) < 2 and np.bincount(columns).max(initial=0) < 2:
        return rows, columns
    # SciPy's graphs take a quarter of a second to import, and `detect` imports this package.
    with needing_whole_install():
        from scipy.sparse import csgraph, csr_array

    # Ties decide what is left for substitutions. As in sed_eval, the estimates choose, in the
    # order of the first reference event that each fits.
    first_fit = np.full(columns.max() + 1, rows.max() + 1)
    np.minimum.at(first_fit, columns, rows)
    order = np.argsort(first_fit, kind="stable")
    graph = csr_array((np.ones(len(rows), bool), (np.argsort(order)[columns], rows)))
    chosen = csgraph.maximum_bipartite_matching(graph, "column")
    return chosen[chosen >= 0], order[np.flatnonzero(chosen >= 0)]


def _substituted(rows: Array, columns: Array) -> list[int]:
    """The rows that get a column, when each in turn takes the first of its own that is free."""
    paired: set[int] = set()
    taken: set[int] = set()
    for row, column in sorted(zip(rows.tolist(), columns.tolist(), strict=True)):
        if row not in paired and column not in taken:
            paired.add(row)
            taken.add(column)
    return list(paired)
