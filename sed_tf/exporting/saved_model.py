"""The engine again as TensorFlow ops, for a SavedModel that needs nothing else.

It shares its constants with `frontend`, `windows` and `decoding`, and tests hold it equal to them.
"""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from sed_tf.models.decoding import LEVELS, Rule
from sed_tf.models.model import Model
from sed_tf.models.windows import mirror

_FFT_FRAMES = 256
_BATCH_WINDOWS = 64
Outputs = dict[str, tf.Tensor]


def _in_batches(function: Callable, count: tf.Tensor, size: int, shape: Sequence[int]) -> tf.Tensor:
    """`function(first, stop)` over a range, joined, so that long audio needs little memory."""
    batches = (count + size - 1) // size
    results = tf.TensorArray(tf.float32, batches, infer_shape=False, element_shape=[None, *shape])

    def step(index: tf.Tensor, results: tf.TensorArray) -> tuple:
        first = index * size
        return index + 1, results.write(index, function(first, tf.minimum(first + size, count)))

    return tf.while_loop(lambda i, _: i < batches, step, (0, results), parallel_iterations=4)[
        1
    ].concat()


class Server(tf.Module):
    def __init__(self, model: Model, rules: Sequence[Rule]) -> None:
        super().__init__()
        network = model.network()
        # Only bare variables are tracked: the session loader cannot find those inside Keras's.
        self.weights = [variable.value for variable in network.variables]
        self._parts = lambda: (model, rules, network)

    def signatures(self) -> dict[str, Callable]:
        bands = self._parts()[0].front_end.mel_bands
        waveform = (
            tf.TensorSpec([None], tf.float32, "waveform"),
            tf.TensorSpec([], tf.int32, "sample_rate"),
        )
        log_mel = (tf.TensorSpec([None, bands], tf.float32, "log_mel"),)
        return {
            "serving_default": tf.function(self._from_waveform, waveform, autograph=False),
            "log_mel": tf.function(self._from_log_mel, log_mel, autograph=False),
        }

    def _from_waveform(self, waveform: tf.Tensor, sample_rate: tf.Tensor) -> Outputs:
        rate = self._parts()[0].front_end.sample_rate
        message = f"this model takes audio at {rate} Hz; resample it first"
        with tf.control_dependencies([tf.debugging.assert_equal(sample_rate, rate, message)]):
            waveform = tf.debugging.check_numerics(waveform, "the waveform must be finite")
        return self._outputs(self._log_mel(waveform), tf.cast(tf.size(waveform), tf.float64) / rate)

    def _from_log_mel(self, log_mel: tf.Tensor) -> Outputs:
        hop = self._parts()[0].front_end.hop_seconds
        return self._outputs(log_mel, tf.cast(tf.shape(log_mel)[0], tf.float64) * hop)

    def _log_mel(self, waveform: tf.Tensor) -> tf.Tensor:
        model = self._parts()[0]
        front_end, filterbank = model.front_end, model.filterbank()
        size, hop = front_end.frame_samples, front_end.hop_samples
        if front_end.peak_normalize:
            waveform = tf.math.divide_no_nan(waveform, tf.reduce_max(tf.abs(waveform)))
        padded = tf.pad(waveform, [[front_end.lead_samples, size]])

        def transform(first: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
            frames = tf.signal.frame(padded[first * hop : (stop - 1) * hop + size], size, hop)
            spectra = tf.signal.rfft(frames * front_end.window_weights(), [front_end.fft_samples])
            magnitudes = tf.sqrt(
                tf.square(tf.math.real(spectra)) + tf.square(tf.math.imag(spectra))
            )
            return tf.math.log(magnitudes @ filterbank + front_end.magnitude_floor)

        count = (tf.size(waveform) + hop - 1) // hop
        return _in_batches(transform, tf.maximum(count, 1), _FFT_FRAMES, [front_end.mel_bands])[
            :count
        ]

    def _probabilities(self, log_mel: tf.Tensor) -> tf.Tensor:
        """At least one frame, even for none."""
        model, _, network = self._parts()
        windows, classes = model.recipe.windows, len(model.classes)
        size, stride, overlap = windows.window_frames, windows.stride, windows.overlap_frames
        frames = tf.maximum(tf.shape(log_mel)[0], 1)
        log_mel = tf.pad(log_mel, [[0, 1], [0, 0]])

        def predict(first: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
            starts = stride * tf.range(first, stop)[:, None]
            index = starts + mirror(tf.range(size), tf.minimum(frames - starts, size))
            return network(tf.gather(log_mel, index), training=False)

        count = tf.maximum(-((overlap - frames) // stride), 1)
        outputs = _in_batches(predict, count, _BATCH_WINDOWS, [size, classes])
        before = tf.concat([outputs[:1, :overlap], outputs[:-1, stride:]], 0)
        faded = before + windows.fade_in() * (outputs[:, :overlap] - before)
        heads = tf.reshape(tf.concat([faded, outputs[:, overlap:stride]], 1), [-1, classes])
        return tf.concat([heads, outputs[-1, stride:]], 0)[:frames]

    def _outputs(self, log_mel: tf.Tensor, duration: tf.Tensor) -> Outputs:
        model, rules, _ = self._parts()
        hop, frames = model.front_end.hop_seconds, tf.shape(log_mel)[0]
        probabilities = self._probabilities(log_mel)
        start, stop, column, confidence = _decode(probabilities, frames, rules)
        return {
            "probabilities": probabilities[:frames],
            "class_names": tf.constant(model.classes),
            "hop_seconds": tf.constant(hop, tf.float64),
            "event_onsets": tf.cast(start, tf.float64) * hop,
            "event_offsets": tf.minimum(tf.cast(stop, tf.float64) * hop, duration),
            "event_labels": tf.gather(model.classes, column),
            "event_confidences": confidence,
        }


def _decode(probabilities: tf.Tensor, frames: tf.Tensor, rules: Sequence[Rule]) -> list[tf.Tensor]:
    """Starts, stops, columns and confidences, in order of onset."""
    level, width, gap, shortest, median = (
        np.array([getattr(rule, name) for rule in rules], np.int64)
        for name in ("level", "smooth_frames", "min_gap_frames", "min_event_frames", "median")
    )
    levels = tf.cast(tf.transpose(probabilities) * LEVELS, tf.int64)  # [classes, frames]
    margin, length = int(width.max()) // 2, tf.shape(levels, tf.int64)[1]
    votes = tf.where(median[:, None] > 0, 2 * tf.cast(levels >= level[:, None], tf.int64), levels)
    padded = tf.gather(
        votes, tf.clip_by_value(tf.range(-margin, length + margin + 1), 0, length - 1), axis=1
    )
    totals = tf.cumsum(padded, axis=1, exclusive=True)
    first = (margin - width // 2)[:, None] + tf.range(length)
    sums = tf.gather(totals, first + width[:, None], batch_dims=1) - tf.gather(
        totals, first, batch_dims=1
    )
    active = (sums >= (np.where(median, 1, level) * width)[:, None]) & (frames > 0)
    column, frame = tf.unstack(tf.where(active), 2, axis=1)
    # A frame that is on opens an event if its class was off for long enough before it.
    skipped = frame - tf.concat([[-1], frame], 0)[:-1] - 1
    opens = (column != tf.concat([[-1], column], 0)[:-1]) | (skipped >= tf.gather(gap, column))
    event = tf.cumsum(tf.cast(opens, tf.int64)) - 1
    confidence = tf.math.segment_mean(tf.cast(levels[active], tf.float64), event) / LEVELS
    start, stop, column = frame[opens], tf.math.segment_max(frame, event) + 1, column[opens]
    kept = tf.where(stop - start >= tf.gather(shortest, column))[:, 0]
    kept = tf.gather(kept, tf.argsort(tf.gather(start * (length + 1) + stop, kept), stable=True))
    return [
        tf.gather(part, kept) for part in (start, stop, column, tf.cast(confidence, tf.float32))
    ]
