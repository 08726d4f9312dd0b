"""Choosing decoding rules on validation data.

One rule for all classes is found first. A class in enough recordings then finds its own, and is
drawn back toward the shared one by how few those recordings are.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from sed_tf.datasets.features import Features
from sed_tf.errors import SedError
from sed_tf.evaluation.validation import Validation, micro_f1
from sed_tf.inference import onnx_network
from sed_tf.metrics import count_hits
from sed_tf.models.decoding import Rule, activity, close_gaps, runs_of, to_levels
from sed_tf.models.model import Model
from sed_tf.parallel.workers import cores
from sed_tf.settings import Settings, setting
from sed_tf.storage import folders

MAX_DELAY_SECONDS = 4.9
_MIN_RECORDINGS = 3
_HALF_TRUST_RECORDINGS = 6
_THRESHOLDS = [round(0.05 * step, 2) for step in range(1, 20)]
_WIDTHS = (1, 2, 3, 5, 7, 11, 15, 23, 31, 47, 63)
_WIDTH_FIELDS = ("smooth_frames", "min_gap_frames", "min_event_frames")


@dataclasses.dataclass(frozen=True)
class Goal(Settings):
    objective: str = setting(
        "balanced",
        "What to raise; balanced is frame F1 plus a quarter of event F1.",
        choices=("balanced", "frame_f1", "event_f1"),
    )
    min_precision: float | None = setting(
        None, "Instead, the most recall at this frame precision.", low=0.01, high=1
    )

    def value(self, counts: np.ndarray) -> float:
        """From hits, estimated and reference counts, of frames and then of events."""
        frame, event = (2 * hits / max(given + wanted, 1) for hits, given, wanted in counts)
        if self.min_precision:
            precision = counts[0, 0] / max(counts[0, 1], 1)
            recall = counts[0, 0] / max(counts[0, 2], 1)
            return recall + precision / 1e6 if precision >= self.min_precision else precision - 1
        return {"frame_f1": frame, "event_f1": event}.get(self.objective, frame + event / 4)


class _Tracks:
    """All segments on one axis, far enough apart that no rule reaches from one to the next."""

    def __init__(self, validation: Validation, probabilities: Sequence[np.ndarray]) -> None:
        self.hop, self.margin = validation.front_end.hop_seconds, max(_WIDTHS) // 2 + 1
        pad = ((self.margin, self.margin), (0, 0))
        padded = [np.pad(to_levels(block), pad, "edge") for block in probabilities]
        self.levels = np.concatenate(padded).T.copy()
        real = [np.pad(np.ones(len(block), bool), self.margin) for block in probabilities]
        self.real = np.concatenate(real)[self.margin : -self.margin]
        roll = np.zeros((len(validation.classes), len(self.real) + 1), np.int32)
        roll[:, 1:][:, self.real] = validation.roll.T
        self.active_before = roll.cumsum(axis=1, dtype=np.int32)
        times: dict[str, list] = {name: [] for name in validation.classes}
        self.recordings: dict[str, set] = {name: set() for name in validation.classes}
        starts = np.cumsum([0] + [len(block) for block in padded]) * self.hop
        for segment, start in zip(validation.segments, starts, strict=False):
            for event in segment.events(self.hop):
                if event.label in times:
                    times[event.label].append((start + event.onset, start + event.offset))
                    self.recordings[event.label].add(segment.recording.name)
        self.events = [np.array(spans).reshape(-1, 2) for spans in times.values()]
        self._runs = functools.lru_cache(4 * len(times))(self._runs_of)
        self.counts = functools.cache(self._counts)

    def _runs_of(self, column: int, threshold: float, width: int) -> np.ndarray:
        return runs_of(
            activity(self.levels[column], Rule(threshold, width), self.margin) & self.real
        )

    def _counts(self, column: int, rule: Rule) -> np.ndarray:
        runs = close_gaps(
            self._runs(column, rule.threshold, rule.smooth_frames), rule.min_gap_frames
        )
        runs = runs[runs[:, 1] - runs[:, 0] >= rule.min_event_frames]
        before, events = self.active_before[column], self.events[column]
        frames = np.diff(before[runs]).sum(), np.diff(runs).sum(), before[-1]
        return np.array([frames, (count_hits(events, runs * self.hop), len(runs), len(events))])


def _climb(rule: Rule, value: Callable[[Rule], float], max_delay: int) -> Rule:
    """Improve one field at a time. Of equally good values, the middle one leaves most room."""
    # Smoothing has a third of the delay, so that any mix of the classes' rules is in time.
    smoothing = max_delay // 3

    def fits(option: Rule) -> bool:
        waiting = option.min_gap_frames + option.min_event_frames
        return option.smooth_frames // 2 <= smoothing and waiting <= max_delay - smoothing

    grids: dict[str, Sequence] = {"threshold": _THRESHOLDS, **dict.fromkeys(_WIDTH_FIELDS, _WIDTHS)}
    for name in [*grids, *grids, "threshold"]:
        options = [dataclasses.replace(rule, **{name: option}) for option in grids[name]]
        options = [option for option in options if fits(option)] or [rule]
        values = np.array([value(option) for option in options])
        best = np.flatnonzero(values >= values.max() - 1e-9)
        # A width that validation data does not ask for could only harm other audio.
        rule = options[best[len(best) // 2 if name == "threshold" else 0]]
    return rule


def choose_rules(
    model: Model, validation: Validation, probabilities: Sequence[np.ndarray], goal: Goal = Goal()
) -> list[Rule]:
    """A rule for each of the validation's classes."""
    tracks, columns = _Tracks(validation, probabilities), range(len(validation.classes))
    spare = int(MAX_DELAY_SECONDS / tracks.hop) - model.recipe.windows.window_frames - 1

    def total(rule: Rule) -> np.ndarray:
        return np.sum([tracks.counts(column, rule) for column in columns], axis=0)

    shared = _climb(Rule(), lambda rule: goal.value(total(rule)), max(spare, 2))
    everything, rules = total(shared), []
    for column, name in enumerate(validation.classes):
        count = len(tracks.recordings[name])
        if count < _MIN_RECORDINGS:
            rules.append(shared)
            continue
        # F1 is pooled over classes, while a wanted precision should hold for each.
        rest = (everything - tracks.counts(column, shared)) * (not goal.min_precision)

        def value(rule: Rule, column: int = column, rest: np.ndarray = rest) -> float:
            return goal.value(rest + tracks.counts(column, rule))

        own, trust = _climb(shared, value, max(spare, 2)), count / (count + _HALF_TRUST_RECORDINGS)
        smooth, gap, shortest = (
            int(getattr(own, f) ** trust * getattr(shared, f) ** (1 - trust) + 0.25)
            for f in _WIDTH_FIELDS
        )
        drawn = Rule(
            round(trust * own.threshold + (1 - trust) * shared.threshold, 3), smooth, gap, shortest
        )
        rules.append(own if goal.min_precision and value(drawn) < 0 else drawn)
    return rules


