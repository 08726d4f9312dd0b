"""Per-recording work on all cores, in order, where a bad file costs only itself."""

import collections
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import threadpoolctl
import tqdm

from sed_tf import cluster
from sed_tf.errors import SedError

log = logging.getLogger(__name__)
Result = TypeVar("Result")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def progress_bar(description: str, total: float, unit: str) -> tqdm.tqdm:
    """A bar on standard error, shown to terminals, that keeps quiet about quick jobs."""
    return tqdm.tqdm(desc=description, total=total, unit=unit, disable=None, delay=1, leave=False)


def each(
    work: Callable[[str], Result],
    names: Iterable[str],
    failures: dict[str, str] | None = None,
    workers: int | None = None,
    description: str = "",
    beam_args: Sequence[str] = (),
) -> Iterator[tuple[str, Result]]:
    """Yield each name with its result. Errors go into `failures`, or are raised without it.

    Threads suffice: decoding, FFTs and ONNX Runtime all release the interpreter's lock. With
    `beam_args` the work runs on Beam instead, and results come in any order.
    """
    names, workers = list(names), workers or cores()
    if beam_args and failures is not None:
        yield from cluster.each(work, names, failures, beam_args)
        return
    running: collections.deque[Future[Result]] = collections.deque()
    waiting = iter(names)
    pool = ThreadPoolExecutor(workers)
    try:
        with (
            threadpoolctl.threadpool_limits(1, "blas"),
            progress_bar(description, len(names), "file") as bar,
        ):
            for name in names:
                while workers > 1 and len(running) < 8 * workers and (ahead := next(waiting, None)):
                    running.append(pool.submit(work, ahead))
                try:
                    # Handing brief work to another thread would take longer than the work.
                    yield name, running.popleft().result() if workers > 1 else work(name)
                except SedError as error:
                    if failures is None:
                        raise
                    failures[name] = str(error)
                bar.update()
    finally:
        pool.shutdown(cancel_futures=True)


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
