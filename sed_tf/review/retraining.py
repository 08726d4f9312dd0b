"""Retraining on the verdicts, by running `sed-tf features` and `sed-tf train`.

They run as processes of their own, so that the app needs no TensorFlow and can stop them.
"""

import csv
import dataclasses
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from sed_tf import storage
from sed_tf.errors import DataError, TrainingError
from sed_tf.labels import LabelOptions
from sed_tf.labels.splits import Assignment
from sed_tf.models.model import Model
from sed_tf.review import holdout
from sed_tf.review.jobs import Job
from sed_tf.review.options import ReviewOptions
from sed_tf.review.project import RETRAINED, Project
from sed_tf.review.verdicts import ACCEPTED, Verdict, read_verdicts, write_verdicts
from sed_tf.settings import as_text

_TRAINED, _HELD_OUT = "trained_on.csv", "held_out.csv"
_MINUTES_LEFT = re.compile(r"([\d.]+) min left")
_POLL_SECONDS = 0.3


def trained_on(project: Project, name: str | None, held_out: bool = False) -> list[Verdict]:
    """The verdicts that a version and its ancestors were trained on, and perhaps held out."""
    return [
        verdict
        for version in project.lineage(name)
        if version.kind == RETRAINED
        for file in ((_TRAINED, _HELD_OUT) if held_out else (_TRAINED,))
        for verdict in read_verdicts(project.workspace(version.name) / file)
    ]


@dataclasses.dataclass(frozen=True)
class Retrainer:
    """What stays the same from one round to the next. `splits` is the user's table, if any."""

    project: Project
    audio: Path
    options: ReviewOptions
    label_options: LabelOptions
    splits: Mapping[str, Assignment]

    def check(self, verdicts: Sequence[Verdict]) -> None:
        """Refuse to start with nothing to learn from."""
        if not verdicts or not (self.options.labels or ACCEPTED in {v.verdict for v in verdicts}):
            raise DataError("there is nothing to learn from yet; accept or mark some events first")

    def run(self, job: Job, verdicts: Sequence[Verdict], parent: str | None) -> Model:
        """Train the next round on the verdicts and the earlier labels, starting from `parent`."""
        project, options = self.project, self.options
        workspace = project.workspace(project.next_name(RETRAINED))
        workspace.mkdir(parents=True, exist_ok=True)
        training, held_out = holdout.split(verdicts, trained_on(project, parent, held_out=True))
        write_verdicts(workspace / _TRAINED, training)
        write_verdicts(workspace / _HELD_OUT, held_out)

        features = project.cache / "features"
        extract = [f"--audio={self.audio}", f"--out={features}"]
        extract += [f"--labels={source}" for source in (*options.labels, workspace / _TRAINED)]
        extract += _as_flags(self.label_options) if options.labels else []
        extract += [f"--channel={options.channel}"] if options.channel else []
        train = [f"--features={features}", f"--out={workspace / 'model'}"]
        if self.splits:
            extract.append(f"--splits={self._write_splits(workspace, training)}")
        if parent and options.fine_tune:
            start = project.model_folder(project.version(parent))
            extract.append(f"--like={start}")
            train.append(f"--init_from={start}")
        elif options.encoder:
            extract.append(f"--encoder={options.encoder}")
        extract += shlex.split(options.features_flags)
        _run(job, "Extracting features", ["features", *extract], workspace / "features.log")
        train += shlex.split(options.train_flags)
        _run(job, "Training", ["train", *train], workspace / "train.log")
        return Model.load(workspace / "model")

    def _write_splits(self, workspace: Path, training: Sequence[Verdict]) -> Path:
        """The user's splits, with the other recordings that have verdicts as training audio."""
        splits = {verdict.filename: Assignment("train") for verdict in training} | dict(self.splits)
        if not any(assignment.split for assignment in self.splits.values()):
            splits = dict(self.splits)  # It gives only groups, and `features` does the splitting.
        with storage.replacing(workspace / "splits.tsv") as file:
            writer = csv.writer(file, delimiter="\t", lineterminator="\n")
            writer.writerow(["filename", *Assignment._fields])
            writer.writerows([name, *assignment] for name, assignment in splits.items())
        return workspace / "splits.tsv"


def _as_flags(options: LabelOptions) -> list[str]:
    defaults, given = dataclasses.asdict(LabelOptions()), dataclasses.asdict(options)
    return [f"--{key}={as_text(value)}" for key, value in given.items() if value != defaults[key]]


def _run(job: Job, step: str, arguments: Sequence[str], log_path: Path) -> None:
    """Run a command to its end, and report its latest line as progress."""
    command, started = [sys.executable, "-m", "sed_tf", *arguments], time.monotonic()
    with log_path.open("w", encoding="utf-8") as log:
        print("sed-tf", shlex.join(arguments), file=log, flush=True)
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def lines() -> list[str]:
        return log_path.read_text("utf-8", "replace").strip().splitlines()[1:] or [""]

    try:
        while process.poll() is None:
            latest, share = lines()[-1], None
            if left := _MINUTES_LEFT.search(latest):
                spent = (time.monotonic() - started) / 60
                share = spent / (spent + float(left[1]))
            job.report(step, share, latest)
            time.sleep(_POLL_SECONDS)
    finally:
        process.terminate()
        process.wait()
    job.check()
    if process.returncode:
        cause = lines()[-1].removeprefix("error: ") or f"it ended with status {process.returncode}"
        raise TrainingError(f"sed-tf {arguments[0]} failed: {cause} (see {log_path})")
    job.warnings += [line for line in lines() if line.startswith("warning: ")]
