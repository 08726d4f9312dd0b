"""All scores of a system.

A class that is absent from the reference is undefined and stays out of the macro means; its false
alarms still count in the micro scores. A class without hits scores 0 and stays in. NaN stands for
undefined here, and leaves as None.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sed_tf.errors import SettingError
from sed_tf.metrics import bootstrap, notes
from sed_tf.metrics.items import Scored, class_names
from sed_tf.metrics.options import ScoreOptions
from sed_tf.metrics.probabilities import Tracks
from sed_tf.metrics.psds import SCENARIOS, Psds
from sed_tf.metrics.tables import Array
from sed_tf.metrics.tally import Tally, Totals, class_scores, mean, overall_scores, ratio

THESIS_KEYS = ("f1_micro", "f1_avg_frame", "f1_1sec")
# Takes a class's index, its probabilities with the items end to end, and each item's frames.
Smooth = Callable[[int, Array, Array], Array]


def score(
    items: Sequence[Scored],
    classes: Sequence[str],
    hop_seconds: float,
    options: ScoreOptions = ScoreOptions(),
    smooth: Smooth | None = None,
) -> dict[str, Any]:
    """Every score, ready for JSON, under the keys that docs/metrics.md defines.

    Args:
        items: The stretches of audio.
        classes: The names of the columns of their probabilities.
        hop_seconds: The spacing of frames.
        options: Tolerances, and the number of resamples.
        smooth: What to do to the probabilities before PSDS.
    """
    names = class_names(items, classes)
    tally = Tally(items, names, hop_seconds, options)
    if tally.scored_by == "clip":
        _refuse_tolerances(options)
    whole = tally.totals(np.zeros(len(items), np.int64))
    precisions, psds = _from_probabilities(items, classes, hop_seconds, tally, len(names), smooth)
    precisions[whole["frame", "reference"][0] == 0] = np.nan
    contexts, context_of = np.unique([item.context for item in items], return_inverse=True)
    by_context = overall_scores(tally.totals(context_of) if any(contexts) else whole)
    by_group = tally.totals(bootstrap.groups_of(items))
    samples = bootstrap.resample(by_group, overall_scores, options.bootstrap)
    recordings = len({item.name for item in items})
    seconds = None if tally.durations is None else tally.durations.sum()
    scores: dict[str, Any] = plain(
        {
            **{key: values[0] for key, values in overall_scores(whole).items()},
            **psds,
            "mean_average_precision": mean(precisions),
            "classes": _classes(tally, whole, names, precisions, hop_seconds),
            "contexts": {
                str(name): {key: by_context[key][row] for key in THESIS_KEYS}
                for row, name in enumerate(contexts if any(contexts) else ())
            },
            "context_mean": {key: mean(by_context[key]) for key in THESIS_KEYS},
            "polyphony": _polyphony(tally),
            "silent": {
                "f1_micro": ratio(0, whole["frame", "reference"].sum()),
                "f1_avg_frame": ratio(whole["frame", "empty"], whole["frame", "cells"])[0],
                "f1_1sec": ratio(whole["block", "empty"], whole["block", "cells"])[0],
            },
            "intervals": {
                key: bootstrap.interval(values).tolist()
                for key, values in samples.items()
                if not np.isnan(values).all()
            },
            "recordings": recordings,
            "seconds": seconds,
            "scored_by": tally.scored_by,
            "notes": [
                *notes.corpus_notes(tally, whole, hop_seconds),
                *notes.interval_notes(recordings, options.bootstrap),
                *(notes.psds_notes(seconds) if seconds and psds["psds1"] is not None else ()),
            ],
        }
    )
    return scores


def error_reduction(new: float, old: float) -> float | None:
    """The share of the old system's error, 1 - F1, that the new one removes."""
    return (new - old) / (1 - old) if old < 1 else None


def _refuse_tolerances(options: ScoreOptions) -> None:
    for name in ("segment_seconds", "collar_seconds", "offset_ratio"):
        if getattr(options, name) != getattr(ScoreOptions(), name):
            raise SettingError(
                f"{name}={getattr(options, name)} has no effect, as the labels are tags without "
                "times; leave it out"
            )


def _classes(
    tally: Tally, whole: Totals, names: list[str], precisions: Array, hop_seconds: float
) -> dict[str, Any]:
    columns: dict[str, Any] = {key: values[0] for key, values in class_scores(whole).items()}
    columns |= {
        "average_precision": precisions,
        "events": whole["event", "reference"][0].astype(np.int64),
        "detections": whole["event", "estimate"][0].astype(np.int64),
        "false_alarms": whole["alarm", "false"][0].astype(np.int64),
        "tags": whole["file", "tags"][0].astype(np.int64),
        "files": whole["file", "reference"][0].astype(np.int64),
        "notes": notes.class_notes(tally, whole, hop_seconds),
    }
    return {name: {key: columns[key][i] for key in columns} for i, name in enumerate(names)}


def _polyphony(tally: Tally) -> list[dict[str, Any]]:
    known = tally.polyphony >= 0
    cells, f1 = (
        np.bincount(tally.polyphony[known], tally.counts["frame"][key].amount[known])
        for key in ("cells", "f1")
    )
    return [
        {"level": level, "frames": int(cells[level]), "f1_avg_frame": f1[level] / cells[level]}
        for level in np.flatnonzero(cells)
        if level or tally.durations is not None
    ]


def _from_probabilities(
    items: Sequence[Scored],
    classes: Sequence[str],
    hop_seconds: float,
    tally: Tally,
    labels: int,
    smooth: Smooth | None,
) -> tuple[Array, dict[str, float | None]]:
    """Average precision by class, and the two PSDS."""
    if tally.scored_by == "clip" or all(item.probabilities is None for item in items):
        return np.full(labels, np.nan), dict.fromkeys(SCENARIOS)
    tracks = Tracks(items, classes, hop_seconds)
    precisions, psds = np.zeros(labels), None if tally.durations is None else Psds(tracks)
    for label, values in tracks:
        precisions[label] = tracks.curve(label, values).precision.mean()
        if psds:
            psds.add(label, smooth(label, values, tracks.frames) if smooth else values)
    return precisions, psds.scores() if psds else dict.fromkeys(SCENARIOS)


def plain(value: Any) -> Any:
    """The same in Python's own types, with None for NaN."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.ndarray | np.generic) else value
    return None if value != value else value
