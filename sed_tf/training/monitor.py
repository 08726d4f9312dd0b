"""The callback that steers `fit`: learning rates, validation, checkpoints and progress."""

import contextlib
import logging
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops
from numpy.typing import NDArray

from sed_tf.errors import TrainingError
from sed_tf.evaluation.validation import Validation
from sed_tf.networks import backend
from sed_tf.training import hardware, losses
from sed_tf.training.checkpoint import Checkpoint
from sed_tf.training.curriculum import Curriculum
from sed_tf.training.learner import Learner
from sed_tf.training.schedule import ModelProgress, RunState, Schedule
from sed_tf.training.user_callbacks import UserCallbacks

log = logging.getLogger(__name__)
_RATE_STEPS = 8
_REPORT_SECONDS = 10
_SCORES = ("learning_rate", "loss", "val_loss", "val_f1")


class Trainee:
    """A model in training: its members' learners, its best weights and its TensorBoard log."""

    def __init__(self, learners: Sequence[Learner], log_folder: Path) -> None:
        self.learners, self.log_folder = learners, log_folder
        self.best_weights = self.weights()
        self._predictors = [backend.predictor(learner.network) for learner in learners]

    def weights(self) -> list[NDArray[Any]]:
        return [array for learner in self.learners for array in learner.network.get_weights()]

    @contextlib.contextmanager
    def at_best(self) -> Iterator[None]:
        """Use the best weights for a while. In a second cycle, those that ended the first."""
        present = self.weights()
        self._set_weights(self.best_weights)
        yield
        self._set_weights(present)

    def _set_weights(self, weights: Sequence[NDArray[Any]]) -> None:
        arrays = iter(weights)
        for network in (learner.network for learner in self.learners):
            network.set_weights([next(arrays) for _ in network.weights])

    def predict(self, windows: NDArray[np.float32]) -> NDArray[np.float32]:
        """The members' mean probabilities, with their present weights."""
        return np.asarray(np.mean([predict(windows) for predict in self._predictors], axis=0))

    def mean_cost(self) -> float:
        return float(np.mean([float(learner.mean_cost.result()) for learner in self.learners]))


