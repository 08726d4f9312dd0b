"""What the engine says of a recording goes to the client that sent it, and not into the log."""

import contextlib
import contextvars
import logging
from collections.abc import Iterator

_warnings = contextvars.ContextVar[list[str] | None]("warnings", default=None)


class _Collector(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if (warnings := _warnings.get()) is not None:
            warnings.append(record.getMessage().removeprefix("warning: "))


_COLLECTOR = _Collector(logging.WARNING)


def _is_for_the_log(_: logging.LogRecord) -> bool:
    return _warnings.get() is None


def divert() -> None:
    """Set logging up for `collected`. Calling this again changes nothing."""
    logger = logging.getLogger("sed_tf")
    for handler in set(logger.handlers) - {_COLLECTOR}:
        handler.addFilter(_is_for_the_log)
    logger.addHandler(_COLLECTOR)


@contextlib.contextmanager
def collected() -> Iterator[list[str]]:
    """A list that receives the warnings which this thread logs during the block."""
    warnings: list[str] = []
    token = _warnings.set(warnings)
    try:
        yield warnings
    finally:
        _warnings.reset(token)
