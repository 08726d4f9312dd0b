"""The labels of a whole corpus, from one file or many."""

import functools
import logging
import math
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sed_tf.errors import SedError
from sed_tf.events import EventTable, join_overlaps
from sed_tf.labels import classes, coverage, files
from sed_tf.labels.annotation import Annotation, Stretch
from sed_tf.labels.formats.writers import is_detections
from sed_tf.labels.names import NameIndex, is_absolute, listed, parts
from sed_tf.labels.options import LabelOptions
from sed_tf.labels.sheet import OWN, Sheet
from sed_tf.labels.tables import NotLabels
from sed_tf.spans import Span

log = logging.getLogger(__name__)
_DEFAULTS = LabelOptions()
# A recording's name, the file that labels it, and the name that the file uses.
Match = tuple[str, Sheet, str]


@dataclass
class Labels:
    """What is known of each recording, and the scenes that the label files give."""

    annotations: dict[str, Annotation]
    contexts: dict[str, str] = field(default_factory=dict)
    bands: dict[str, tuple[float, float]] = field(default_factory=dict)
    spans: dict[str, list[Span]] = field(default_factory=dict)

    @property
    def classes(self) -> list[str]:
        """The classes that occur, sorted."""
        return sorted({name for known in self.annotations.values() for name in known.classes})

    @functools.cached_property
    def events(self) -> EventTable:
        """The events of each recording."""
        return {name: a.events for name, a in self.annotations.items()}


@dataclass
class _Read:
    """Events and contexts by recording. Only recordings labelled in part have spans."""

    events: EventTable
    contexts: dict[str, str] = field(default_factory=dict)
    spans: dict[str, list[Span]] = field(default_factory=dict)

    @property
    def classes(self) -> list[str]:
        """The labels in use, sorted."""
        return sorted({event.label for events in self.events.values() for event in events})


def _relative(path: Path, source: Path) -> str:
    return path.name if path == source else path.relative_to(source).as_posix()


def _sheets(source: Path, options: LabelOptions, index: NameIndex | None = None) -> list[Sheet]:
    """Read a file, or the label files under a folder. With no audio, detections will do."""
    if not source.exists():
        raise SedError(f"{source}: does not exist; give a label file or a folder of them")
    if not source.is_dir():
        return [files.read(source, options)]

    def has_recording(path: Path) -> bool:
        name = files.recording_name(_relative(path, source))
        return bool(index and index.find(name, str(path)))

    found = [p for p in files.find(source, options) if not files.is_other(p) or has_recording(p)]
    detections = dict.fromkeys(filter(is_detections, found))
    sheets, others = [], []
    for path in (path for path in found if path not in detections):
        try:
            sheets.append(files.read(path, options))
        except NotLabels as error:
            # A text file named after a recording was meant as its labels. JSON is often metadata.
            if path.suffix.lower() != ".json" and has_recording(path):
                raise
            others.append(error)
    if not sheets and index is None:
        sheets, detections = [files.read(path, options) for path in detections], {}
    if not sheets:
        if others:
            raise SedError(f"{source}: holds no label file that can be read; {others[0]}")
        held = "detections, which are not taken for labels" if detections else "no label files"
        raise SedError(f"{source}: holds {held}; give the file or folder with the labels")
    if others:
        log.warning("Files passed over as not labels: %d. The first is %s", len(others), others[0])
    if detections:
        log.info("Files passed over as detections: %d (%s)", len(detections), listed(detections, 2))
    return sheets


def _gather(matches: list[Match]) -> _Read:
    """Put together what the files say about each recording."""
    labels = _Read({})
    for name, sheet, written in sorted(matches, key=lambda match: match[0]):
        labels.events.setdefault(name, []).extend(sheet.events[written])
        context = sheet.contexts.get(written)
        if context and labels.contexts.setdefault(name, context) != context:
            raise SedError(
                f"{sheet.path}: puts {name} in the scene {context!r}, and another file puts it in "
                f"{labels.contexts[name]!r}; give it one"
            )
    counts = Counter(name for name, _ in {(name, id(sheet)) for name, sheet, _ in matches})
    if joined := sorted(name for name, count in counts.items() if count > 1):
        log.info("Recordings with labels from several files: %d (%s)", len(joined), listed(joined))
    return labels


def _finish(
    labels: _Read,
    options: LabelOptions,
    source: Path,
    durations: Mapping[str, float],
    join: bool = True,
) -> Labels:
    """Apply the label map, then join the overlaps, which merging classes can add to."""
    final = classes.renames(labels.classes, options, source)
    for name, events in labels.events.items():
        renamed = (
            e if final[e.label] == e.label else e._replace(label=final[e.label]) for e in events
        )
        kept = [event for event in renamed if event.label]
        labels.events[name] = join_overlaps(kept) if join else kept
    annotations = {}
    for name, events in labels.events.items():
        checked = labels.spans.get(name, [(0.0, durations.get(name, math.inf))])
        certain = [event._replace(confidence=None) for event in events] if durations else events
        annotations[name] = Annotation(certain, [Stretch(*span) for span in checked])
    return Labels(annotations, labels.contexts, spans=labels.spans)


