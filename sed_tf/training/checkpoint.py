"""The file from which a stopped run carries on."""

import dataclasses
import json
import logging
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sed_tf import storage
from sed_tf.errors import StorageError
from sed_tf.training.schedule import ModelProgress, RunState

log = logging.getLogger(__name__)


class Checkpoint:
    """A run's state and arrays. `run` identifies the features and settings that they belong to."""

    def __init__(self, folder: Path, run: str) -> None:
        self._path, self.run = folder / "checkpoint.npz", run

    def save(self, state: RunState, arrays: Sequence[NDArray[Any]]) -> None:
        with storage.replacing(self._path, "wb") as file:
            np.savez(file, *arrays, state=json.dumps(dataclasses.asdict(state)), run=self.run)

    def load(self) -> tuple[RunState, list[NDArray[Any]]] | None:
        """What this run last saved, if anything."""
        if not self._path.exists():
            return None
        try:
            with self._path.open("rb") as file, np.load(file) as stored:
                if stored["run"] != self.run:
                    log.info("The features or settings have changed, so training starts afresh.")
                    return None
                state = json.loads(stored["state"].item())
                arrays = [stored[f"arr_{index}"] for index in range(len(stored.files) - 2)]
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise StorageError(f"{self._path}: is damaged; delete it to start afresh") from None
        models = [ModelProgress(**progress) for progress in state["models"]]
        return RunState(**state | {"models": models}), arrays

    def delete(self) -> None:
        self._path.unlink(missing_ok=True)
