"""`Detector`: a model that is ready to find events in files, arrays and live audio."""

import functools
import importlib.util
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sed_tf import audio as audio_files
from sed_tf.audio.frontend import Floats, LogMel
from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import Recording
from sed_tf.errors import SettingError
from sed_tf.events import Event
from sed_tf.inference import onnx_network
from sed_tf.inference.probabilities import OnBlock, stored_probabilities
from sed_tf.inference.sources import Audio, open_source
from sed_tf.inference.stream import EventStream, Notice, Stream
from sed_tf.inference.suitability import BandCheck
from sed_tf.models.conditioning import Conditioning
from sed_tf.models.decoding import Overrides
from sed_tf.models.model import Model
from sed_tf.models.windows import Predict
from sed_tf.parallel.workers import cores

ENGINES = ("onnx", "keras")
_BATCH_FRAMES = {"onnx": 2048, "keras": 32768}


class Analysis(NamedTuple):
    """What was found in one recording: its events in order of onset, and its true length."""

    events: list[Event]
    duration: float
    frames: int
    sample_rate: int


def gpu_present() -> bool:
    """Whether Keras would run on a GPU. Without NVIDIA's driver, TensorFlow is not imported."""
    if not shutil.which("nvidia-smi") or not importlib.util.find_spec("tensorflow"):
        return False
    from sed_tf.networks import backend

    return backend.devices().gpu


class Detector:
    """A model that is ready to detect. Threads may share one.

    Args:
        model: A `Model`, or its folder.
        overrides: Changes to the model's decoding rules.
        engine: `onnx` starts at once on a CPU; `keras` uses a GPU if there is one.
        allow_low_rate: Accept audio that lacks a band which the model relies on.
        threads: Threads that ONNX Runtime uses for each recording, if not one a core.
    """

    def __init__(
        self,
        model: Model | str | Path,
        overrides: Overrides = Overrides(),
        engine: str = "onnx",
        allow_low_rate: bool = False,
        threads: int | None = None,
    ) -> None:
        if engine not in ENGINES:
            raise SettingError(f"no engine is named {engine!r}; choose from {', '.join(ENGINES)}")
        self.model = model = model if isinstance(model, Model) else Model.load(model)
        self.classes, self.hop_seconds = model.classes, model.front_end.hop_seconds
        self.rules = overrides.apply(model.rules, model.classes, self.hop_seconds)
        self.log_mel = LogMel(model.front_end, model.filterbank())
        self.batch_frames = _BATCH_FRAMES[engine]
        self.conditioning = Conditioning(self.log_mel, model.band_means, model.min_level)
        self.band_check = BandCheck(model, self.conditioning, allow_low_rate)
        self._engine, self._threads = engine, threads
        self._graph = model.graph()  # Workers on a cluster may not reach the folder.
        self.fusion, self.embedders = model.fusion(), model.embedders(threads or cores())
        if engine == "keras":
            self.network  # noqa: B018 - Threads must not build Keras networks at the same time.

    @classmethod
    def load(
        cls,
        folder: Model | str | Path,
        overrides: Overrides = Overrides(),
        engine: str = "onnx",
        allow_low_rate: bool = False,
    ) -> "Detector":
        """The detector for a model's folder."""
        return cls(folder, overrides, engine, allow_low_rate)

    @functools.cached_property
    def network(self) -> Predict:
        """The network: log-mels [windows, frames, bands] to [windows, frames, classes]."""
        if self._engine == "onnx":
            return onnx_network.predictor(self._graph, self._threads or cores())
        from sed_tf.networks import backend

        return backend.predictor(self.model.network(cudnn=True))

    def predict(self, windows: Floats) -> Floats:
        """As `network`, after the windows' bands and level are conditioned."""
        return self.network(self.conditioning(windows))

    def detect(
        self, audio: Audio, sample_rate: int | None = None, channel: int | None = None
    ) -> list[Event]:
        """The events in one recording, in order of onset.

        Args:
            audio: A path or URL, a file's bytes, a binary file object, or an array of floats, int16
                or int32 as [samples] or [samples, channels].
            sample_rate: The array's rate in hertz.
            channel: The one channel to use, counted from 1. By default all are mixed.
        """
        return self.analyze(audio, sample_rate, channel).events

    def probabilities(
        self, audio: Audio, sample_rate: int | None = None, channel: int | None = None
    ) -> Floats:
        """[frames, classes]. Frame `i` covers the `hop_seconds` from `i * hop_seconds`."""
        blocks = [np.zeros((0, len(self.classes)), np.float32)]
        self.analyze(audio, sample_rate, channel, on_probabilities=blocks.append)
        return np.concatenate(blocks)

    def stream(self, sample_rate: int, channels: int = 1, channel: int | None = None) -> Stream:
        """Start on live audio. The events that end are those that `detect` would find."""
        self.check_live()
        return Stream(self, sample_rate, channels, channel=channel)

    def analyze(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        channel: int | None = None,
        *,
        on_samples: OnBlock = None,
        on_log_mel: OnBlock = None,
        on_probabilities: OnBlock = None,
    ) -> Analysis:
        """As `detect`, with the recording's length, and with a view of each stage.

        The callbacks get each block in order: mono [samples] at the recording's own rate, log-mels
        [frames, bands] before they are conditioned, and probabilities [frames, classes].
        """
        source = open_source(audio, sample_rate, channel)
        stream = Stream(
            self,
            source.sample_rate,
            name=source.name,
            live=False,
            on_log_mel=on_log_mel,
            on_probabilities=on_probabilities,
        )
        peak = audio_files.peak(source.blocks()) if self.model.front_end.peak_normalize else 0
        notices: list[Notice] = []
        for block in source.blocks():
            if on_samples:
                on_samples(block)
            notices += stream.push(block / np.float32(peak) if peak else block)
        events = self._by_onset(notices + stream.close())
        return Analysis(events, stream.seconds, stream.frames, source.sample_rate)

    def analyze_stored(
        self, features: Features, recording: Recording, *, on_probabilities: OnBlock = None
    ) -> Analysis:
        """As `analyze`, for a recording whose features are stored."""
        stream = EventStream(self, False, on_probabilities)
        events = self._decode(
            stream, stored_probabilities(self, features, recording), recording.duration
        )
        return Analysis(events, recording.duration, stream.frames, features.front_end.sample_rate)

    def decode(self, probabilities: Floats, duration: float | None = None) -> list[Event]:
        """The events in probabilities [frames, classes], cut off at `duration` seconds."""
        seconds = len(probabilities) * self.hop_seconds if duration is None else duration
        return self._decode(EventStream(self, live=False), [probabilities], seconds)

    def _decode(self, stream: EventStream, blocks: Iterable[Floats], seconds: float) -> list[Event]:
        notices = [notice for block in blocks for notice in stream.push(block, seconds)]
        nothing = np.zeros((0, len(self.classes)), np.float32)
        return self._by_onset(notices + stream.push(nothing, seconds, last=True))

    def _by_onset(self, notices: list[Notice]) -> list[Event]:
        column = {name: index for index, name in enumerate(self.classes)}
        events = (notice.event for notice in notices)
        return sorted(events, key=lambda event: (event.onset, event.offset, column[event.label]))

    def check_live(self) -> None:
        """Refuse a model that needs the whole recording before it can start."""
        if self.model.front_end.peak_normalize:
            raise SettingError(
                f"{self.model.folder}: normalises by the peak of the whole recording, so it cannot "
                "listen live; use sed-tf detect, or a model of the default preset"
            )
