"""The clock times that `detect` can add to its events."""

from collections.abc import Iterable
from datetime import datetime

import numpy as np

from sed_tf.audio.pauses import left_out_before
from sed_tf.clock import zones
from sed_tf.clock.starts import Clock, ClockOptions
from sed_tf.events import Event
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
        """A function from an event to its times in ISO 8601. They are empty without a start."""
        if not (start := self.start(name, result)):
            return lambda event: ["", ""]
        pauses = np.array(result.pauses)

        def times(event: Event) -> list[str]:
            shift = float(left_out_before(pauses, *event[:2])) if len(pauses) else 0
            elapsed = (round((t + shift) / result.time_expansion, 3) for t in event[:2])
            return [zones.after(start, t).isoformat(timespec="milliseconds") for t in elapsed]

        return times
