"""The differences between two systems on the same recordings, with paired intervals."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sed_tf.errors import DataError
from sed_tf.metrics import bootstrap
from sed_tf.metrics.items import Scored, class_names
from sed_tf.metrics.options import ScoreOptions
from sed_tf.metrics.scores import plain
from sed_tf.metrics.tables import Array
from sed_tf.metrics.tally import Tally, Totals, class_scores, overall_scores

_CLASS = "class "  # Keeps the keys of the scores by class apart from the overall ones.


class System(NamedTuple):
    """One system's output, with the classes that it knows and the spacing of its frames."""

    items: Sequence[Scored]
    classes: Sequence[str]
    hop_seconds: float


def differences(a: System, b: System, options: ScoreOptions = ScoreOptions()) -> dict[str, Any]:
    """`b` less `a`, for each score that follows from events.

    Returns `{"overall": {score: entry}, "classes": {class: {score: entry}}}`. An entry holds `a`,
    `b`, their `difference` and its 95% `interval`, each None where undefined. Both systems are
    scored on the same resamples of the recordings, so what they share drops out of the interval.
    """
    if {item.name for item in a.items} != {item.name for item in b.items}:
        raise DataError("the two systems were scored on different recordings; give both the same")
    names = class_names([*a.items, *b.items], list(dict.fromkeys([*a.classes, *b.classes])))
    values, samples = [], []
    for items, _, hop_seconds in (a, b):
        tally = Tally(items, names, hop_seconds, options)
        values.append(_all_scores(tally.totals(np.zeros(len(items), np.int64))))
        by_group = tally.totals(bootstrap.groups_of(items))
        samples.append(bootstrap.resample(by_group, _all_scores, options.bootstrap))
    intervals = {key: bootstrap.interval(samples[1][key] - samples[0][key]) for key in samples[0]}

    def entry(key: str, *column: int) -> dict[str, Any]:
        first, second = (side[key][0][column] for side in values)
        ends = intervals[key][column] if intervals else np.full(2, np.nan)
        interval = None if np.isnan(ends).any() else ends.tolist()
        return {"a": first, "b": second, "difference": second - first, "interval": interval}

    by_class = [key for key in values[0] if key.startswith(_CLASS)]
    found: dict[str, Any] = plain(
        {
            "overall": {key: entry(key) for key in values[0] if key not in by_class},
            "classes": {
                name: {key.removeprefix(_CLASS): entry(key, column) for key in by_class}
                for column, name in enumerate(names)
            },
        }
    )
    return found


def _all_scores(totals: Totals) -> dict[str, Array]:
    return overall_scores(totals) | {_CLASS + k: v for k, v in class_scores(totals).items()}
