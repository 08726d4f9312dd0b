"""Listening to an input that may run for months: clock times, dead inputs and a clean stop."""

import collections
import contextlib
import dataclasses
import datetime
import logging
import queue
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from sed_tf.audio import ChannelOptions
from sed_tf.audio.pcm import Chunk
from sed_tf.errors import SedError, SettingError
from sed_tf.inference.detector import Detector
from sed_tf.inference.stream import Notice, Stream
from sed_tf.settings import setting

log = logging.getLogger(__name__)
Line = dict[str, Any]
_POLL_SECONDS, _QUEUED_CHUNKS = 0.1, 64
_CLOCK_TOLERANCE_SECONDS, _FASTEST_DRIFT = 0.5, 1e-3
_CLOCK_STEPS_KEPT = 1000


@dataclasses.dataclass(frozen=True)
class ListenOptions(ChannelOptions):
    """What each line says, besides its event."""

    source: str | None = setting(None, "A name for the input, which each line then gives.")
    clock: bool = setting(False, "Add the times of day, by this computer's clock.")
    start_time: str | None = setting(
        None, "Add the times of day, counted from this one, as 2024-05-01T05:30:00+02:00."
    )
    dead_seconds: float = setting(
        10.0, "Warn when the input stalls or stays at one value for this long.", low=0.1
    )
    status_lines: bool = setting(False, "Also print a line when the input dies or comes back.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.start and self.clock:
            raise SettingError("clock=true has no effect beside a start_time; give only one")

    @property
    def start(self) -> datetime.datetime | None:
        """`start_time`, which must name its time zone."""
        if self.start_time is None:
            return None
        with contextlib.suppress(ValueError):
            if (start := datetime.datetime.fromisoformat(self.start_time)).tzinfo:
                return start
        raise SettingError(
            f"start_time={self.start_time} is not a time with its zone; "
            "write it as 2024-05-01T05:30:00+02:00"
        )


class Clock:
    """The time of day of each moment in the audio.

    Without a `start`, it follows the times at which samples arrive, so that neither lost samples
    nor a sound card's drift make it wrong by more than about half a second.
    """

    def __init__(self, start: datetime.datetime | None) -> None:
        self._start, self._first = start, 0.0
        # From this second of the audio on, its second 0 counts as this POSIX time.
        self._origins = collections.deque[tuple[float, float]](maxlen=_CLOCK_STEPS_KEPT)

    def arrived(self, start: float, end: float, at: float) -> None:
        """Note that the audio's seconds from `start` to `end` arrived at a POSIX time."""
        if not self._origins:
            self._first = at - end
            self._origins.append((start, self._first))
        # A file arrives faster than any sound card drifts, and keeps its own pace.
        origin = max(at - end, self._first - _FASTEST_DRIFT * end)
        if abs(origin - self._origins[-1][1]) > _CLOCK_TOLERANCE_SECONDS:
            self._origins.append((start, origin))

    def text(self, seconds: float) -> str:
        """A second of the audio in ISO 8601, with its time zone."""
        if self._start:
            moment = self._start + datetime.timedelta(seconds=seconds)
        else:
            origins = self._origins or [(0, time.time())]
            earlier = (origin for start, origin in reversed(origins) if start <= seconds)
            posix = next(earlier, origins[0][1]) + seconds
            moment = datetime.datetime.fromtimestamp(posix).astimezone()
        return moment.isoformat(timespec="milliseconds")


class Arrivals:
    """Reads chunks on a thread of its own, so that a stalled input holds nothing else up."""

    def __init__(self, chunks: Iterable[Chunk]) -> None:
        self._queue = queue.Queue[tuple[Chunk | None, float] | Exception | None](_QUEUED_CHUNKS)
        self._stopped = False
        threading.Thread(target=self._read, args=[chunks], daemon=True).start()

    def _read(self, chunks: Iterable[Chunk]) -> None:
        try:
            for chunk in chunks:
                self._queue.put((chunk, time.time()))
                if self._stopped:
                    break
            self._queue.put(None)
        except Exception as error:
            self._queue.put(error)

    def stop(self) -> None:
        """End the input after the chunks that are already read. A signal handler may call this."""
        self._stopped = True

    def __iter__(self) -> Iterator[tuple[Chunk | None, float]]:
        """Each chunk with the POSIX time of its arrival, and None now and then while waiting."""
        while True:
            try:
                item = self._queue.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                if self._stopped:
                    return
                item = None, time.time()
            if isinstance(item, Exception):
                raise item
            if item is None:
                return
            yield item


class _Watch:
    """Tells when an input has stalled, or has stayed at one value, for `limit` seconds."""

    def __init__(self, limit: float) -> None:
        self._limit, self._last_chunk = limit, time.monotonic()
        self._level: Any = None
        self._flat_seconds = 0.0

    def fault(self, chunk: Chunk | None, columns: slice) -> str | None:
        """Take a chunk, or None for a wait. Returns `stalled`, `silent` or None."""
        if chunk is None and time.monotonic() - self._last_chunk >= self._limit:
            return "stalled"
        if chunk is not None and len(chunk.samples):
            samples = np.nan_to_num(chunk.samples[:, columns])
            before = samples[0] if self._level is None else self._level
            moving = np.flatnonzero((samples != samples[-1]).any(axis=1))
            if len(moving) or (before != samples[-1]).any():
                self._flat_seconds = 0.0
            self._flat_seconds += (len(samples) - 1 - moving.max(initial=-1)) / chunk.sample_rate
            self._level, self._last_chunk = samples[-1], time.monotonic()
        return "silent" if self._flat_seconds >= self._limit else None


class Listener:
    """Turns one input's chunks into the lines of `sed-tf listen`."""

    def __init__(self, detector: Detector, options: ListenOptions, name: str) -> None:
        detector.check_live()
        self._detector, self._options, self._name = detector, options, options.source or name
        self._clock = Clock(options.start) if options.clock or options.start else None
        self._watch = _Watch(options.dead_seconds)
        self._fault: str | None = None
        self._streams: dict[int | None, Stream] = {}
        self._seconds = 0.0

    def lines(self, arrivals: Iterable[tuple[Chunk | None, float]]) -> Iterator[Line]:
        """Every event that starts also ends, even if the input fails."""
        number = self._options.number
        columns = slice(number - 1, number) if number else slice(None)
        try:
            for chunk, at in arrivals:
                if chunk is not None:
                    yield from self._hear(chunk, at)
                yield from self._status(self._watch.fault(chunk, columns))
        except (SedError, OSError):
            yield from self._close()
            raise
        yield from self._close()

    def _open(self, chunk: Chunk) -> None:
        channels = chunk.samples.shape[1]
        numbers = range(1, channels + 1) if self._options.each else [self._options.number]
        for number in numbers:
            self._streams[number] = stream = Stream(
                self._detector, chunk.sample_rate, channels, channel=number, name=self._name
            )
        log.info("Listening, up to %.1f s behind.", stream.delay_seconds)

    def _hear(self, chunk: Chunk, at: float) -> Iterator[Line]:
        if not self._streams:
            self._open(chunk)
        start, self._seconds = self._seconds, self._seconds + len(chunk.samples) / chunk.sample_rate
        if self._clock and len(chunk.samples):
            self._clock.arrived(start, self._seconds, at)
        for channel, stream in self._streams.items():
            yield from (self._line(notice, channel) for notice in stream.push(chunk.samples))

    def _close(self) -> Iterator[Line]:
        for channel, stream in self._streams.items():
            yield from (self._line(notice, channel) for notice in stream.close())

    def _line(self, notice: Notice, channel: int | None) -> Line:
        onset, offset, label, confidence = notice.event
        times = {"onset": onset} | ({"offset": offset} if notice.kind == "end" else {})
        line = {"type": notice.kind, **times, "event_label": label, "confidence": confidence}
        return line | self._context(times) | ({"channel": channel} if self._options.each else {})

    def _context(self, times: dict[str, float]) -> Line:
        line: Line = {}
        if self._clock:
            line = {f"{key}_time": self._clock.text(seconds) for key, seconds in times.items()}
        return line | ({"source": self._options.source} if self._options.source else {})

    def _status(self, fault: str | None) -> Iterator[Line]:
        if fault == self._fault:
            return
        self._fault, limit = fault, self._options.dead_seconds
        if fault:
            sign = "has sent nothing" if fault == "stalled" else "has been digital silence"
            log.warning("warning: %s %s for %g s; the input may be dead", self._name, sign, limit)
        else:
            log.warning("%s has sound again.", self._name)
        if self._options.status_lines:
            times = {"at": round(self._seconds, 6)}
            line = {"type": "dead", "reason": fault} if fault else {"type": "alive"}
            yield line | times | self._context(times)
