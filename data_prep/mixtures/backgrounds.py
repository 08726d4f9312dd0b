"""What mixtures lie on: recorded backgrounds, which give contexts, and generated noise."""

import functools
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from data_prep.mixtures.clips import Clip, assign_splits
from data_prep.mixtures.identity import copies_among, identify
from sed_tf import audio
from sed_tf.errors import AudioError

log = logging.getLogger(__name__)


class Stretch(NamedTuple):
    """The part of a background recording that one split may use, in seconds."""

    path: Path
    info: audio.AudioInfo
    start: float
    end: float

    def excerpt(
        self, samples: int, sample_rate: int, random: np.random.Generator
    ) -> NDArray[np.floating]:
        """A random piece, looped if the stretch is too short."""
        seconds = samples / sample_rate
        start = self.start + random.uniform(0, max(self.end - self.start - seconds, 0))
        piece = audio.load(
            self.path,
            sample_rate,
            start,
            min(start + seconds, self.end),
            info=self.info,
            approximate=True,
        )
        # Looping back and forth leaves no click at the seam.
        return np.resize(np.r_[piece, piece[::-1]], samples)


def find_backgrounds(
    folder: Path, shares: Mapping[str, float], random: np.random.Generator
) -> dict[str, dict[str, list[Stretch]]]:
    """Split -> context -> stretches. A context is a subfolder, or a file outside any.

    A context with too few recordings to give each split its own is divided by time.
    """
    clips, infos, files = [], {}, {}
    for name, path in audio.find_audio(folder).items():
        info = infos[path] = audio.probe(path)
        files[path] = identify(
            functools.partial(audio.read_blocks, path, info), info.sample_rate, path
        )
        if files[path].seconds < 1:
            raise AudioError(f"{path}: is under a second long; give longer backgrounds")
        clips.append(Clip.named(path, name.split("/")[0] if "/" in name else path.stem))
    clips = assign_splits(clips, copies_among(files), shares, random)
    seconds = {path: identity.seconds for path, identity in files.items()}
    edges = np.cumsum([0, *shares.values()]) / sum(shares.values())
    found: dict[str, dict[str, list[Stretch]]] = {split: {} for split in shares}
    for context in sorted({clip.label for clip in clips}):
        own = [clip for clip in clips if clip.label == context]
        if by_time := len({clip.split for clip in own}) < len(shares):
            log.warning("Background %s has too few recordings, so it is split by time", context)
        for index, split in enumerate(shares):
            first, last = edges[index : index + 2] if by_time else (0, 1)
            found[split][context] = [
                Stretch(
                    clip.path,
                    infos[clip.path],
                    first * seconds[clip.path],
                    last * seconds[clip.path],
                )
                for clip in own
                if by_time or clip.split == split
            ]
    return found


def noise(samples: int, sample_rate: int, random: np.random.Generator) -> NDArray[np.floating]:
    """Noise of a random colour between white and pink."""
    spectrum = np.fft.rfft(random.standard_normal(samples, np.float32))
    hertz = np.fft.rfftfreq(samples, 1 / sample_rate).clip(min=50).astype(np.float32)
    return np.fft.irfft(spectrum * hertz ** -random.uniform(0, 0.5), samples)


def at_level(samples: NDArray[np.floating], decibels: float) -> NDArray[np.floating]:
    """Scaled to an RMS in dB of full scale. Silence stays silent."""
    samples = samples - samples.mean()
    return np.asarray(samples * (10 ** (decibels / 20) / max(float(samples.std()), 1e-7)))
