"""Running a model over the archive, and over single stretches of it."""

import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from sed_tf import storage
from sed_tf.errors import SedError
from sed_tf.events import Event, EventTable, Timeline
from sed_tf.inference.detector import Detector
from sed_tf.models.decoding import DecodeStream, Rule, Run, decode
from sed_tf.pages import sound
from sed_tf.parallel import workers
from sed_tf.review.archive import Archive
from sed_tf.review.jobs import Job

T = TypeVar("T")
# Near misses are queued too: what this share of the model's threshold would detect.
NEAR_MISS_SHARE = 0.5
_FIRST_RESULTS_SECONDS = 1.0


def each_recording(
    job: Job,
    step: str,
    names: Sequence[str],
    work: Callable[[str], T],
    publish: Callable[[], None],
) -> Iterator[tuple[str, T]]:
    """Yield each recording's result, with progress. One that fails is reported and passed over.

    `publish` is called at the end, and ever more rarely before, so that the user can start early.
    """
    failures: dict[str, str] = {}
    started, wait = time.monotonic(), _FIRST_RESULTS_SECONDS
    job.report(step, 0)
    try:
        for done, result in enumerate(workers.each(work, names, failures), 1):
            yield result
            job.report(step, done / len(names), f"{done:,} of {len(names):,} recordings")
            if time.monotonic() - started > wait:
                publish()
                wait = 2 * (time.monotonic() - started)
    finally:
        publish()
    if failures:
        job.warn(f"{step}: {len(failures)} recordings failed, such as {min(failures.values())}")
    if failures and len(failures) == len(names):
        raise SedError(min(failures.values()))


def candidates(
    detector: Detector, archive: Archive, name: str, check: Callable[[], None]
) -> list[Event]:
    """A recording's detections and near misses. `check` is called often, to allow a stop."""
    rules = [
        dataclasses.replace(rule, threshold=rule.threshold * NEAR_MISS_SHARE)
        for rule in detector.rules
    ]
    stream, runs = DecodeStream(rules), list[Run]()

    def listen(probabilities: NDArray[np.float32]) -> None:
        check()
        runs.extend(stream.push(probabilities))

    found = detector.analyze(
        archive.path(name), channel=archive.channel(name), on_probabilities=listen
    )
    runs.extend(stream.push(np.zeros((0, len(rules)), np.float32), last=True))
    near, events, hop = Timeline(found.events), list(found.events), detector.hop_seconds
    for run in runs:
        onset, offset = run.start * hop, min((run.stop or 0) * hop, found.duration)
        label = detector.classes[run.column]
        same = (e for e in near(onset, offset) if e.label == label)
        if offset > onset and not any(e.onset < offset and e.offset > onset for e in same):
            events.append(Event(round(onset, 6), round(offset, 6), label, round(run.confidence, 3)))
    return events


def scan(
    job: Job,
    detector: Detector,
    archive: Archive,
    journal_path: Path,
    publish: Callable[[EventTable], None],
) -> None:
    """Find the candidates in every recording, and `publish` those so far: now and then, and last.

    The journal keeps them, so that a stop loses little.
    """
    found: EventTable = {}
    with storage.journal(journal_path) as journal:

        def work(name: str) -> tuple[str, list[Event]]:
            key = storage.digest(name, archive.channel(name), storage.stamp(archive.path(name)))
            if key in journal:
                return key, [Event(*row) for row in journal[key]]
            return key, candidates(detector, archive, name, job.check)

        step = "Finding detections"
        results = each_recording(job, step, archive.names, work, lambda: publish(found))
        for name, (key, events) in results:
            found[name] = events
            if key not in journal:
                journal[key] = events


class Response:
    """A model's probabilities for one class around one stretch, to decode at any threshold."""

    def __init__(self, detector: Detector, archive: Archive, name: str, event: Event) -> None:
        path, info, hop = archive.path(name), archive.info(name), detector.hop_seconds
        if detector.model.front_end.peak_normalize:
            start, probabilities = 0.0, detector.probabilities(path, None, info.channel)
        else:
            windows = detector.model.recipe.windows
            context = windows.window_frames * hop + detector.stream(info.sample_rate).delay_seconds
            # A network answers differently on other windows than those of the whole recording.
            stride = windows.stride * hop
            start = max(event.onset - context, 0) // stride * stride
            samples = sound.read_span(path, info, start, min(event.offset + context, info.seconds))
            probabilities = detector.probabilities(samples, info.sample_rate)
        self._probabilities = probabilities[:, [detector.classes.index(event.label)]]
        self._first, self._last = (event.onset - start) / hop, (event.offset - start) / hop

    def detected(self, rule: Rule) -> bool:
        """Whether a detection covers half of the stretch, or lies half within it."""
        for run in decode([self._probabilities], [rule]):
            start, stop = run.start, run.stop or 0
            overlap = min(stop, self._last) - max(start, self._first)
            if 2 * overlap >= min(stop - start, self._last - self._first):
                return True
        return False
