"""What is known of each frame and class, as one byte.

    0 to ACTIVE   the probability that the class is active, times ACTIVE
    TAGGED        unknown, but inside a tag of the class
    UNKNOWN       unknown

A frame takes what holds at its centre.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from sed_tf import spans
from sed_tf.events import frame_ranges
from sed_tf.labels.annotation import Annotation, Stretch
from sed_tf.spans import Span

ABSENT, ACTIVE, TAGGED, UNKNOWN = 0, 200, 254, 255


def to_last_frame(times: Iterable[Span], duration: float, hop: float) -> list[Span]:
    """The spans, of which any that ends with the recording also covers its last, partial frame."""
    return [(start, duration + hop if end >= duration else end) for start, end in times]


class FrameLabels:
    """An annotation as layers of codes, of which the last that covers a frame decides."""

    def __init__(self, annotation: Annotation, duration: float, hop: float) -> None:
        def layer(stretches: Iterable[Stretch], code: int) -> list[tuple[Stretch, int]]:
            return [(stretch, code) for stretch in stretches]

        stretches = [
            *layer((Stretch(*span) for span in spans.union(annotation.tagged)), ABSENT),
            *layer(annotation.tags, TAGGED),
            *layer(annotation.checked, ABSENT),
            *layer(annotation.doubts, UNKNOWN),
        ]
        # Where events of one class overlap, the likeliest goes last.
        events = sorted(annotation.events, key=lambda event: _code(event.confidence))
        self._labels = [s.label for s, _ in stretches] + [event.label for event in events]
        self._codes = [code for _, code in stretches] + [_code(e.confidence) for e in events]
        times = to_last_frame((stretch[:2] for stretch, _ in stretches), duration, hop)
        self._ranges = frame_ranges(times + [event[:2] for event in events], hop)

    def codes(self, classes: Sequence[str], start: int, frames: int) -> NDArray[np.uint8]:
        """Codes [frames, classes] from frame `start` on. Labels of other classes are ignored."""
        columns: dict[str | None, int | slice] = {name: i for i, name in enumerate(classes)}
        columns[None] = slice(None)
        codes = np.full((frames, len(classes)), UNKNOWN, np.uint8)
        ranges = np.minimum(np.maximum(self._ranges - start, 0), frames)
        inside = (ranges[:, 1] > ranges[:, 0]).nonzero()[0]
        for index, (first, stop) in zip(inside.tolist(), ranges[inside].tolist(), strict=True):
            if (column := columns.get(self._labels[index])) is not None:
                codes[first:stop, column] = self._codes[index]
        return codes


def _code(probability: float | None) -> int:
    """Rounded down, so that a probability under a half stays under it."""
    return ACTIVE if probability is None else int(probability * ACTIVE + 1e-6)
