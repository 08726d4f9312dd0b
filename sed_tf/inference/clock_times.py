"""The clock times that `detect` can add to its events."""

from collections.abc import Iterable
from datetime import datetime

from sed_tf.clock import zones
from sed_tf.clock.starts import Clock, ClockOptions
from sed_tf.inference.ledger import Result
from sed_tf.labels.formats.writers import ClockText


class ClockTimes:
    """Clock times for the results of some sources."""

    def __init__(self, options: ClockOptions, sources: Iterable[str]) -> None:
        self.clock = Clock(options, sources)

    def start(self, name: str, result: Result) -> datetime | None:
        """When the recording began. One that is gone from its place goes by its `name`."""
        return self.clock.start(result.source or name, result.noted_start)

    def text(self, name: str, result: Result) -> ClockText:
        """A function from seconds in the recording to ISO 8601, or to nothing without a start."""
        if not (start := self.start(name, result)):
            return lambda seconds: ""
        return lambda seconds: zones.after(
            start, round(seconds / result.time_expansion, 3)
        ).isoformat(timespec="milliseconds")
