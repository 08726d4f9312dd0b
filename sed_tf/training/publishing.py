"""Writing a trained model apart, and then moving it into its folder."""

import csv
import dataclasses
import datetime
import logging
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sed_tf import storage
from sed_tf.datasets.features import FILTERBANK, Features
from sed_tf.errors import StorageError, TrainingError
from sed_tf.models.model import DESCRIPTION, HISTORY, Model
from sed_tf.parallel.memory import release_freed_memory
from sed_tf.version import VERSION

if TYPE_CHECKING:
    from sed_tf.training.fit import Fitted

log = logging.getLogger(__name__)
STAGING = "staging"
DETECTS_NOTHING = (
    "detects nothing in the validation split. Likely causes: too short a run, "
    "labels that do not line up with the audio, or few events; see sed-tf stats"
)


def stage(draft: Model, features: Features, fitted: "Fitted", out: Path, run: str) -> Model:
    """Write a model's files into a subfolder, so that one in `out` stays usable meanwhile."""
    from sed_tf.exporting import conversion
    from sed_tf.networks import stored

    progress, folder = fitted.progress, out / STAGING
    summary = draft.summary | {
        "run": run,
        "best_step": progress.best_step,
        "halted": progress.halted,
        "frames": fitted.frames,
        "minutes": fitted.minutes,
        "spent_validation": fitted.held_out is not None,
        "features": str(features.folder.absolute()),
        "date": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "version": VERSION,
    }
    release_freed_memory()  # Loading the converter and ONNX Runtime would add to the peak.
    folder.mkdir(exist_ok=True)
    np.save(folder / FILTERBANK, features.filterbank())
    with storage.replacing(folder / HISTORY) as file:
        writer = csv.DictWriter(file, progress.history[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(progress.history)
    model = dataclasses.replace(draft, folder=folder, summary=summary).with_files(FILTERBANK)
    return conversion.write_onnx(stored.write(model, fitted.configs, fitted.weights))


def publish(staged: Model, out: Path) -> Model:
    """Move a staged model into `out`, and any model that is there into `out/previous`."""
    release_freed_memory()
    staged, unused = staged.save(), set[str]()
    try:
        present = Model.load(out)
    except StorageError:  # There is none, or a kill left it half replaced.
        pass
    else:
        if present.summary["val_f1"] and not staged.summary["val_f1"]:
            raise TrainingError(f"{out}: keeps its model, as the new one {DETECTS_NOTHING}")
        unused = set(present.checksums) - set(staged.checksums)
        shutil.rmtree(out / "previous", ignore_errors=True)
        (out / "previous").mkdir()
        for name in _files(present):
            shutil.copyfile(out / name, out / "previous" / name)
        log.info("The model that was here is now in the subfolder previous.")
    for name in _files(staged):
        (staged.folder / name).replace(out / name)
    for name in unused:
        (out / name).unlink(missing_ok=True)
    shutil.rmtree(staged.folder)
    return Model.load(out)


def _files(model: Model) -> list[str]:
    """The description comes last, as it is what makes the folder a model."""
    names = [*model.checksums, HISTORY, DESCRIPTION]
    return [name for name in names if (model.folder / name).exists()]
