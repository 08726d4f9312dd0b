"""When training checks its progress, what the learning rate is, and when it ends."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from sed_tf.models.recipe import Training

_CHECK_FRAMES = 1_000_000
_CYCLE_CHECKS = 16
_WARM_UP = 0.1


def cycle_frames(corpus_frames: int, effort: float) -> int:
    """The length of a one-cycle run. A larger corpus gets more frames, in fewer passes."""
    return round(effort * 50_000 * math.sqrt(max(corpus_frames, 2500)))


@dataclasses.dataclass
class ModelProgress:
    """How one model is doing. `dropped` and `halted` are the plateau schedule's two decisions."""

    best_f1: float = -1.0
    best_step: int = 0
    lowest_cost: float = math.inf
    stale_epochs: int = 0
    last_epoch_cost: float = math.inf
    epoch_costs: list[tuple[float, int]] = dataclasses.field(default_factory=list)
    dropped: bool = False
    halted: bool = False
    history: list[dict[str, float]] = dataclasses.field(default_factory=list)

    def end_epoch(self, validation_cost: float, patience: int) -> None:
        """Section 5.3: drop the rate once the training cost rises; halt when patience runs out."""
        costs, steps = zip(*self.epoch_costs, strict=True)
        cost = float(np.average(costs, weights=steps))
        self.dropped |= cost > self.last_epoch_cost
        self.last_epoch_cost, self.epoch_costs = cost, []
        self.stale_epochs = 0 if validation_cost < self.lowest_cost else self.stale_epochs + 1
        self.lowest_cost = min(self.lowest_cost, validation_cost)
        self.halted = self.stale_epochs >= patience


@dataclasses.dataclass
class RunState:
    """All that a checkpoint holds besides arrays."""

    models: list[ModelProgress]
    step: int = 0
    seconds: float = 0.0
    checked_step: int = 0
    checked_progress: float = 0.0


class Schedule:
    def __init__(
        self, settings: Training, corpus_frames: int, frames_per_step: float, steps_per_epoch: int
    ) -> None:
        self.settings, self.frames_per_step = settings, frames_per_step
        self.steps_per_epoch = steps_per_epoch
        self.cycles = settings.schedule == "one_cycle"
        frames = cycle_frames(corpus_frames, settings.effort) if self.cycles else math.inf
        self.steps = min(frames, settings.max_frames or math.inf) / frames_per_step
        self.seconds = 60 * (settings.max_minutes or math.inf)
        self._checks_per_epoch = math.ceil(steps_per_epoch * frames_per_step / _CHECK_FRAMES)

    def progress(self, state: RunState) -> float:
        """The share that is done. A time limit squeezes the whole cycle into the time."""
        return min(max(state.step / self.steps, state.seconds / self.seconds), 1)

    def rate(self, state: RunState, model: ModelProgress) -> float:
        if not self.cycles:
            return self.settings.dropped_rate if model.dropped else self.settings.learning_rate
        progress = self.progress(state)
        if progress < _WARM_UP:
            return self.settings.learning_rate * (0.05 + 0.95 * progress / _WARM_UP)
        fall = math.cos(math.pi * (progress - _WARM_UP) / (1 - _WARM_UP))
        return self.settings.learning_rate * (0.505 + 0.495 * fall)

    def ends_epoch(self, state: RunState) -> bool:
        before, now = (step // self.steps_per_epoch for step in (state.checked_step, state.step))
        return not self.cycles and now > before

    def wants_check(self, state: RunState) -> bool:
        if self.cycles:
            marks: Sequence[float] = state.checked_progress, self.progress(state)
            return int(marks[1] * _CYCLE_CHECKS) > int(marks[0] * _CYCLE_CHECKS)
        # An augmented epoch is long, so the best weights are also looked for within it.
        marks = [
            step * self._checks_per_epoch // self.steps_per_epoch
            for step in (state.checked_step, state.step)
        ]
        return marks[1] > marks[0] or self.progress(state) == 1

    def finished(self, state: RunState) -> bool:
        return state.checked_progress == 1 or all(model.halted for model in state.models)

    def seconds_left(self, state: RunState) -> float:
        """Until the limit; without one, until patience runs out if nothing improves."""
        if progress := self.progress(state):
            return state.seconds * (1 - progress) / progress
        epochs = self.settings.patience - min(model.stale_epochs for model in state.models)
        return epochs * self.steps_per_epoch * state.seconds / state.step
