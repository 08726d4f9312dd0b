"""A system's classes under a label map, so that the map changes both sides alike."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from sed_tf.events import join_overlaps
from sed_tf.metrics.items import Scored


def rename(
    items: Sequence[Scored], classes: Sequence[str], names: Mapping[str, str]
) -> tuple[list[Scored], dict[str, list[int]]]:
    """The items with their estimates' classes renamed, merged or dropped.

    `names` gives the new name of any of `classes` that changes; an empty one drops it. A merged
    class has the highest of its members' probabilities, and their overlapping events are joined.
    Also returns each new class, in order, with the indices of its members.
    """
    members: dict[str, list[int]] = collections.defaultdict(list)
    for column, name in enumerate(classes):
        if new := names.get(name, name):
            members[new].append(column)
    if all(names.get(name, name) == name for name in classes):
        return list(items), dict(members)
    merged = {name for name, columns in members.items() if len(columns) > 1}

    def renamed(item: Scored) -> Scored:
        events = [
            e._replace(label=new) for e in item.estimate if (new := names.get(e.label, e.label))
        ]
        estimate = [event for event in events if event.label not in merged]
        estimate += join_overlaps(event for event in events if event.label in merged)
        values = item.probabilities
        if values is not None:
            tracks = [values[:, columns].max(axis=1) for columns in members.values()]
            values = np.stack(tracks, axis=1) if tracks else values[:, :0]
        return dataclasses.replace(item, estimate=estimate, probabilities=values)

    return [renamed(item) for item in items], dict(members)
