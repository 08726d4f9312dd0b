"""The part of the page about recordings: a script per excerpt, and the lists that lead to them."""

import itertools
import json
import logging
import re
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sed_tf.inference.detector import Detector
from sed_tf.parallel import workers
from sed_tf.report import excerpts
from sed_tf.report.excerpts import Excerpt, ReportOptions, Tiling
from sed_tf.report.marks import KINDS, Mark, by_class, find_marks, ranked
from sed_tf.report.sources import Source
from sed_tf.storage import folders

log = logging.getLogger(__name__)
FOLDER = "excerpts"
_OURS = re.compile(r"[0-9a-f]{32}\.js|\.[0-9a-f]{32}\.sed-tf-partial")
_MAX_LISTED, _OVERVIEW_BINS = 300, 200
_WRITING = threading.Lock()


def write_excerpts(
    detector: Detector, source: Source, options: ReportOptions, out: Path
) -> dict[str, Any]:
    """Write the excerpts, and return what the page must know before it loads any."""
    hop, predictions = detector.hop_seconds, source.predictions
    columns = {name: column for column, name in enumerate(detector.classes)}
    marks = [
        list(find_marks(index, item, columns, hop, source.labelled))
        for index, item in enumerate(predictions)
    ]
    ranks, tiling = ranked(itertools.chain(*marks)), Tiling(predictions, options.excerpt_frames)
    chosen = tiling.choose(ranks, options.excerpts)
    by_name: dict[str, list[Excerpt]] = {}
    for excerpt in chosen:
        by_name.setdefault(predictions[excerpt.stretch].scored.name, []).append(excerpt)
    numbers = {name: number for number, name in enumerate(by_name)}
    (out / FOLDER).mkdir(exist_ok=True)

    def work(name: str) -> list[dict[str, Any]]:
        padded, entries = [tiling.padded(excerpt) for excerpt in by_name[name]], []
        for excerpt, wide, (log_mel, sound) in zip(
            by_name[name], padded, excerpts.media(detector, source, padded), strict=True
        ):
            item = predictions[wide.stretch]
            content = excerpts.lanes(detector, item, wide, marks[wide.stretch], chosen[excerpt])
            content |= excerpts.spectrogram(log_mel, detector.model.front_end.silence)
            entries.append(
                {
                    "key": _write_script(out, content | {"sound": sound}),
                    "recording": numbers[name],
                    "first": item.segment.start + wide.start,
                    "frames": wide.stop - wide.start,
                    "seen": item.seen,
                    "sound": sound is not None,
                    "lanes": {lane["name"] for lane in content["lanes"]},
                }
            )
        return entries

    done = workers.each(work, by_name, None, None, "excerpts")
    entries = {e: v for name, made in done for e, v in zip(by_name[name], made, strict=True)}
    lanes = {excerpt: entry.pop("lanes") for excerpt, entry in entries.items()}
    order = {excerpt: number for number, excerpt in enumerate(entries)}
    if mute := [name for name, found in by_name.items() if not entries[found[0]]["sound"]]:
        note = (
            f"No playback for {len(mute)} of the {len(by_name)} recordings shown, such as {mute[0]}"
            ": the audio is missing or has changed since the features were extracted. "
            "Say where it is with --audio."
        )
        source.notes.append(note)
        log.warning("warning: %s: %s", source.audio_folder, note)

    def listed(kind: str) -> dict[str, Any]:
        shown = [mark for mark in ranks[kind] if mark.label in lanes.get(tiling.home(mark), ())]
        kept = set(itertools.islice(by_class(shown), _MAX_LISTED)) | set(shown[:_MAX_LISTED])
        rows = [
            [order[tiling.home(m)], m.label, first + m.start, first + m.stop, m.probability]
            for m in shown
            if m in kept
            for first in [predictions[m.stretch].segment.start]
        ]
        return {"total": len(ranks[kind]), "rows": rows}

    stretches: dict[str, list[int]] = {name: [] for name in by_name}
    for index, item in enumerate(predictions):
        stretches.get(item.scored.name, []).append(index)
    return {
        "excerpts": list(entries.values()),
        "all_excerpts": len(tiling.all),
        "shown_seconds": sum(excerpt.stop - excerpt.start for excerpt in chosen) * hop,
        "lists": {kind: listed(kind) for kind in KINDS},
        "recordings": [_overview(source, found, marks) for found in stretches.values()],
    }


def _write_script(out: Path, content: dict[str, Any]) -> str:
    """Pages on file:// may load scripts but not fetch. Names by content keep an old page whole."""
    key = folders.digest(content)
    # Recordings that are copies of each other give the same file, from two threads.
    with _WRITING, folders.replacing(out / FOLDER / f"{key}.js") as file:
        file.write(f"excerptLoaded({json.dumps(content, separators=(',', ':'))});\n")
    return key


def _overview(source: Source, stretches: list[int], marks: Sequence[list[Mark]]) -> dict[str, Any]:
    """A recording, with the number of listed marks of each kind along its whole length."""
    recording = source.predictions[stretches[0]].segment.recording
    counts = {kind: np.zeros(_OVERVIEW_BINS, int) for kind in KINDS}
    for index in stretches:
        first = source.predictions[index].segment.start
        for mark in (mark for mark in marks[index] if not mark.edge):
            middle = first + (mark.start + mark.stop) // 2
            counts[mark.kind][middle * _OVERVIEW_BINS // recording.frames] += 1
    return {
        "name": recording.name,
        "context": recording.context,
        "frames": recording.frames,
        "bins": _OVERVIEW_BINS,
        "counts": {
            kind: [[place, count] for place, count in enumerate(bins.tolist()) if count]
            for kind, bins in counts.items()
        },
    }


def remove_stale(out: Path, entries: Sequence[dict[str, Any]]) -> None:
    """Remove the excerpts of earlier reports, and nothing else."""
    keep = {f"{entry['key']}.js" for entry in entries}
    for path in (out / FOLDER).iterdir():
        if _OURS.fullmatch(path.name) and path.name not in keep:
            path.unlink()
