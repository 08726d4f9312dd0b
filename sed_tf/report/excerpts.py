"""Cutting recordings into excerpts, choosing a bounded number, and packing each for the page."""

import base64
import bisect
import dataclasses
import itertools
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from sed_tf import audio
from sed_tf.audio.frontend import audible
from sed_tf.evaluation.predictions import Prediction
from sed_tf.inference.detector import Detector
from sed_tf.report import sound
from sed_tf.report.marks import FALSE_ALARM, MISS, Mark, by_class, in_turn
from sed_tf.report.sources import Source
from sed_tf.settings import Settings, setting

_ALL_LANES, _MAX_LANES, _QUIET = 8, 24, 0.1
_SHADES, _RANGE_NEPERS = 63, 8.0


@dataclasses.dataclass(frozen=True)
class ReportOptions(Settings):
    """How much a report holds."""

    excerpts: int = setting(
        60, "The most excerpts to include, each with spectrogram and sound.", low=0, high=100_000
    )
    excerpt_frames: int = setting(
        1000, "The usual length of an excerpt, in the model's frames.", low=10, high=8000
    )


class Excerpt(NamedTuple):
    """Frames of a stretch."""

    stretch: int
    start: int
    stop: int


class Tiling:
    """Each stretch in equal excerpts. Short recordings stay whole."""

    def __init__(self, predictions: Sequence[Prediction], frames: int) -> None:
        self._lengths = [item.segment.frames for item in predictions]
        self._cuts = [
            [length * i // count for i in range(count + 1)]
            for length in self._lengths
            for count in [max(round(length / frames), 1)]
        ]
        self._margin = frames // 20
        self.all = [
            Excerpt(stretch, *pair)
            for stretch, cuts in enumerate(self._cuts)
            for pair in itertools.pairwise(cuts)
        ]

    def home(self, mark: Mark) -> Excerpt:
        """The excerpt that holds a mark's middle."""
        cuts = self._cuts[mark.stretch]
        after = bisect.bisect(cuts, (mark.start + mark.stop) // 2)
        return Excerpt(mark.stretch, cuts[after - 1], cuts[after])

    def padded(self, excerpt: Excerpt) -> Excerpt:
        """With a margin, so that an event on a cut can be heard whole."""
        stretch, start, stop = excerpt
        stop = min(stop + self._margin, self._lengths[stretch])
        return Excerpt(stretch, max(start - self._margin, 0), stop)

    def choose(self, ranks: dict[str, list[Mark]], count: int) -> dict[Excerpt, str]:
        """Excerpts, each with the class it was chosen for: the worst mistakes take turns with
        each class's own clearest cases. Room that is left is spread over the rest."""
        classes = in_turn(by_class(marks) for marks in ranks.values())
        chosen: dict[Excerpt, str] = {}
        for mark in in_turn([ranks[FALSE_ALARM], ranks[MISS], classes]):
            if len(chosen) == count:
                break
            chosen.setdefault(self.home(mark), mark.label)
        rest = [excerpt for excerpt in self.all if excerpt not in chosen]
        room = min(count - len(chosen), len(rest))
        chosen |= {rest[i * len(rest) // room]: "" for i in range(room)}
        return dict(sorted(chosen.items()))


def media(
    detector: Detector, source: Source, excerpts: Sequence[Excerpt]
) -> Iterator[tuple[np.ndarray, dict[str, Any] | None]]:
    """Log-mels and sound for excerpts of one recording. Features outlive their audio."""
    recording, hop = source.predictions[excerpts[0].stretch].segment.recording, detector.hop_seconds
    firsts = [source.predictions[excerpt.stretch].segment.start for excerpt in excerpts]
    ranges = [(first + e.start, first + e.stop) for first, e in zip(firsts, excerpts, strict=True)]
    rate, cuts = 0, iter(list[np.ndarray]())
    if path := source.path(recording):
        info = audio.probe(path)
        rate = info.sample_rate
        cuts = sound.cut(path, info, [(start * hop, stop * hop) for start, stop in ranges])
    for start, stop in ranges:
        samples = next(cuts, np.zeros(0, np.float32))
        if source.features:
            blocks = source.features.blocks(recording, start, stop)
        else:
            blocks = detector.log_mel.frames([samples].copy, rate, path, audio.Counter())
        heard = sound.audible(samples, rate, detector.model.front_end) if path else None
        yield np.concatenate(list(blocks))[: stop - start], heard


def _packed(values: np.ndarray) -> str:
    """Bytes [frames, rows] a row at a time, as neighbours in time are alike."""
    return base64.b64encode(zlib.compress(values.round().astype(np.uint8).T.tobytes())).decode()


def spectrogram(log_mel: np.ndarray, silence: float) -> dict[str, Any]:
    """Shades between the excerpt's own quiet and loud ends, whatever its level."""
    live = log_mel[log_mel > audible(silence)]
    low, high = np.quantile(live, [0.1, 0.9995]) if live.size else (0, 1)
    low = max(low, high - _RANGE_NEPERS)
    shades = ((log_mel - low) / max(high - low, _RANGE_NEPERS / 3)).clip(0, 1) * _SHADES
    return {"bands": log_mel.shape[1], "shades": _packed(shades)}


def lanes(
    detector: Detector, prediction: Prediction, excerpt: Excerpt, marks: Sequence[Mark], focus: str
) -> dict[str, Any]:
    """The classes worth a lane in an excerpt, with frames counted from its start."""
    assert prediction.scored.probabilities is not None
    _, start, stop = excerpt
    values = prediction.scored.probabilities[start:stop]
    columns = {name: column for column, name in enumerate(detector.classes)}
    peaks = dict(zip(columns, values.max(axis=0).tolist(), strict=True))
    inside: dict[str, list[list[Any]]] = {}
    for mark in (mark for mark in marks if mark.start < stop and mark.stop > start):
        frames = max(mark.start, start) - start, min(mark.stop, stop) - start
        inside.setdefault(mark.label, []).append([*frames, *mark[4:]])
    few = len(columns) <= _ALL_LANES
    active = [*inside, *(n for n in peaks if n not in inside and (few or peaks[n] >= _QUIET))]
    active.sort(key=lambda name: (name != focus, name not in inside, -peaks.get(name, 0)))
    return {
        "crowded_out": len(active[_MAX_LANES:]),
        "quiet": len(columns.keys() - set(active)),
        "lanes": [
            {"name": name, "marks": inside.get(name, [])}
            | (
                {
                    "threshold": detector.rules[columns[name]].threshold,
                    "probabilities": _packed(values[:, columns[name]] * 255),
                }
                if name in columns
                else {}
            )
            for name in sorted(active[:_MAX_LANES])
        ],
    }
