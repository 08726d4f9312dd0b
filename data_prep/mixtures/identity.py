"""Telling which clips or backgrounds hold the same sound."""

import functools
from collections.abc import Callable, Hashable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from sed_tf import audio
from sed_tf.audio.frontend import FrontEnd, LogMel, mel_filterbank
from sed_tf.datasets.fingerprints import Fingerprint, fingerprint
from sed_tf.datasets.groups import copy_links

_FRONT_END = FrontEnd(
    preset="default",
    sample_rate=16000,
    frame_samples=512,
    hop_samples=256,
    fft_samples=512,
    mel_bands=64,
    min_hz=0,
    max_hz=8000,
    window="hann",
    peak_normalize=False,
    magnitude_floor=1e-8,
)


class Identity(NamedTuple):
    """What a file's sound is known by, and how long it lasts."""

    content_hash: str
    fingerprint: Fingerprint
    seconds: float


@functools.cache
def _log_mel() -> LogMel:
    return LogMel(_FRONT_END, mel_filterbank(_FRONT_END))


def identify(read: Callable[[], Iterable[audio.Samples]], sample_rate: int, path: Path) -> Identity:
    """The identity of the mono blocks that `read` gives. Raises AudioError if any is not finite."""
    samples = audio.SampleHash()
    rows = fingerprint(_log_mel().frames(read, sample_rate, path, samples), _FRONT_END)
    return Identity(samples.hex, rows, samples.samples / sample_rate)


def copies_among(files: Mapping[Path, Identity]) -> dict[Path, list[Hashable]]:
    """For each file, links that it shares with those that hold the same sound."""
    hashes, fingerprints = (
        [i.content_hash for i in files.values()],
        [i.fingerprint for i in files.values()],
    )
    return dict(zip(files, copy_links(hashes, fingerprints), strict=True))
