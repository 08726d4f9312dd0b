"""The Beam pipeline. It has no side inputs or sinks, so that every runner can run it."""

import json
import logging
import os
import platform
import threading
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import apache_beam as beam
import threadpoolctl

from sed_tf import storage
from sed_tf.errors import SedError, SettingError


class Outcome(NamedTuple):
    """One recording's result or failure, and the logger, level and text of each message."""

    name: str
    result: Any
    failure: str | None
    messages: list[tuple[str, int, str]]


class _Messages(logging.Handler):
    """Keeps what one thread logs, as a worker may run several."""

    def __init__(self) -> None:
        super().__init__()
        self.kept: list[tuple[str, int, str]] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.kept.append((record.name, record.levelno, record.getMessage()))


def _process() -> tuple[str, int]:
    return platform.node(), os.getpid()


class _Work(beam.DoFn):
    """Works on names, and writes the outcomes of each bundle of them to a file in `folder`."""

    def __init__(self, work: Callable[[str], Any], folder: Path) -> None:
        self._work, self._folder, self._submitter = work, folder, _process()
        self._working_folder = Path.cwd()
        self._lines: dict[int, list[str]] = {}  # By thread: Dask's threads may share a DoFn.

    def setup(self) -> None:
        threadpoolctl.threadpool_limits(1, "blas")  # Beam runs a worker on each core.
        if self._working_folder.is_dir():  # Relative paths must mean what they meant to the user.
            os.chdir(self._working_folder)

    def process(self, name: str) -> None:
        package, messages = logging.getLogger("sed_tf"), _Messages()
        if _process() != self._submitter:  # Otherwise the user sees them already.
            package.addHandler(messages)
        try:
            outcome = Outcome(name, self._work(name), None, messages.kept)
        except SedError as error:
            outcome = Outcome(name, None, str(error), messages.kept)
        finally:
            package.removeHandler(messages)
        self._lines.setdefault(threading.get_ident(), []).append(json.dumps(outcome) + "\n")

    def finish_bundle(self) -> None:
        if lines := self._lines.pop(threading.get_ident(), None):
            with storage.replacing(self._folder / f"{uuid.uuid4().hex}.jsonl") as file:
                file.writelines(lines)


def run(work: Callable[[str], Any], names: Sequence[str], folder: Path, options: Any) -> str | None:
    """Write an `Outcome` for each name into files in `folder`. Returns why it failed, if it did."""
    try:
        pipeline = beam.Pipeline(options=options)
    except ValueError as error:
        raise SettingError(f"Beam refuses these options: {' '.join(str(error).split())}") from None
    shared_out = pipeline | beam.Create(names) | beam.Reshuffle()  # type: ignore[no-untyped-call]
    _ = shared_out | beam.ParDo(_Work(work, folder))  # type: ignore[no-untyped-call]
    result: Any = None
    try:
        result = pipeline.run()
        result.wait_until_finish()
    except Exception as error:  # Each runner has error types of its own.
        last_line = str(error).strip().rpartition("\n")[2]
        return f"{type(error).__name__}: {last_line}"
    finally:
        if client := getattr(result, "client", None):  # Dask's runner leaves it open.
            client.close()
    return None
