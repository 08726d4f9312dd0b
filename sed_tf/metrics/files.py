"""Scoring any system's output files against reference labels.

The reference defines the recordings. One that the estimate omits is all misses, and an estimate
for any other recording is an error. What the reference leaves unknown is not scored.
"""

import logging
import math
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from sed_tf import spans, storage
from sed_tf.errors import LabelError, SettingError
from sed_tf.events import EventTable
from sed_tf.labels import LabelOptions, Labels, LabelSources, read_detections, read_labels
from sed_tf.labels.names import NameIndex, listed
from sed_tf.labels.splits import read_durations
from sed_tf.labels.times import parse_seconds
from sed_tf.metrics import sed_scores
from sed_tf.metrics.items import Scored, items_of
from sed_tf.metrics.options import ScoreOptions
from sed_tf.metrics.renaming import new_names, rename
from sed_tf.metrics.scores import score
from sed_tf.metrics.sed_scores import SedScores

log = logging.getLogger(__name__)
HOP_SECONDS, THRESHOLD = 0.025, 0.5


def score_files(
    reference: LabelSources,
    estimate: LabelSources | None = None,
    durations: str | Path | Mapping[str, float] | None = None,
    hop_seconds: float | None = None,
    options: ScoreOptions = ScoreOptions(),
    label_options: LabelOptions = LabelOptions(),
    *,
    probabilities: str | Path | None = None,
    threshold: float | None = None,
) -> dict[str, Any]:
    """The scores of a system's detections, its probabilities, or both.

    Args:
        reference: The true labels: files, folders or Python objects.
        estimate: The detections, in the same forms. A folder of sed_scores_eval tables is taken
            as `probabilities`.
        durations: Seconds by recording, or a table of `filename` and `duration`, for the scores
            that count silence.
        hop_seconds: The spacing of frames; by default that of the probabilities, or 25 ms.
        options: Tolerances, and the number of resamples for intervals.
        label_options: How to read the reference. The class renaming applies to both sides.
        probabilities: A folder of sed_scores_eval tables, for PSDS and average precision.
        threshold: Without `estimate`, turns the probabilities into detections; by default 0.5.
    """
    if (
        isinstance(estimate, str | Path)
        and not probabilities
        and sed_scores.holds_tables(Path(estimate))
    ):
        estimate, probabilities = None, estimate
    _check_arguments(estimate, probabilities, threshold, hop_seconds)
    wanted = read_labels(reference, label_options)
    if not wanted.annotations:
        raise LabelError("the reference names no recordings; give a table with a row for each")
    tables = _tables(Path(probabilities), wanted.annotations) if probabilities else {}
    if estimate is None:
        found = {
            n: t.events(THRESHOLD if threshold is None else threshold) for n, t in tables.items()
        }
    else:
        found = _detections(estimate, wanted.annotations, label_options)
    seconds = {name: float(table.edges[-1]) for name, table in tables.items()}
    if durations:
        seconds = _durations(durations, wanted.annotations, label_options.encoding)
    _warn_of_late_events(seconds, wanted, found)
    hop = hop_seconds or sed_scores.common_hop(tables.values()) or HOP_SECONDS
    items = [
        item
        for name in wanted.annotations
        for item in _items(name, wanted, found, seconds.get(name), tables.get(name), hop)
    ]
    columns = next(iter(tables.values())).classes if tables else []
    detected = {event.label for events in found.values() for event in events}
    classes = columns + sorted(detected.difference(columns))
    if tables and len(classes) > len(columns):
        raise LabelError(
            f"{probabilities}: has no column for the detections' class "
            f"{listed(classes[len(columns) :])}; give the output of one system"
        )
    items, members = rename(items, classes, new_names(classes, label_options))
    if members and wanted.classes and members.keys().isdisjoint(wanted.classes):
        log.warning("warning: no class of the estimate is in the reference; see --label_map")
    return score(
        items, list(members) if tables else sorted({*members, *wanted.classes}), hop, options
    )


def _check_arguments(
    estimate: object, probabilities: object, threshold: float | None, hop_seconds: float | None
) -> None:
    if estimate is None and not probabilities:
        raise SettingError("give estimate=FILE, probabilities=FOLDER or both")
    if estimate is not None and threshold is not None:
        raise SettingError(f"threshold={threshold} has no effect on detections; leave it out")
    if hop_seconds is not None and not 1e-4 <= hop_seconds <= 1:
        raise SettingError(f"hop_seconds={hop_seconds} is out of range; give 0.0001 to 1")


