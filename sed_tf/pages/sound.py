"""Excerpts of recordings as sound files that people can hear."""

import base64
import io
import math
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from sed_tf import audio
from sed_tf.audio.frontend import FrontEnd

_MP3_RATES = (16000, 22050, 32000, 44100, 48000)
_MP3 = {"format": "MP3", "compression_level": 0.6, "bitrate_mode": "VARIABLE"}


def read_span(path: Path, info: audio.AudioInfo, start: float, end: float) -> NDArray[np.float32]:
    """The mono samples between two times in seconds, with zeros past the recording's end."""
    samples = audio.load(path, info.sample_rate, start, end, info=info, approximate=True)
    wanted = max(round((end - start) * info.sample_rate), len(samples), 1)
    return np.pad(samples, (0, wanted - len(samples)))


def playable(
    samples: NDArray[np.float32], rate: int, front_end: FrontEnd, small: bool = True
) -> dict[str, Any]:
    """The front end's band of some samples, brought to a usual level and into human hearing.

    Returns the `file` in base64, how many times it was `slowed`, and its `gain_db`. A `small` file
    is an MP3. Any other is a WAV, which takes far less time to write.
    """
    top, slowed = min(front_end.max_hz, rate / 2), 1.0
    if top > 24000 or front_end.min_hz >= 12000:
        slowed = max(math.ceil(top / 12000), 4)
    elif top <= 250:
        slowed = 1 / round(2000 / top)
    out_rate = next(r for r in _MP3_RATES if r >= 2 * top / slowed)
    samples = soxr.resample(samples - samples.mean(), rate / slowed, out_rate)
    samples = np.pad(samples, (0, out_rate // 10))  # Decoders may drop the very end.
    # One click must not keep the rest quiet, so the loudest few samples are squeezed instead.
    level = max(float(np.quantile(np.abs(samples), 0.999)), audio.peak([samples]) / 16)
    gain = 0.3 / level if level > 1e-12 else 1.0
    file = io.BytesIO()
    limited = 0.9 * np.tanh(samples * gain)
    soundfile.write(file, limited, out_rate, **(_MP3 if small else {"format": "WAV"}))
    return {
        "file": base64.b64encode(file.getvalue()).decode(),
        "slowed": slowed,
        "gain_db": round(20 * math.log10(gain)),
    }
