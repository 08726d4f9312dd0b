"""The peak, length and exact hash of a recording's blocks of samples."""

from collections.abc import Iterable

import numpy as np
import xxhash

from sed_tf.audio.mixing import Samples


def peak(blocks: Iterable[Samples]) -> float:
    """The largest absolute sample."""
    return float(max((max(b.max(initial=0), -b.min(initial=0)) for b in blocks), default=0))


class Counter:
    """Counts decoded samples, as only these give the true length of compressed audio."""

    def __init__(self) -> None:
        self.samples = 0

    def add(self, block: Samples) -> None:
        self.samples += len(block)


class SampleHash(Counter):
    """Also hashes the samples, so that a renamed or losslessly re-encoded copy is known."""

    def __init__(self, blocks: Iterable[Samples] = ()) -> None:
        super().__init__()
        self._hash = xxhash.xxh3_128()
        for block in blocks:
            self.add(block)

    def add(self, block: Samples) -> None:
        super().add(block)
        self._hash.update(np.ascontiguousarray(block).data)

    @property
    def hex(self) -> str:
        return self._hash.hexdigest()
