"""Fusing a recording's probabilities with its embeddings as both arrive."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sed_tf.audio.frontend import Floats
from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import Recording
from sed_tf.encoders.embedding import Embeddings
from sed_tf.encoders.encoder import Encoder
from sed_tf.encoders.stored import embedding_blocks
from sed_tf.events import frame_count
from sed_tf.models.fusion import (
    Fusion,
    Term,
    head_reach,
    interpolate,
    peak_reach,
    step_positions,
)


class _Neighbourhood:
    """Holds rows until `reach` more have come. The first and last rows stand in past the ends."""

    def __init__(self, reach: int, width: int) -> None:
        self.reach = reach
        self._rows, self._started = np.zeros((0, width), np.float32), False

    def push(self, rows: NDArray[Any], last: bool) -> None:
        parts = [self._rows, rows]
        if len(rows) and not self._started:
            parts[0], self._started = rows[:1].repeat(self.reach, axis=0), True
        if last:
            parts.append((rows if len(rows) else self._rows)[-1:].repeat(self.reach, axis=0))
        self._rows = np.concatenate(parts, dtype=np.float32)

    @property
    def ready(self) -> int:
        return max(len(self._rows) - 2 * self.reach, 0)

    def take(self, count: int) -> Floats:
        """The next `count` rows, with `reach` more at each end."""
        taken, self._rows = self._rows[: count + 2 * self.reach], self._rows[count:]
        return taken


class _EvidenceStream:
    """One term's evidence: it takes embeddings by step, and gives logits by frame."""

    def __init__(self, fusion: Fusion, term: Term, hop_seconds: float) -> None:
        self._fusion, self._term, self._hop = fusion, term, hop_seconds
        self.encoder = term.head.encoder
        self._embeddings = _Neighbourhood(head_reach(term.head), self.encoder.dimensions)
        self._steps, self._first = np.zeros((0, len(fusion.classes)), np.float32), 0
        grid = self.encoder.grid
        self.delay_seconds = grid.delay_seconds + (self._embeddings.reach + 1) * grid.step_seconds

    def push(self, embeddings: Embeddings, last: bool) -> None:
        self._embeddings.push(embeddings, last)
        if ready := self._embeddings.ready:
            new = self._fusion.evidence(np, self._term, self._embeddings.take(ready))
            self._steps = np.concatenate([self._steps, new])

    @property
    def frames(self) -> int:
        """How many of the recording's frames lie before the centre of the latest step."""
        seconds = (self._first + len(self._steps) - 0.5) * self.encoder.grid.step_seconds
        return max(int(seconds / self._hop - 0.5), 0)

    def take(self, start: int, stop: int) -> Floats:
        """The evidence [frames, classes] of the next frames."""
        positions = step_positions(np.arange(start, stop), self._hop, self.encoder) - self._first
        values = interpolate(self._steps, positions)
        used = min(int(positions[-1]), len(self._steps) - 1)
        self._steps, self._first = self._steps[used:], self._first + used
        return values


class FusionStream:
    """Fuses one recording. The result does not depend on how its inputs were cut."""

    def __init__(self, fusion: Fusion, hop_seconds: float) -> None:
        self._fusion, self._hop, self._done = fusion, hop_seconds, 0
        self._network = _Neighbourhood(peak_reach(hop_seconds), len(fusion.classes))
        self._terms = [_EvidenceStream(fusion, term, hop_seconds) for term in fusion.terms]

    def delay_frames(self, network_delay: int) -> int:
        """The longest wait for a fused frame, given that for the network's."""
        encoders = frame_count(max(term.delay_seconds for term in self._terms), self._hop) + 2
        return max(network_delay + self._network.reach, encoders)

    def behind(self, encoder: Encoder) -> bool:
        """Whether the network's frames are waiting for this encoder's embeddings."""
        waiting = self._done + self._network.ready
        return any(term.frames < waiting for term in self._terms if term.encoder == encoder)

    def push(
        self, probabilities: Floats, embeddings: Mapping[Encoder, Embeddings], last: bool = False
    ) -> Floats:
        """Take the network's next probabilities [frames, classes] and any new embeddings.

        Returns the fused probabilities that are now final.
        """
        self._network.push(probabilities, last)
        for term in self._terms:
            nothing = np.zeros((0, term.encoder.dimensions), np.float16)
            term.push(embeddings.get(term.encoder, nothing), last)
        start, stop = self._done, self._done + self._network.ready
        if not last:
            stop = min(stop, *(term.frames for term in self._terms))
        if stop <= start:
            return probabilities[:0]
        self._done = stop
        evidence = sum(term.take(start, stop) for term in self._terms)
        padded = self._network.take(stop - start)
        return np.asarray(self._fusion.fuse(np, padded, self._network.reach, evidence))


def fuse_stored(
    fusion: Fusion, features: Features, recording: Recording, blocks: Iterable[Floats]
) -> Iterator[Floats]:
    """Fuse the network's blocks of probabilities with a recording's stored embeddings."""
    stream = FusionStream(fusion, features.front_end.hop_seconds)
    sources = {e: embedding_blocks(features, e, recording) for e in fusion.encoders}
    nothing = np.zeros((0, len(fusion.classes)), np.float32)
    for block in blocks:
        yield stream.push(block, {})
        for encoder, source in sources.items():
            while stream.behind(encoder) and (embeddings := next(source, None)) is not None:
                yield stream.push(nothing, {encoder: embeddings})
    for encoder, source in sources.items():
        for embeddings in source:
            yield stream.push(nothing, {encoder: embeddings})
    yield stream.push(nothing, {}, last=True)
