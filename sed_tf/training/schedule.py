"""When training checks its progress, what the learning rate is, and when it ends."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from sed_tf.models.recipe import Training

_CHECK_FRAMES = 1_000_000
_CYCLE_CHECKS = 16
_WARM_UP = 0.1
SECOND_CYCLE = 5 / 8  # The share of a run at which it starts, if there is one.
_SECOND_PEAK = 0.5
# A settled model's F1 is this high, and has gained less than this over these checks and frames.
_SETTLED_F1, _SETTLED_GAIN, _SETTLED_CHECKS, _SETTLED_FRAMES = 0.9, 0.005, 2, 2_000_000
_NEARLY_PERFECT = 0.99


def cycle_frames(corpus_frames: int, effort: float) -> int:
    """The length of a one-cycle run. A larger corpus gets more frames, in fewer passes."""
    return round(effort * 50_000 * math.sqrt(max(corpus_frames, 2500)))


@dataclasses.dataclass
class ModelProgress:
    """How one model is doing.

    Attributes:
        dropped, halted: The plateau schedule's two decisions.
        class_f1s: At each check, the mean of the classes' F1, in which a rare class counts too.
    """

    best_f1: float = -1.0
    best_step: int = 0
    lowest_cost: float = math.inf
    stale_epochs: int = 0
    last_epoch_cost: float = math.inf
    epoch_costs: list[tuple[float, int]] = dataclasses.field(default_factory=list)
    dropped: bool = False
    halted: bool = False
    class_f1s: list[float] = dataclasses.field(default_factory=list)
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

    def has_settled(self) -> bool:
        """Whether F1 is nearly perfect, or high and flat, both in all and by class."""
        frames = np.array([row["frames"] for row in self.history])
        f1s = [row["val_f1"] for row in self.history], self.class_f1s
        if frames[-1] >= _SETTLED_FRAMES and all(scores[-1] >= _NEARLY_PERFECT for scores in f1s):
            return True
        earlier = int((frames[:-_SETTLED_CHECKS] <= frames[-1] - _SETTLED_FRAMES).sum())
        return earlier > 0 and all(
            max(scores) >= _SETTLED_F1 and max(scores) - max(scores[:earlier]) < _SETTLED_GAIN
            for scores in f1s
        )


@dataclasses.dataclass
class RunState:
    """All that a checkpoint holds besides arrays.

    Attributes:
        settled_progress: The share of the cycle after which the rest is cut short, if it is.
        round_step: The step at which the curriculum's present round began.
    """

    models: list[ModelProgress]
    step: int = 0
    seconds: float = 0.0
    checked_step: int = 0
    checked_progress: float = 0.0
    settled_progress: float | None = None
    round_step: int = 0


class Schedule:
    """The course of a run. With `second_cycle`, the rate rises and falls twice in the same time."""

    def __init__(
        self,
        settings: Training,
        corpus_frames: int,
        frames_per_step: float,
        steps_per_epoch: int,
        second_cycle: bool = False,
        fine_tuning: bool = False,
    ) -> None:
        self._second_cycle, self._fine_tuning = second_cycle, fine_tuning
        self.settings, self.frames_per_step = settings, frames_per_step
        self.steps_per_epoch = steps_per_epoch
        self.cycles = settings.schedule == "one_cycle"
        frames = cycle_frames(corpus_frames, settings.effort) if self.cycles else math.inf
        self.steps = min(frames, settings.max_frames or math.inf) / frames_per_step
        self.seconds = 60 * (settings.max_minutes or math.inf)
        self._checks_per_epoch = math.ceil(steps_per_epoch * frames_per_step / _CHECK_FRAMES)

    def _used(self, state: RunState) -> float:
        """The share of the planned steps or time that has passed."""
        return max(state.step / self.steps, state.seconds / self.seconds)

    def progress(self, state: RunState) -> float:
        """The share that is done. A time limit squeezes the whole cycle into the time."""
        progress = self._used(state)
        if (settled := state.settled_progress) is not None:
            # The rest of the cycle takes as long as one check would have.
            progress = max(progress, settled + (1 - settled) * (progress - settled) * _CYCLE_CHECKS)
        return min(progress, 1)

    def can_end_early(self, state: RunState) -> bool:
        """Whether, after a check, the rest of the cycle should be cut short."""
        is_open = self.cycles and self.settings.end_early and state.settled_progress is None
        has_room = self.progress(state) < 1 - 2 / _CYCLE_CHECKS
        return is_open and has_room and all(model.has_settled() for model in state.models)

    def rate(self, state: RunState, model: ModelProgress) -> float:
        if not self.cycles:
            return self.settings.dropped_rate if model.dropped else self.settings.learning_rate
        progress, peak = self.progress(state), self.settings.learning_rate
        if self._fine_tuning and self.settings.optimizer == "rmsprop":
            # Its mean of squares starts at 0, so its first steps would undo what the parent knows.
            peak *= math.sqrt(1 - self.settings.rho ** (state.step + 1))
        if self.in_second_cycle(state):
            progress, peak = (progress - SECOND_CYCLE) / (1 - SECOND_CYCLE), _SECOND_PEAK * peak
        elif self._second_cycle:
            progress = min(progress / SECOND_CYCLE, 1)
        if progress < _WARM_UP:
            return peak * (0.05 + 0.95 * progress / _WARM_UP)
        fall = math.cos(math.pi * (progress - _WARM_UP) / (1 - _WARM_UP))
        return peak * (0.505 + 0.495 * fall)

    def in_second_cycle(self, state: RunState) -> bool:
        """Whether the check that ends the first of two cycles has been made."""
        return self._second_cycle and state.checked_progress >= SECOND_CYCLE

    def ends_epoch(self, state: RunState) -> bool:
        before, now = (step // self.steps_per_epoch for step in (state.checked_step, state.step))
        return not self.cycles and now > before

    def wants_check(self, state: RunState) -> bool:
        if state.settled_progress is not None:
            return self.progress(state) == 1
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
        if (settled := state.settled_progress) is not None:
            done = self._used(state)
            return state.seconds * max(settled + 1 / _CYCLE_CHECKS - done, 0) / done
        if progress := self.progress(state):
            return state.seconds * (1 - progress) / progress
        epochs = self.settings.patience - min(model.stale_epochs for model in state.models)
        return epochs * self.steps_per_epoch * state.seconds / state.step
