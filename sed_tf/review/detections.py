"""Many detections as columns, so that a queue over all of them takes milliseconds."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from sed_tf.events import Event

# Sounds in one block of a recording often come from one animal or machine.
BLOCK_SECONDS = 60


class Detections:
    """Detections in order of recording and onset, a row each.

    Attributes:
        names, classes: What the `recording` and `label` columns index.
        confidence: NaN where a table gives none.
        block: Numbers the blocks of `BLOCK_SECONDS` that hold detections.
    """

    def __init__(self, found: Mapping[str, Sequence[Event]]) -> None:
        self.names = sorted(found)
        rows = [e for name in self.names for e in sorted(found[name], key=lambda e: e[:3])]
        self.classes = sorted({event.label for event in rows})
        columns = {name: index for index, name in enumerate(self.classes)}
        counts = np.array([len(found[name]) for name in self.names], int)
        self.recording = np.repeat(np.arange(len(counts)), counts)
        self.label = np.array([columns[event.label] for event in rows], int)
        self.onset = np.array([event.onset for event in rows], float)
        self.offset = np.array([event.offset for event in rows], float)
        self.confidence = np.array([event.confidence for event in rows], float)
        new_recording = np.diff(self.recording, prepend=0) != 0
        new_block = np.diff(self.onset // BLOCK_SECONDS, prepend=0) != 0
        self.block = np.cumsum(new_recording | new_block)
        ends = np.cumsum(counts).tolist()
        self._rows = dict(zip(self.names, map(slice, [0, *ends], ends), strict=False))

    def __len__(self) -> int:
        return len(self.onset)

    def of_class(self, label: str | None) -> NDArray[np.intp]:
        """The rows of a class, or all of them for None."""
        if label is None:
            return np.arange(len(self))
        return np.flatnonzero(
            self.label == (self.classes.index(label) if label in self.classes else -1)
        )

    def between(self, recording: str, start: float, end: float) -> NDArray[np.intp]:
        """The rows that overlap a stretch of a recording."""
        rows = self._rows.get(recording, slice(0, 0))
        first: int = rows.start
        return np.flatnonzero((self.onset[rows] < end) & (self.offset[rows] > start)) + first

    def name(self, row: int) -> str:
        """The recording of a row."""
        return self.names[int(self.recording[row])]

    def event(self, row: int) -> Event:
        confidence = float(self.confidence[row])
        return Event(
            float(self.onset[row]),
            float(self.offset[row]),
            self.classes[int(self.label[row])],
            None if np.isnan(confidence) else confidence,
        )
