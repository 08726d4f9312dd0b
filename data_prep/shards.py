"""One recording's shards: the work that is done the same way locally and on a cluster."""

import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sed_tf import audio
from sed_tf.audio.frontend import LogMel
from sed_tf.datasets.recordings import Recording
from sed_tf.datasets.shards import SHARD_FRAMES, shard_name, write_shard
from sed_tf.errors import AudioError


def _regroup(blocks: Iterable[NDArray[np.float32]]) -> Iterator[NDArray[np.float32]]:
    pending, count = [], 0
    for block in blocks:
        pending.append(block)
        count += len(block)
        while count >= SHARD_FRAMES:
            joined = np.concatenate(pending)
            yield joined[:SHARD_FRAMES]
            pending, count = [joined[SHARD_FRAMES:]], count - SHARD_FRAMES
    if count:
        yield np.concatenate(pending)


def extract(
    folder: Path, recording: Recording, path: Path, info: audio.AudioInfo, log_mel: LogMel
) -> Recording:
    """Decode a file into shards, and return the recording with its true length and hash."""
    fingerprint, frames, sizes = audio.Fingerprint(), 0, []
    blocks = log_mel.frames(
        lambda: audio.read_blocks(path, info), info.sample_rate, path, fingerprint
    )
    for index, block in enumerate(_regroup(blocks)):
        sizes.append(write_shard(folder / shard_name(recording.key, index), block))
        frames += len(block)
    if not frames:
        raise AudioError(f"{path}: holds no samples; remove it")
    return dataclasses.replace(
        recording,
        content_hash=fingerprint.hex,
        duration=fingerprint.samples / info.sample_rate,
        frames=frames,
        shard_bytes=sizes,
    )
