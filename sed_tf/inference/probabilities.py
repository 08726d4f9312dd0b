"""The first half of the engine: a recording's samples to its frames' probabilities."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from sed_tf.audio.frontend import Floats, LogMelStream
from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import Recording
from sed_tf.encoders.embedding import EmbeddingStream
from sed_tf.inference.fusing import FusionStream, fuse_stored
from sed_tf.inference.suitability import Monitor
from sed_tf.models.windows import Predict, WindowStream

if TYPE_CHECKING:
    from sed_tf.inference.detector import Detector

OnBlock = Callable[[Floats], object] | None
_LIVE_WINDOWS_JUDGED = 8


def _window_stream(detector: "Detector", predict: Predict, live: bool) -> WindowStream:
    windows = detector.model.recipe.windows
    batch = 1 if live else max(detector.batch_frames // windows.window_frames, 1)
    return WindowStream(predict, windows, len(detector.classes), batch)


class ProbabilityStream:
    """Computes one recording's probabilities as its samples arrive.

    A `live` stream answers as soon as it can; any other waits for a batch of windows. The
    probabilities of a frame come at most `delay_frames` after it in a live stream.
    """

    def __init__(
        self, detector: "Detector", sample_rate: int, name: str, live: bool, on_log_mel: OnBlock
    ) -> None:
        self._on_log_mel = on_log_mel
        detector.band_check.by_rate(name, sample_rate)
        bands = detector.model.front_end.bands_within(sample_rate)
        self._monitor = monitor = Monitor(detector.conditioning, detector.band_check, name, bands)
        self._log_mels, self._live = LogMelStream(detector.log_mel, sample_rate, name), live
        self._windows = _window_stream(
            detector, lambda windows: detector.network(monitor.condition(windows)), live
        )
        self.delay_frames = detector.model.recipe.windows.window_frames + 1
        self._embeddings = {e.encoder: EmbeddingStream(e, sample_rate) for e in detector.embedders}
        self._fusion = detector.fusion and FusionStream(detector.fusion, detector.hop_seconds)
        if self._fusion:
            self.delay_frames = self._fusion.delay_frames(self.delay_frames)

    def push(self, samples: Floats, last: bool = False) -> Floats:
        """Take mono [samples], and return the probabilities [frames, classes] that are final."""
        log_mels = self._log_mels.push(samples, last)
        if self._on_log_mel and len(log_mels):
            self._on_log_mel(log_mels)
        probabilities = self._windows.push(log_mels, last)
        if last or self._live and self._monitor.windows >= _LIVE_WINDOWS_JUDGED:
            self._monitor.report()
        if not self._fusion:
            return probabilities
        embeddings = {key: stream.push(samples, last) for key, stream in self._embeddings.items()}
        return self._fusion.push(probabilities, embeddings, last)


def stored_probabilities(
    detector: "Detector", features: Features, recording: Recording
) -> Iterator[Floats]:
    """Blocks of probabilities [frames, classes] for a recording whose features are stored."""
    blocks = _stored_network_outputs(detector, features, recording)
    return fuse_stored(detector.fusion, features, recording, blocks) if detector.fusion else blocks


def _stored_network_outputs(
    detector: "Detector", features: Features, recording: Recording
) -> Iterator[Floats]:
    windows = _window_stream(detector, detector.predict, live=False)
    for log_mels in features.blocks(recording):
        yield windows.push(log_mels)
    yield windows.push(np.zeros((0, detector.model.front_end.mel_bands), np.float32), last=True)