def read_labels(path: Path, options: LabelOptions = _DEFAULTS, join: bool = True) -> Labels:
    """Read a label file or a folder of them, with no audio at hand.

    A file for one recording gives that recording its own name, less the tool's ending.
    """
    sheets = _sheets(path, options)
    # Tables give a name in full, so a file that is named after the same recording joins them.
    written = [(name, sheet, name) for sheet in sheets for name in sheet.events if name != OWN]
    index = NameIndex(name for name, _, _ in written)
    for sheet in (sheet for sheet in sheets if OWN in sheet.events):
        names = files.recording_names(_relative(sheet.path, path))
        found = (index.find(name, str(sheet.path)) for name in names if written)
        written.append((next(filter(None, found), names[0]), sheet, OWN))
    labels = _gather(written)
    labels.spans = coverage.read_spans(options, NameIndex(labels.events), {})
    labels.events.update({name: [] for name in labels.spans if name not in labels.events})
    if options.label_case == "ask" and all(is_detections(sheet.path) for sheet in sheets):
        options = options.replace(label_case="keep")  # A model's classes were settled in training.
    return _finish(labels, options, path, {}, join)


def _spellings(sheet: Sheet, written: str, relative: str, index: NameIndex) -> list[str]:
    """The names to look for, likeliest first, for a name in the label file at `relative`."""
    if written == OWN:
        return files.recording_names(relative)
    name, folder = sheet.paths.get(written, written), parts(relative)[:-1]
    if not folder or is_absolute(name) or not index.has_folder(folder[-1]):
        return [name]
    # A table among recordings means those beside it, not their namesakes in another folder.
    return ["/".join([*folder, name]), *([name] if len(parts(name)) > 1 else [])]


def _match(
    sheets: list[Sheet], source: Path, audio_root: Path, index: NameIndex
) -> tuple[list[Match], list[str]]:
    """The recording for each name in the files, and the names that have none."""
    root = os.path.abspath(audio_root) + os.sep  # noqa: PTH100 - resolve() would follow links.
    # Names in one pool come from one scheme, so two folders in it are two recordings.
    pools: dict[object, dict[str, str]] = defaultdict(dict)
    wanted = []
    one_folder = len({sheet.path.parent for sheet in sheets}) == 1
    for sheet in sheets:
        full = os.path.abspath(sheet.path)  # noqa: PTH100
        relative = full[len(root) :] if full.startswith(root) else _relative(sheet.path, source)
        if one_folder and not index.has_folder(sheet.path.parent.name):
            relative = sheet.path.name  # A folder that holds all the labels may have any name.
        for written, (_, where) in sheet.ends.items():
            names = _spellings(sheet, written, relative, index)
            name = next((n for n in names[:-1] if index.find(n, where)), names[-1])
            pool = "files" if written == OWN else "paths" if is_absolute(name) else id(sheet)
            pools[pool][name] = where
            wanted.append((pool, name, sheet, written))
    found = {pool: index.find_all(names) for pool, names in pools.items()}
    matches, missing = [], []
    for pool, name, sheet, written in wanted:
        if name in found[pool]:
            matches.append((found[pool][name], sheet, written))
        else:
            missing.append(written or _relative(sheet.path, source))
    return matches, missing


def labels_for(
    durations: Mapping[str, float],
    audio_root: Path,
    labels: Path | None,
    options: LabelOptions = _DEFAULTS,
    unreadable: Collection[str] = (),
) -> Labels:
    """The labels of the recordings in `durations`, which are named relative to `audio_root`.

    With `labels=None`, label files lie among the recordings. A recording that nothing mentions is
    left out, and so are the labels of `unreadable` ones.
    """
    source = labels or audio_root
    index = NameIndex([*durations, *unreadable])
    sheets = _sheets(source, options, index)
    matches, missing = _match(sheets, source, audio_root, index)
    alone = len(durations) == 1 and not unreadable and source.is_file()
    if alone and not matches and OWN in sheets[0].events:
        matches, missing = [(next(iter(durations)), sheets[0], OWN)], []
        log.info("%s: taken as the labels of the only recording, %s", source, matches[0][0])
    index.report(source, missing, bool(matches))
    matches = [match for match in matches if match[0] in durations]
    for name, sheet, written in matches:
        coverage.check_end(*sheet.ends[written], name, durations[name], options)
    result = _gather(matches)
    spans = coverage.read_spans(options, index, durations)
    for name in sorted(spans.keys() & durations.keys()):
        result.events.setdefault(name, [])  # Someone listened there, and found nothing.
        if spans[name] != [(0, durations[name])]:
            result.spans[name] = spans[name]
    origins = {name: str(sheet.path) for name, sheet, _ in matches}
    for name, events in result.events.items():
        result.events[name] = coverage.clip(events, durations[name])
        if name not in spans and not options.fully_labelled:
            coverage.check_crowding(events, origins[name], name, durations[name])
    if absent := [name for name in durations if name not in result.events]:
        log.warning(
            "Recordings left out, as no labels mention them: %d (%s)", len(absent), listed(absent)
        )
    return _finish(result, options, source, durations)
