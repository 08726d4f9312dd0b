"""Worker processes that start at once, with a copy of all that their parent has loaded.

joblib is not used. Its own workers each spend 0.4 s on importing the detector, and its forked ones
cannot yield results as they finish.
"""

import contextlib
import logging
import logging.handlers
import multiprocessing
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

# These run threads of their own.
_THREADED = {"tensorflow", "jax", "torch", "fsspec"}
_work: Callable[[Any], Any]
_logged: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()


def possible() -> bool:
    """Whether it is safe to fork now.

    A fork would copy any lock that another thread holds, and its queues need shared memory.
    """
    alone = threading.active_count() == 1 and _THREADED.isdisjoint(sys.modules)
    supported = sys.platform == "linux" and os.access("/dev/shm", os.W_OK)
    return alone and supported and not multiprocessing.parent_process()


def _begin(work: Callable[[Any], Any], read_end: int, write_end: int) -> None:
    global _work
    _work, package = work, logging.getLogger("sed_tf")
    package.handlers, package.propagate = [logging.handlers.QueueHandler(_logged)], False
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers it.
    os.close(write_end)

    def end_with_pipe() -> None:
        os.read(read_end, 1)
        os._exit(0)

    threading.Thread(target=end_with_pipe, daemon=True).start()


def _run(argument: Any) -> tuple[Any, list[logging.LogRecord]]:
    return _work(argument), [_logged.get() for _ in range(_logged.qsize())]


@contextlib.contextmanager
def pool(work: Callable[[Any], Any], count: int) -> Iterator[Callable[[Any], Callable[[], Any]]]:
    """Fork `count` workers, and give a function `start`.

    `start(argument)` sends work to a worker, and returns a function that waits for the result.
    What `work` logs is logged here, once. What it changes in memory is lost.
    """
    # Workers end when this pipe closes, so none outlives an error, a Ctrl-C or a killed parent.
    pipe, logged_before = os.pipe(), set[str]()
    executor = ProcessPoolExecutor(
        count, multiprocessing.get_context("fork"), _begin, (work, *pipe)
    )

    def start(argument: Any) -> Callable[[], Any]:
        future = executor.submit(_run, argument)

        def wait() -> Any:
            result, records = future.result()
            for record in records:
                if record.msg not in logged_before:
                    logged_before.add(record.msg)
                    logging.getLogger(record.name).handle(record)
            return result

        return wait

    try:
        yield start
    finally:
        for end in pipe:
            os.close(end)
        executor.shutdown()
