"""Comparing stretches of audio with a marked example, by log-mels or by embeddings."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sed_tf import audio, storage
from sed_tf.audio.frontend import audible
from sed_tf.encoders.embedding import Embedder, EmbeddingStream
from sed_tf.encoders.sources import load_encoder
from sed_tf.errors import DataError
from sed_tf.events import Event
from sed_tf.pages import images, sound
from sed_tf.review.archive import Archive, plain_log_mel
from sed_tf.review.jobs import Job
from sed_tf.review.scanning import each_recording

Floats = NDArray[np.float32]
CHUNK_STEPS = 8192
_TEMPLATE_FRAMES = 24
_STORED_DIMENSIONS = 512
_MEAN_RECORDINGS = 8


class Matcher(Protocol):
    """Compares the example with each run of `steps` steps of a recording.

    In such a run, the sound that matches starts `lead_seconds` in.
    """

    steps: int
    step_seconds: float
    lead_seconds: float

    def blocks(self, name: str) -> Iterable[Floats]:
        """A recording as blocks of [steps, dimensions]."""

    def similarities(self, chunk: Floats) -> Floats:
        """From -1 to 1, for each place in [steps, dimensions] where a whole run starts."""

    def align(self, name: str, onset: float) -> float:
        """Where the sound of a match starts, which may be finer than the steps tell."""


def _running_sums(values: Floats, steps: int) -> NDArray[np.float64]:
    totals = np.cumsum(np.insert(values, 0, 0, axis=0), axis=0, dtype=np.float64)
    return totals[steps:] - totals[:-steps]


class LogMelMatcher:
    """Correlates the example's spectrogram, above the background and within its own bands."""

    def __init__(self, archive: Archive, name: str, example: Event) -> None:
        info, length = archive.info(name), example.offset - example.onset
        self._archive = archive
        self._log_mel = plain_log_mel(info.sample_rate, length / _TEMPLATE_FRAMES)
        hop = self.step_seconds = self._log_mel.front_end.hop_seconds
        start = max(example.onset - 10 * length, 0)
        end = min(example.offset + 10 * length, info.seconds)
        samples = sound.read_span(archive.path(name), info, start, end)
        around = self._foreground(images.log_mels(self._log_mel, samples, info.sample_rate, name))
        # A little of the quiet on each side makes the sound's start and end count.
        first = int(max(example.onset - start - length / 8, 0) / hop)
        template = around[first : math.ceil((example.offset - start + length / 8) / hop)]
        self.steps, self.lead_seconds = len(template), example.onset - start - first * hop
        strength = np.sqrt(np.mean(template**2, axis=0))
        floor = np.median(strength) if np.median(strength) < strength.max() / 2 else 0
        strong = np.flatnonzero(strength - floor >= (strength.max() - floor) / 3)
        self._bands = slice(max(strong[0] - 6, 0), strong[-1] + 7)
        template = template[:, self._bands] - template[:, self._bands].mean()
        if not template.any():
            raise DataError("the marked stretch holds no sound; mark another")
        self._template = template / np.linalg.norm(template)

    def _foreground(self, log_mels: Floats) -> Floats:
        """How far each value stands above its band's background. Digital silence is left out."""
        sounding = log_mels[log_mels.max(axis=1) > audible(self._log_mel.front_end.silence)]
        background = np.quantile(sounding if len(sounding) else log_mels, 0.3, axis=0)
        above: Floats = np.maximum(log_mels - background, 0).astype(np.float32)
        return above

    def blocks(self, name: str) -> Iterable[Floats]:
        path, info = self._archive.path(name), self._archive.info(name)
        return self._log_mel.frames(
            lambda: audio.read_blocks(path, info), info.sample_rate, name, audio.Counter()
        )

    def similarities(self, chunk: Floats) -> Floats:
        values = self._foreground(chunk)[:, self._bands]
        windows = sliding_window_view(values @ self._template.T, self.steps, axis=0)
        products = np.einsum("ijj->i", windows)
        sums = _running_sums(values.sum(axis=1), self.steps)
        squares = _running_sums((values**2).sum(axis=1), self.steps)
        spread = np.sqrt(np.maximum(squares - sums**2 / self._template.size, 1e-2))
        return np.asarray(products / spread, np.float32)

    def align(self, name: str, onset: float, reach: float = 0) -> float:
        """The start of the best match within `reach` seconds of `onset`."""
        if not reach:
            return onset
        info, start = self._archive.info(name), max(onset - reach - self.lead_seconds, 0)
        end = min(onset + reach + self.steps * self.step_seconds, info.seconds)
        samples = sound.read_span(self._archive.path(name), info, start, end)
        around = images.log_mels(self._log_mel, samples, info.sample_rate, name)
        if len(around) < self.steps:
            return onset
        best = int(self.similarities(around).argmax())
        return start + best * self.step_seconds + self.lead_seconds


