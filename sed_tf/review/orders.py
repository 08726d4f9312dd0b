"""The orders in which detections are asked about. Each returns the given rows, rearranged."""

import numpy as np
from numpy.typing import NDArray

from sed_tf.review.detections import Detections

Rows = NDArray[np.intp]
Values = NDArray[np.float64]
STRATA = 10
_NEIGHBOURS = 4  # Detections further apart than this in onset order are not compared.


def most_confident(detections: Detections, rows: Rows) -> Rows:
    """The highest confidence first. Those without one come last."""
    return rows[np.argsort(-detections.confidence[rows], kind="stable")]


def strata(detections: Detections, rows: Rows) -> Rows:
    """For each row, which of `STRATA` equally wide bands of confidence it lies in."""
    return np.minimum(_confidences(detections, rows, stretch=True) * STRATA, STRATA - 1).astype(int)


def across_confidences(detections: Detections, rows: Rows) -> Rows:
    """A random detection from each band of confidence in turn. The order is the same each time."""
    shuffled = np.random.default_rng(0).permutation(len(rows))
    bands = strata(detections, rows)[shuffled]
    return rows[shuffled[np.lexsort((-bands, _rank_in_group(bands)))]]


def most_useful(detections: Detections, rows: Rows, answered: NDArray[np.bool_]) -> Rows:
    """First those whose verdict would teach a model most. `answered` covers all the detections.

    A verdict teaches more the longer the detection is, the more audio around it the model gives
    the same class, and the less sure the model is. Examples are scarcer than absences, so faint
    detections, which are seldom a real sound, come late. A verdict teaches less with each earlier
    question from the same block or class, which keeps the questions varied.
    """
    length = (detections.offset - detections.onset)[rows]
    block, label = detections.block[rows], detections.label[rows]
    _, group = np.unique(block * len(detections.classes) + label, return_inverse=True)
    confidence = _confidences(detections, rows)
    doubt = 1 - np.abs(confidence - np.maximum(_rivals(detections)[rows], 1 - confidence))
    value = (length * np.bincount(group, length)[group]) ** 0.25 * confidence * (0.5 + doubt)
    value[answered[rows]] = np.inf  # They count as earlier questions.
    for groups, power in ((group, 1.0), (block, 0.5), (label, 0.5)):
        order = np.argsort(-value, kind="stable")
        value[order] /= (1 + _rank_in_group(groups[order])) ** power
    return rows[np.argsort(-value, kind="stable")]


def _confidences(detections: Detections, rows: Rows, stretch: bool = False) -> Values:
    """Confidences from 0 to 1, or 0.5 where there is none. Other scales are stretched to fit."""
    values = detections.confidence[rows]
    given = values[~np.isnan(values)]
    if len(given) and (stretch or given.min() < 0 or given.max() > 1):
        values = (values - given.min()) / (np.ptp(given) or 1)
    return np.asarray(np.nan_to_num(values, nan=0.5))


def _rivals(detections: Detections) -> Values:
    """For each detection, the highest confidence of another class that overlaps it."""
    confidence = _confidences(detections, detections.of_class(None))
    rivals = np.zeros(len(detections))
    for gap in range(1, _NEIGHBOURS + 1):
        early, late = slice(None, -gap), slice(gap, None)
        clash = detections.onset[late] < detections.offset[early]
        clash &= detections.recording[late] == detections.recording[early]
        clash &= detections.label[late] != detections.label[early]
        rivals[early] = np.maximum(rivals[early], clash * confidence[late])
        rivals[late] = np.maximum(rivals[late], clash * confidence[early])
    return rivals


def _rank_in_group(groups: Rows) -> Rows:
    """For each item, how many earlier items have its group."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), np.intp)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks
