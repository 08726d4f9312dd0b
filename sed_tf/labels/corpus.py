"""The labels of a whole corpus, from any mix of sources."""

import logging
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

from sed_tf import audio
from sed_tf.errors import LabelError
from sed_tf.labels import coverage, folder_tags, matching, own_classes
from sed_tf.labels.annotation import WHOLE, Annotation, Band, Labels, Stretch
from sed_tf.labels.classes import Classes
from sed_tf.labels.formats.writers import is_detections
from sed_tf.labels.matching import ByRecording, Match, Source
from sed_tf.labels.merging import Merger
from sed_tf.labels.names import NameIndex, listed
from sed_tf.labels.options import LabelOptions
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import Sheet, widen
from sed_tf.labels.sources import LabelSources, as_list, read_source
from sed_tf.labels.span_table import read_spans

log = logging.getLogger(__name__)
Value = TypeVar("Value")


def read_labels(labels: LabelSources, options: LabelOptions = LabelOptions()) -> Labels:
    """Read labels with no audio at hand.

    Args:
        labels: A label file or folder, labels as a Python object, or a list of these.
        options: How to read them.

    Returns:
        What is known of each recording, under its name as written. A file for one recording gives
        that recording its own name, less the tool's ending.
    """
    return read_alone(labels, Reading(options))


def read_alone(labels: LabelSources, reading: Reading) -> Labels:
    """Read labels, or detections if `reading` says so, with no audio at hand."""
    sources = [read_source(given, reading) for given in as_list(labels)]
    if not sources:
        raise LabelError("no labels were given; give a label file or a folder of them")
    if all(is_detections(sheet.path) for source in sources for sheet in source.sheets):
        # A model's classes were settled in training.
        case = reading.options.label_case.replace("ask", "keep")
        literal = reading.detections or reading.options.literal_labels
        reading.options = reading.options.replace(label_case=case, literal_labels=literal)
    found = _by_recording(matching.without_audio(sources))
    given_spans = read_spans(reading.options, NameIndex(found), {}) if reading.options.spans else {}
    return _merge(found, given_spans, {}, sources, reading)


def labels_for(
    durations: Mapping[str, float],
    audio_root: Path,
    labels: LabelSources | None,
    options: LabelOptions = LabelOptions(),
    unreadable: Collection[str] = (),
    sample_rates: Mapping[str, int] = {},
    background: Collection[str] = (),
    channels: Mapping[str, int] = {},
) -> Labels:
    """Read the labels of known recordings.

    Args:
        durations: Seconds by recording, named relative to `audio_root`.
        labels: As for `read_labels`. With None, the label files lie among the recordings.
        unreadable: Further recordings, whose labels are left out without a warning.
        sample_rates: Hz by recording, for times that are counted in samples.
        background: The recordings that hold none of the classes.
        channels: The channel of each recording that is one channel of a file, from 1.

    Returns:
        What is known of each recording that has labels.
    """
    index = NameIndex([*durations, *unreadable], by_channel=True)
    reading = Reading(options, index, _with_files(durations), _with_files(sample_rates), channels)
    by_folder, overshoot = reading.use("folder_tags"), reading.use("max_overshoot")
    absent = reading.use("unmentioned") == "absent"
    reading.use("fully_labelled")
    sources = [read_source(given, reading) for given in as_list(labels)]
    sources = sources or [read_source(audio_root, reading, required=not by_folder)]
    matches = [
        match._replace(name=name)
        for source in sources
        if source.sheets
        for match in _prefer_people(matching.with_audio(source, audio_root, index), source, reading)
        for name in index.expand(match.name)
        if name in durations
    ]
    matches = _on_their_channels(matches, reading)
    for name, _, entry in matches:
        coverage.check_end(entry, name, durations[name], overshoot)
    if by_folder:
        settled = {match.name for match in matches if match.entry.covered} | set(background)
        sheet = folder_tags.read([n for n in durations if n not in settled], audio_root, reading)
        matches += (Match(name, sheet, entry) for name, entry in sheet.entries.items())
        sources.append(Source(audio_root, [sheet]))
    found = _by_recording(matches)
    del matches  # So that each entry is freed once it is merged.
    given_spans = {
        name: stretches
        for written, stretches in read_spans(options, index, reading.durations).items()
        for name in index.expand(written)
        if name in durations
    }
    unmentioned = [n for n in durations if n not in found and n not in given_spans]
    result = _merge(found, given_spans, durations, sources, reading)
    for name in (*background, *(unmentioned if absent else ())):
        if classes := result.annotations.get(name, Annotation()).classes:
            raise LabelError(
                f"{audio_root / name}: is given as background, but its labels say that it holds "
                f"{listed(sorted(classes))}; move it, or correct the labels"
            )
        result.annotations[name] = Annotation.absent(durations[name])
    if unlabelled := [name for name in durations if name not in result.annotations]:
        log.info(
            "Recordings with no labels: %d (%s). If they hold none of the classes, give "
            "--unmentioned=absent",
            len(unlabelled),
            listed(unlabelled, 3),
        )
    return result


def _with_files(values: Mapping[str, Value]) -> dict[str, Value]:
    """Values by recording, and also by file where a file's channels are recordings."""
    return {audio.file_name(name): value for name, value in values.items()} | dict(values)


