"""Generated corpora and tables for the benchmarks. Each is made once, and kept."""

import dataclasses
import functools
import itertools
import shutil
from pathlib import Path

import numpy as np
import soundfile

import sed_tf
from data_prep import Request, extract_features
from data_prep.demo_sounds import DemoSettings, write_demo_sounds
from data_prep.mixtures import MixSettings, mix
from sed_tf import Event, audio, storage
from sed_tf.events import EventTable, join_overlaps, within
from sed_tf.labels import read_labels
from sed_tf.labels.formats.writers import write_table

RATE, SOURCE_SECONDS = 44100, 60
# The whole band at the usual hop, so that the work is that of a general corpus.
FRONT_END = Request(min_hz=0, max_hz=RATE / 2)
_RANDOM_CLASSES, _DENSE_EVENTS_AN_HOUR = 30, 5000


@dataclasses.dataclass(frozen=True)
class Inputs:
    """A corpus is a folder with `audio` and `labels.tsv`."""

    root: Path
    given_model: Path | None = None

    @functools.cached_property
    def source(self) -> Path:
        """A corpus of twenty minutes of overlapping sounds."""
        if not (self.root / "source/splits.tsv").exists():
            self._mix(self.root / "source", 20, RATE)
        return self.root / "source"

    @functools.cached_property
    def clips(self) -> Path:
        """Isolated sounds, a folder for each class."""
        if not (self.root / "clips").exists():
            write_demo_sounds(self.root / "clips", DemoSettings())
        return self.root / "clips"

    def _mix(self, out: Path, minutes: int, rate: int) -> None:
        settings = MixSettings(minutes=minutes, noise_db=-42, min_gap_seconds=0.2, sample_rate=rate)
        mix(self.clips, out, settings)

    @functools.cached_property
    def model(self) -> Path:
        """The model to detect with."""
        return self.given_model or self.source_model

    @functools.cached_property
    def source_model(self) -> Path:
        """The default network, trained just long enough to find most of the source's events."""
        if not (self.root / "model/model.json").exists():
            source, features = self.source, self.root / "source-features"
            extract_features(source / "audio", features, source / "labels.tsv", front_end=FRONT_END)
            sed_tf.train(features, self.root / "model", max_frames=600_000)
        return self.root / "model"

    def corpus(
        self, files: int, seconds: float, suffix: str = "wav", rate: int = RATE, channels: int = 1
    ) -> Path:
        """A corpus of the source's minutes in random order, at random levels."""
        folder = self.root / f"{files}x{seconds:g}s-{rate}-{channels}-{suffix}"
        if (folder / "labels.tsv").exists():
            return folder
        (folder / "audio").mkdir(parents=True, exist_ok=True)
        labels = read_labels(self.source / "labels.tsv").events
        minutes = [(audio.load(self.source / "audio" / n, rate), e) for n, e in labels.items()]
        # Big files need RF64, and stereo stands for a studio's 24-bit files.
        form = "RF64" if seconds * rate > 2e9 else None
        subtype, dtype = ("PCM_24", np.int32) if channels > 1 else (None, np.int16)
        random, table = np.random.default_rng(0), dict[str, list[Event]]()
        for name in (f"{index:06d}.{suffix}" for index in range(files)):
            events = table[name] = []
            path = folder / "audio" / name
            with soundfile.SoundFile(path, "w", rate, channels, subtype, format=form) as file:
                for start in np.arange(0, seconds, SOURCE_SECONDS).tolist():
                    wave, own = minutes[random.integers(len(minutes))]
                    length = min(seconds - start, SOURCE_SECONDS)
                    part = wave[: round(length * rate)]
                    part = (part * (random.uniform(0.5, 0.9) * np.iinfo(dtype).max)).astype(dtype)
                    file.write(np.broadcast_to(part[:, None], (len(part), channels)))
                    inside = within(own, 0, length)
                    events += [Event(a + start, b + start, label) for a, b, label, _ in inside]
        _write(folder / "labels.tsv", table)
        return folder

    def short(self, files: int, seconds: float, rate: int = RATE) -> Path:
        """A corpus of brief WAV files, cut from new mixtures so that none repeats another."""
        folder = self.root / f"{files}x{seconds:g}s-{rate}-distinct"
        if (folder / "labels.tsv").exists():
            return folder
        (folder / "audio").mkdir(parents=True, exist_ok=True)
        mixtures, table = folder / "mixtures", dict[str, list[Event]]()
        # Each split's share of the minutes is rounded, so a few more are asked for.
        self._mix(mixtures, round(files * seconds / SOURCE_SECONDS) + 5, rate)
        for name, events in read_labels(mixtures / "labels.tsv").events.items():
            wave, _ = soundfile.read(mixtures / "audio" / name, dtype="int16")
            pieces = wave.reshape(-1, round(seconds * rate))[: files - len(table)]
            for index, piece in enumerate(pieces):
                path = folder / f"audio/{len(table):06d}.wav"
                with path.open("wb") as file:  # Given a name, soundfile waits for the disk.
                    soundfile.write(file, piece, rate)
                table[path.name] = within(events, index * seconds, (index + 1) * seconds)
        shutil.rmtree(mixtures)
        _write(folder / "labels.tsv", table)
        return folder

    def dense(self, corpus: Path) -> Path:
        """The same audio with as many events and classes as a polyphonic corpus has, at random."""
        folder = corpus.with_name(f"{corpus.name}-dense")
        if not (folder / "labels.tsv").exists():
            _link(folder, audio.find_audio(corpus / "audio"))
            hours = sum(_durations(folder / "audio").values()) / 3600
            table = _random_events(folder / "audio", round(hours * _DENSE_EVENTS_AN_HOUR), 2.0)
            _write(folder / "labels.tsv", {name: join_overlaps(own) for name, own in table.items()})
        return folder

    def repeated(self, corpus: Path, hours: float) -> Path:
        """A corpus's recordings under new names, over and over, until they fill some hours."""
        folder = self.root / f"{corpus.resolve().name}-{hours:g}h"
        if (folder / "labels.tsv").exists():
            return folder
        labels, durations = read_labels(corpus / "labels.tsv").events, _durations(corpus / "audio")
        originals, names, left = dict[str, str](), itertools.cycle(labels), 3600 * hours
        while left > 0:
            name = next(names)
            originals[f"{len(originals):06d}{Path(name).suffix}"] = name
            left -= durations[name]
        _link(folder, {new: corpus / "audio" / name for new, name in originals.items()})
        _write(folder / "labels.tsv", {new: labels[name] for new, name in originals.items()})
        return folder

    def detections(self, folder: Path, count: int) -> Path:
        """A table of random events with confidences, in a folder's recordings."""
        path = folder.with_name(f"{count}-detections.tsv")
        if not path.exists():
            _write(path, _random_events(folder, count, 0.4), confidence=True)
        return path


