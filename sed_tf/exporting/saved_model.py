"""A SavedModel for TensorFlow Serving: audio in and events out, with nothing but TensorFlow."""

import io
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import tensorflow as tf

from sed_tf.audio.frontend import USABLE_SHARE
from sed_tf.exporting import conversion, vector
from sed_tf.exporting.graph import decoding, front_end, fusing, wav, windows, yamnet
from sed_tf.exporting.graph.batches import in_batches
from sed_tf.exporting.graph.front_end import Tensor
from sed_tf.inference.detector import Detector

_FFT_SAMPLES, _BATCH_FRAMES = 1 << 20, 8192
_EVENT_TYPES = {
    "event_onsets": tf.float64,
    "event_offsets": tf.float64,
    "event_labels": tf.string,
    "event_confidences": tf.float32,
}
Outputs = dict[str, Tensor]


class _Graph:
    """The signatures' work."""

    def __init__(self, detector: Detector) -> None:
        self._detector, self._front_end = detector, detector.model.front_end
        self._network = detector.model.network()
        # Only bare variables are tracked: the session loader cannot find those inside Keras's.
        self.variables = [variable.value for variable in self._network.variables]

    def signatures(self) -> dict[str, Any]:
        def traced(function: Callable[..., Outputs], **inputs: tuple[Any, Any]) -> Any:
            specs = [tf.TensorSpec(shape, dtype, name) for name, (shape, dtype) in inputs.items()]
            return tf.function(function, specs, autograph=False)

        signatures = {
            "serving_default": traced(
                self._from_waveform, waveform=([None], tf.float32), sample_rate=([], tf.int32)
            ),
            "wav": traced(self._from_files, wav=([None], tf.string)),
        }
        if not self._detector.fusion:  # An encoder needs the samples.
            shape = [None, self._front_end.mel_bands]
            signatures["log_mel"] = traced(self._from_log_mel, log_mel=(shape, tf.float32))
        return signatures

    def _from_waveform(self, waveform: Tensor, sample_rate: Tensor) -> Outputs:
        rate = self._front_end.sample_rate
        message = f"this model takes audio at {rate} Hz; resample it, or use the wav signature"
        with wav.require(sample_rate == rate, message):
            waveform = tf.identity(waveform)
        probabilities = self._from_samples(waveform, tf.constant(rate))
        return self._outputs(probabilities, tf.size(waveform) / rate)

    def _from_log_mel(self, log_mel: Tensor) -> Outputs:
        frames = tf.shape(log_mel)[0]
        probabilities = self._probabilities(tf.pad(log_mel, [[0, 1], [0, 0]]), frames)
        return self._outputs(
            probabilities, tf.cast(frames, tf.float64) * self._front_end.hop_seconds
        )

    def _from_files(self, wav: Tensor) -> Outputs:
        ragged = {key: tf.RaggedTensorSpec([None], kind, 0) for key, kind in _EVENT_TYPES.items()}
        events, seconds = tf.map_fn(self._from_file, wav, fn_output_signature=(ragged, tf.float64))
        counts = events["event_onsets"].row_lengths()
        padded = {key: rows.to_tensor() for key, rows in events.items()}
        return padded | {"event_counts": counts, "durations": seconds}

    def _from_file(self, data: Tensor) -> tuple[Outputs, Tensor]:
        samples, rate = wav.read(data)
        lowest = self._front_end.rate_for(self._detector.model.min_bands)
        with wav.require(rate >= lowest, f"this model needs audio at {lowest} Hz or more"):
            seconds = tf.size(samples) / tf.identity(rate)
        probabilities = self._from_samples(samples, rate)
        return self._events(probabilities, seconds), seconds

    def _from_samples(self, samples: Tensor, rate: Tensor) -> Tensor:
        """Probabilities [frames, classes] for [samples] at any rate."""
        detector, samples = self._detector, front_end.normalized(self._front_end, samples)
        log_mels, frames = self._log_mels(samples, rate)
        if not detector.fusion:
            return self._probabilities(log_mels, frames)
        heard = {e.encoder: yamnet.embeddings(e, samples, rate) for e in detector.embedders}
        alone = self._probabilities(log_mels, tf.maximum(frames, 1))
        return fusing.fuse(detector.fusion, alone, heard, detector.hop_seconds)[:frames]

    def _log_mels(self, samples: Tensor, rate: Tensor) -> tuple[Tensor, Tensor]:
        """[frames, bands] with at least one row, and the true number of frames."""
        settings, own = self._front_end, self._front_end.sample_rate
        waveform = wav.resample(samples, rate, own)

        def transform(first: Tensor, stop: Tensor) -> Tensor:
            stretch = front_end.stretch(settings, waveform, first, stop)
            return front_end.log_mels(self._detector.log_mel, stretch, portable=False)

        frames = front_end.frame_count(settings, waveform)
        step = max(_FFT_SAMPLES // settings.fft_samples, 1)
        log_mels = in_batches(transform, tf.maximum(frames, 1), step, [settings.mel_bands])
        log_mels = tf.debugging.check_numerics(log_mels, "the samples must be finite")
        usable = USABLE_SHARE * tf.cast(rate, tf.float64)
        held = (rate >= own) | (usable >= settings.band_edges_hz()[1:-1])
        return tf.where(held, log_mels, settings.silence), frames

    def _probabilities(self, log_mels: Tensor, frames: Tensor) -> Tensor:
        """`log_mels` must have a row, even if `frames` is 0."""
        grid, conditioning = self._detector.model.recipe.windows, self._detector.conditioning

        def predict(first: Tensor, stop: Tensor) -> Tensor:
            cut = windows.cut(grid, log_mels, frames, first, stop)
            return self._network(windows.conditioned(conditioning, cut), training=False)

        shape = grid.window_frames, len(self._detector.classes)
        batch = max(_BATCH_FRAMES // grid.window_frames, 1)
        return windows.blend(
            grid, in_batches(predict, windows.count(grid, frames), batch, shape), frames
        )

    def _events(self, probabilities: Tensor, duration: Tensor) -> Outputs:
        runs, hop = (
            decoding.decode(probabilities, self._detector.rules),
            self._front_end.hop_seconds,
        )
        return {
            "event_onsets": tf.cast(runs.start, tf.float64) * hop,
            "event_offsets": tf.minimum(tf.cast(runs.stop, tf.float64) * hop, duration),
            "event_labels": tf.gather(self._detector.classes, runs.column),
            "event_confidences": runs.confidence,
        }

    def _outputs(self, probabilities: Tensor, duration: Tensor) -> Outputs:
        return self._events(probabilities, duration) | {
            "probabilities": probabilities,
            "class_names": tf.constant(self._detector.classes),
            "hop_seconds": tf.constant(self._front_end.hop_seconds, tf.float64),
        }


def _check(folder: Path, detector: Detector) -> None:
    signatures, rate = (
        tf.saved_model.load(str(folder)).signatures,
        detector.model.front_end.sample_rate,
    )
    waveform, expected = vector.make(detector)
    served = signatures["serving_default"](waveform=waveform, sample_rate=rate)
    conversion.check_same("the SavedModel", served["probabilities"].numpy(), expected)
    soundfile.write(file := io.BytesIO(), waveform, rate, "FLOAT", format="WAV")
    onsets = signatures["wav"](wav=tf.constant([file.getvalue()]))["event_onsets"].numpy()[0]
    events = detector.decode(served["probabilities"].numpy())
    conversion.check_same("the SavedModel", onsets, np.array([event.onset for event in events]))


def write(detector: Detector, out: Path) -> Path:
    """Write the next numbered version into a folder, and return that version's own folder."""
    # TensorFlow Serving watches for numbered folders, so one must be whole when it appears.
    staging = out / ".staging"
    shutil.rmtree(staging, ignore_errors=True)
    with tf.device("CPU"):
        graph, root = _Graph(detector), tf.Module()
        root.weights = graph.variables
        tf.saved_model.save(root, str(staging), graph.signatures())
        _check(staging, detector)
    versions = (int(path.name) for path in out.iterdir() if path.name.isdecimal())
    return staging.rename(out / str(max(versions, default=0) + 1))
