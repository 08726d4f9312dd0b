"""A WAV file's bytes to mono samples at another rate. TensorFlow's reader takes only 16 bits."""

import math
from typing import Any

import tensorflow as tf

from sed_tf.audio.info import UNKNOWN_BYTES
from sed_tf.exporting.graph.front_end import Tensor

MIN_RATE, MAX_RATE = 4000, 768_000
_EXTENSIBLE, _FLOAT = 0xFFFE, 3
# soxr's filter, fitted as a Kaiser-windowed sinc. Its reach is in periods of the lower rate.
_CUTOFF, _BETA, _REACH = 0.95684, 16.0, 110
_FILTER_STEPS = 1024  # Between its table's entries for one period.
_LARGEST_FILTER = 1 << 25


def require(condition: Tensor, message: str) -> Any:
    """A context whose ops run only after the condition is checked."""
    return tf.control_dependencies([tf.debugging.Assert(condition, [message])])


def _integer(data: Tensor, at: Any, size: int) -> Tensor:
    field = tf.io.decode_raw(
        tf.strings.substr(data, tf.cast(at, tf.int32), size), tf.int64, True, 8
    )
    return field[0]


def _find_chunk(data: Tensor, name: bytes) -> Tensor:
    """Where a chunk's content starts."""
    end = tf.cast(tf.strings.length(data), tf.int64)

    def searching(at: Tensor) -> Tensor:
        here = tf.strings.substr(data, tf.cast(tf.minimum(at, end), tf.int32), 4)
        return (at + 8 <= end) & (here != name)

    def skip(at: Tensor) -> list[Tensor]:
        size = _integer(data, at + 4, 4)
        return [at + 8 + size + size % 2]

    (at,) = tf.while_loop(searching, skip, [tf.constant(12, tf.int64)])
    with require(at + 8 <= end, "a WAV file's header is damaged or cut short"):
        return at + 8