def _items(
    name: str,
    wanted: Labels,
    found: EventTable,
    duration: float | None,
    table: SedScores | None,
    hop_seconds: float,
) -> list[Scored]:
    """An item for each stretch of a recording of which anything is known."""
    known = wanted.annotations[name]
    stretches = spans.union(
        [
            *known.tagged,
            *(s[:2] for s in [*known.checked, *known.tags]),
            *(e[:2] for e in known.events),
        ]
    )
    # As in sed_eval, events that run past the end of a wholly labelled recording stay whole.
    whole = stretches == [(0, math.inf)]
    if not whole and duration is not None:
        stretches = spans.intersection(stretches, [(0, duration)])
    context = wanted.contexts.get(name, "")
    items = items_of(name, known, stretches, None, hop_seconds, found.get(name, []), context)
    for item, (start, end) in zip(items, stretches, strict=True):
        item.duration = duration if whole else item.duration
        if table:
            _, item.frame_edges, item.probabilities = table.between(start, end)
    return items


def _detections(
    estimate: LabelSources, names: Collection[str], options: LabelOptions
) -> EventTable:
    """The estimate's events under the reference's names."""
    own_options = LabelOptions(label_case=options.label_case, encoding=options.encoding)
    given = read_detections(estimate, own_options)
    where = str(estimate) if isinstance(estimate, str | Path) else "the estimate"
    if given and not any(given.values()) and read_labels(estimate, own_options).classes:
        raise LabelError(f"{where}: holds tags without times; give detections with their times")
    matched = _in_reference(given, names, where)
    found: EventTable = {}
    for written, events in given.items():
        found.setdefault(matched[written], []).extend(events)
    if omitted := [name for name in names if name not in found]:
        log.info("Recordings not in the estimate, scored as silent: %d", len(omitted))
    return found


def _tables(folder: Path, names: Collection[str]) -> dict[str, SedScores]:
    """The table of each recording in the reference, all with their columns in one order."""
    paths = sed_scores.find_tables(folder)
    if not paths:
        raise LabelError(f"{folder}: is not a folder with .tsv files; give sed_scores_eval tables")
    # `detect` writes namesakes' folders into their tables' names, as in north__a.tsv.
    as_written = NameIndex(names).find_all(dict.fromkeys(paths, str(folder)))
    paths = {n if n in as_written else n.replace("__", "/"): path for n, path in paths.items()}
    matched = _in_reference(paths, names, str(folder))
    if missing := sorted(set(names).difference(matched.values())):
        raise LabelError(
            f"{folder}: has no table for {listed(missing, 3)}; give one for every recording in "
            "the reference"
        )
    tables: dict[str, SedScores] = {}
    for written, path in paths.items():
        table = sed_scores.read_table(path)
        classes = next(iter(tables.values()), table).classes
        if set(table.classes) != set(classes):
            raise LabelError(
                f"{path}: has other classes than the tables before it; give one system's"
            )
        order = [table.classes.index(name) for name in classes]
        tables[matched[written]] = SedScores(classes, table.edges, table.values[:, order])
    return tables


def _in_reference(written: Collection[str], names: Collection[str], where: str) -> dict[str, str]:
    """The reference's name for each of a system's recordings."""
    matched = NameIndex(names).find_all(dict.fromkeys(written, where))
    if others := [name for name in written if name not in matched]:
        raise LabelError(
            f"{where}: has recordings that are not in the reference ({listed(others, 3)}); remove "
            "them, or list them in the reference, by name alone if they have no events"
        )
    return matched


def _durations(
    given: str | Path | Mapping[str, float], names: Collection[str], encoding: str
) -> dict[str, float]:
    """Seconds for each recording. Others may be listed too."""
    if isinstance(given, Mapping):
        path = "durations"
        written = {name: parse_seconds(str(s), f"{path}[{name!r}]") for name, s in given.items()}
    else:
        path, written = str(given), read_durations(storage.as_path(given), encoding)
    found = NameIndex(written).find_all(dict.fromkeys(names, path))
    if missing := [name for name in names if name not in found]:
        raise LabelError(
            f"{path}: has no duration for {listed(missing, 3)}; add a row for every recording in "
            "the reference, or leave out the durations"
        )
    return {name: written[key] for name, key in found.items()}


def _warn_of_late_events(seconds: dict[str, float], wanted: Labels, found: EventTable) -> None:
    if late := [
        name
        for name, end in seconds.items()
        if any(event.onset >= end for event in (*wanted.events[name], *found.get(name, ())))
    ]:
        log.warning("warning: events start after these recordings end: %s", listed(late))
