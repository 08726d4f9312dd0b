"""Audio files as bytes, in any format that soundfile or PyAV writes."""

import fractions
import io

import av
import numpy as np
import soundfile


def chirps(seconds, rate=16000, seed=0):
    """A sweep over noise, so that no stretch is like another."""
    time = np.arange(round(seconds * rate)) / rate
    noise = np.random.default_rng(seed).normal(0, 0.05, len(time)) * (1 + np.sin(5 * time))
    return (0.3 * np.sin(2 * np.pi * (200 + 40 * time) * time) + noise).astype(np.float32)


def by_soundfile(samples, rate, form, subtype=None, **options):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=form, **options)
    return file.getvalue()


def by_ffmpeg(pieces, rate, form, codec, *, picture=False, title=None, options=None):
    """`pieces` is samples, or a mapping from a start in seconds to samples."""
    pieces, file = pieces if isinstance(pieces, dict) else {0: pieces}, io.BytesIO()
    with av.open(file, "w", format=form, options=options) as container:
        if title:
            container.metadata["title"] = title
        layout = "mono" if next(iter(pieces.values())).ndim == 1 else "stereo"
        sound = container.add_stream(codec, rate, layout=layout)
        if picture:
            video = container.add_stream("mpeg4", 5, width=32, height=32)
            image = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), format="rgb24")
            container.mux([*video.encode(image), *video.encode(None)])
        # The encoder closes up gaps, so its packets are moved afterwards.
        joined = np.concatenate(list(pieces.values())).astype(np.float32)
        frame = av.AudioFrame.from_ndarray(np.atleast_2d(joined.T).copy(), "fltp", layout)
        frame.sample_rate, frame.pts, frame.time_base = rate, 0, fractions.Fraction(1, rate)
        firsts = np.cumsum([0, *map(len, pieces.values())])[:-1]
        for packet in [*sound.encode(frame), *sound.encode(None)]:
            index = max(np.searchsorted(firsts, packet.pts, "right") - 1, 0)
            packet.pts = packet.dts = packet.pts + round(list(pieces)[index] * rate - firsts[index])
            container.mux(packet)
    return file.getvalue()
