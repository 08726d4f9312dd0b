"""Artificial mixtures (thesis section 5.1.2): clips at random times and levels, summed."""

import io
import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from data_prep.mixtures.backgrounds import at_level, noise
from data_prep.mixtures.clips import Clip, activity, find_clips
from data_prep.mixtures.identity import identify
from data_prep.mixtures.placement import Mixture, Sound, plan
from data_prep.mixtures.settings import MixSettings
from sed_tf import audio, storage
from sed_tf.datasets.groups import MIXTURE_NAME
from sed_tf.errors import DataError, SettingError
from sed_tf.events import join_overlaps
from sed_tf.labels.formats.writers import write_table
from sed_tf.labels.names import listed
from sed_tf.labels.spreadsheets import write_rows
from sed_tf.parallel.workers import each
from sed_tf.storage import claim, replacing

log = logging.getLogger(__name__)
_DEFAULTS = MixSettings()
_BACKGROUND_DB = -42.0


def mix(clips: str | Path, out: str | Path, settings: MixSettings = _DEFAULTS) -> None:
    """Write `audio/`, `labels.tsv` and `splits.tsv` from a folder per class or a clip table."""
    clips, out = storage.local_path(clips, "the clips"), storage.local_path(out, "the mixtures")
    for folder in (str(clips), settings.backgrounds):
        if folder and out.resolve().is_relative_to(Path(folder).resolve()):
            raise SettingError(f"{out}: lies inside {folder}; give --out a folder outside it")
    found = find_clips(clips)
    with claim(out, "mix"):
        sounds = _measure(found, settings)
        if not (found := [clip for clip in found if sounds[clip.path].rms]):
            raise DataError(f"{clips}: every clip is silent; give clips that hold sounds")
        mixtures = plan(found, sounds, settings)
        commonest = Counter(sound.sample_rate for sound in sounds.values()).most_common(1)[0][0]
        _write(out, mixtures, settings.sample_rate or commonest, settings)


def write_wav(path: Path, samples: NDArray[np.floating], sample_rate: int) -> None:
    """Write 16-bit samples, turned down as a whole if they would clip."""
    data = io.BytesIO()
    scaled = samples / max(audio.peak([samples]) / 0.99, 1)
    soundfile.write(data, np.round(scaled * 32768).astype(np.int16), sample_rate, format="WAV")
    with replacing(path, "wb") as stream:
        stream.write(data.getbuffer())


def _measure(clips: Sequence[Clip], settings: MixSettings) -> dict[Path, Sound]:
    def measure(name: str) -> Sound:
        rate = audio.probe(Path(name)).sample_rate
        samples = audio.load(Path(name), rate)
        identity = identify(lambda: [samples], rate, Path(name))
        active = activity(samples, rate, settings.activity_threshold, settings.min_gap_seconds)
        return Sound(rate, identity, *active)

    names = dict.fromkeys(str(clip.path) for clip in clips)
    sounds = {Path(name): sound for name, sound in each(measure, names, description="Reading")}
    if silent := [path.name for path, sound in sounds.items() if not sound.rms]:
        log.warning("Clips left out as silent: %d (%s)", len(silent), listed(silent))
    return sounds


def _render(mixture: Mixture, sample_rate: int, settings: MixSettings) -> NDArray[np.float32]:
    random = np.random.default_rng(mixture.seed)
    length = round(settings.recording_seconds * sample_rate)
    samples = np.zeros(length, np.float32)
    for path, start, gain in mixture.placements:
        clip, at = audio.load(path, sample_rate), round(start * sample_rate)
        if len(part := clip[max(-at, 0) : max(length - at, 0)]):
            samples[max(at, 0) :][: len(part)] += gain * (part - clip.mean())
    if mixture.background:
        excerpt = mixture.background.excerpt(length, sample_rate, random)
        level = _BACKGROUND_DB if settings.background_db is None else settings.background_db
        samples += at_level(excerpt, level)
    if settings.noise_db is not None:
        samples += at_level(noise(length, sample_rate, random), settings.noise_db)
    return samples


def _write(out: Path, mixtures: dict[str, Mixture], rate: int, settings: MixSettings) -> None:
    folder = out / "audio"
    folder.mkdir(exist_ok=True)
    # The tables go first and return last, so an interrupted run never looks like a corpus.
    earlier = [path for path in folder.iterdir() if MIXTURE_NAME.fullmatch(path.name)]
    for path in (out / "labels.tsv", out / "splits.tsv", *earlier):
        path.unlink(missing_ok=True)

    def write(name: str) -> None:
        write_wav(folder / name, _render(mixtures[name], rate, settings), rate)

    list(each(write, mixtures, description="Mixing"))
    with replacing(out / "splits.tsv") as stream:
        columns = ["split"]
        columns += ["context"] if settings.backgrounds else []
        columns += ["group"] if settings.train_groups > 1 else []
        rows = ([name, *(getattr(m, key) for key in columns)] for name, m in mixtures.items())
        write_rows(stream, [["filename", *columns], *rows])
    with replacing(out / "labels.tsv") as stream:
        events = ((name, join_overlaps(mixture.events)) for name, mixture in mixtures.items())
        write_table(stream, events, "tsv", confidence=False)
    log.info("Wrote audio/, labels.tsv and splits.tsv in %s", out)
