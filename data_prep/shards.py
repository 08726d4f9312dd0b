"""One recording's shards: the work that is done the same way locally and on a cluster."""

import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from sed_tf import audio
from sed_tf.audio.frontend import LogMel
from sed_tf.datasets import records
from sed_tf.datasets.records import SHARD_FRAMES, Features, Recording
from sed_tf.errors import SedError


def _regroup(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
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


def write(features: Features, recording: Recording, blocks: Iterable[np.ndarray]) -> Recording:
    """Write log-mel blocks with the recording's labels, and return it with their sizes."""
    start, sizes, hop = 0, [], features.front_end.hop_seconds
    # A span to the end reaches the last frame even where the header misjudged the length.
    spans = [
        records.whole_frames(span, recording.duration, 1 << 62, hop) for span in recording.spans
    ]
    for index, log_mel in enumerate(_regroup(blocks)):
        roll = recording.roll(features.classes, start, len(log_mel), hop)
        weights = np.zeros(len(log_mel), bool)
        for first, stop in spans:
            weights[max(first - start, 0) : max(stop - start, 0)] = True
        path = features.folder / records.shard_name(recording.key, index)
        sizes.append(records.write_shard(path, log_mel, roll, weights))
        start += len(log_mel)
    return dataclasses.replace(recording, frames=start, shard_bytes=sizes)


def extract(
    features: Features, recording: Recording, path: Path, info: audio.AudioInfo, log_mel: LogMel
) -> Recording:
    """Decode a file into shards, and return the recording with its true length and hash."""
    fingerprint = audio.Fingerprint()
    blocks = log_mel.frames(
        lambda: audio.read_blocks(path, info), info.sample_rate, path, fingerprint
    )
    done = write(features, recording, blocks)
    if not done.frames:
        raise SedError(f"{path}: holds no samples; remove it")
    duration = fingerprint.samples / info.sample_rate
    return dataclasses.replace(done, content_hash=fingerprint.hex, duration=duration)
