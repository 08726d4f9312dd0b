"""`summarize`: how often each sound occurred, where and when, and in how much audio."""

import collections
import csv
import dataclasses
import logging
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from sed_tf import storage
from sed_tf.clock.starts import Clock, ClockOptions
from sed_tf.errors import DataError, SettingError, StorageError
from sed_tf.labels import LabelOptions, LabelSources
from sed_tf.labels.names import is_audio_name, listed
from sed_tf.labels.spreadsheets import guarded
from sed_tf.settings import as_text, setting
from sed_tf.surveys import activity, effort
from sed_tf.surveys.counting import KEYS, Counts, count
from sed_tf.surveys.survey import Selection, Survey, read_survey

log = logging.getLogger(__name__)
FIGURES = ("event_label", "events", "active_seconds", "recorded_seconds")
_SEPARATORS = {".tsv": "\t", ".txt": "\t", ".csv": ","}
_PAGES = (".html", ".htm")


@dataclasses.dataclass(frozen=True)
class SummaryOptions(Selection):
    """Which events `summarize` counts, and how it names sites."""

    site_pattern: str | None = setting(
        None,
        "A regular expression that finds the site in a recording's name: its first group, if it "
        "has one. By default a site is the name's first folder.",
    )


@dataclasses.dataclass(frozen=True)
class Summary:
    """A survey's totals. Iterate over it for rows, as in `pandas.DataFrame(summary)`.

    A row is a dict with the keys `by`, then `FIGURES`. What is not known is None.

    Attributes:
        notes: The time zone, and the recordings that were left out or lack a start or length.
    """

    by: tuple[str, ...]
    classes: list[str]
    counts: Counts
    notes: list[str]

    def _groups(self) -> Iterator[tuple[Sequence[Any], list[int], list[float], float | None]]:
        keys, events, active, recorded = self.counts
        for row, (key, seconds) in enumerate(zip(keys, recorded.tolist(), strict=True)):
            yield (
                key,
                events[row].tolist(),
                active[row].tolist(),
                (None if math.isnan(seconds) else seconds),
            )

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for key, events, active, recorded in self._groups():
            for figures in zip(self.classes, events, active, strict=True):
                yield dict(zip((*self.by, *FIGURES), (*key, *figures, recorded), strict=True))

    def write(self, stream: IO[str], separator: str = "\t") -> None:
        """Write the rows under a header, as TSV or as CSV."""
        writer = csv.writer(stream, delimiter=separator, lineterminator="\n")
        writer.writerow((*self.by, *FIGURES))
        classes = [guarded(label, separator) for label in self.classes]
        for key, events, active, recorded in self._groups():
            cells = ["" if part is None else guarded(str(part), separator) for part in key]
            total = "" if recorded is None else f"{recorded:.3f}"
            writer.writerows(
                (*cells, label, number, f"{seconds:.3f}" if seconds else "0.000", total)
                for label, number, seconds in zip(classes, events, active, strict=True)
            )


def _keys(by: str | Sequence[str] | None, page: bool) -> tuple[str, ...]:
    if by is None:
        return activity.KEYS if page else ("site",)
    given = by.split(",") if isinstance(by, str) else by
    keys = tuple(key.strip().lower() for key in given if key.strip())
    if not set(keys) <= set(KEYS) or len(set(keys)) < len(keys):
        raise SettingError(f"by={as_text(keys)} will not do; give any of {', '.join(KEYS)}, once")
    if page and "recording" in keys:
        raise SettingError("a page has no place for by=recording; end out=FILE in .csv instead")
    return activity.KEYS if page else keys


def _check_out(out: Path) -> None:
    """Refuse an unknown kind of file, or to replace anything but an earlier summary."""
    if out.suffix.lower() not in (*_SEPARATORS, *_PAGES):
        raise SettingError(f"out={out} names no format; end it in .csv, .tsv or .html")
    if not out.exists():
        return
    with out.open("rb") as file:
        start = file.read(1000).decode(errors="replace")
    endings = tuple(separator.join(FIGURES) for separator in "\t,")
    if start and not (start.partition("\n")[0].endswith(endings) or activity.MARK in start):
        raise StorageError(f"{out}: exists, and is not a summary; move it, or change --out")


