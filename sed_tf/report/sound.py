"""Excerpts of recordings as small MP3s that people can hear."""

import base64
import io
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr

from sed_tf import audio
from sed_tf.audio.frontend import FrontEnd
from sed_tf.evaluation.predictions import RangeCopier
from sed_tf.spans import Span

_MP3_RATES = (16000, 22050, 32000, 44100, 48000)


def cut(path: Path, info: audio.AudioInfo, spans: Sequence[Span]) -> Iterator[np.ndarray]:
    """The mono samples of each span."""
    ranges = [(round(a * info.sample_rate), round(b * info.sample_rate)) for a, b in spans]
    copier = RangeCopier(ranges)
    if info.use_pyav:  # These files are read from the start, so one pass serves all spans.
        for block in audio.read_blocks(path, info, 0, max(stop for _, stop in ranges)):
            copier.add(block)
    for (start, stop), pieces in zip(ranges, copier.kept, strict=True):
        read = pieces if info.use_pyav else audio.read_blocks(path, info, start, stop)
        samples = np.concatenate([np.zeros(0, np.float32), *read])
        yield np.pad(samples, (0, max(stop - start, 1) - len(samples)))


def audible(samples: np.ndarray, rate: int, front_end: FrontEnd) -> dict[str, Any]:
    """The band that the model hears, at a usual level, `slowed` into the range of hearing."""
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
    soundfile.write(
        file, limited, out_rate, format="MP3", compression_level=0.6, bitrate_mode="VARIABLE"
    )
    return {
        "mp3": base64.b64encode(file.getvalue()).decode(),
        "slowed": slowed,
        "gain_db": round(20 * math.log10(gain)),
    }
