"""Linear PCM, which needs no decoding: NumPy reads it in place, at any length."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

from sed_tf.audio.info import Part
from sed_tf.audio.sources import ByteView

# libsndfile's subtypes as NumPy's types, without the byte order. NumPy itself has no i3.
ENCODINGS = {
    **{"PCM_U8": "u1", "PCM_S8": "i1", "PCM_16": "i2", "PCM_24": "i3", "PCM_32": "i4"},
    **{"FLOAT": "f4", "DOUBLE": "f8"},
}


def unpack(data: bytes, encoding: str, channels: int) -> npt.NDArray[Any]:
    """PCM as [samples, channels]. `encoding` is such as `<i2`; `<i3` gives int32."""
    if encoding[1:] != "i3":
        return np.frombuffer(data, encoding).reshape(-1, channels)
    # Read each sample with a neighbour's byte as its lowest, and clear that byte.
    padded = b"\0" + data if encoding[0] == "<" else data + b"\0"
    words = np.ndarray(len(data) // 3, f"{encoding[0]}i4", padded, strides=(3,))
    samples: npt.NDArray[np.int32] = words & np.int32(-256)
    return samples.reshape(-1, channels)


def decode(view: ByteView, part: Part, start: int, stop: int) -> Iterator[npt.NDArray[Any]]:
    """Blocks [samples, channels] from a view that holds only samples."""
    width, stop = int(part.encoding[-1]) * part.channels, min(stop, part.samples)
    for first in range(start, stop, part.block_samples):
        data = view.at(first * width, min(part.block_samples, stop - first) * width)
        yield unpack(data, part.encoding, part.channels)