def tune(model: Model | str | Path, features: Features | str | Path, goal: Goal = Goal()) -> Model:
    """Retune a stored model on a validation split, in place."""
    old = model if isinstance(model, Model) else Model.load(model)
    corpus = features if isinstance(features, Features) else Features.load(features)
    old.check_features(corpus)
    columns = [index for index, name in enumerate(old.classes) if name in corpus.classes]
    if not columns:
        raise SedError(
            f"{corpus.folder}: has none of the model's classes; rename them with --label_map"
        )
    validation = Validation(corpus, [old.classes[i] for i in columns], old.recipe.windows)
    with folders.locked(old.folder / folders.LOCK, old.folder):
        predict = onnx_network.predictor(old.graph(), cores())
        probabilities = validation.predict(lambda windows: predict(windows)[..., columns])
        tuned = choose_rules(old, validation, probabilities, goal)
        found = validation.detections(probabilities, tuned)
        reached = (found & validation.roll).sum() / max(found.sum(), 1)
        if reached < (goal.min_precision or 0):
            raise SedError(
                f"the model reaches a precision of only {reached:.3f} on validation data, "
                "and is unchanged; lower --min_precision"
            )
        rules = dict(enumerate(old.rules)) | dict(zip(columns, tuned, strict=True))
        new = dataclasses.replace(
            old, heard=old.heard.with_segments(validation.segments, old.front_end.hop_seconds)
        )
        summary = old.summary | {"val_f1": micro_f1(validation.roll, found)}
        return dataclasses.replace(new, rules=list(rules.values()), summary=summary).save()
