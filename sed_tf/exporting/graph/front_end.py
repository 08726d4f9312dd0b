"""Samples to log-mels, as `sed_tf.audio.frontend` computes them."""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from sed_tf.audio.frontend import FrontEnd, LogMel

Tensor = Any


def frame_count(front_end: FrontEnd, waveform: Tensor) -> Tensor:
    """The frames that a waveform [samples] has."""
    return (tf.shape(waveform)[0] + front_end.hop_samples - 1) // front_end.hop_samples


def span_samples(front_end: FrontEnd, frames: Any) -> Any:
    """The samples that `log_mels` takes for this many frames: whole hops that hold them all."""
    hop = front_end.hop_samples
    return (frames + math.ceil(front_end.frame_samples / hop) - 1) * hop


def normalized(front_end: FrontEnd, waveform: Tensor) -> Tensor:
    """A waveform [samples], divided by its peak if the front end asks for that."""
    if not front_end.peak_normalize:
        return waveform
    peak = tf.reduce_max(tf.abs(tf.pad(waveform, [[0, 1]])))
    return waveform / tf.where(peak > 0, peak, 1.0)


def stretch(front_end: FrontEnd, waveform: Tensor, first: Any, stop: Any) -> Tensor:
    """The input of `log_mels` for frames `first` to `stop`, with zeros outside the waveform."""
    start = first * front_end.hop_samples - front_end.lead_samples
    length, before = span_samples(front_end, stop - first), tf.maximum(-start, 0)
    inside = waveform[start + before : start + length]
    return tf.pad(inside, [[before, length - before - tf.shape(inside)[0]]])


def overlapping(samples: Tensor, size: int, hop: int) -> Tensor:
    """Rows [count, size], a hop apart, of whole hops of samples. `tf.signal.frame` is slower."""
    hops, pieces = tf.reshape(samples, [-1, hop]), math.ceil(size / hop)
    shifted = [hops[i : i + 1 - pieces or None, : size - i * hop] for i in range(pieces)]
    return tf.concat(shifted, axis=1)


def log_mels(log_mel: LogMel, samples: Tensor, portable: bool) -> Tensor:
    """[frames, bands] for `span_samples` of samples. The `portable` form uses no FFT op."""
    front_end = log_mel.front_end
    frames = overlapping(samples, front_end.frame_samples, front_end.hop_samples)
    frames *= front_end.window_weights()
    if padding := front_end.fft_samples - front_end.frame_samples:
        frames = tf.pad(frames, [[0, 0], [0, padding]])
    mels = (_mels_by_products if portable else _mels_by_fft)(frames, log_mel)
    return tf.math.log(mels + front_end.magnitude_floor)


def _mels_by_fft(frames: Tensor, log_mel: LogMel) -> Tensor:
    spectra = tf.signal.rfft(frames, [log_mel.front_end.fft_samples])
    powers = tf.square(tf.math.real(spectra)) + tf.square(tf.math.imag(spectra))
    return tf.sqrt(powers) @ log_mel.filterbank


def _mels_by_products(frames: Tensor, log_mel: LogMel) -> Tensor:
    """One Cooley-Tukey step as two small products, as ONNX's and LiteRT's FFTs want a power of 2.

    With `size = rows * columns`, sample `r * columns + c` adds to bin `k + rows * j`.
    """
    size = log_mel.front_end.fft_samples
    columns = max(factor for factor in range(1, math.isqrt(size) + 1) if size % factor == 0)
    rows = size // columns
    k = np.arange(rows // 2 + 1)  # The input is real, so the other half mirrors these.
    bins = k[:, None] + rows * np.arange(columns)  # [k, j]
    first = np.exp(-2j * np.pi * np.outer(k, np.arange(rows)) / rows)  # [k, r]
    second = np.exp(-2j * np.pi * np.arange(columns)[:, None] * bins[:, None] / size)  # [k, c, j]
    folded = np.minimum(bins, size - bins).ravel()
    weights = log_mel.filterbank[folded] / np.bincount(folded)[folded, None]

    def constant(values: Any) -> Tensor:
        return tf.constant(values, tf.float32)

    by_row = tf.transpose(tf.reshape(frames, [-1, rows, columns]), [1, 0, 2])
    by_row = tf.reshape(by_row, [rows, -1])
    halves = [constant(part) @ by_row for part in (first.real, first.imag)]
    middle = tf.concat([tf.reshape(half, [len(k), -1, columns]) for half in halves], axis=2)
    real = middle @ constant(np.concatenate([second.real, -second.imag], axis=1))
    imaginary = middle @ constant(np.concatenate([second.imag, second.real], axis=1))
    magnitudes = tf.sqrt(real * real + imaginary * imaginary)  # [k, frames, j]
    return tf.reshape(tf.transpose(magnitudes, [1, 0, 2]), [-1, len(folded)]) @ constant(weights)
