"""Artificial mixtures (thesis section 5.1.2): clips at random times and levels, summed.

Each split is mixed from its own clips. Classes take turns in shuffled rounds, as do the clips of a
class, until a recording has its share of active time. A clip may hang over either end, so the
ends are as busy as the middle. Everything is planned before anything is written.
"""

import csv
import dataclasses
import io
import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import soundfile

from data_prep.mixtures.backgrounds import Stretch, at_level, find_backgrounds, noise
from data_prep.mixtures.clips import HOP_SECONDS, Clip, activity, assign_splits, find_clips
from data_prep.mixtures.settings import MixSettings
from sed_tf import audio
from sed_tf.datasets.recordings import SPLITS
from sed_tf.errors import SedError
from sed_tf.events import Event, frame_ranges, join_overlaps
from sed_tf.labels.formats.writers import write_table
from sed_tf.labels.names import listed
from sed_tf.parallel.workers import each
from sed_tf.storage.folders import claim, replacing

__all__ = ["MixSettings", "mix", "write_wav"]

log = logging.getLogger(__name__)
T = TypeVar("T")
_DEFAULTS = MixSettings()
_OWN_AUDIO = re.compile(r"(train|val|test)_\d{4,}\.wav")
_TIMES_TRIED, _CLIPS_TRIED = 30, 10  # in a row, before a recording counts as full


class _Sound(NamedTuple):
    """What planning needs to know of a clip."""

    sample_rate: int
    hash: str
    spans: np.ndarray
    rms: float


@dataclasses.dataclass
class _Mixture:
    split: str
    seed: int
    context: str = ""
    background: Stretch | None = None
    parts: list[tuple[Path, float, float]] = dataclasses.field(default_factory=list)  # start, gain
    events: list[Event] = dataclasses.field(default_factory=list)


def mix(clips: Path, out: Path, settings: MixSettings = _DEFAULTS) -> None:
    """Write `audio/`, `labels.tsv` and `splits.tsv` from a folder per class or a clip table."""
    for folder in (str(clips), settings.backgrounds):
        if folder and out.resolve().is_relative_to(Path(folder).resolve()):
            raise SedError(f"{out}: lies inside {folder}; give --out a folder outside it")
    found = find_clips(clips)
    with claim(out, "mix"):
        sounds = _measure(found, settings)
        if not (found := [clip for clip in found if sounds[clip.path].rms]):
            raise SedError(f"{clips}: every clip is silent; give clips that hold sounds")
        mixtures = _plan(found, sounds, settings)
        commonest = Counter(sound.sample_rate for sound in sounds.values()).most_common(1)[0][0]
        _write(out, mixtures, settings.sample_rate or commonest, settings)


def write_wav(path: Path, samples: np.ndarray, sample_rate: int) -> None:
    """Write 16-bit samples, turned down as a whole if they would clip."""
    data = io.BytesIO()
    scaled = samples / max(audio.peak([samples]) / 0.99, 1)
    soundfile.write(data, np.round(scaled * 32768).astype(np.int16), sample_rate, format="WAV")
    with replacing(path, "wb") as stream:
        stream.write(data.getbuffer())


def _measure(clips: Sequence[Clip], settings: MixSettings) -> dict[Path, _Sound]:
    def measure(name: str) -> _Sound:
        rate = audio.probe(Path(name)).sample_rate
        samples = audio.load(Path(name), rate)
        if not np.isfinite(samples).all():
            raise SedError(f"{name}: holds samples that are not finite; replace or remove it")
        active = activity(samples, rate, settings.activity_threshold, settings.min_gap_seconds)
        return _Sound(rate, audio.Fingerprint([samples]).hex, *active)

    names = dict.fromkeys(str(clip.path) for clip in clips)
    sounds = {Path(name): sound for name, sound in each(measure, names, description="Reading")}
    if silent := [path.name for path, sound in sounds.items() if not sound.rms]:
        log.warning("Clips left out as silent: %d (%s)", len(silent), listed(silent))
    return sounds


def _rounds(items: Sequence[T], random: np.random.Generator) -> Iterator[T]:
    """All the items in a random order, over and over."""
    while True:
        yield from (items[index] for index in random.permutation(len(items)))


