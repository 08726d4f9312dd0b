"""Event-based scores: pairing reference and estimated events within collars, as in sed_eval.

Two events fit if their onsets differ by at most the collar, and their offsets by at most the
collar or `offset_ratio` of the reference's length. Hits are a largest set of fitting pairs of one
class. Leftovers that fit but differ in class pair up, in the order given, as substitutions.
"""

from collections.abc import Iterable

import numpy as np

from sed_tf.metrics.inputs import DEFAULTS, Counts, Events, ScoreOptions


def count_hits(
    reference: np.ndarray, estimate: np.ndarray, options: ScoreOptions = DEFAULTS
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
    errors[list(_first_come(_choices(_ordered(rows[left], columns[left]))).values())] = 0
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


def _choices(pairs: Iterable[tuple[int, int]]) -> dict[int, list[int]]:
    choices: dict[int, list[int]] = {}
    for chooser, choice in pairs:
        choices.setdefault(chooser, []).append(choice)
    return choices


def _first_come(choices: dict[int, list[int]]) -> dict[int, int]:
    """Each chooser in turn takes its first free choice. The result is choice -> chooser."""
    taken: dict[int, int] = {}
    for chooser, wanted in choices.items():
        if free := [choice for choice in wanted if choice not in taken]:
            taken[free[0]] = chooser
    return taken


def _ordered(rows: np.ndarray, columns: np.ndarray) -> list[tuple[int, int]]:
    return sorted(zip(rows.tolist(), columns.tolist(), strict=True))


def _match(rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A largest set of the given pairs that uses no row or column twice."""
    alone = (np.bincount(rows)[rows] == 1) & (np.bincount(columns)[columns] == 1)
    if alone.all():
        return rows, columns
    # Ties decide what is left for substitutions, so let the estimates choose, as sed_eval does.
    choices = _choices((column, row) for row, column in _ordered(rows[~alone], columns[~alone]))
    column_of = _first_come(choices)
    row_of = {column: row for row, column in column_of.items()}
    came_from: dict[int, int] = {}
    for start in [column for column in choices if column not in row_of]:
        # Rows that a failed search reached stay dead ends until the pairs change.
        if (free := _find_free(start, choices, column_of, came_from)) is not None:
            while free is not None:
                column = column_of[free] = came_from[free]
                row_of[column], free = free, row_of.get(column)
            came_from = {}
    return np.r_[rows[alone], list(column_of)], np.r_[columns[alone], list(column_of.values())]


def _find_free(
    start: int, choices: dict[int, list[int]], column_of: dict[int, int], came_from: dict[int, int]
) -> int | None:
    """The end of an augmenting path, found breadth first. The path is left in `came_from`."""
    queue = [start]
    for column in queue:
        for row in choices[column]:
            if row not in came_from:
                came_from[row] = column
                if row not in column_of:
                    return row
                queue.append(column_of[row])
    return None