class Monitor(keras.callbacks.Callback):
    """Follows the schedule for the `trainees` that `trainer` trains, from the checkpoint if any.

    It stops `fit` at the end of each of the curriculum's rounds.

    Args:
        sets_rate: Whether the schedule sets the learning rate, or the optimisers keep their own.
        started: When the run began, by `time.monotonic`.
    """

    def __init__(
        self,
        trainer: keras.Model,
        trainees: Sequence[Trainee],
        schedule: Schedule,
        curriculum: Curriculum,
        validation: Validation,
        checkpoint: Checkpoint,
        user: UserCallbacks,
        sets_rate: bool,
        started: float,
    ) -> None:
        super().__init__()
        self._trainer, self._trainees, self._schedule = trainer, trainees, schedule
        self._validation, self._checkpoint = validation, checkpoint
        self._user, self._sets_rate, self._curriculum = user, sets_rate, curriculum
        self.state = self._restore() or RunState([ModelProgress() for _ in trainees])
        self._first_step, self._started = self.state.step, started - self.state.seconds
        self._reported_seconds = -np.inf
        self._writers = [tf.summary.create_file_writer(str(t.log_folder)) for t in trainees]
        self._set_rates()

    @property
    def finished(self) -> bool:
        return self._schedule.finished(self.state) or self._user.want_to_stop

    def on_train_begin(self, logs: Any = None) -> None:
        self._first_step = self.state.step

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._user.begin_batch(batch)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        state, schedule = self.state, self._schedule
        state.step, state.seconds = self._first_step + batch + 1, time.monotonic() - self._started
        if self._user.given:
            hardware.fetch_variables(self._trainer)
            self._user.end_batch(batch)
        if schedule.wants_check(state) or self._user.want_to_stop:
            hardware.fetch_variables(self._trainer)
            self._check()
        elif schedule.cycles and state.step - self._rate_step >= _RATE_STEPS:
            hardware.fetch_variables(self._trainer)
            self._set_rates()

    def _set_rates(self) -> None:
        self._rate_step = self.state.step
        if self._sets_rate:
            for trainee, progress in zip(self._trainees, self.state.models, strict=True):
                rate = self._schedule.rate(self.state, progress)
                for learner in trainee.learners:
                    learner.network_optimizer.learning_rate = rate

    def _check(self) -> None:
        """Validate each model that is still training, and save a checkpoint."""
        state, schedule = self.state, self._schedule
        # Once the val split is trained on, its scores would mean nothing.
        validates = not schedule.in_second_cycle(state)
        last_round = self._curriculum.round_at(state.checked_progress)
        costs = [trainee.mean_cost() for trainee in self._trainees]
        models = zip(self._trainees, state.models, self._writers, costs, strict=True)
        for trainee, progress, writer, cost in models:
            if not progress.halted and not np.isfinite(cost):
                raise TrainingError("training diverged; lower the learning rate, or use float32")
            if not progress.halted and validates:
                self._validate(trainee, progress)
                with writer.as_default(step=state.step):
                    for name in _SCORES:
                        tf.summary.scalar(name, progress.history[-1][name])
                writer.flush()
        state.checked_step, state.checked_progress = state.step, schedule.progress(state)
        may_end_early = self._sets_rate and not self._curriculum.spends_validation
        if may_end_early and schedule.can_end_early(state):
            log.info("Validation F1 is high and flat, so training ends early.")
            state.settled_progress = state.checked_progress
        self._trainer.reset_metrics()
        self._set_rates()
        scores = {name: state.models[0].history[-1][name] for name in _SCORES} | {"loss": costs[0]}
        self._user.end_epoch(scores, last=schedule.finished(state))
        new_round = self._curriculum.round_at(state.checked_progress) > last_round
        if new_round:
            state.round_step = state.step
        self._trainer.stop_training = self.finished or new_round
        best = [array for trainee in self._trainees for array in trainee.best_weights]
        self._checkpoint.save(state, [variable.numpy() for variable in self._variables()] + best)
        if state.seconds - self._reported_seconds >= _REPORT_SECONDS or self.finished:
            self._report(costs, validates)

    def _validate(self, trainee: Trainee, progress: ModelProgress) -> None:
        state, schedule, settings = self.state, self._schedule, self._schedule.settings
        loss, learner = trainee.mean_cost(), trainee.learners[0]
        probabilities = np.concatenate(self._validation.predict(trainee.predict))
        roll, known = self._validation.roll, self._validation.known
        val_loss = losses.over_split(learner.loss_function, roll, probabilities, known)
        f1 = self._validation.best_f1(probabilities, None if settings.tune else 0.5)
        progress.class_f1s.append(self._validation.mean_class_f1(probabilities))
        # Scarce validation labels cannot tell checkpoints apart, so the latest is then kept.
        if f1 >= progress.best_f1 or self._curriculum.keeps_latest:
            progress.best_f1, progress.best_step = f1, state.step
            trainee.best_weights = trainee.weights()
        rate = float(ops.convert_to_numpy(learner.network_optimizer.learning_rate))
        progress.history.append(
            {
                "step": state.step,
                "frames": round(state.step * schedule.frames_per_step),
                "minutes": round(state.seconds / 60, 3),
                "learning_rate": schedule.rate(state, progress) if self._sets_rate else rate,
                "loss": loss,
                "val_loss": val_loss,
                "val_f1": f1,
            }
        )
        progress.epoch_costs.append((loss, state.step - state.checked_step))
        if schedule.ends_epoch(state):
            progress.end_epoch(val_loss, settings.patience)

    def _report(self, costs: Sequence[float], validated: bool) -> None:
        state, self._reported_seconds = self.state, self.state.seconds
        rows = [progress.history[-1] for progress in state.models]
        columns = {"loss": costs}
        if validated:
            columns["val loss"] = [row["val_loss"] for row in rows]
            columns["val F1"] = [row["val_f1"] for row in rows]
        log.info(
            "%6.1f M frames  %s  about %.1f min left",
            state.step * self._schedule.frames_per_step / 1e6,
            "  ".join(f"{k} {'/'.join(f'{v:.3f}' for v in own)}" for k, own in columns.items()),
            self._schedule.seconds_left(state) / 60,
        )

    def _variables(self) -> list[Any]:
        """The weights, and the states of the noise generators and the optimisers."""
        own = [v for t in self._trainees for learner in t.learners for v in learner.variables]
        return own + list(self._trainer.optimizer.variables)

    def _restore(self) -> RunState | None:
        if not (saved := self._checkpoint.load()):
            return None
        state, arrays = saved[0], iter(saved[1])
        for variable in self._variables():
            variable.assign(next(arrays))
        for trainee in self._trainees:
            trainee.best_weights = [next(arrays) for _ in trainee.best_weights]
        log.info("Carrying on from step %d.", state.step)
        return state