def _durations(folder: Path) -> dict[str, float]:
    return {name: audio.probe(path).seconds for name, path in audio.find_audio(folder).items()}


def _link(folder: Path, paths: dict[str, Path]) -> None:
    """Make a corpus's `audio` from links to other files."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "audio").mkdir(parents=True)
    for name, path in paths.items():
        (folder / "audio" / name).symlink_to(path.resolve())


def _random_events(folder: Path, count: int, longest_seconds: float) -> EventTable:
    """Events with confidences, shared evenly among a folder's recordings."""
    random, durations, table = np.random.default_rng(0), _durations(folder), {}
    for index, (name, seconds) in enumerate(durations.items()):
        size = len(range(index, count, len(durations)))
        onsets = np.sort(random.uniform(0, seconds - longest_seconds, size))
        offsets = onsets + random.uniform(0.1, 1, size) * longest_seconds
        labels = [f"class{number}" for number in random.integers(_RANDOM_CLASSES, size=size)]
        columns = onsets.tolist(), offsets.tolist(), labels, random.uniform(0.5, 1, size).tolist()
        table[name] = list(map(Event, *columns))
    return table


def _write(path: Path, table: EventTable, confidence: bool = False) -> None:
    with storage.replacing(path) as stream:
        write_table(stream, table.items(), "tsv", confidence=confidence)
