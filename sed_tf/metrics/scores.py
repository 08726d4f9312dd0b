"""All scores of a system, from one pass of counting.

A class that is absent from the reference is undefined and stays out of the macro means; its false
alarms still count in the micro scores. A class without hits scores 0 and stays in. NaN stands for
undefined here, and leaves as None.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sed_tf.metrics.grid import Grid, compare_frames, compare_segments
from sed_tf.metrics.inputs import DEFAULTS, Counts, Events, Scored, ScoreOptions, class_names
from sed_tf.metrics.matching import compare_events
from sed_tf.metrics.probabilities import Tracks, ranked
from sed_tf.metrics.psds import SCENARIOS, Psds

THESIS_KEYS = ("f1_micro", "f1_avg_frame", "f1_1sec")
# More recordings than this are pooled at random before resampling. The variance of their sum is
# the same, and the cost stops growing.
_MAX_GROUPS = 2000

# (frame | block | segment | event, count's name) -> [rows] or [rows, classes]
_Totals = dict[tuple[str, str], np.ndarray]


def score(
    items: Sequence[Scored],
    classes: Sequence[str],
    hop_seconds: float,
    options: ScoreOptions = DEFAULTS,
) -> dict[str, Any]:
    """Every score, ready for JSON. `classes` names the columns of the probabilities."""
    names = class_names(items, classes)
    reference = Events.of([item.reference for item in items], names)
    estimate = Events.of([item.estimate for item in items], names)
    durations = np.array([item.duration for item in items], np.float64)
    unknown = np.isnan(durations)
    timed = not unknown.any()
    latest = np.zeros(len(items))
    for events in (reference, estimate):
        np.maximum.at(latest, events.item, events.times[:, 1])
    durations[unknown] = latest[unknown] + hop_seconds
    frames, blocks = compare_frames(reference, estimate, durations, hop_seconds)
    counts: dict[str, dict[str, Counts]] = {
        "frame": frames.counts,
        "block": blocks.counts,
        "segment": compare_segments(reference, estimate, latest, options.segment_seconds).counts,
        "event": compare_events(reference, estimate, options),
    }

    def totals(group: np.ndarray) -> _Totals:
        sums = {(u, k): c.sum(group, len(names)) for u in counts for k, c in counts[u].items()}
        if not timed:
            sums["frame", "cells"] = sums["block", "cells"] = np.zeros_like(sums["frame", "cells"])
        return sums

    whole = totals(np.zeros(len(items), np.int64))
    hits, wanted, given = (count.sum() for count in _triple(whole, "frame"))
    precisions, psds = _from_probabilities(items, classes, hop_seconds, timed, len(names))
    precisions[whole["frame", "reference"][0] == 0] = np.nan
    contexts, context_of = np.unique([item.context for item in items], return_inverse=True)
    by_context = _summary(totals(context_of)) if any(contexts) else {}
    return _plain(
        {
            **{key: values[0] for key, values in _summary(whole).items()},
            "precision_micro": _ratio(hits, given),
            "recall_micro": _ratio(hits, wanted),
            **psds,
            "mean_average_precision": _mean(precisions),
            "classes": _classes(whole, names, precisions),
            "contexts": {
                str(name): {key: by_context[key][row] for key in THESIS_KEYS}
                for row, name in enumerate(contexts if by_context else ())
            },
            "context_mean": {k: _mean((by_context or _summary(whole))[k]) for k in THESIS_KEYS},
            "polyphony": _polyphony(frames, timed),
            "silent": {
                "f1_micro": _ratio(0, wanted),
                "f1_avg_frame": _ratio(whole["frame", "empty"], whole["frame", "cells"])[0],
                "f1_1sec": _ratio(whole["block", "empty"], whole["block", "cells"])[0],
            },
            "intervals": _intervals(totals(_groups(items)), options.bootstrap),
            "recordings": len({item.name for item in items}),
            "seconds": durations.sum() if timed else None,
        }
    )


def error_reduction(new: float, old: float) -> float | None:
    """The share of the old system's error, 1 - F1, that the new one removes."""
    return (new - old) / (1 - old) if old < 1 else None


def _ratio(top: Any, bottom: Any) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)


def _mean(values: np.ndarray) -> np.ndarray:
    """The mean of the defined values on the last axis."""
    return _ratio(np.nansum(values, axis=-1), (~np.isnan(values)).sum(axis=-1))