def _on_their_channels(matches: list[Match], reading: Reading) -> list[Match]:
    """Leave out the labels of one channel where they were matched to another."""
    kept = [
        match
        for match in matches
        if match.sheet.channel in (None, reading.channels.get(match.name, match.sheet.channel))
    ]
    if matches and not kept:
        raise LabelError(
            f"{matches[0].sheet.path}: labels only channels that are not read; choose another "
            "--channel, or give --ignore_columns=channel if each row is for every channel"
        )
    used = {id(match.entry) for match in kept}
    for sheet, entry in {id(e): (s, e) for _, s, e in matches if id(e) not in used}.values():
        what = "Events left out, as their channel is not read"
        reading.count(what, f"channel {sheet.channel}", len(entry.events))
    return kept


def _prefer_people(matches: list[Match], source: Source, reading: Reading) -> list[Match]:
    """In a folder, leave out a detector's output for recordings that a person has labelled."""
    labelled = {m.name for m in matches if not m.sheet.by_detector} if source.is_folder else set()
    kept = []
    for match in matches:
        if match.sheet.by_detector and match.name in labelled:
            reading.count("Recordings whose detections give way to their labels", match.name)
        else:
            kept.append(match)
            if match.sheet.by_detector and source.is_folder:
                what = "Recordings whose only labels are a detector's, taken as corrected"
                reading.count(what, match.name)
    return kept


def _by_recording(matches: Iterable[Match]) -> ByRecording:
    found: ByRecording = defaultdict(list)
    for match in matches:
        found[match.name].append(match)
    several = [name for name, own in found.items() if len({id(m.sheet) for m in own}) > 1]
    if several:
        log.info(
            "Recordings with labels from several files: %d (%s)", len(several), listed(several)
        )
    return found


def _merge(
    found: ByRecording,
    given_spans: Mapping[str, list[Stretch]],
    durations: Mapping[str, float],
    sources: list[Source],
    reading: Reading,
) -> Labels:
    """Settle the classes of the whole corpus, then each recording's annotation.

    `found` and the sheets are emptied on the way, so that a large corpus is not held twice.
    """
    options = reading.options
    sheets = [sheet for source in sources for sheet in source.sheets]
    texts = [sheet.labels() for sheet in sheets]
    _cover_reviewed(sheets, reading)
    if any(texts):  # An empty file has no format, so any option may be meant for it.
        reading.check_used()
    in_spans = {s.label for stretches in given_spans.values() for s in stretches if s.label}
    final = {
        t for sheet, own in zip(sheets, texts, strict=True) if sheet.final_classes for t in own
    }
    classes = Classes(in_spans.union(*texts), options, listed(s.path for s in sources), final)
    if strangers := sorted(classes.named(in_spans) - classes.named(set().union(*texts))):
        log.warning("Classes in --spans that no label names: %s", listed(strangers))
    own_classes.narrow(sources, found, given_spans, classes, reading)
    merger = Merger(classes, reading, _late_classes(sheets, texts, in_spans, classes))
    labels, any_found = Labels({}, renamed=classes.renamed), bool(found)
    for sheet in sheets:
        sheet.entries.clear()
    for name in sorted(found.keys() | given_spans.keys()):
        entries, seconds = found.pop(name, []), durations.get(name, math.inf)
        known = merger.merge(entries, given_spans.get(name), name, seconds)
        if known.labelled or known.doubts or reading.detections:
            labels.annotations[name] = known
        if bands := _bands(entries, classes):
            labels.bands[name] = bands
        for _, sheet, entry in entries:
            if entry.context and labels.contexts.setdefault(name, entry.context) != entry.context:
                raise LabelError(
                    f"{sheet.path}: puts {name} in the scene {entry.context!r}, and another file "
                    f"puts it in {labels.contexts[name]!r}; give it one"
                )
        throughout = [e for *_, e in entries if any(s.offset >= seconds for s in e.covered)]
        if throughout and name not in given_spans and not options.fully_labelled:
            coverage.check_crowding(throughout, name, seconds)
    reading.report()
    if any_found and not labels.annotations:
        raise LabelError(
            f"{listed(s.path for s in sources)}: says nothing of any recording, as no row was "
            "reviewed or finished; review some, or take a table's unreviewed rows as right with "
            "--verdicts=blank=accepted"
        )
    return labels


def _cover_reviewed(sheets: Iterable[Sheet], reading: Reading) -> None:
    """With `fully_labelled`, the time between reviewed rows is absent."""
    for sheet in sheets:
        if sheet.reviewed and not sheet.final_classes and reading.use("fully_labelled"):
            for entry in sheet.entries.values():
                entry.covered = (WHOLE,)


def _late_classes(
    sheets: list[Sheet], texts: list[set[str]], in_spans: set[str], classes: Classes
) -> list[str]:
    """The classes that only partial labels name, in a corpus that also has complete ones."""
    complete: set[str] = set(in_spans)
    partial: set[str] = set()
    for sheet, own in zip(sheets, texts, strict=True):
        closed = any(WHOLE in e.covered or e.tagged for e in sheet.entries.values())
        (complete if closed else partial).update(own)
    early, late = classes.named(complete), classes.named(partial)
    if early and (added := sorted(late - early)):
        log.info("Classes taken as unknown in the files that never name them: %s", listed(added))
        return added
    return []


def _bands(entries: list[Match], classes: Classes) -> dict[str, Band]:
    """A recording's bands by class. A detector's bounds are only those of its own front end."""
    bands: dict[str, Band] = {}
    for entry in (match.entry for match in entries if not match.sheet.by_detector):
        for text, band in entry.bands.items():
            for label, doubtful in classes.meanings.get(text, ()):
                if label and not doubtful:
                    widen(bands, label, band)
    return bands
