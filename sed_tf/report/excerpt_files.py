"""Writing each excerpt as a file of its own, which the page loads when it is wanted."""

import json
import logging
import re
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sed_tf import audio, storage
from sed_tf.inference.detector import Detector
from sed_tf.pages import images, sound
from sed_tf.parallel import workers
from sed_tf.report import lanes
from sed_tf.report.excerpts import Excerpt, Selection
from sed_tf.report.marks import Mark
from sed_tf.report.sources import Source

log = logging.getLogger(__name__)
_FOLDER = "excerpts"
_OUR_NAMES = re.compile(r"[0-9a-f]{32}\.js|\.[0-9a-f]{32}\.sed-tf-partial")
_WRITING = threading.Lock()


class ExcerptFile(NamedTuple):
    """A written excerpt: its file's name without `.js`, and the classes that have a lane in it."""

    key: str
    labels: set[str]
    playable: bool


def write_excerpts(
    detector: Detector,
    source: Source,
    selection: Selection,
    marks: Sequence[Sequence[Mark]],
    out: Path,
) -> dict[Excerpt, ExcerptFile]:
    """Write the chosen excerpts under `out`, and return them in order. `marks` is by stretch."""
    by_name: dict[str, list[Excerpt]] = {}
    for excerpt in sorted(selection.focus):
        by_name.setdefault(source.predictions[excerpt.stretch].scored.name, []).append(excerpt)
    (out / _FOLDER).mkdir(exist_ok=True)

    def write_recording(name: str) -> dict[Excerpt, ExcerptFile]:
        files = {}
        recording = source.predictions[by_name[name][0].stretch].segment.recording
        path = source.audio_path(recording)
        info = audio.probe(path, recording.channel) if path else None
        for excerpt in by_name[name]:
            prediction, focus = source.predictions[excerpt.stretch], selection.focus[excerpt]
            content = _media(detector, source, excerpt, path, info)
            content |= lanes.excerpt_lanes(
                detector, prediction, excerpt, marks[excerpt.stretch], focus
            )
            labels = {lane["name"] for lane in content["lanes"]}
            files[excerpt] = ExcerptFile(_write_script(out, content), labels, path is not None)
        return files

    written = dict(workers.each(write_recording, by_name, description="excerpts"))
    if mute := [name for name, files in written.items() if not files[by_name[name][0]].playable]:
        note = (
            f"No playback for {len(mute)} of the {len(by_name)} recordings shown, such as {mute[0]}"
            ": the audio is missing or has changed since the features were extracted. "
            "Say where it is with --audio."
        )
        source.notes.append(note)
        log.warning("warning: %s: %s", source.audio_folder, note)
    return {excerpt: file for files in written.values() for excerpt, file in files.items()}


def _media(
    detector: Detector,
    source: Source,
    excerpt: Excerpt,
    path: Path | None,
    info: audio.AudioInfo | None,
) -> dict[str, Any]:
    """An excerpt's times, spectrogram and sound. Stored features outlive their audio."""
    prediction, front_end = source.predictions[excerpt.stretch], detector.model.front_end
    start, end = (lanes.seconds(prediction, frame, detector.hop_seconds) for frame in excerpt[1:])
    content: dict[str, Any] = {"start": start, "end": end, "sound": None}
    if path and info:
        samples = sound.read_span(path, info, start, end)
        content["sound"] = sound.playable(samples, info.sample_rate, front_end)
    if source.features:
        first, recording = prediction.segment.start, prediction.segment.recording
        blocks = source.features.blocks(recording, first + excerpt.start, first + excerpt.stop)
        log_mel = np.concatenate(list(blocks))
    else:
        assert info is not None
        log_mel = images.log_mels(detector.log_mel, samples, info.sample_rate, path)
    return content | images.spectrogram(log_mel[: excerpt.stop - excerpt.start], front_end)


def _write_script(out: Path, content: dict[str, Any]) -> str:
    """Write an excerpt as a script, as pages on file:// may load those but cannot fetch.

    It is named by its content, so an earlier page stays whole until it is replaced.
    """
    key = storage.digest(content)
    # Recordings that are copies of each other give the same file, from two threads.
    with _WRITING, storage.replacing(out / _FOLDER / f"{key}.js") as file:
        text = json.dumps(content, separators=(",", ":"))
        file.write(f"document.currentScript.excerpt = {text};\n")
    return key


def remove_stale(out: Path, files: Iterable[ExcerptFile]) -> None:
    """Remove the excerpts of earlier reports, and nothing else."""
    keep = {f"{file.key}.js" for file in files}
    for path in (out / _FOLDER).iterdir():
        if _OUR_NAMES.fullmatch(path.name) and path.name not in keep:
            path.unlink()
