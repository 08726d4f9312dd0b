"""Long work in the background, one job at a time, with progress that the page can ask for."""

import dataclasses
import logging
import threading
from collections.abc import Callable

from sed_tf.errors import SedError

log = logging.getLogger(__name__)


class Stopped(Exception):
    """Ends a job that the user has stopped."""


@dataclasses.dataclass
class Progress:
    """`state` is running, done, stopped or failed. `share` is of the present step, if known."""

    name: str
    state: str = "running"
    step: str = ""
    share: float | None = None
    detail: str = ""


class Job:
    """Runs `work(job)` in a thread. The work reports to the job, and so learns when to stop."""

    def __init__(self, name: str, work: Callable[["Job"], None]) -> None:
        self.progress = Progress(name)
        self.warnings: list[str] = []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self.progress.state == "running"

    def check(self) -> None:
        """Raise `Stopped` if the job should end."""
        if self._stopping.is_set():
            raise Stopped

    def report(self, step: str, share: float | None = None, detail: str = "") -> None:
        self.check()
        self.progress = Progress(self.progress.name, "running", step, share, detail)

    def warn(self, message: str) -> None:
        log.warning("warning: %s", message)
        self.warnings.append(message)

    def stop(self) -> None:
        """Ask the job to end, and wait until it has."""
        self._stopping.set()
        self._thread.join()

    def _run(self, work: Callable[["Job"], None]) -> None:
        state, detail = "failed", "an unexpected error; the terminal has the details"
        try:
            work(self)
            state, detail = "done", ""
        except Stopped:
            state, detail = "stopped", ""
        except (SedError, OSError) as error:
            log.error("error: %s", error)
            detail = str(error)
        finally:
            self.progress = Progress(self.progress.name, state, detail=detail)
