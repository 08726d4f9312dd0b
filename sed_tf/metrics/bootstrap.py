"""95% intervals, by resampling the recordings with replacement."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np

from sed_tf.metrics.items import Scored
from sed_tf.metrics.tables import Array
from sed_tf.metrics.tally import Totals

# More recordings than this are pooled at random before resampling. The variance of their sum is
# the same, and the cost stops growing.
_MAX_GROUPS = 2000
_BATCH = 500


def groups_of(items: Sequence[Scored]) -> Array:
    """The unit of resampling that each item belongs to, whatever the items' order."""
    names, recording = np.unique([item.name for item in items], return_inverse=True)
    return np.asarray(np.random.default_rng(0).permutation(len(names))[recording] % _MAX_GROUPS)


def resample(
    totals: Totals, scores: Callable[[Totals], dict[str, Array]], resamples: int
) -> dict[str, Array]:
    """Scores [resamples, ...] from totals by group. There are none for a single group.

    The seed is fixed, so two systems with the same groups get the same resamples.
    """
    groups = len(totals["frame", "cells"])
    if groups < 2 or not resamples:
        return {}
    random, draws = np.random.default_rng(0), []
    for done in range(0, resamples, _BATCH):
        picks = random.integers(groups, size=(min(_BATCH, resamples - done), groups))
        weights = np.array([np.bincount(row, None, groups) for row in picks], np.float64)
        draws.append(scores({key: weights @ total for key, total in totals.items()}))
    return {key: np.concatenate([draw[key] for draw in draws]) for key in draws[0]}


def interval(samples: Array) -> Array:
    """The percentile interval [..., 2] of samples [resamples, ...]; NaN if none is defined."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.moveaxis(np.nanpercentile(samples, [2.5, 97.5], axis=0), 0, -1)
