"""Per-recording work on all cores, in order, where a bad file costs only itself."""

import collections
import contextlib
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent import futures
from typing import Any, TypeVar

import threadpoolctl
import tqdm

from sed_tf import cluster
from sed_tf.errors import SedError

log = logging.getLogger(__name__)
Result = TypeVar("Result")
_LARGEST_BATCH = 32
# A fork copies the locks that other threads hold, and these libraries run threads of their own.
_NOT_FORKABLE = {"tensorflow", "jax", "torch", "fsspec"}
_forked_work: Callable[..., Any]


class _Bar(tqdm.tqdm):
    monitor_interval = 0  # Its thread would rule out later forks.


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start_fork(work: Callable[..., Any]) -> None:
    global _forked_work
    _forked_work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers it.

    def end_with(parent: Any) -> None:
        parent.join()
        os._exit(1)

    # An orphan would hold its parent's lock on the output for ever.
    threading.Thread(target=end_with, args=[multiprocessing.parent_process()], daemon=True).start()


def _in_fork(*arguments: Any) -> Any:
    return _forked_work(*arguments)


@contextlib.contextmanager
def _pool(
    work: Callable[..., Result], count: int, forks: bool = True
) -> Iterator[Callable[..., futures.Future[Result]]]:
    """Gives a function that starts `work` on its arguments, in a forked process or a thread.

    Forks start at once and do not share the interpreter's lock, but are safe only in a program
    of one thread. What `work` changes in their memory is lost.
    """
    alone = threading.active_count() == 1 and _NOT_FORKABLE.isdisjoint(sys.modules)
    executor: futures.Executor
    if forks and alone and sys.platform == "linux" and not multiprocessing.parent_process():
        context = multiprocessing.get_context("fork")
        executor, work = futures.ProcessPoolExecutor(count, context, _start_fork, (work,)), _in_fork
    else:
        executor = futures.ThreadPoolExecutor(count)
    try:
        yield lambda *arguments: executor.submit(work, *arguments)
    except futures.BrokenExecutor:
        raise SedError(
            "a worker was killed, perhaps for lack of memory; run again with fewer --workers"
        ) from None
    finally:
        executor.shutdown(cancel_futures=True)


def _outcomes(
    work: Callable[[str], Result], names: Sequence[str], count: int, forks: bool
) -> Generator[Result | SedError, None, None]:
    def attempt(name: str) -> Result | SedError:
        try:
            return work(name)
        except SedError as error:
            return error

    if count < 2:
        yield from map(attempt, names)
        return
    # Handing over brief work takes longer than the work, so many recordings go in batches.
    size = min(len(names) // (64 * count) + 1, _LARGEST_BATCH)
    running: collections.deque[futures.Future] = collections.deque()
    with _pool(lambda batch: [*map(attempt, batch)], count, forks) as start:
        for first in range(0, len(names), size):
            running.append(start(names[first : first + size]))
            if len(running) > 8 * count:
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()


def each(
    work: Callable[[str], Result],
    names: Iterable[str],
    failures: dict[str, str] | None = None,
    workers: int | None = None,
    description: str = "",
    beam_args: Sequence[str] = (),
    forks: bool = False,
) -> Iterator[tuple[str, Result]]:
    """Yield each name with its result. Errors go into `failures`, or are raised without it.

    `forks` allows processes; see `_pool`. With `beam_args` the work runs on Beam instead, and
    results come in any order.
    """
    names = list(names)
    if beam_args and failures is not None:
        yield from cluster.each(work, names, failures, beam_args)
        return
    outcomes = _outcomes(work, names, min(workers or cores(), len(names)), forks)
    with (
        threadpoolctl.threadpool_limits(1, "blas"),
        _Bar(
            desc=description, total=len(names), unit="file", disable=None, delay=1, leave=False
        ) as bar,
        contextlib.closing(outcomes),
    ):
        for name, outcome in zip(names, outcomes, strict=True):
            if not isinstance(outcome, SedError):
                yield name, outcome
            elif failures is None:
                raise outcome
            else:
                failures[name] = str(outcome)
            bar.update()


def raise_failures(failures: Mapping[str, str], total: int) -> None:
    """List the files that failed, once the others are safely written."""
    if len(failures) == total == 1:
        raise SedError(*failures.values())
    for _, message in sorted(failures.items()):
        log.error("failed: %s", message)
    if failures:
        raise SedError(
            f"{len(failures)} of {total} recordings failed, as listed above, and "
            f"{total - len(failures)} are done; fix or remove those and run the command again"
        )