def _plan(
    clips: list[Clip], sounds: dict[Path, _Sound], settings: MixSettings
) -> dict[str, _Mixture]:
    random = np.random.default_rng(settings.seed)
    hashes = {path: sound.hash for path, sound in sounds.items()}
    clips = assign_splits(clips, hashes, settings.shares, random)
    classes = {clip.label for clip in clips}
    most = min(len(classes), settings.max_polyphony or len(classes))
    if settings.polyphony >= most:
        raise SedError(
            f"--polyphony={settings.polyphony} is out of reach with at most {most} classes at a "
            f"time; give less than {most}"
        )
    pools: dict[str, dict[str, list[Clip]]] = {split: {} for split in SPLITS}
    for clip in clips:
        pools[clip.split].setdefault(clip.label, []).append(clip)
    for split in settings.shares:
        if missing := sorted(classes - set(pools[split])):
            log.warning("Classes with no source recording left for %s: %s", split, listed(missing))
    if not (shares := {s: share for s, share in settings.shares.items() if pools[s]}):
        raise SedError("every clip is in a split with no share; raise --val_share or --test_share")
    # Backgrounds draw from their own generator, so adding them moves no event.
    scenery = np.random.default_rng([settings.seed, 1])
    folder = settings.backgrounds
    backgrounds = find_backgrounds(Path(folder), shares, scenery) if folder else {}
    mixtures = {}
    for split, share in shares.items():
        seconds = 60 * settings.minutes * share / sum(shares.values())
        count = max(round(seconds / settings.recording_seconds), 1)
        turns = {label: _rounds(own, random) for label, own in pools[split].items()}
        supply = (next(turns[label]) for label in _rounds(sorted(turns), random))
        contexts, reached = _rounds(sorted(backgrounds.get(split, [""])), scenery), 0.0
        for index in range(count):
            mixture = _Mixture(split, int(random.integers(2**63)), next(contexts))
            if mixture.context:
                mixture.background = next(_rounds(backgrounds[split][mixture.context], scenery))
            # Each recording makes up for what the ones before it overshot.
            goal = min(settings.polyphony * (index + 1) - reached, settings.polyphony)
            reached += _fill(mixture, goal, supply, sounds, settings, random)
            mixtures[f"{split}_{index:04d}.wav"] = mixture
        message = "%s: %d recordings from %d clips, mean polyphony %.2f"
        log.info(message, split, count, sum(map(len, pools[split].values())), reached / count)
        if reached < 0.9 * settings.polyphony * count:
            log.warning("No more clips fit in %s; lower --polyphony, or allow more at once", split)
    return mixtures


def _fill(
    mixture: _Mixture,
    goal: float,
    supply: Iterator[Clip],
    sounds: dict[Path, _Sound],
    settings: MixSettings,
    random: np.random.Generator,
) -> float:
    """Place clips until the mean polyphony reaches the goal, and return what it is."""
    seconds = settings.recording_seconds
    frames = int(np.ceil(seconds / HOP_SECONDS))
    rolls: dict[str, np.ndarray] = {}
    polyphony, total, failures = np.zeros(frames, np.int64), 0, 0
    while total < goal * frames and failures < _CLIPS_TRIED:
        clip, failures = next(supply), failures + 1
        sound, roll = sounds[clip.path], rolls.setdefault(clip.label, np.zeros(frames, bool))
        for start in random.uniform(-sound.spans[-1, 1], seconds - sound.spans[0, 0], _TIMES_TRIED):
            spans = (sound.spans + start).clip(0, seconds).round(6)
            spans = spans[spans[:, 1] > spans[:, 0]].tolist()
            ranges = frame_ranges(spans, HOP_SECONDS).clip(max=frames)
            new = np.unique(np.concatenate([np.arange(0), *(np.arange(*r) for r in ranges)]))
            new = new[~roll[new]]
            if len(new) and polyphony[new].max() < (settings.max_polyphony or np.inf):
                roll[new], total, failures = True, total + len(new), 0
                polyphony[new] += 1
                level = random.uniform(settings.min_level_db, settings.max_level_db)
                mixture.parts.append((clip.path, start, 10 ** (level / 20) / sound.rms))
                mixture.events += [Event(onset, offset, clip.label) for onset, offset in spans]
                break
    return total / frames


def _render(mixture: _Mixture, sample_rate: int, settings: MixSettings) -> np.ndarray:
    random = np.random.default_rng(mixture.seed)
    length = round(settings.recording_seconds * sample_rate)
    samples = np.zeros(length, np.float32)
    for path, start, gain in mixture.parts:
        clip, at = audio.load(path, sample_rate), round(start * sample_rate)
        if len(part := clip[max(-at, 0) : max(length - at, 0)]):
            samples[max(at, 0) :][: len(part)] += gain * (part - clip.mean())
    if mixture.background:
        excerpt = mixture.background.excerpt(length, sample_rate, random)
        samples += at_level(excerpt, settings.background_db)
    if settings.noise_db is not None:
        samples += at_level(noise(length, sample_rate, random), settings.noise_db)
    return samples


def _write(out: Path, mixtures: dict[str, _Mixture], rate: int, settings: MixSettings) -> None:
    folder = out / "audio"
    folder.mkdir(exist_ok=True)
    # The tables go first and return last, so an interrupted run never looks like a corpus.
    earlier = [path for path in folder.iterdir() if _OWN_AUDIO.fullmatch(path.name)]
    for path in (out / "labels.tsv", out / "splits.tsv", *earlier):
        path.unlink(missing_ok=True)

    def write(name: str) -> None:
        write_wav(folder / name, _render(mixtures[name], rate, settings), rate)

    list(each(write, mixtures, description="Mixing"))
    with replacing(out / "splits.tsv") as stream:
        rows = [(name, mixture.split, mixture.context) for name, mixture in mixtures.items()]
        table = [("filename", "split", "context"), *rows]
        width = 3 if settings.backgrounds else 2
        csv.writer(stream, "excel-tab", lineterminator="\n").writerows(row[:width] for row in table)
    with replacing(out / "labels.tsv") as stream:
        events = ((name, join_overlaps(mixture.events)) for name, mixture in mixtures.items())
        write_table(stream, events, "tsv", confidence=False)  # type: ignore[arg-type]
    log.info("Wrote audio/, labels.tsv and splits.tsv in %s", out)