def _triple(totals: _Totals, unit: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Hits, reference and estimate counts, each [rows, classes]."""
    wanted, given = totals[unit, "reference"], totals[unit, "estimate"]
    return wanted + given - totals[unit, "either"], wanted, given


def _f1(totals: _Totals, unit: str) -> tuple[np.ndarray, np.ndarray]:
    """Micro F1 [rows], and F1 by class [rows, classes]."""
    hits, wanted, given = _triple(totals, unit)
    micro = _ratio(2 * hits.sum(axis=1), (wanted + given).sum(axis=1))
    return micro, _ratio(2 * hits, (wanted + given) * (wanted > 0))


def _summary(totals: _Totals) -> dict[str, np.ndarray]:
    """The headline scores of each row: the corpus, a context or a resample."""
    scores = {
        "f1_micro": _f1(totals, "frame")[0],
        "f1_macro": _mean(_f1(totals, "frame")[1]),
        "f1_avg_frame": _ratio(totals["frame", "f1"], totals["frame", "cells"]),
        "f1_1sec": _ratio(totals["block", "f1"], totals["block", "cells"]),
    }
    for unit in ("segment", "event"):
        scores[f"{unit}_f1_micro"], by_class = _f1(totals, unit)
        scores[f"{unit}_f1_macro"] = _mean(by_class)
        wanted = totals[unit, "reference"].sum(axis=1)
        scores[f"{unit}_error_rate"] = _ratio(totals[unit, "errors"], wanted)
    return scores


def _classes(whole: _Totals, names: list[str], precisions: np.ndarray) -> dict[str, Any]:
    hits, wanted, given = (count[0] for count in _triple(whole, "frame"))
    columns = {
        "precision": _ratio(hits, np.maximum(given, 1) * (wanted > 0)),
        "recall": _ratio(hits, wanted),
        "f1": _f1(whole, "frame")[1][0],
        "segment_f1": _f1(whole, "segment")[1][0],
        "event_f1": _f1(whole, "event")[1][0],
        "average_precision": precisions,
        "events": whole["event", "reference"][0].astype(np.int64),
        "detections": whole["event", "estimate"][0].astype(np.int64),
    }
    for unit in ("segment", "event"):
        hits, wanted, given = (count[0] for count in _triple(whole, unit))
        columns[f"{unit}_error_rate"] = _ratio(wanted + given - 2 * hits, wanted)
    return {name: {key: columns[key][i] for key in columns} for i, name in enumerate(names)}


def _polyphony(frames: Grid, timed: bool) -> list[dict[str, Any]]:
    cells, f1 = (np.bincount(frames.polyphony, frames.counts[k].amount) for k in ("cells", "f1"))
    return [
        {"level": level, "frames": int(cells[level]), "f1_avg_frame": f1[level] / cells[level]}
        for level in np.flatnonzero(cells)
        if level or timed
    ]


def _from_probabilities(
    items: Sequence[Scored], classes: Sequence[str], hop_seconds: float, timed: bool, labels: int
) -> tuple[np.ndarray, dict[str, float | None]]:
    """Average precision by class, and the two PSDS."""
    if all(item.probabilities is None for item in items):
        return np.full(labels, np.nan), dict.fromkeys(SCENARIOS)
    tracks = Tracks(items, classes, hop_seconds)
    precisions, psds = np.zeros(labels), Psds(tracks) if timed else None
    for label, values, roll in tracks:
        precisions[label] = ranked(values, roll)[1].mean()
        if psds:
            psds.add(label, values)
    return precisions, psds.scores() if psds else dict.fromkeys(SCENARIOS)


def _groups(items: Sequence[Scored]) -> np.ndarray:
    """The unit of resampling that each item belongs to, whatever the items' order."""
    names, recording = np.unique([item.name for item in items], return_inverse=True)
    return np.random.default_rng(0).permutation(len(names))[recording] % _MAX_GROUPS


def _intervals(totals: _Totals, resamples: int) -> dict[str, list[float]]:
    """Percentile bootstrap intervals of the headline scores."""
    groups = len(totals["frame", "cells"])
    if groups < 2 or not resamples:
        return {}
    random, draws = np.random.default_rng(0), []
    for done in range(0, resamples, 500):
        picks = random.integers(groups, size=(min(500, resamples - done), groups))
        weights = np.array([np.bincount(row, None, groups) for row in picks], np.float64)
        draws.append(_summary({key: weights @ total for key, total in totals.items()}))
    samples = {key: np.concatenate([draw[key] for draw in draws]) for key in draws[0]}
    return {
        key: np.nanpercentile(values, [2.5, 97.5]).tolist()
        for key, values in samples.items()
        if not np.isnan(values).all()
    }


def _plain(value: Any) -> Any:
    """Python's own types, with None for NaN."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.ndarray | np.generic) else value
    return None if value != value else value
