"""Per-recording work on all cores. One file's failure does not stop the others."""

import collections
import contextlib
import itertools
import logging
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent import futures
from typing import Any, TypeVar

import threadpoolctl
import tqdm

from sed_tf.errors import AudioError, SedError, WorkerError
from sed_tf.parallel import cluster, forks

log = logging.getLogger(__name__)
Result = TypeVar("Result")
_LARGEST_BATCH = 32


class _Bar(tqdm.tqdm):  # type: ignore[misc]
    monitor_interval = 0  # Its thread would rule out later forks.


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def _threads(
    work: Callable[[Any], Any], count: int
) -> Iterator[Callable[[Any], Callable[[], Any]]]:
    executor = futures.ThreadPoolExecutor(count)
    try:
        yield lambda argument: executor.submit(work, argument).result
    finally:
        executor.shutdown(cancel_futures=True)


def _outcomes(
    work: Callable[[str], Result], names: Sequence[str], count: int, may_fork: bool
) -> Generator[Result | SedError, None, None]:
    def attempt(name: str) -> Result | SedError:
        try:
            return work(name)
        except SedError as error:
            return error

    if count < 2:
        yield from map(attempt, names)
        return
    pool, size = _threads, 1
    if may_fork and forks.possible():
        # Handing brief work to a process takes longer than the work, so it goes in batches.
        pool, size = forks.pool, min(len(names) // (64 * count) + 1, _LARGEST_BATCH)
    batches = (names[first : first + size] for first in range(0, len(names), size))
    with pool(lambda batch: [*map(attempt, batch)], count) as start:
        started = map(start, batches)
        running = collections.deque(itertools.islice(started, 8 * count))
        while running:
            yield from running.popleft()()
            running.extend(itertools.islice(started, 1))


def each(
    work: Callable[[str], Result],
    names: Iterable[str],
    failures: dict[str, str] | None = None,
    workers: int | None = None,
    description: str = "",
    beam_args: Sequence[str] = (),
    may_fork: bool = False,
) -> Generator[tuple[str, Result], None, None]:
    """Call `work` on each name in parallel, and yield each name with its result, in order.

    Args:
        work: Takes a name. It may raise SedError for that name alone.
        names: Usually those of recordings.
        failures: Receives each failed name's message. Without it, the first failure is raised.
        workers: How many names at a time; by default, one a core.
        description: For the progress bar.
        beam_args: Options that move the work to Beam. Results then come in any order.
        may_fork: Whether processes may be used, which are faster than threads. What `work`
            changes in memory is then lost.
    """
    names = list(names)
    if beam_args and failures is not None:
        yield from cluster.each(work, names, failures, beam_args)
        return
    outcomes = _outcomes(work, names, min(workers or cores(), len(names)), may_fork)
    with (
        threadpoolctl.threadpool_limits(1, "blas"),
        _Bar(
            desc=description, total=len(names), unit="file", disable=None, delay=1, leave=False
        ) as bar,
        contextlib.closing(outcomes),
    ):
        for name in names:
            try:
                outcome = next(outcomes)
            except futures.BrokenExecutor:
                raise WorkerError(
                    f"a worker died on {name} or a recording soon after it; run again with fewer "
                    "--workers if memory is short, or else without that recording"
                ) from None
            if not isinstance(outcome, SedError):
                yield name, outcome
            elif failures is None:
                raise outcome
            else:
                failures[name] = str(outcome)
            bar.update()


def raise_failures(failures: Mapping[str, str], total: int) -> None:
    """Log the recordings that failed, out of `total`, and raise AudioError if there are any."""
    if len(failures) == total == 1:
        raise AudioError(*failures.values())
    for _, message in sorted(failures.items()):
        log.error("failed: %s", message)
    if failures:
        raise AudioError(
            f"{len(failures)} of {total} recordings failed, as listed above, and "
            f"{total - len(failures)} are done; fix or remove those and run the command again"
        )
