"""The engine: samples in, events out, a chunk at a time. A file is a stream that ends."""

import logging
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sed_tf import audio
from sed_tf.audio.frontend import Floats
from sed_tf.errors import AudioError
from sed_tf.events import Event
from sed_tf.inference.probabilities import OnBlock, ProbabilityStream
from sed_tf.inference.sources import as_samples
from sed_tf.models.decoding import DecodeStream, Run, delay_frames

if TYPE_CHECKING:
    from sed_tf.inference.detector import Detector

log = logging.getLogger(__name__)
_LARGEST_SAMPLE = np.float32(1e15)  # Larger ones may overflow a spectrum.


class Notice(NamedTuple):
    """An event's start or end. At its start, the event's offset is the time heard so far."""

    kind: Literal["start", "end"]
    event: Event


class EventStream:
    """Turns one recording's probabilities into events. Only a `live` one announces starts."""

    def __init__(self, detector: "Detector", live: bool, on_block: OnBlock = None) -> None:
        self._detector, self._on_block = detector, on_block
        self._decoder = DecodeStream(detector.rules, live)
        self.frames = 0

    def push(self, probabilities: Floats, duration: float, last: bool = False) -> list[Notice]:
        """Take [frames, classes] and the seconds heard so far; return notices in order of time."""
        self.frames += len(probabilities)
        if self._on_block and len(probabilities):
            self._on_block(probabilities)
        runs = self._decoder.push(probabilities, last)
        runs.sort(key=lambda run: run.start if run.stop is None else run.stop)
        return [self._notice(run, duration) for run in runs]

    def _notice(self, run: Run, duration: float) -> Notice:
        """Times and confidences are rounded as the tables write them."""
        hop = self._detector.hop_seconds
        offset = duration if run.stop is None else min(run.stop * hop, duration)
        label = self._detector.classes[run.column]
        event = Event(round(run.start * hop, 6), round(offset, 6), label, round(run.confidence, 3))
        return Notice("start" if run.stop is None else "end", event)


class Stream:
    """Detection in one recording as it arrives. The events do not depend on the chunks' sizes.

    `delay_seconds` is the longest that a live stream takes to tell of a start or an end.
    """

    def __init__(
        self,
        detector: "Detector",
        sample_rate: int,
        channels: int = 1,
        *,
        channel: int | None = None,
        name: str = "the stream",
        live: bool = True,
        on_log_mel: OnBlock = None,
        on_probabilities: OnBlock = None,
    ) -> None:
        audio.check_shape(name, sample_rate, channels)
        audio.check_channel(name, channel, channels)
        self._sample_rate, self._channels = sample_rate, channels
        self._mixer = audio.Mixer(sample_rate, channels, channel)
        self._probabilities = ProbabilityStream(detector, sample_rate, name, live, on_log_mel)
        self._events = EventStream(detector, live, on_probabilities)
        self._name, self._live = name, live
        self._samples, self._closed, self._warned = 0, False, False
        delay = self._probabilities.delay_frames + delay_frames(detector.rules)
        self.delay_seconds = delay * detector.hop_seconds + self._mixer.delay_samples / sample_rate

    @property
    def seconds(self) -> float:
        """The length of the audio so far."""
        return self._samples / self._sample_rate

    @property
    def frames(self) -> int:
        """How many frames have their probabilities."""
        return self._events.frames

    def push(self, samples: ArrayLike) -> list[Notice]:
        """Take more samples, and return the starts and ends that are now certain.

        Samples are mono, or [samples, channels] with the channels that the stream was given.
        """
        chunk = as_samples(samples)
        if (*chunk.shape, 1)[1] != self._channels:
            raise AudioError(
                f"a chunk of {list(chunk.shape)} is not [samples, {self._channels}]; "
                "transpose it, or give Detector.stream its channels"
            )
        if self._live and chunk.dtype.kind == "f":
            chunk = self._repaired(chunk)
        return self._advance(chunk, last=False)

    def _repaired(self, chunk: Floats) -> Floats:
        """A file can be repaired and run again; live audio has to go on."""
        sound = np.abs(chunk) < _LARGEST_SAMPLE
        if sound.all():
            return chunk
        if not self._warned:
            self._warned = True
            log.warning(
                "warning: %s has NaN or infinite samples from %.1f s; taking them as silence",
                *(self._name, self.seconds),
            )
        return np.where(sound, chunk, 0)

    def close(self) -> list[Notice]:
        """End the audio, and with it any events that are still on."""
        return [] if self._closed else self._advance(np.zeros(0, np.float32), last=True)

    def _advance(self, samples: NDArray[Any], last: bool) -> list[Notice]:
        if self._closed:
            raise AudioError("the stream is closed; start another with Detector.stream")
        self._samples, self._closed = self._samples + len(samples), last
        probabilities = self._probabilities.push(self._mixer.push(samples, last), last)
        return self._events.push(probabilities, self.seconds, last)
