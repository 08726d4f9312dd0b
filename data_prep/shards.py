"""One recording's shards: the work that is done the same way locally and on a cluster."""

import base64
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from sed_tf import audio
from sed_tf.audio.frontend import LogMel
from sed_tf.datasets.fingerprints import Fingerprinter
from sed_tf.datasets.shards import SHARD_FRAMES, regroup, shard_name, write_shard
from sed_tf.errors import AudioError
from sed_tf.spans import Span


class Source(NamedTuple):
    """Where a recording's samples are. `excerpt` is its stretch of the file, if not all."""

    path: Path
    info: audio.AudioInfo
    excerpt: Span | None = None

    def blocks(self) -> Iterator[NDArray[np.float32]]:
        """Mono blocks [samples] at the file's own rate."""
        if not self.excerpt:
            return audio.read_blocks(self.path, self.info)
        start, stop = (round(time * self.info.sample_rate) for time in self.excerpt)
        return audio.read_blocks(self.path, self.info, start, stop, approximate=True)


class Measured(TypedDict):
    """The fields of a `Recording` that only decoding tells."""

    content_hash: str
    duration: float
    frames: int
    shard_bytes: list[int]


def extract(source: Source, folder: Path, key: str, log_mel: LogMel) -> tuple[Measured, str]:
    """Decode a recording into shards. Returns what was measured, and its fingerprint in Base64."""
    samples, fingerprint = audio.SampleHash(), Fingerprinter(log_mel.front_end)
    frames, sizes = 0, []
    blocks = log_mel.frames(source.blocks, source.info.sample_rate, source.path, samples)
    for index, block in enumerate(regroup(blocks, SHARD_FRAMES)):
        sizes.append(write_shard(folder / shard_name(key, index), block))
        fingerprint.add(block)
        frames += len(block)
    if not frames:
        raise AudioError(f"{source.path}: holds no samples; remove it")
    duration = samples.samples / source.info.sample_rate
    measured = Measured(
        content_hash=samples.hex, duration=duration, frames=frames, shard_bytes=sizes
    )
    return measured, base64.b64encode(fingerprint.result().tobytes()).decode()
