"""`cut_clips`: some of each class's detections as short WAV files."""

import collections
import dataclasses
import io
import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from sed_tf import audio as audio_files
from sed_tf import storage
from sed_tf.errors import AudioError, DataError, SettingError, StorageError
from sed_tf.labels import LabelOptions, LabelSources
from sed_tf.labels.detections import Events
from sed_tf.labels.names import listed, parts
from sed_tf.labels.spreadsheets import write_rows
from sed_tf.parallel import workers
from sed_tf.settings import setting
from sed_tf.surveys.survey import Recording, Selection, Survey, read_survey

log = logging.getLogger(__name__)
TABLE = "clips.tsv"
_HEADER = ("clip", "source", "onset", "offset", "event_label", "confidence", "clip_start")
_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$')  # On any common file system.
_MAX_NAME_BYTES = 180
_LENGTH_ROUNDING = 0.1  # Seconds by which a copy in another format may differ.


@dataclasses.dataclass(frozen=True)
class ClipOptions(Selection):
    """Which detections become clips, and how long those are."""

    per_class: int = setting(20, "How many clips of each class, at most.", low=1)
    pick: str = setting(
        "best",
        "The most confident, a random sample, or a sample spread evenly over the confidences.",
        choices=("best", "random", "spread"),
    )
    seed: int = setting(0, "Changes the sample.", low=0)
    padding_seconds: float = setting(1.0, "Sound to keep before and after.", low=0, high=600)
    max_seconds: float = setting(60.0, "Keep only this much of a longer event.", low=0.001)


class Clip(NamedTuple):
    """One clip. Its times are seconds in `source`, and `start` is where the clip begins."""

    path: Path
    source: str
    onset: float
    offset: float
    label: str
    confidence: float | None
    start: float


def _pick(events: Events, options: ClipOptions, label: str) -> Events:
    """Some of one class's events. A class's sample does not depend on the other classes."""
    random = np.random.default_rng([options.seed, int(storage.digest(label), 16)])
    events = events[random.permutation(len(events))]
    confidence = events["confidence"]
    if np.isnan(confidence).any():
        if options.pick != "random":
            log.info(
                "%s: not every event has a confidence, so its clips are picked at random.", label
            )
    elif options.pick == "best":
        events = events[np.argsort(-confidence, kind="stable")]
    elif options.pick == "spread":
        # Take one from each of up to ten equal ranges of confidence, then a second, and so on.
        edges = np.histogram_bin_edges(confidence, min(options.per_class, 10))
        ranges, turns = np.digitize(confidence, edges[1:-1]), np.zeros(len(events), int)
        for number in np.unique(ranges):
            turns[ranges == number] = np.arange(np.count_nonzero(ranges == number))
        events = events[np.argsort(turns, kind="stable")]
    return events[: options.per_class]


def _safe(text: str) -> str:
    """Text as part of a file's name. A long one keeps its end."""
    short = os.fsencode(text)[-_MAX_NAME_BYTES:].decode(errors="ignore")
    return _UNSAFE.sub("_", short) or "_"


def _distinct(name: str, taken: set[str]) -> str:
    """The name, numbered if a file system that ignores case would take it for an earlier one."""
    free, number = name, 1
    while free.casefold() in taken:
        free = f"{name}_{(number := number + 1)}"
    taken.add(free.casefold())
    return free


def _plan(survey: Survey, out: Path, options: ClipOptions) -> list[Clip]:
    clips, folders = [], {TABLE}
    for number in np.unique(survey.events["label"]).tolist():
        label, names = survey.classes[number], set[str]()
        folder = out / _distinct(_safe(label), folders)
        picked = _pick(survey.events[survey.events["label"] == number], options, label)
        for recording, _, onset, offset, confidence in picked.tolist():
            source, known = survey.recordings[recording].name, not np.isnan(confidence)
            rank = f"{confidence:.3f}_" if known else ""
            name = f"{rank}{_safe('__'.join(parts(source)))}_{onset:.3f}-{offset:.3f}s"
            path = folder / f"{_distinct(name, names)}.wav"
            start = max(onset - options.padding_seconds, 0)
            clips.append(
                Clip(path, source, onset, offset, label, confidence if known else None, start)
            )
    return clips


