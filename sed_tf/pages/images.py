"""Spectrograms and probabilities, packed small for the viewer."""

import base64
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sed_tf import audio
from sed_tf.audio.frontend import FrontEnd, LogMel, audible

_TOP_SHADE = 63
_LOG_MEL_RANGE = 8.0  # About 70 dB.


def pack(values: NDArray[np.floating[Any]]) -> str:
    """Values from 0 to 255, [frames] or [frames, rows], as base64 of deflated bytes.

    They go a row at a time, as neighbours in time are alike.
    """
    return base64.b64encode(zlib.compress(values.round().astype(np.uint8).T.tobytes())).decode()


def log_mels(
    log_mel: LogMel, samples: NDArray[np.float32], sample_rate: int, name: object
) -> NDArray[np.float32]:
    """The log-mels [frames, bands] of an excerpt's samples. `name` is for error messages."""
    blocks = log_mel.frames(lambda: [samples], sample_rate, name, audio.Counter())
    return np.concatenate(list(blocks))


def spectrogram(log_mel: NDArray[np.floating[Any]], front_end: FrontEnd) -> dict[str, Any]:
    """Log-mels [frames, bands] as `shades`, with each band's centre in `band_hz`.

    The shades span the excerpt's own quiet and loud ends, whatever its level.
    """
    sounding = log_mel[log_mel > audible(front_end.silence)]
    low, high = np.quantile(sounding, [0.1, 0.9995]) if sounding.size else (0, 1)
    low = max(low, high - _LOG_MEL_RANGE)
    shares = ((log_mel - low) / max(high - low, _LOG_MEL_RANGE / 3)).clip(0, 1)
    return {
        "shades": pack(shares * _TOP_SHADE),
        "band_hz": front_end.band_edges_hz()[1:-1].round(1).tolist(),
    }
