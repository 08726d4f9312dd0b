"""The one inference engine: samples to frames to probabilities to events, a block at a time."""

import functools
import logging
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sed_tf import audio as audio_files
from sed_tf import storage
from sed_tf.audio.frontend import LogMel, LogMelStream, audible
from sed_tf.errors import SedError
from sed_tf.events import Event
from sed_tf.inference import onnx_network
from sed_tf.models.decoding import DecodeStream, Overrides, Run, decode, delay_frames
from sed_tf.models.model import Model
from sed_tf.models.windows import Predict, WindowStream, predict_blocks
from sed_tf.parallel.workers import cores

log = logging.getLogger(__name__)
Audio = str | Path | np.ndarray
ENGINES = ("onnx", "keras")
_BATCH_FRAMES = {"onnx": 2048, "keras": 32768}


def _channels(samples: np.ndarray) -> int:
    if samples.ndim not in (1, 2) or not (
        samples.dtype.kind == "f" or samples.dtype.name in ("uint8", "int16", "int32")
    ):
        raise SedError(
            f"the array is {samples.dtype} {list(samples.shape)}; "
            "give floats, int16 or int32, as [samples] or [samples, channels]"
        )
    return (
        min(size for size in samples.shape if size)
        if samples.ndim == 2 and any(samples.shape)
        else 1
    )


def _source(
    audio: Audio, rate: int | None
) -> tuple[object, int, Callable[[], Iterable[np.ndarray]]]:
    """A name for messages, the sample rate, and a function that reads mono blocks."""
    if not isinstance(audio, np.ndarray | list):
        path = storage.as_path(audio)
        info = audio_files.probe(path)
        audio_files.note_truncated(path, info)
        return path, info.sample_rate, lambda: audio_files.read_blocks(path, info)
    if rate is None:
        raise SedError("an array has no sample rate of its own; give sample_rate")
    samples, size = np.asarray(audio), audio_files.BLOCK_SAMPLES
    audio_files.check_shape("the array", rate, channels := _channels(samples))
    if samples.ndim == 2 and samples.shape[1] != channels:
        samples = samples.T  # librosa and PyTorch put the channels first.
    starts = range(0, len(samples), size)
    return "the array", rate, lambda: (audio_files.to_mono(samples[i : i + size]) for i in starts)


def gpu_present() -> bool:
    """Whether Keras would run on a GPU. Without NVIDIA's driver, TensorFlow is not imported."""
    if not shutil.which("nvidia-smi"):
        return False
    from sed_tf.networks import backend

    return backend.devices().gpu