def _source_file(recording: Recording) -> Path:
    if recording.path:
        return recording.path
    if not (recording.searched and recording.file):
        raise AudioError(f"{recording.name}: was not found; give its folder as --audio")
    path = storage.as_path(recording.file)
    if not path.exists() or storage.stamp(path) != recording.searched.stamp:
        raise AudioError(
            f"{path}: has moved or changed since detect read it; give the folder that holds the "
            "same recording as --audio"
        )
    return path


def _cut(recording: Recording, clips: Sequence[Clip], options: ClipOptions) -> None:
    path = _source_file(recording)
    info = audio_files.probe(path, recording.channel)
    rate = info.sample_rate
    if (searched := recording.searched) and info.seconds < searched.seconds - _LENGTH_ROUNDING:
        raise AudioError(
            f"{path}: lasts {info.seconds:g} s, but detect read {searched.seconds:g} s; "
            "give the audio that the events came from"
        )
    for clip in clips:
        if clip.onset > info.seconds:
            raise AudioError(
                f"{path}: has an event at {clip.onset:g} s, but lasts {info.seconds:g} s; "
                "give the audio that the events came from"
            )
        end = min(clip.offset, clip.onset + options.max_seconds) + options.padding_seconds
        samples = audio_files.load(path, rate, clip.start, end, info=info, approximate=True)
        levels = samples * 32768
        subtype = "PCM_16" if np.array_equal(levels, levels.round()) else "PCM_24"
        wav = io.BytesIO()
        soundfile.write(wav, samples, rate, subtype, format="WAV")
        clip.path.parent.mkdir(exist_ok=True)
        with storage.replacing(clip.path, "wb") as file:
            file.write(wav.getvalue())


def _write_table(clips: Sequence[Clip], out: Path) -> None:
    """List the clips. People sort clips and annotate this table, so another is never replaced."""
    text = io.StringIO()
    write_rows(text, [_HEADER])
    for path, source, onset, offset, label, confidence, start in clips:
        times = f"{onset:.6f}", f"{offset:.6f}"
        score = "" if confidence is None else f"{confidence:.3f}"
        name = f"{path.parent.name}/{path.name}"
        write_rows(text, [(name, source, *times, label, score, f"{start:.6f}")])
    table = out / TABLE
    if table.exists() and table.read_bytes() != text.getvalue().encode(errors="surrogateescape"):
        raise StorageError(f"{out}: holds other clips; give --out a new or empty folder")
    with storage.replacing(table) as file:
        file.write(text.getvalue())


def cut_clips(
    events: LabelSources,
    out: str | os.PathLike[str],
    audio: str | os.PathLike[str] | None = None,
    options: ClipOptions = ClipOptions(),
    label_options: LabelOptions = LabelOptions(),
) -> list[Clip]:
    """Write some of each class's detections as mono WAV files, a folder a class, and list them.

    Recordings that fail raise an error once the others' clips are written.

    Args:
        events: What `detect` wrote, any other detector's output, or a list of these.
        out: A new or empty folder.
        audio: The folder of recordings, if they have moved or `detect` did not write the table.
        options: Which detections to cut, and with how much padding.
        label_options: How to read another detector's table.
    """
    folder, survey = storage.as_path(out), read_survey(events, audio, options, label_options)
    if not (clips := _plan(survey, folder, options)):
        raise DataError("there is no event to cut; give other events, or choose less strictly")
    recordings = {recording.name: recording for recording in survey.recordings}
    by_source = collections.defaultdict[str, list[Clip]](list)
    for clip in clips:
        by_source[clip.source].append(clip)
    if not any(recordings[name].file for name in by_source):
        raise SettingError(
            f"the events do not say where {listed(by_source, 1)} is; give its folder as audio=DIR"
        )
    failures: dict[str, str] = {}
    with storage.claim(folder, "clips"):
        _write_table(clips, folder)
        done = workers.each(
            lambda name: _cut(recordings[name], by_source[name], options),
            by_source,
            failures,
            description="cutting",
        )
        collections.deque(done, 0)
    workers.raise_failures(failures, len(by_source))
    log.info("%s: %d clips of %d classes.", folder, len(clips), len({c.label for c in clips}))
    return clips