def _check_effects(by: Sequence[str], options: SummaryOptions, clock: ClockOptions) -> None:
    if options.site_pattern and "site" not in by:
        raise SettingError(f"site_pattern={options.site_pattern} has no effect without by=site")
    for name in ("time_zone", "clock_zone", "time_pattern"):
        if (value := getattr(clock, name)) and not {"day", "hour"} & set(by):
            raise SettingError(f"{name}={value} has no effect without by=day or by=hour; add one")


def _efforts(
    survey: Survey,
    headers: Mapping[str, effort.Header],
    by: Sequence[str],
    options: SummaryOptions,
    clock_options: ClockOptions,
) -> list[effort.Effort]:
    """Each recording's site, start and length. What is missing goes into the survey's notes."""
    recordings, notes, timed = survey.recordings, survey.notes, bool({"day", "hour"} & set(by))
    clock = Clock(clock_options, (recording.name for recording in recordings))
    sites = [""] * len(recordings)
    if "site" in by:
        sites = effort.find_sites(recordings, options.site_pattern, clock, notes)
    efforts = [
        effort.find_effort(recording, site, headers.get(recording.name), clock, timed)
        for recording, site in zip(recordings, sites, strict=True)
    ]
    if unknown := [r.name for r, e in zip(recordings, efforts, strict=True) if e.seconds is None]:
        notes.append(
            f"Recordings of unknown length: {len(unknown)} ({listed(unknown)}). Their rows have no "
            "recorded time; give their folder as --audio."
        )
    stems = collections.Counter(
        (r.name.rpartition(".")[0], r.channel) for r in recordings if is_audio_name(r.name)
    )
    if twins := [stem for (stem, _), number in stems.items() if number > 1]:
        notes.append(
            f"Names that come with several extensions, and count once for each: {len(twins)} "
            f"({listed(twins)}). If they are copies, keep one."
        )
    if timed:
        notes[:0] = clock.notes()
    return efforts


def summarize(
    events: LabelSources,
    by: str | Sequence[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    audio: str | os.PathLike[str] | None = None,
    options: SummaryOptions = SummaryOptions(),
    clock: ClockOptions = ClockOptions(),
    label_options: LabelOptions = LabelOptions(),
) -> Summary:
    """Count each class's events and active time, with zeros where there was audio and no event.

    Args:
        events: What `detect` wrote, any other detector's output, or a list of these.
        by: Any of site, day, hour and recording. By default, site. A page has the first three.
        out: A .csv or .tsv file to write, or an .html page of activity by hour and date.
        audio: The folder that was searched. It is needed for tables that `detect` did not write.
        options: Which events to count, and how sites are named.
        clock: Where start times come from, and their zones.
        label_options: How to read another detector's table.
    """
    target = None if out is None else storage.as_path(out)
    page = bool(target and target.suffix.lower() in _PAGES)
    keys = _keys(by, page)
    _check_effects(keys, options, clock)
    if target:
        _check_out(target)
    survey, headers = effort.read_headers(read_survey(events, audio, options, label_options))
    if not survey.recordings:
        raise DataError("the events name no recording; give the folder of recordings as --audio")
    if not survey.classes:
        survey.notes.append("There are no rows, as no timed event names a class.")
    efforts = _efforts(survey, headers, keys, options, clock)
    summary = Summary(keys, survey.classes, count(survey, efforts, keys), survey.notes)
    for note in summary.notes:
        log.warning("%s", note)
    if target:
        target.parent.mkdir(parents=True, exist_ok=True)
        with storage.replacing(target) as file:
            if page:
                file.write(activity.render(summary.counts, summary.classes, summary.notes))
            else:
                summary.write(file, _SEPARATORS[target.suffix.lower()])
    return summary