class Detector:
    """A model that is ready to detect. Threads may share one.

    The `onnx` engine starts at once on a CPU; `keras` uses a GPU if there is one.
    """

    def __init__(
        self,
        model: Model,
        overrides: Overrides = Overrides(),
        engine: str = "onnx",
        allow_low_rate: bool = False,
        threads: int | None = None,
    ) -> None:
        if engine not in ENGINES:
            raise SedError(f"no engine is named {engine!r}; choose from {', '.join(ENGINES)}")
        self.model, self.classes = model, model.classes
        self.hop_seconds = model.front_end.hop_seconds
        self.rules = overrides.apply(model.rules, model.classes, self.hop_seconds)
        self.log_mel = LogMel(model.front_end, model.filterbank())
        self._engine, self._allow_low_rate, self._threads = engine, allow_low_rate, threads
        self._graph = model.graph()  # Workers on a cluster may not reach the folder.
        self._noted_rates: set[int] = set()
        if engine == "keras":
            self.predict  # noqa: B018 - Threads must not build Keras networks at the same time.

    @classmethod
    def load(
        cls,
        folder: str | Path,
        overrides: Overrides = Overrides(),
        engine: str = "onnx",
        allow_low_rate: bool = False,
    ) -> "Detector":
        return cls(Model.load(folder), overrides, engine, allow_low_rate)

    @functools.cached_property
    def predict(self) -> Predict:
        if self._engine == "onnx":
            return onnx_network.predictor(self._graph, self._threads or cores())
        from sed_tf.networks import backend

        return backend.predictor(self.model.network(cudnn=True))

    def detect(self, audio: Audio, sample_rate: int | None = None) -> list[Event]:
        """The events in a file, or in an array with its sample rate, in order of onset."""
        blocks, duration = self.run(audio, sample_rate)
        return self.events(blocks, duration)

    def probabilities(self, audio: Audio, sample_rate: int | None = None) -> np.ndarray:
        """[frames, classes]. Frame `i` covers the `hop_seconds` from `i * hop_seconds`."""
        empty = np.zeros((0, len(self.classes)), np.float32)
        return np.concatenate([empty, *self.run(audio, sample_rate)[0]])

    def stream(self, sample_rate: int, channels: int = 1) -> "Stream":
        """Start on live audio."""
        return Stream(self, sample_rate, channels)

    def run(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        counter: audio_files.Counter | None = None,
    ) -> tuple[Iterator[np.ndarray], Callable[[], float]]:
        """Blocks of probabilities, and a function that gives the duration once they are used up."""
        where, rate, read = _source(audio, sample_rate)
        self.check_rate(where, rate)
        counter = counter or audio_files.Counter()
        frames = self.log_mel.frames(read, rate, where, counter)
        return self.from_frames(self._noting_quiet(frames, where)), lambda: counter.samples / rate

    def _noting_quiet(self, blocks: Iterable[np.ndarray], where: object) -> Iterator[np.ndarray]:
        loudest = silence = audible(self.model.front_end.silence)
        for block in blocks:
            if loudest <= self.model.min_level:
                loudest = float(block.max(initial=loudest))
            yield block
        if silence + 1e-3 < loudest <= self.model.min_level:
            log.warning("warning: %s is far quieter than any sound that the model knows", where)

    def from_frames(self, frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Blocks of probabilities for a recording's blocks of log-mels."""
        windows = self.model.recipe.windows
        batch = max(_BATCH_FRAMES[self._engine] // windows.window_frames, 1)
        return predict_blocks(self.predict, windows, frames, batch)

    def events(self, blocks: Iterable[np.ndarray], duration: Callable[[], float]) -> list[Event]:
        runs = decode(blocks, self.rules)
        end = duration()
        return [self.event(run, end) for run in runs]

    def event(self, run: Run, duration: float) -> Event:
        """A run in seconds, rounded as the tables write it."""
        offset = duration if run.stop is None else min(run.stop * self.hop_seconds, duration)
        onset = round(run.start * self.hop_seconds, 6)
        return Event(onset, round(offset, 6), self.classes[run.column], round(run.confidence, 3))

    def check_live(self) -> None:
        if self.model.front_end.peak_normalize:
            raise SedError(
                f"{self.model.folder}: normalises by the peak of the whole recording, so it cannot "
                "listen live; use sed-tf detect, or a model of the default preset"
            )

    def check_rate(self, where: object, rate: int) -> None:
        if (lack := self.model.lack(rate)) and not self._allow_low_rate:
            raise SedError(f"{where}: {lack}, or detect with --allow_low_rate")
        front_end = self.model.front_end
        bands = front_end.bands_within(rate)
        if bands < front_end.mel_bands and rate not in self._noted_rates:
            self._noted_rates.add(rate)
            log.info(
                "Audio at %d Hz lacks the model's top %d bands.", rate, front_end.mel_bands - bands
            )
            if lost := [name for name, needed in self.model.class_bands.items() if needed > bands]:
                log.warning("warning: at that rate the model will mostly miss %s", ", ".join(lost))


class Notice(NamedTuple):
    """`kind` is "start" or "end". At its start, an event's offset is the time heard so far."""

    kind: str
    event: Event


class Stream:
    """Live detection. The events that end are those that `detect` finds in the same audio."""

    def __init__(self, detector: Detector, sample_rate: int, channels: int) -> None:
        model = detector.model
        detector.check_live()
        audio_files.check_shape("the stream", sample_rate, channels)
        detector.check_rate("the stream", sample_rate)
        self._detector, self._rate, self._samples, self._closed = detector, sample_rate, 0, False
        self._frames = LogMelStream(detector.log_mel, sample_rate, "the stream")
        self._windows = WindowStream(detector.predict, model.recipe.windows)
        self._decoder = DecodeStream(detector.rules, announce=True)
        self._channels = channels
        lag = delay_frames(detector.rules)
        self.delay_seconds = (model.recipe.windows.window_frames + lag + 1) * detector.hop_seconds

    def push(self, samples: np.ndarray) -> list[Notice]:
        """Take more samples, and return the starts and ends that are now certain.

        Samples are mono, or [samples, channels] with the channels that the stream was given.
        """
        _channels(samples := np.asarray(samples))
        if (*samples.shape, 1)[1] != self._channels:
            raise SedError(
                f"a chunk of {list(samples.shape)} is not [samples, {self._channels}]; "
                "transpose it, or give Detector.stream its channels"
            )
        return self._advance(audio_files.to_mono(samples), last=False)

    def close(self) -> list[Notice]:
        """End the audio, and with it any events that are still on."""
        return [] if self._closed else self._advance(np.zeros(0, np.float32), last=True)

    def _advance(self, samples: np.ndarray, last: bool) -> list[Notice]:
        if self._closed:
            raise SedError("the stream is closed; start another with Detector.stream")
        self._samples, self._closed = self._samples + len(samples), last
        blocks = list(self._windows.push(self._frames.push(samples, last), last))
        if not blocks and not last:
            return []
        empty = np.zeros((0, len(self._detector.classes)), np.float32)
        runs = self._decoder.push(np.concatenate([empty, *blocks]), last)
        runs.sort(key=lambda run: run.start if run.stop is None else run.stop)
        return [
            Notice(
                "end" if run.stop else "start",
                self._detector.event(run, self._samples / self._rate),
            )
            for run in runs
        ]
