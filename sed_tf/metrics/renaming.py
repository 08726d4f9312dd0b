"""A system's classes under a label map, so that the map changes both sides alike."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from sed_tf.events import join_overlaps
from sed_tf.labels import LabelOptions
from sed_tf.labels.classes import LabelMap
from sed_tf.metrics.items import Scored


def new_names(classes: Sequence[str], options: LabelOptions) -> dict[str, str]:
    """The name of each of a system's classes under a label map. It is empty if that drops it.

    A class that already has one of the map's new names keeps it, even beside `*`. The exception
    is a map that renames it further, for a system that uses other old names too.
    """
    label_map = LabelMap(options)
    as_new = LabelMap(options.replace(label_map=""))
    is_new = {name: as_new(name) in label_map.new_names for name in classes}
    uses_old_names = any(name in label_map and not is_new[name] for name in classes)
    names = {
        name: as_new(name)
        if is_new[name] and not (uses_old_names and name in label_map)
        else label_map(name)
        for name in classes
    }
    return {name: "" if new == "?" else new for name, new in names.items()}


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
