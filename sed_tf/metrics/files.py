"""Scoring one label file against another.

The reference defines the recordings. One that the estimate omits is all misses, and an estimate
for any other recording is an error. Where only spans were labelled, the rest is not scored.
"""

import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any

from sed_tf.errors import SedError
from sed_tf.events import EventTable, Timeline, within
from sed_tf.labels import Annotation, LabelOptions, Labels, read_detections, read_labels
from sed_tf.labels.annotation import WHOLE, spans_of
from sed_tf.labels.names import NameIndex, listed
from sed_tf.labels.splits import read_durations
from sed_tf.metrics import Scored, ScoreOptions
from sed_tf.metrics.scores import score

log = logging.getLogger(__name__)
HOP_SECONDS = 0.025
_LABEL_DEFAULTS = LabelOptions()


def score_files(
    reference: Path,
    estimate: Path,
    durations: Path | None = None,
    hop_seconds: float = HOP_SECONDS,
    options: ScoreOptions = ScoreOptions(),
    label_options: LabelOptions = _LABEL_DEFAULTS,
) -> dict[str, Any]:
    """The scores of an estimate. Of `label_options`, only the class renaming applies to it."""
    if not 1e-4 <= hop_seconds <= 1:
        raise SedError(f"--hop_seconds={hop_seconds} is out of range; give 0.0001 to 1")
    wanted = read_labels(reference, label_options)
    if not wanted.events:
        raise SedError(f"{reference}: names no recordings; give a table with a row for each")
    renaming = LabelOptions(label_map=label_options.label_map, label_case=label_options.label_case)
    detections = read_detections(estimate, renaming)
    given = Labels({name: Annotation(events) for name, events in detections.items()})
    found = _by_recording(given, wanted, estimate, reference)
    if given.classes and wanted.classes and not set(given.classes) & set(wanted.classes):
        log.warning("No class of %s is in the reference; --label_map renames classes", estimate)
    seconds = _durations(durations, wanted.events) if durations else {}
    items = []
    for name, events in wanted.events.items():
        context = wanted.contexts.get(name, "")
        checked = spans_of(wanted.annotations[name].checked, None)
        if checked == [WHOLE[:2]]:
            items.append(Scored(name, seconds.get(name), events, found.get(name, []), context))
            continue
        sides = Timeline(events), Timeline(found.get(name, []))
        for start, end in checked:
            if (end := min(end, seconds.get(name, end))) > start:
                pair = [within(near(start, end), start, end) for near in sides]
                items.append(Scored(name, end - start, pair[0], pair[1], context))
    if late := [
        name
        for name, end in seconds.items()
        if any(event.onset >= end for event in (*wanted.events[name], *found.get(name, ())))
    ]:
        log.warning("%s: events start after these recordings end: %s", durations, listed(late))
    return score(items, sorted({*wanted.classes, *given.classes}), hop_seconds, options)


def _by_recording(given: Labels, wanted: Labels, estimate: Path, reference: Path) -> EventTable:
    """The estimate's events under the reference's names."""
    names = NameIndex(wanted.events).find_all(dict.fromkeys(given.events, str(estimate)))
    if unknown := [name for name in given.events if name not in names]:
        raise SedError(
            f"{estimate}: has recordings that are not in {reference} ({listed(unknown, 3)}); "
            "remove their rows, or list them in the reference, by name alone if they have no events"
        )
    found: EventTable = {}
    for written, known in given.annotations.items():
        found.setdefault(names[written], []).extend(known.events)
    if omitted := [name for name in wanted.events if name not in found]:
        log.info("Recordings not in the estimate, scored as silent: %d", len(omitted))
    return found


def _durations(path: Path, names: Collection[str]) -> dict[str, float]:
    """Seconds for each recording. The file may list others too."""
    written = read_durations(path)
    found = NameIndex(written).find_all(dict.fromkeys(names, str(path)))
    if missing := [name for name in names if name not in found]:
        raise SedError(
            f"{path}: has no duration for {listed(missing, 3)}; add a row for every recording in "
            "the reference, or leave out --durations"
        )
    return {name: written[key] for name, key in found.items()}
