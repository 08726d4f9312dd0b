"""The callback that steers `Model.fit`: rates, validation, checkpoints and progress."""

import dataclasses
import json
import logging
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from sed_tf.errors import SedError
from sed_tf.evaluation.validation import Validation
from sed_tf.models.model import CHECKPOINT
from sed_tf.networks import backend
from sed_tf.storage import folders
from sed_tf.training.schedule import Schedule, Standing, State
from sed_tf.training.team import Team, cost

log = logging.getLogger(__name__)
_RATE_STEPS = 8
_REPORT_SECONDS = 10


class Monitor(keras.callbacks.Callback):
    """`outs` holds a folder for each model, whose networks are side by side in the team.

    The first also keeps the checkpoint.
    """

    def __init__(
        self,
        team: Team,
        schedule: Schedule,
        validation: Validation,
        outs: Sequence[Path],
        run: str,
        started: float,
    ) -> None:
        super().__init__()
        self._team, self._schedule, self._validation = team, schedule, validation
        self._path, self._run = outs[0] / CHECKPOINT, run
        self._predictors = [backend.predictor(network) for network in team.networks]
        self.state = State([Standing() for _ in outs])
        self._places = np.arange(len(team.networks)).reshape(len(outs), -1).tolist()
        self.best_weights = [self._weights(index) for index in range(len(outs))]
        self._restore()
        self._first_step, self._started = self.state.step, started - self.state.seconds
        self._reported = self._rated = -np.inf
        self._writers = [tf.summary.create_file_writer(str(out / "logs" / run[:8])) for out in outs]

    def _weights(self, index: int) -> list[np.ndarray]:
        return [
            a for place in self._places[index] for a in self._team.networks[place].get_weights()
        ]

    def _variables(self) -> list[Any]:
        """Weights, the states of the noise generators, and the optimisers'."""
        return [
            v for n in self._team.networks for v in n.variables
        ] + self._team.optimizer.variables

    def _save(self) -> None:
        arrays = [v.numpy() for v in self._variables()] + sum(self.best_weights, [])
        state = json.dumps(dataclasses.asdict(self.state))
        with folders.replacing(self._path, "wb") as file:
            np.savez(file, *arrays, state=state, run=self._run)

    def _restore(self) -> None:
        if not self._path.exists():
            return
        try:
            with np.load(self._path) as stored:
                if stored["run"] != self._run:
                    log.info("The features or settings have changed, so training starts afresh.")
                    return
                state = json.loads(stored["state"].item())
                arrays = iter([stored[f"arr_{index}"] for index in range(len(stored.files) - 2)])
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise SedError(f"{self._path}: is damaged; delete it to start afresh") from None
        self.state = State(**state | {"standings": [Standing(**m) for m in state["standings"]]})
        for variable in self._variables():
            variable.assign(next(arrays))
        self.best_weights = [[next(arrays) for _ in weights] for weights in self.best_weights]
        log.info("Carrying on from step %d.", self.state.step)

    def _sync(self) -> None:
        if backend.ON_JAX:  # Its variables stand still during `fit` unless asked.
            self._team.jax_state_sync()

    def set_rates(self) -> None:
        for places, standing in zip(self._places, self.state.standings, strict=True):
            for place in places:
                self._team.set_rate(place, self._schedule.rate(self.state, standing))
        self._rated = self.state.step

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        state, schedule = self.state, self._schedule
        state.step, state.seconds = self._first_step + batch + 1, time.monotonic() - self._started
        if schedule.wants_check(state):
            self._sync()
            self._check()
        elif schedule.cycles and state.step - self._rated >= _RATE_STEPS:
            self._sync()
            self.set_rates()

    def _check(self) -> None:
        state, schedule = self.state, self._schedule
        for index, standing in enumerate(state.standings):
            if not standing.halted:
                self._validate(index, standing)
        state.checked_step, state.checked_progress = state.step, schedule.progress(state)
        self._team.reset_metrics()
        self._team.stop_training = schedule.finished(state)
        self.set_rates()
        self._save()
        if state.seconds - self._reported >= _REPORT_SECONDS or self._team.stop_training:
            self._reported = state.seconds
            rows = [standing.history[-1] for standing in state.standings]
            log.info(
                "%6.1f M frames  loss %s  val loss %s  val F1 %s  about %.1f min left",
                state.step * schedule.frames_per_step / 1e6,
                *(
                    "/".join(f"{r[key]:.3f}" for r in rows)
                    for key in ("loss", "val_loss", "val_f1")
                ),
                schedule.seconds_left(state) / 60,
            )

    def _validate(self, index: int, standing: Standing) -> None:
        state, schedule, settings = self.state, self._schedule, self._schedule.settings
        places, roll = self._places[index], self._validation.roll
        loss = float(np.mean([float(self._team.costs[place].result()) for place in places]))
        if not np.isfinite(loss):
            raise SedError("training diverged; lower --learning_rate, or set --precision=float32")
        probabilities = np.concatenate(
            self._validation.predict(
                lambda x: np.mean([self._predictors[p](x) for p in places], axis=0)
            )
        )
        weights = np.ones(len(roll), np.float32)
        val_loss = float(cost(settings.loss, roll.astype(np.float32), probabilities, weights))
        f1 = self._validation.best_f1(probabilities, None if settings.tune else 0.5)
        if f1 >= standing.best_f1:
            standing.best_f1, standing.best_step = f1, state.step
            self.best_weights[index] = self._weights(index)
        row = {
            "step": state.step,
            "frames": round(state.step * schedule.frames_per_step),
            "minutes": round(state.seconds / 60, 3),
            "learning_rate": schedule.rate(state, standing),
            "loss": loss,
            "val_loss": val_loss,
            "val_f1": f1,
        }
        standing.history.append(row)
        standing.epoch_costs.append((loss, state.step - state.checked_step))
        if schedule.ends_epoch(state):
            standing.end_epoch(val_loss, settings.patience)
        with self._writers[index].as_default(step=state.step):
            for name in ("learning_rate", "loss", "val_loss", "val_f1"):
                tf.summary.scalar(name, row[name])
        self._writers[index].flush()
