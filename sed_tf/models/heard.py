"""The record of the audio that a model was trained or tuned on."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from sed_tf.datasets.recordings import Recording, Segment
from sed_tf.spans import Span

_TOLERANCE_SECONDS = 1e-6


@dataclasses.dataclass(frozen=True)
class Heard:
    """`spans` gives the stretches of each recording in seconds, by the hash of its samples."""

    spans: dict[str, list[Span]] = dataclasses.field(default_factory=dict)

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Heard":
        return cls({key: [(a, b) for a, b in spans] for key, spans in stored["spans"].items()})

    def includes(self, recording: Recording, span: Span) -> bool:
        """Whether any of this stretch of a recording, in seconds, was heard."""
        start, end = span[0] + _TOLERANCE_SECONDS, span[1] - _TOLERANCE_SECONDS
        return any(a < end and start < b for a, b in self.spans.get(recording.content_hash, ()))

    def with_segments(self, segments: Iterable[Segment], hop_seconds: float) -> "Heard":
        """A record that also holds these segments."""
        spans = {key: set(own) for key, own in self.spans.items()}
        for segment in segments:
            key = segment.recording.content_hash
            spans.setdefault(key, set()).add(segment.seconds(hop_seconds))
        return Heard({key: sorted(own) for key, own in spans.items()})
