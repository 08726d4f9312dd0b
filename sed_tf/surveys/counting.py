"""Sharing events and recorded time out among sites, days, hours and recordings.

The recordings are laid end to end on one axis of whole microseconds, and cut into pieces that each
lie within one hour of the clock. A piece belongs to one row of the summary.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sed_tf import spans
from sed_tf.audio.pauses import left_out_before
from sed_tf.clock.zones import MICROSECONDS, clock_hours
from sed_tf.errors import DataError
from sed_tf.surveys.effort import Effort
from sed_tf.surveys.survey import Survey

Key = tuple[str | int | None, ...]
KEYS = ("site", "day", "hour", "recording")
_MAX_OVERSHOOT = 3.0  # Seconds. Some detectors pad a recording to fill their last window.
_MAX_SECONDS = 366 * 86400


class Counts(NamedTuple):
    """The totals of each group of pieces, in order of `keys`.

    Attributes:
        events, active_seconds: [groups, classes].
        recorded_seconds: [groups]. NaN where some recording's length is not known.
    """

    keys: list[Key]
    events: NDArray[np.int64]
    active_seconds: NDArray[np.float64]
    recorded_seconds: NDArray[np.float64]


def _file_seconds(survey: Survey, efforts: Sequence[Effort]) -> NDArray[np.float64]:
    """Each recording's length. One that is not known reaches to the end of its last event."""
    events = survey.events
    given = np.array([effort.seconds for effort in efforts], np.float64)
    late = np.flatnonzero(events["onset"] > given[events["recording"]] + _MAX_OVERSHOOT)
    for event in events[late[:1]]:
        raise DataError(
            f"{survey.recordings[event['recording']].name}: has an event at {event['onset']:g} s, "
            f"but lasts {given[event['recording']]:g} s; give the audio that the events came from"
        )
    latest = np.zeros(len(efforts))
    np.maximum.at(latest, events["recording"], events["offset"])
    seconds = np.where(np.isnan(given), latest, given)
    for number in np.flatnonzero(seconds > _MAX_SECONDS)[:1]:
        raise DataError(
            f"{survey.recordings[number].name}: would last over a year; give times in seconds from "
            "the start of each recording"
        )
    return seconds


def _elapsed(survey: Survey, efforts: Sequence[Effort]) -> NDArray[np.float64]:
    """Each event's times [events, 2], with the pauses of triggered recorders put back."""
    events = survey.events
    times = np.stack([events["onset"], events["offset"]], axis=1)
    if paused := [number for number, effort in enumerate(efforts) if effort.pauses]:
        order = np.argsort(events["recording"])
        edges = np.searchsorted(events["recording"][order], np.arange(len(efforts) + 1))
        for number in paused:
            rows = order[edges[number] : edges[number + 1]]
            times[rows] += left_out_before(efforts[number].pauses, *times[rows].T)[:, None]
    return times


def _pieces(
    survey: Survey, efforts: Sequence[Effort], lengths: list[int], by: Sequence[str]
) -> tuple[list[Key], NDArray[np.int64]]:
    """The groups' keys, and for each piece [pieces, 3] its recording, start in that, and group."""
    chosen, groups, pieces = [KEYS.index(name) for name in by], dict[Key, int](), []
    for number, (recording, effort) in enumerate(zip(survey.recordings, efforts, strict=True)):
        hours = clock_hours(effort.start, lengths[number]) if effort.start else [(0, None)]
        for elapsed, time in hours:
            day, hour = (time.date().isoformat(), time.hour) if time else (None, None)
            whole = effort.site, day, hour, recording.name
            key = tuple([whole[column] for column in chosen])
            pieces.append((number, elapsed, groups.setdefault(key, len(groups))))
    keys = sorted(groups, key=lambda key: [(part is None, part) for part in key])
    table = np.array(pieces, np.int64).reshape(-1, 3)
    table[:, 2] = np.argsort([groups[key] for key in keys])[table[:, 2]]
    return keys, table


def count(survey: Survey, efforts: Sequence[Effort], by: Sequence[str]) -> Counts:
    """Total a survey by some of `KEYS`. An event counts where it starts; its time is shared out."""
    events, own = survey.events, survey.events["recording"]
    scale = MICROSECONDS / np.array([effort.time_expansion for effort in efforts])
    paused = np.array([sum(seconds for _, seconds in effort.pauses) for effort in efforts])
    lengths = np.rint((_file_seconds(survey, efforts) + paused) * scale).astype(np.int64)
    origins = np.cumsum(lengths + 1) - (lengths + 1)  # The gap keeps the recordings apart.
    keys, pieces = _pieces(survey, efforts, lengths.tolist(), by)
    recording, elapsed, group = pieces.T
    starts = origins[recording] + elapsed
    ends = np.minimum(np.append(starts[1:], np.iinfo(np.int64).max), (origins + lengths)[recording])
    bounds = np.stack([starts, ends], axis=1)
    unknown = np.array([effort.seconds is None for effort in efforts], bool)
    recorded = np.bincount(group, np.where(unknown[recording], np.nan, ends - starts), len(keys))

    times = _elapsed(survey, efforts) * scale[own, None]
    times = origins[own, None] + np.minimum(np.rint(times).astype(np.int64), lengths[own, None])
    order = np.lexsort((times[:, 0], events["label"]))
    edges = np.searchsorted(events["label"][order], np.arange(len(survey.classes) + 1))
    counts = np.zeros((len(survey.classes), len(keys)), np.int64)
    active = np.zeros(counts.shape)
    for label in np.flatnonzero(np.diff(edges)):
        ranges = times[order[edges[label] : edges[label + 1]]]
        first_pieces = np.searchsorted(starts, ranges[:, 0], "right") - 1
        counts[label] = np.bincount(group[first_pieces], minlength=len(keys))
        within = spans.overlap(bounds, spans.merge(ranges)[0])
        active[label] = np.bincount(group, within, len(keys)) / MICROSECONDS
    return Counts(keys, counts.T, active.T, recorded / MICROSECONDS)
