"""Search by example: the stretches of the archive that sound most like a marked one."""

import functools
import heapq
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from sed_tf.events import Event, EventTable
from sed_tf.review.archive import Archive
from sed_tf.review.jobs import Job
from sed_tf.review.matchers import CHUNK_STEPS, Floats, Matcher
from sed_tf.review.scanning import each_recording

RESULTS = 500
_BEST_IN_CHUNK = 40


def _chunks(blocks: Iterable[Floats], steps: int) -> Iterator[tuple[int, Floats]]:
    """Long chunks with their first step. They overlap, so each run of `steps` is whole in one."""
    first, pending = 0, list[Floats]()
    for block in blocks:
        pending.append(block)
        if sum(map(len, pending)) >= CHUNK_STEPS + steps:
            yield first, (chunk := np.concatenate(pending))
            used = len(chunk) - steps + 1
            first, pending = first + used, [chunk[used:]]
    if sum(map(len, pending)) >= steps:
        yield first, np.concatenate(pending)


def _best_places(matcher: Matcher, name: str, check: Callable[[], None]) -> list[tuple[float, int]]:
    """The similarity and first step of a recording's best runs, of which no two overlap."""
    places: list[tuple[float, int]] = []
    for first, chunk in _chunks(matcher.blocks(name), matcher.steps):
        check()
        similarities = matcher.similarities(chunk)
        for _ in range(_BEST_IN_CHUNK):
            if similarities[best := int(similarities.argmax())] <= 0:
                break
            places.append((float(similarities[best]), first + best))
            similarities[max(best - matcher.steps + 1, 0) : best + matcher.steps] = 0
    kept: list[tuple[float, int]] = []
    for place in sorted(places, key=lambda place: place[1]):  # Neighbouring chunks may both hit.
        if kept and place[1] - kept[-1][1] < matcher.steps:
            kept[-1] = max(kept[-1], place)
        else:
            kept.append(place)
    return kept


def search(
    job: Job,
    archive: Archive,
    matcher: Matcher,
    example: Event,
    publish: Callable[[EventTable], None],
) -> None:
    """Find the `RESULTS` most similar stretches, and `publish` the best so far as it goes.

    They are events of the example's class and length, whose confidence is the similarity.
    """
    best: list[tuple[float, str, float]] = []  # A heap of similarities, recordings and onsets.
    length = example.offset - example.onset

    @functools.cache
    def stretch(name: str, onset: float) -> tuple[float, float]:
        onset = matcher.align(name, onset)
        return round(onset, 6), round(min(onset + length, archive.info(name).seconds), 6)

    def table() -> EventTable:
        found: EventTable = {}
        for similarity, name, place in sorted(best, reverse=True):
            (onset, offset), own = stretch(name, place), found.setdefault(name, [])
            # Neighbouring matches may be aligned with one sound.
            if offset > onset and all(abs(event.onset - onset) > length / 2 for event in own):
                own.append(Event(onset, offset, example.label, round(similarity, 3)))
        return found

    work = functools.partial(_best_places, matcher, check=job.check)
    results = each_recording(job, "Searching", archive.names, work, lambda: publish(table()))
    for name, places in results:
        for similarity, step in places:
            onset = max(step * matcher.step_seconds + matcher.lead_seconds, 0)
            push = heapq.heappush if len(best) < RESULTS else heapq.heappushpop
            push(best, (similarity, name, onset))
