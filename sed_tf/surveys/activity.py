"""The page of activity by hour and date. It is one file, and opens offline."""

import math
from collections.abc import Sequence

import numpy as np

from sed_tf.pages import template
from sed_tf.surveys.counting import Counts

KEYS = ("site", "day", "hour")
MARK = f'<meta name="generator" content="{__package__}">'


def render(counts: Counts, classes: Sequence[str], notes: Sequence[str]) -> str:
    """The page's HTML, from counts by `KEYS`. The first note says which zone the times are in."""
    timed = np.array([day is not None for _, day, _ in counts.keys])
    sites, days, hours = zip(*(key for key in counts.keys if key[1] is not None), strict=True)
    site_names, site_numbers = np.unique(sites, return_inverse=True)
    by_class = []
    for column, name in enumerate(classes):
        events, active = counts.events[timed, column], counts.active_seconds[timed, column]
        cells = np.flatnonzero(events + active)
        by_class.append(
            {
                "name": name,
                "cells": cells.tolist(),
                "events": events[cells].tolist(),
                "active": active[cells].round(3).tolist(),
            }
        )
    untimed = int(counts.events[~timed].sum())
    missing = [f"Events that are not shown, as they have no time: {untimed}."] if untimed else []
    data = {
        "zone": notes[0],
        "notes": [*notes[1:], *missing],
        "sites": site_names.tolist(),
        # A cell is one hour of one day at one site.
        "cells": {
            "site": site_numbers.tolist(),
            "day": np.array(days, "datetime64[D]").astype(int).tolist(),
            "hour": hours,
            "recorded": [
                None if math.isnan(seconds) else seconds
                for seconds in counts.recorded_seconds[timed].round(3).tolist()
            ],
        },
        "classes": by_class,
    }
    return template.render(__package__, "Activity by hour and date", data)
