"""Sampling unlabelled audio down to a number of hours, from all over the corpus."""

import collections
import dataclasses
import math
from collections.abc import Iterator, Sequence

from sed_tf import spans
from sed_tf.datasets.draws import draw
from sed_tf.datasets.recordings import Recording
from sed_tf.spans import Span

DEFAULT_HOURS = 10.0
_PIECE_SECONDS = 60.0


def _pieces(times: Sequence[Span], seconds: float) -> Iterator[Span]:
    """The spans in pieces of this length. A span's last piece takes up what is left over."""
    for start, end in times:
        count = max(math.floor((end - start) / seconds), 1)
        for index in range(count):
            yield (
                start + index * seconds,
                start + (index + 1) * seconds if index + 1 < count else end,
            )


def sample(recordings: Sequence[Recording], hours: float, seed: int) -> dict[str, list[Span]]:
    """The unlabelled time to train on in each recording, by name. It is all of it, if that fits.

    Each piece has a draw of its own, so more audio changes little of what is chosen.
    """
    times = {r.name: spans.difference([(0.0, r.duration)], r.spans) for r in recordings}
    left = 3600 * hours
    if sum(map(spans.seconds, times.values())) <= left:
        return {name: own for name, own in times.items() if own}
    chosen = collections.defaultdict(list)
    seconds = min(_PIECE_SECONDS, max(left / 4, 1))
    pieces = ((name, p) for name, own in times.items() if left for p in _pieces(own, seconds))
    for name, (start, end) in sorted(pieces, key=lambda item: draw(seed, item[0], item[1][0])):
        if end - start <= left + 1e-6:
            chosen[name].append((start, end))
            left -= end - start
    return {name: spans.union(own) for name, own in chosen.items()}


def excerpts(recording: Recording, times: Sequence[Span]) -> list[Recording]:
    """An unlabelled recording's chosen stretches, each as a training recording of its own."""
    if list(times) == [(0.0, recording.duration)]:
        return [recording.with_parts({"train": list(times)})]
    return [
        dataclasses.replace(
            recording,
            name=f"{recording.name}@{start:.0f}",
            file=recording.file_name,
            excerpt=(start, end),
            duration=end - start,
            parts={"train": [(0.0, end - start)]},
        )
        for start, end in times
    ]


def keeping(recording: Recording, times: Sequence[Span]) -> Recording:
    """A labelled recording that gives training no unlabelled time but this."""
    if list(recording.parts) != ["train"] or recording.spans == recording.parts["train"]:
        return recording
    kept = spans.intersection([*recording.spans, *times], recording.parts["train"])
    return recording.with_parts({"train": kept})