def _samples(data: Tensor, is_float: Tensor, width: Tensor) -> Tensor:
    def plain(dtype: Any, scale: float) -> Any:
        return lambda: tf.cast(tf.io.decode_raw(data, dtype), tf.float32) * scale

    def three_bytes() -> Tensor:
        words = tf.pad(tf.reshape(tf.io.decode_raw(data, tf.uint8), [-1, 3]), [[0, 0], [1, 0]])
        return tf.cast(tf.bitcast(words, tf.int32), tf.float32) * 2.0**-31

    readers = [
        *(lambda: plain(tf.uint8, 2.0**-7)() - 1, plain(tf.int16, 2.0**-15), three_bytes),
        *(plain(tf.int32, 2.0**-31), plain(tf.float32, 1.0), plain(tf.float64, 1.0)),
    ]
    return tf.switch_case(tf.where(is_float, 3 + width // 4, width - 1), readers)


def read(data: Tensor) -> tuple[Tensor, Tensor]:
    """Mono [samples] and their rate. A channel that opposes the first is inverted for the mix."""
    riff, wave = tf.strings.substr(data, 0, 4), tf.strings.substr(data + 12 * " ", 8, 4)
    with require(((riff == b"RIFF") | (riff == b"RF64")) & (wave == b"WAVE"), "not a WAV file"):
        data = tf.identity(data)
    form = tf.strings.substr(data, tf.cast(_find_chunk(data, b"fmt "), tf.int32), 26) + 26 * " "
    tag, channels, rate, frame_bytes, subtype = (
        tf.cast(_integer(form, at, size), tf.int32)
        for at, size in ((0, 2), (2, 2), (4, 4), (12, 2), (24, 2))
    )
    tag, width = tf.where(tag == _EXTENSIBLE, subtype, tag), frame_bytes // tf.maximum(channels, 1)
    known = (tag == 1) & (width >= 1) & (width <= 4) | (tag == _FLOAT) & (
        (width == 4) | (width == 8)
    )
    with require(known & (width * channels == frame_bytes), "a WAV file must hold PCM or floats"):
        start = _find_chunk(tf.identity(data), b"data")
    stated, held = _integer(data, start - 4, 4), tf.cast(tf.strings.length(data), tf.int64) - start
    size = tf.where((stated > 0) & (stated < UNKNOWN_BYTES), tf.minimum(stated, held), held)
    size = tf.cast(size, tf.int32) // frame_bytes * frame_bytes
    content = tf.strings.substr(data, tf.cast(start, tf.int32), size)
    samples = tf.reshape(_samples(content, tag == _FLOAT, width), [-1, channels])
    return tf.cond(channels == 1, lambda: samples[:, 0], lambda: _mixed(samples)), rate


def _mixed(samples: Tensor) -> Tensor:
    products = tf.matmul(samples, samples, transpose_a=True)
    powers = tf.linalg.diag_part(products)
    signs = tf.where(products[0] < -0.2 * (powers + powers[0]), -1.0, 1.0)
    return tf.linalg.matvec(samples, signs / tf.cast(tf.size(signs), tf.float32))


def _gcd(a: Tensor, b: Tensor) -> Tensor:
    return tf.while_loop(lambda a, b: b > 0, lambda a, b: (b, a % b), (a, b))[0]


def _filter(periods: Tensor) -> Tensor:
    """The low-pass filter at these distances from its centre."""
    steps = tf.range(_REACH * _FILTER_STEPS + 2, dtype=tf.float64) / _FILTER_STEPS
    taper = tf.math.bessel_i0(_BETA * tf.sqrt(tf.maximum(1 - (steps / _REACH) ** 2, 0)))
    angles = math.pi * _CUTOFF * tf.maximum(steps, 1e-9)
    table = _CUTOFF * tf.sin(angles) / angles * taper / taper[0]
    position = tf.minimum(tf.abs(periods), _REACH) * _FILTER_STEPS
    index = tf.cast(position, tf.int32)
    low, high = tf.gather(table, index), tf.gather(table, index + 1)
    return low + (position - tf.floor(position)) * (high - low)


def resample(samples: Tensor, rate: Tensor, new_rate: int) -> Tensor:
    """[samples] at `new_rate`, by a polyphase filter that is applied as matrix products."""
    same = rate == new_rate
    if tf.get_static_value(same):
        return samples
    return tf.cond(same, lambda: samples, lambda: _resampled(samples, rate, new_rate))


def _resampled(samples: Tensor, rate: Tensor, new_rate: int) -> Tensor:
    with require(
        (rate >= MIN_RATE) & (rate <= MAX_RATE), f"the rate must be {MIN_RATE} to {MAX_RATE} Hz"
    ):
        divisor = _gcd(tf.identity(rate), tf.constant(new_rate))
    scale = tf.cast(tf.minimum(rate, new_rate), tf.float64) / tf.cast(rate, tf.float64)
    reach = tf.cast(_REACH / scale, tf.int32) + 1
    # A block of `taken` samples gives `made`. The filter reaches at most one block to each side.
    repeats = reach // (rate // divisor) + 1
    taken, made = rate // divisor * repeats, new_rate // divisor * repeats
    small = tf.cast(taken, tf.int64) * tf.cast(made, tf.int64) < _LARGEST_FILTER // 3
    with require(small, f"this sample rate is too unusual; resample to {new_rate} Hz first"):
        times = tf.cast(tf.range(-reach, taken + reach), tf.float64)
    centres = tf.cast(tf.range(made), tf.float64) * (taken / made)
    weights = tf.cast(scale * _filter((times[:, None] - centres) * scale), tf.float32)
    length = tf.size(samples)
    padded = tf.pad(samples, [[taken, 2 * taken - length % taken]])
    blocks = tf.reshape(padded, [-1, taken])
    rows = tf.concat([blocks[:-2, taken - reach :], blocks[1:-1], blocks[2:, :reach]], axis=1)
    new_length = tf.cast(tf.cast(length, tf.float64) * (made / taken) + 0.5, tf.int32)
    return tf.reshape(rows @ weights, [-1])[:new_length]
