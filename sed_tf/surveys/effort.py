"""Where, when and for how long each recording of a survey was made."""

import collections
import dataclasses
import itertools
import os
import re
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from sed_tf import audio, storage
from sed_tf.audio.metadata import Metadata, read_metadata
from sed_tf.audio.pauses import Pauses
from sed_tf.clock import names as clock_names
from sed_tf.clock.starts import Clock
from sed_tf.errors import SettingError
from sed_tf.labels.names import is_absolute, listed, parts
from sed_tf.parallel import workers
from sed_tf.surveys.survey import Recording, Survey

Header = tuple[float, Metadata]  # A file's length in seconds, and its recorder's notes.


class Effort(NamedTuple):
    """One recording. `seconds` is its file's length, which like `start` may not be known."""

    site: str
    start: datetime | None
    seconds: float | None
    time_expansion: float
    pauses: Pauses


def read_headers(survey: Survey) -> tuple[Survey, dict[str, Header]]:
    """Read the length and metadata of the audio that `detect` has not described.

    Returns the survey without unreadable files that have no events, as nothing searched those,
    and the headers by name.
    """
    paths = {r.name: r.path for r in survey.recordings if r.path and not r.searched}
    if not paths:
        return survey, {}

    def read(name: str) -> Header:
        return audio.probe(paths[name]).seconds, read_metadata(paths[name])

    failures: dict[str, str] = {}
    threads = storage.readers(next(iter(paths.values())))
    headers = dict(workers.each(read, paths, failures, threads, "headers"))
    kept = np.array([recording.name not in failures for recording in survey.recordings])
    kept[survey.events["recording"]] = True
    if lost := [recording.name for recording in itertools.compress(survey.recordings, ~kept)]:
        survey.notes.append(f"Files that cannot be read, left out: {len(lost)} ({listed(lost)}).")
        survey.events["recording"] = (np.cumsum(kept) - 1)[survey.events["recording"]]
    recordings = list(itertools.compress(survey.recordings, kept))
    return dataclasses.replace(survey, recordings=recordings), headers


def _usual_sites(recordings: Sequence[Recording]) -> list[str]:
    """A name's first folder; else what stands before its time; else the folder that holds it."""
    paths = [parts(recording.name) or ("",) for recording in recordings]
    absolute = [is_absolute(recording.name) for recording in recordings]
    folders = [path[:-1] for path, whole in zip(paths, absolute, strict=True) if whole]
    # Paths from the root count from the folder that holds them all.
    shared = len(os.path.commonprefix(folders))
    sites = []
    for recording, path, whole in zip(recordings, paths, absolute, strict=True):
        *own, file = path[shared:] if whole else path
        if own or (whole and recording.site):
            sites.append(recording.site or own[0])
        else:
            sites.append(clock_names.before_time(file) or recording.site or recording.folder)
    return sites


def _joined_folders(recordings: Sequence[Recording], sites: Sequence[str]) -> list[str]:
    """The sites that stand for several folders of that name, as cards that each have `Data` do."""
    folders = collections.defaultdict[str, set[tuple[str, ...]]](set)
    for recording, site in zip(recordings, sites, strict=True):
        if recording.searched and site in (path := parts(recording.file)[:-1]):
            folders[site].add(path[: path.index(site)])
    return [site for site, parents in folders.items() if len(parents) > 1]


def _sites_by_pattern(recordings: Sequence[Recording], pattern: str, notes: list[str]) -> list[str]:
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise SettingError(
            f"site_pattern={pattern} is not a regular expression ({error}); correct it"
        ) from None
    matches = [expression.search(recording.name) for recording in recordings]
    sites = [(match[min(expression.groups, 1)] or "") if match else "" for match in matches]
    missed = [recording.name for recording, site in zip(recordings, sites, strict=True) if not site]
    if not any(sites):
        raise SettingError(
            f"site_pattern={pattern} fits no name, such as {listed(missed, 1)}; correct it"
        )
    if missed:
        notes.append(f"Names that do not fit --site_pattern: {len(missed)} ({listed(missed)}).")
    return sites


def find_sites(
    recordings: Sequence[Recording], pattern: str | None, clock: Clock, notes: list[str]
) -> list[str]:
    """Each recording's site: from the user's table, the user's pattern, or its name."""
    sites = _sites_by_pattern(recordings, pattern, notes) if pattern else _usual_sites(recordings)
    rows = (clock.rows.get(recording.name) for recording in recordings)
    sites = [(row and row.site) or site for row, site in zip(rows, sites, strict=True)]
    if not pattern and (joined := _joined_folders(recordings, sites)):
        notes.append(
            f"Sites that join several folders of one name: {len(joined)} ({listed(joined)}). If "
            "those are different places, give detect all the sites' folders in one run."
        )
    return sites


def find_effort(
    recording: Recording,
    site: str,
    header: Header | None,
    clock: Clock,
    timed: bool,
) -> Effort:
    """Gather what is known of a recording. Its start is sought only if the summary is `timed`."""
    seconds, metadata, earlier = None, Metadata(), ""
    if searched := recording.searched:
        seconds, earlier = searched.seconds, searched.clock_start
        metadata = Metadata(searched.noted_start, searched.time_expansion, searched.pauses)
    elif header:
        seconds, metadata = header
    elif row := clock.rows.get(recording.name):
        seconds = row.seconds
    was_read = bool(searched or header)
    start = clock.start(recording.name, metadata.start, earlier, was_read) if timed else None
    return Effort(site, start, seconds, metadata.time_expansion, metadata.pauses)
