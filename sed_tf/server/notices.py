"""Passing the engine's warnings about a recording on to the client that sent it."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator


class _ThreadWarnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.receivers: dict[int | None, Callable[[str], object]] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if receiver := self.receivers.get(record.thread):
            receiver(record.getMessage().removeprefix("warning: "))


_HANDLER = _ThreadWarnings()


@contextlib.contextmanager
def collected() -> Iterator[list[str]]:
    """A list that receives the warnings which this thread logs during the block."""
    logging.getLogger("sed_tf").addHandler(_HANDLER)  # A logger holds a handler only once.
    warnings: list[str] = []
    _HANDLER.receivers[threading.get_ident()] = warnings.append
    try:
        yield warnings
    finally:
        del _HANDLER.receivers[threading.get_ident()]
