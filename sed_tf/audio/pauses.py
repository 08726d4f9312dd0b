"""The quiet stretches that a triggered AudioMoth leaves out of its `T.WAV` files.

In place of each, it writes one block of 256 samples, on a multiple of 512 bytes in the file. The
first 32 are bits, lowest first, as 1 or -1, and count the blocks that it stands for.
The rest are 0.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sed_tf.audio.formats import chunks
from sed_tf.audio.sources import ByteView

Pauses = Sequence[Sequence[float]]  # In order, each one's place and the time left out, in seconds.
_BLOCK_BYTES, _BITS, _READ_BYTES = 512, 32, 1 << 22


def find_pauses(file: ByteView) -> Pauses:
    """The pauses in a WAV file."""
    parts = chunks.find_parts(file, 0)
    if len(parts) != 1 or (parts[0].encoding, parts[0].channels) != ("<i2", 1):
        return ()
    data, bytes_a_second = parts[0].pieces[0], 2 * parts[0].sample_rate
    assert isinstance(data, range)
    pauses = []
    for start in range(data.start + -data.start % _BLOCK_BYTES, data.stop, _READ_BYTES):
        size = min(_READ_BYTES, data.stop - start) // _BLOCK_BYTES * _BLOCK_BYTES
        blocks = np.frombuffer(file.at(start, size), "<i2").reshape(-1, _BLOCK_BYTES // 2)
        for number in np.flatnonzero((np.abs(blocks[:, :_BITS]) == 1).all(axis=1)).tolist():
            count = sum(1 << bit for bit in range(_BITS) if blocks[number, bit] == 1)
            if count > 1 and not blocks[number, _BITS:].any():
                place = start - data.start + number * _BLOCK_BYTES
                pauses.append((place / bytes_a_second, (count - 1) * _BLOCK_BYTES / bytes_a_second))
    return tuple(pauses)


def left_out_before(
    pauses: ArrayLike, onsets: ArrayLike, offsets: ArrayLike
) -> NDArray[np.float64]:
    """The seconds to add to events' times in a file, for their times since it began.

    An event goes with its middle, as its ends may reach a little past a pause.
    """
    places, seconds = np.reshape(pauses, (-1, 2)).T
    middles = np.add(onsets, offsets) / 2
    return np.asarray(np.append(0.0, np.cumsum(seconds))[np.searchsorted(places, middles)])
