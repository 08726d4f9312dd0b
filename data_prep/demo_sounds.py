"""Usage: python -m data_prep.demo_sounds --out=DIR [--clips_per_class=N] [--seed=N]

Write synthetic sounds, a folder per class, for sed-tf mix. Pitch, rhythm, timbre and length vary
from clip to clip, and each sound starts and stops sharply.
"""

import dataclasses
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import Generator

from data_prep.mixtures.rendering import write_wav
from sed_tf.errors import SedError
from sed_tf.settings import Settings, setting
from sed_tf.storage.folders import claim

SAMPLE_RATE = 16000


@dataclasses.dataclass(frozen=True)
class DemoSettings(Settings):
    """How many clips, and which."""

    clips_per_class: int = setting(40, "Clips of each sound.", low=1, high=10_000)
    seed: int = setting(0, "The same seed gives the same clips.", low=0)


def _tone(hertz: np.ndarray, harmonics: int = 1, rolloff: float = 1.0) -> np.ndarray:
    """A harmonic tone that follows a pitch curve."""
    phase = 2 * np.pi * (np.cumsum(hertz) / SAMPLE_RATE % 1).astype(np.float32)
    return np.asarray(sum(np.sin(k * phase) / k**rolloff for k in range(1, harmonics + 1)))


def _siren(t: np.ndarray, random: Generator) -> np.ndarray:
    wail = np.sin(2 * np.pi * (random.uniform(1, 2.5) * t + random.random()))
    return _tone(random.uniform(800, 1000) * (1 + random.uniform(0.15, 0.3) * wail), 3, 2)


def _knock(t: np.ndarray, random: Generator) -> np.ndarray:
    since = t % (t[-1] / round(t[-1] * random.uniform(6, 9)) + 1e-4)
    modes = random.uniform(170, 240) * np.array([[1], [1.7], [2.6]])
    body = np.sin(2 * np.pi * modes * since).sum(axis=0) * np.exp(-since * random.uniform(18, 26))
    return np.asarray(body + random.standard_normal(len(t)) * np.exp(-since * 250))


def _chirp(t: np.ndarray, random: Generator) -> np.ndarray:
    cycle = t * random.uniform(8, 13) % 1
    pitch = random.uniform(3200, 3800) + random.uniform(600, 1100) * cycle ** random.uniform(0.5, 2)
    return np.asarray(_tone(pitch) * np.sin(np.pi * cycle) ** 0.5)


def _engine(t: np.ndarray, random: Generator) -> np.ndarray:
    firing = random.uniform(45, 70) * (1 + random.uniform(-0.15, 0.25) * t / t[-1])
    return np.asarray(_tone(firing, 10, random.uniform(0.6, 1)) * (1 + 0.3 * _tone(firing / 4)))


def _bell(t: np.ndarray, random: Generator) -> np.ndarray:
    """An electric bell: inharmonic modes, struck many times a second."""
    modes = random.uniform(1900, 2200) * np.array([[1], [1.32], [2.41]])
    ring = random.uniform(0.5, 1, 3) @ np.sin(2 * np.pi * modes * t)
    return np.asarray(ring * np.exp(-(t * random.uniform(15, 22) % 1)))


def _horn(t: np.ndarray, random: Generator) -> np.ndarray:
    pitch, rolloff = np.full(len(t), random.uniform(320, 420)), random.uniform(0.7, 1.1)
    return np.asarray(_tone(pitch, 7, rolloff) + _tone(1.25 * pitch, 6, rolloff))


def _steam(t: np.ndarray, random: Generator) -> np.ndarray:
    hertz = np.fft.rfftfreq(len(t), 1 / SAMPLE_RATE)
    band = np.exp(-(((hertz - random.uniform(5800, 6800)) / random.uniform(700, 1100)) ** 2))
    return np.fft.irfft(np.fft.rfft(random.standard_normal(len(t))) * band, len(t))


def _phone(t: np.ndarray, random: Generator) -> np.ndarray:
    upper = t * random.uniform(7, 11) % 1 > 0.5
    return _tone(random.uniform(1300, 1450) * np.where(upper, random.uniform(1.15, 1.25), 1))


# Each sound, with its shortest and longest length in seconds.
SOUNDS: dict[str, tuple[Callable[[np.ndarray, Generator], np.ndarray], float, float]] = {
    "siren": (_siren, 1.5, 3.0),
    "knock": (_knock, 0.7, 1.5),
    "chirp": (_chirp, 0.6, 1.6),
    "engine": (_engine, 1.5, 3.0),
    "bell": (_bell, 0.8, 2.0),
    "horn": (_horn, 0.6, 1.6),
    "steam": (_steam, 0.8, 2.2),
    "phone": (_phone, 0.8, 2.0),
}
_DEFAULTS = DemoSettings()


def write_demo_sounds(out: Path, settings: DemoSettings = _DEFAULTS) -> None:
    """Write `out/CLASS/CLASS_NNNN.wav` at 16 kHz."""
    with claim(out, "demo-sounds"):
        for number, (name, (sound, shortest, longest)) in enumerate(SOUNDS.items()):
            (out / name).mkdir(exist_ok=True)
            for earlier in (out / name).glob(f"{name}_{'[0-9]' * 4}.wav"):
                earlier.unlink()
            for index in range(settings.clips_per_class):
                random = np.random.default_rng([settings.seed, number, index])
                t = np.arange(int(random.uniform(shortest, longest) * SAMPLE_RATE)) / SAMPLE_RATE
                # Fades of 5 ms avoid clicks and keep the edges sharp.
                samples = sound(t, random) * np.minimum(np.minimum(t, t[::-1]) / 0.005, 1)
                samples = np.pad(0.5 * samples / np.abs(samples).max(), SAMPLE_RATE // 10)
                write_wav(out / name / f"{name}_{index:04d}.wav", samples, SAMPLE_RATE)


def _main() -> None:
    from absl import app, flags

    out = flags.DEFINE_string("out", None, "The folder for the clips.", required=True)
    given = {
        field.name: flags.DEFINE_integer(
            field.name, getattr(_DEFAULTS, field.name), field.metadata["help"]
        )
        for field in dataclasses.fields(DemoSettings)
    }

    def main(arguments: list[str]) -> None:
        if arguments[1:]:
            sys.exit(f"error: unexpected argument {arguments[1]!r}; write flags as --name=value")
        try:
            settings = DemoSettings(**{name: flag.value for name, flag in given.items()})
            write_demo_sounds(Path(out.value), settings)
        except (SedError, OSError) as error:
            sys.exit(f"error: {error}")

    app.run(main)


if __name__ == "__main__":
    _main()
