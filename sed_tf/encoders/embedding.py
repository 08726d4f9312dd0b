"""Computing a recording's embeddings, whole or as it arrives."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import soxr
import xxhash
from numpy.typing import NDArray

from sed_tf import storage
from sed_tf.encoders.encoder import Encoder
from sed_tf.encoders.runtimes import RUNTIMES, Runner
from sed_tf.errors import StorageError

# [steps, dimensions]. They are rounded as they are stored, so detection sees what training saw.
Embeddings = NDArray[np.float16]
_LARGEST = float(np.finfo(np.float16).max)


def checksum(network: bytes) -> str:
    """The value of `Encoder.checksum` for a stored network."""
    return xxhash.xxh3_128_hexdigest(network)


class Embedder:
    """An encoder with its network, ready to run. Threads may share one, and it can be pickled."""

    def __init__(self, encoder: Encoder, network: bytes, threads: int = 1) -> None:
        self.encoder, self.network, self.threads = encoder, network, threads

    def __reduce__(self) -> tuple[Any, ...]:
        return Embedder, (self.encoder, self.network, self.threads)

    @classmethod
    def load(cls, folder: Path, encoder: Encoder, threads: int = 1) -> "Embedder":
        """Read an encoder's network from a folder of features or a model."""
        path = folder / encoder.file_name
        if not path.is_file() or checksum(network := path.read_bytes()) != encoder.checksum:
            raise StorageError(
                f"{path}: the {encoder.name} encoder is damaged or missing; restore a copy, or "
                "run the command that made this folder again"
            )
        return cls(encoder, network, threads)

    def save(self, folder: Path) -> None:
        """Write the network into a folder of features or a model."""
        folder.mkdir(parents=True, exist_ok=True)
        with storage.replacing(folder / self.encoder.file_name, "wb") as file:
            file.write(self.network)

    @functools.cached_property
    def _run(self) -> Runner:
        return RUNTIMES[self.encoder.file_type](self.network, self.threads)

    def embed_window(self, window: NDArray[np.float32]) -> Embeddings:
        """The embeddings [grid.steps, dimensions] of one window [grid.window_samples]."""
        grid, dimensions = self.encoder.grid, self.encoder.dimensions
        outputs = self._run(window[None]).reshape(-1, dimensions)
        count = grid.steps * grid.pooling
        kept = outputs[(len(outputs) - count) // 2 :][:count]
        pooled = kept.reshape(grid.steps, grid.pooling, dimensions).mean(axis=1)
        # Some networks divide by the level, and so give NaN for digital silence.
        return np.asarray(np.nan_to_num(pooled).clip(-_LARGEST, _LARGEST), np.float16)

    def embed(self, blocks: Iterable[NDArray[np.float32]], sample_rate: int) -> Embeddings:
        """The embeddings [steps, dimensions] of a recording, given as blocks of mono samples."""
        stream = EmbeddingStream(self, sample_rate)
        parts = [stream.push(block) for block in blocks]
        return np.concatenate([*parts, stream.push(np.zeros(0, np.float32), last=True)])


class EmbeddingStream:
    """Resamples and embeds one recording as it arrives. How it is cut makes no difference."""

    def __init__(self, embedder: Embedder, sample_rate: int) -> None:
        self._embedder, self._sample_rate = embedder, sample_rate
        grid = self._grid = embedder.encoder.grid
        self._resampler = None
        if sample_rate != grid.sample_rate:
            self._resampler = soxr.ResampleStream(sample_rate, grid.sample_rate, 1)
        self._pending = np.zeros(grid.lead_samples, np.float32)
        self._samples = self._steps = 0

    @property
    def seconds(self) -> float:
        """The length of the audio so far."""
        return self._samples / self._sample_rate

    def push(self, samples: NDArray[np.float32], last: bool = False) -> Embeddings:
        """Take mono samples, and return the embeddings [steps, dimensions] that they complete."""
        grid = self._grid
        size, hop = grid.window_samples, grid.hop_samples
        self._samples += len(samples)
        if self._resampler:
            samples = self._resampler.resample_chunk(np.ascontiguousarray(samples), last)
        pending = np.concatenate([self._pending, samples], dtype=np.float32)
        if last:
            steps = grid.step_count(self.seconds) - self._steps
            pending = np.pad(pending, (0, size))
        else:
            steps = max((len(pending) - size) // hop + 1, 0) * grid.steps
        windows = -(-steps // grid.steps)
        parts = [self._embedder.embed_window(pending[k * hop :][:size]) for k in range(windows)]
        self._pending, self._steps = pending[windows * hop :], self._steps + steps
        empty = np.zeros((0, self._embedder.encoder.dimensions), np.float16)
        return np.concatenate([empty, *parts])[:steps]
