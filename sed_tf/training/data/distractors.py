"""Generated scenes that hold none of the classes, so that a network learns to say "none of mine".

A scene is a noise floor with a few sounds, and perhaps a recording fault. It is drawn straight
into mel bands, which is far quicker than making samples and transforming them.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sed_tf.audio.frontend import FrontEnd, LogMel, mel_filterbank

NEPERS_PER_DB = math.log(10) / 20
_NOISE_FRAMES = 512
_PARTIALS = 40
Array = NDArray[np.float64]


class Distractors(NamedTuple):
    """Generated scenes, and the classes that they are known to lack."""

    log_mels: Any  # [scenes, frames, bands]
    absent: Any  # [classes]: 0 for a class that is itself steady noise, and otherwise 1


def generate(
    count: int, frames: int, front_end: FrontEnd, band_means: ArrayLike, seed: int
) -> NDArray[np.float32]:
    """Log-mels [count, frames, bands] of scenes whose floors are about as loud as `band_means`."""
    painter = _Painter(frames, front_end, np.asarray(band_means), np.random.default_rng(seed))
    return np.stack([painter.scene() for _ in range(count)]).astype(np.float32)


class _Painter:
    """Draws magnitudes [frames, bands], in which the floor is about 1."""

    def __init__(
        self, frames: int, front_end: FrontEnd, band_means: Array, random: np.random.Generator
    ) -> None:
        self._frames, self._random, self._silence = frames, random, front_end.silence
        self._time, self._bands = np.arange(frames), np.arange(front_end.mel_bands)
        self._hertz = front_end.band_edges_hz()[1:-1]
        length = _NOISE_FRAMES + frames
        samples = random.normal(size=length * front_end.hop_samples + front_end.frame_samples)
        log_mel = LogMel(front_end, mel_filterbank(front_end))
        white = log_mel.transform(samples.astype(np.float32), length)
        self._white, self._corpus = white.mean(axis=0), band_means
        self._grain = np.exp(white - self._white)

    def scene(self) -> Array:
        """Log-mels [frames, bands]."""
        random = self._random
        power = np.square(self._noise() * np.exp(self._wander(40, random.uniform(0, 0.3)))[:, None])
        for _ in range(random.choice(4, p=[0.12, 0.48, 0.28, 0.12])):
            colour = [self._rustle, self._voice, self._ring][random.choice(3, p=[0.55, 0.3, 0.15])]
            loudness = np.exp(random.uniform(6, 50) * NEPERS_PER_DB)
            power += np.square(loudness * colour() * self._envelope())
        scene = self._floor() + np.log(power) / 2
        if random.random() < 0.4:
            faults = [self._dropouts, self._dropouts, self._lossy, self._lossy, self._constant]
            scene = faults[random.integers(len(faults))](scene)
        return np.maximum(scene, self._silence)

    def _log_uniform(self, low: float, high: float) -> float:
        return float(np.exp(self._random.uniform(np.log(low), np.log(high))))

    def _wander(self, scale: float, size: float, places: ArrayLike | None = None) -> Array:
        """A random curve over the frames, or other places, that turns about every `scale`."""
        at = np.asarray(self._time if places is None else places) / scale + self._random.random()
        knots = self._random.normal(0, size, int(at.max()) + 2)
        return np.asarray(np.interp(at, np.arange(len(knots)), knots))

    def _noise(self) -> Array:
        first = self._random.integers(_NOISE_FRAMES)
        return np.array(self._grain[first : first + self._frames], np.float64)

    def _floor(self) -> Array:
        """The corpus's own spectrum, or noise from white to brown, unevenly equalised."""
        shape = self._corpus
        if self._random.random() < 0.5:
            shape = self._white - self._random.uniform(0, 1.1) * np.log(self._hertz)
        shape = shape + self._wander(16, self._random.uniform(0, 0.6), self._bands)
        return np.asarray(shape - shape.mean() + self._corpus.mean())

    def _spectrum(self) -> Array:
        """A hump of any width over the bands, with resonances. Its peak is 1."""
        centre = self._random.uniform(-0.2, 1) * len(self._bands)
        width = self._log_uniform(0.08, 1.5) * len(self._bands)
        shape = -np.square((self._bands - centre) / width)
        shape += self._wander(self._log_uniform(1, 10), self._random.uniform(0, 0.9), self._bands)
        return np.asarray(np.exp(shape - shape.max()))

    def _rustle(self) -> Array:
        """Coloured noise, whose colour may move."""
        blend = np.clip(0.5 + self._wander(self._log_uniform(3, 100), 0.6), 0, 1)[:, None]
        first = self._spectrum()
        second = self._spectrum() if self._random.random() < 0.5 else first
        return np.asarray(first**blend * second ** (1 - blend) * self._noise())

    def _voice(self) -> Array:
        """Harmonics of a pitch that holds, glides or trembles."""
        random = self._random
        glide = self._wander(self._log_uniform(6, 120), random.choice([0, 0.05, 0.25]))
        pitch = self._log_uniform(1.5 * self._hertz[0], self._hertz[len(self._hertz) // 2])
        numbers = np.arange(1, _PARTIALS + 1)
        return self._partials(pitch * np.exp(glide)[:, None] * numbers)

    def _ring(self) -> Array:
        """Steady partials at unrelated frequencies, as of struck metal or a machine."""
        hertz = self._random.choice(self._hertz, self._random.integers(3, 16))
        return self._partials(np.tile(hertz, (self._frames, 1)))

    def _partials(self, hertz: Array) -> Array:
        """Sinusoids [frames, partials] under one spectrum, with some noise between them."""
        bands, random = len(self._bands), self._random
        place = np.interp(hertz, self._hertz, self._bands, right=bands)
        lower = place.astype(int)
        strength = np.exp(random.normal(0, 0.6, hertz.shape[1]))
        cells, size = self._time[:, None] * (bands + 2) + lower, self._frames * (bands + 2)
        lines = np.bincount(cells.ravel(), (strength * (1 + lower - place)).ravel(), size)
        lines += np.bincount(cells.ravel() + 1, (strength * (place - lower)).ravel(), size)
        breath = self._log_uniform(0.01, 0.4) * self._noise()
        return np.asarray((lines.reshape(-1, bands + 2)[:, :bands] + breath) * self._spectrum())

    def _envelope(self) -> Array:
        """Loudness [frames, 1 or bands] up to about 1: steady, rough, or a series of strokes."""
        random = self._random
        if random.random() < 0.3:
            swell = self._wander(self._log_uniform(1, 60), random.uniform(0, 1))
            return np.asarray(np.exp(swell - swell.max()))[:, None]
        period = self._log_uniform(4, 1.5 * self._frames)
        gaps = period * np.exp(random.normal(0, random.choice([0.03, 0.7]), self._frames))
        onsets = np.cumsum(gaps) - gaps[0] + random.random() * min(period, self._frames) - 2
        since = self._time[:, None] - onsets[onsets < self._frames]
        hold = random.choice([0, random.random() * 0.7 * period])
        rise, decay = self._log_uniform(0.2, 4), self._log_uniform(0.5, 2 + period / 4)
        strokes = np.minimum(since, 0) / rise - np.maximum(since - hold, 0) / decay
        level = (strokes + random.normal(0, random.uniform(0, 0.8), since.shape[1])).max(axis=1)
        # High frequencies die away sooner.
        damping = 1 + random.uniform(0, 1) * self._bands / len(self._bands)
        return np.asarray(np.exp((level - level.max())[:, None] * damping))

    def _dropouts(self, scene: Array) -> Array:
        """Gaps of silence or near silence. The cut at each end spreads over all the bands."""
        random = self._random
        for _ in range(random.integers(1, 4)):
            first = int(random.integers(self._frames))
            stop = min(first + int(self._log_uniform(1, self._frames / 2)), self._frames - 1)
            for edge in (first, stop):
                slope = random.uniform(0.3, 1) * np.log(self._hertz / self._hertz[0])
                splatter = (self._white - self._white[0] - slope) + random.uniform(-2.5, 0)
                scene[edge] = np.maximum(
                    scene[edge] - random.random(), scene[edge].max() + splatter
                )
            scene[first + 1 : stop] -= random.choice([random.uniform(1, 6), np.inf])
        return scene

    def _lossy(self, scene: Array) -> Array:
        """A codec's work: no top bands, and holes that come and go under them."""
        random, bands = self._random, len(self._bands)
        top = random.uniform(0.7, 1.05) * bands
        nearness = np.exp(np.minimum(self._bands - top, 0) / random.uniform(1, bands / 4))
        step = random.integers(1, 4)
        holes = random.random((self._frames, bands // 2 + 1))[self._time // step]
        holes = holes[:, self._bands // 2] < random.uniform(0, 0.6) * nearness
        scene -= holes * random.uniform(0.3, 4)
        cut = np.clip(self._bands - top, 0, 1) * random.choice([random.uniform(2, 8), 99])
        return np.asarray(scene - cut)

    def _constant(self, scene: Array) -> Array:
        """An offset or a stuck tone, over a floor that is lower or gone."""
        random = self._random
        centre = random.choice([0, 0, random.random() * len(self._bands) / 2])
        fall = random.uniform(1, 6) * np.log1p(np.abs(self._bands - centre) * random.uniform(1, 9))
        tone = self._corpus.mean() + random.uniform(1, 7) - fall
        return np.asarray(np.maximum(tone, scene - random.choice([0, random.uniform(2, 9), 99])))
