"""Event-based scores: pairing reference and estimated events within collars, as in sed_eval.

Two events fit if their onsets differ by at most the collar, and their offsets by at most the
collar or `offset_ratio` of the reference's length. Hits are a largest set of fitting pairs of one
class. Leftovers that fit but differ in class pair up, in the order given, as substitutions.
"""

import numpy as np

from sed_tf.metrics.inputs import Counts, Events, ScoreOptions


def count_hits(
    reference: np.ndarray, estimate: np.ndarray, options: ScoreOptions = ScoreOptions()
) -> int:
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
    errors[list(_first_come(rows[left], columns[left]))] = 0
    item, label = np.r_[reference.item, estimate.item], np.r_[reference.label, estimate.label]
    return {
        "reference": Counts(reference.item, np.ones_like(missed), reference.label),
        "estimate": Counts(estimate.item, np.ones_like(extra), estimate.label),
        "either": Counts(item, np.r_[np.ones_like(missed), extra], label),
        "errors": Counts(item, errors),
    }


def _fitting(
    reference: np.ndarray,
    estimate: np.ndarray,
    reference_keys: np.ndarray,
    estimate_keys: np.ndarray,
    options: ScoreOptions,
) -> tuple[np.ndarray, np.ndarray]:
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


def _first_come(rows: np.ndarray, columns: np.ndarray) -> dict[int, int]:
    """Each row in turn takes its first free column."""
    taken: set[int] = set()
    pairs: dict[int, int] = {}
    for row, column in sorted(zip(rows.tolist(), columns.tolist(), strict=True)):
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    return pairs


def _match(rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A largest set of the given pairs that uses no row or column twice."""
    alone = (np.bincount(rows)[rows] == 1) & (np.bincount(columns)[columns] == 1)
    if alone.all():
        return rows, columns
    choices: dict[int, list[int]] = {}
    for row, column in zip(rows[~alone].tolist(), columns[~alone].tolist(), strict=True):
        choices.setdefault(row, []).append(column)
    column_of = _first_come(rows[~alone], columns[~alone])
    row_of = {column: row for row, column in column_of.items()}
    came_from: dict[int, int] = {}
    for start in [row for row in choices if row not in column_of]:
        free = _find_free(start, choices, row_of, came_from)
        if free is not None:
            # Columns that a failed search reached stay dead ends until the pairs change.
            while free is not None:
                row = row_of[free] = came_from[free]
                column_of[row], free = free, column_of.get(row)
            came_from = {}
    extra = np.array(list(column_of.items()))
    return np.r_[rows[alone], extra[:, 0]], np.r_[columns[alone], extra[:, 1]]


def _find_free(
    start: int, choices: dict[int, list[int]], row_of: dict[int, int], came_from: dict[int, int]
) -> int | None:
    """The end of an augmenting path, found breadth first. The path is left in `came_from`."""
    queue = [start]
    for row in queue:
        for column in choices[row]:
            if column not in came_from:
                came_from[column] = row
                if column not in row_of:
                    return column
                queue.append(row_of[column])
    return None
