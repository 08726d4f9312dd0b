"""The record of the audio that a model was trained or tuned on."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sed_tf.audio.frontend import FrontEnd
from sed_tf.datasets.copies import find_copies
from sed_tf.datasets.features import Features
from sed_tf.datasets.fingerprints import (
    LAG,
    Fingerprint,
    read_fingerprints,
    rows_within,
    write_fingerprints,
)
from sed_tf.datasets.recordings import Recording, Segment
from sed_tf.spans import Span

HEARD = "heard.npz"
_TOLERANCE_SECONDS = 1e-6
_SHORTEST_QUERY_SECONDS = 5.0


@dataclasses.dataclass(frozen=True)
class Heard:
    """Audio that is known by its exact samples, and by fingerprints that its copies share.

    Attributes:
        spans: The stretches of each recording in seconds, by the hash of its samples.
        file: The stored fingerprints, which are read only when needed. Format 1 has none.
        added: Fingerprints that are not in that file.
        unlabelled: The hashes of the recordings that were heard only without labels.
    """

    spans: dict[str, list[Span]] = dataclasses.field(default_factory=dict, repr=False)
    file: Path | None = dataclasses.field(default=None, compare=False)
    added: dict[str, Fingerprint] = dataclasses.field(
        default_factory=dict, compare=False, repr=False
    )
    unlabelled: frozenset[str] = dataclasses.field(default=frozenset(), repr=False)

    @classmethod
    def load(cls, stored: Mapping[str, Any], file: Path | None) -> "Heard":
        """From what `to_stored` gave, and the file of fingerprints."""
        spans = {key: [(a, b) for a, b in own] for key, own in stored["spans"].items()}
        return cls(spans, file, unlabelled=frozenset(stored.get("unlabelled", ())))

    def to_stored(self) -> dict[str, Any]:
        """The part that goes into the model's description."""
        return {"spans": self.spans, "unlabelled": sorted(self.unlabelled)}

    def save(self, folder: Path) -> "Heard":
        """Write the fingerprints into a model's folder, unless they are there or there are none."""
        if not self.added and self.file in (None, folder / HEARD):
            return self
        write_fingerprints(folder / HEARD, self._fingerprints())
        return dataclasses.replace(self, file=folder / HEARD, added={})

    def with_segments(self, features: Features, segments: Sequence[Segment]) -> "Heard":
        """A record that also holds these segments of the features."""
        spans = {key: set(own) for key, own in self.spans.items()}
        recordings = {segment.recording.name: segment.recording for segment in segments}
        fingerprints, added = features.fingerprints(recordings.values()), dict(self.added)
        for segment in segments:
            recording, span = segment.recording, segment.seconds(features.front_end.hop_seconds)
            spans.setdefault(recording.content_hash, set()).add(span)
            # A brief segment has too little to be known by, so its whole stretch of the split goes.
            for start, end in (part for parts in recording.parts.values() for part in parts):
                if start <= sum(span) / 2 <= end:
                    rows = rows_within(
                        fingerprints[recording.name], (start, end), features.front_end
                    )
                    added[f"{recording.content_hash} {start:.3f} {end:.3f}"] = rows[::LAG].copy()
        labelled = {r.content_hash for r in recordings.values() if r.spans}
        unlabelled = (self.unlabelled | (spans.keys() - self.spans.keys())) - labelled
        return Heard({key: sorted(own) for key, own in spans.items()}, self.file, added, unlabelled)

    def with_labels(self, recording: Recording) -> bool:
        """Whether a recording was heard, and had labels at the time."""
        sound = recording.content_hash
        return sound in self.spans and sound not in self.unlabelled

    def includes(
        self,
        segments: Sequence[Segment],
        fingerprints: Mapping[str, Fingerprint],
        front_end: FrontEnd,
    ) -> list[bool]:
        """Whether each segment, or a copy of its sound, was heard.

        `fingerprints` has their recordings' by name, made with the model's `front_end`.
        """
        exact, queries = [], []
        for segment in segments:
            recording, (start, end) = segment.recording, segment.seconds(front_end.hop_seconds)
            known = self.spans.get(recording.content_hash, ())
            low, high = start + _TOLERANCE_SECONDS, end - _TOLERANCE_SECONDS
            exact.append(any(a < high and low < b for a, b in known))
            # The audio around a brief segment speaks for it, unless that is known to be heard.
            margin = 0 if known else max(_SHORTEST_QUERY_SECONDS - (end - start), 0) / 2
            rows = fingerprints[recording.name]
            queries.append(rows_within(rows, (start - margin, end + margin), front_end))
        copies = {query for query, _ in find_copies(queries, [*self._fingerprints().values()])}
        return [found or index in copies for index, found in enumerate(exact)]

    def _fingerprints(self) -> dict[str, Fingerprint]:
        return (read_fingerprints(self.file) if self.file else {}) | self.added