class EmbeddingMatcher:
    """The cosine between mean embeddings, each taken from the archive's own mean.

    Embeddings are slow to compute, so they are kept under `cache`, projected to fewer dimensions.
    """

    def __init__(
        self, archive: Archive, name: str, example: Event, embedder: Embedder, cache: Path, job: Job
    ) -> None:
        self._archive, self._embedder, self._job = archive, embedder, job
        self._cache = cache / "embeddings" / embedder.encoder.content_hash
        self._cache.mkdir(parents=True, exist_ok=True)
        size = embedder.encoder.dimensions
        self._projection = np.eye(size, dtype=np.float32)
        if size > _STORED_DIMENSIONS:
            signs = np.random.default_rng(0).choice([-1, 1], (size, _STORED_DIMENSIONS))
            self._projection = (signs / math.sqrt(size)).astype(np.float32)
        grid = embedder.encoder.grid
        step = self.step_seconds = grid.step_seconds
        length = example.offset - example.onset
        self.steps = max(round(length / step), 1)
        self.lead_seconds = (self.steps * step - length) / 2
        # An embedding may hear seconds of audio, and so cannot tell where a short call is.
        self._reach = grid.window_samples / grid.sample_rate / grid.steps / 2
        self._fine = LogMelMatcher(archive, name, example) if length < 2 * self._reach else None
        spread = archive.names[:: math.ceil(len(archive.names) / _MEAN_RECORDINGS)]
        means = each_recording(
            job, "Listening", sorted({name, *spread}), self._mean_of, lambda: None
        )
        self._centre = np.mean([mean for _, mean in means], axis=0)
        own = self._stored(name)
        first = min(max(round((example.onset - self.lead_seconds) / step), 0), len(own) - 1)
        self._example = own[first : first + self.steps].mean(axis=0, dtype=float) - self._centre

    def align(self, name: str, onset: float) -> float:
        return self._fine.align(name, onset, self._reach) if self._fine else onset

    def _mean_of(self, name: str) -> NDArray[np.float64]:
        return np.asarray(self._stored(name).mean(axis=0, dtype=float))

    def _stored(self, name: str) -> NDArray[np.float16]:
        path, info = self._archive.path(name), self._archive.info(name)
        file = self._cache / f"{storage.digest(name, info.channel, storage.stamp(path))}.npy"
        if not file.exists():
            stream, parts = EmbeddingStream(self._embedder, info.sample_rate), []
            for block in audio.read_blocks(path, info):
                self._job.check()
                parts.append((stream.push(block) @ self._projection).astype(np.float16))
            parts.append(stream.push(np.zeros(0, np.float32), last=True) @ self._projection)
            with storage.replacing(file, "wb") as out:
                np.save(out, np.concatenate(parts).astype(np.float16))
        stored: NDArray[np.float16] = np.load(file, mmap_mode="r")
        return stored

    def blocks(self, name: str) -> Iterable[Floats]:
        stored = self._stored(name)
        starts = range(0, len(stored), CHUNK_STEPS)
        return (stored[start : start + CHUNK_STEPS].astype(np.float32) for start in starts)

    def similarities(self, chunk: Floats) -> Floats:
        means = _running_sums(chunk, self.steps) / self.steps - self._centre
        norms = np.linalg.norm(means, axis=1) * np.linalg.norm(self._example)
        return np.asarray(means @ self._example / np.maximum(norms, 1e-12), np.float32)


def matcher_for(
    job: Job, archive: Archive, name: str, example: Event, encoder: str, cache: Path
) -> Matcher:
    """A matcher for an example in the recording `name`: by embeddings if there is an `encoder`."""
    if encoder:
        return EmbeddingMatcher(archive, name, example, load_encoder(encoder), cache, job)
    return LogMelMatcher(archive, name, example)
