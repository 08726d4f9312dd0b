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
from collections.abc import Sequence
from pathlib import Path
from subprocess import DEVNULL

from sed_tf import storage
from sed_tf.errors import DataError, TrainingError
from sed_tf.labels import LabelOptions
from sed_tf.labels.splits import Assignment
from sed_tf.models.model import Model
from sed_tf.review import holdout
from sed_tf.review.inputs import Inputs
from sed_tf.review.jobs import Job
from sed_tf.review.options import ReviewOptions
from sed_tf.review.project import GIVEN, RETRAINED, Project
from sed_tf.review.verdicts import ACCEPTED, Verdict, naming_classes, read_verdicts, write_verdicts
from sed_tf.settings import as_text

_TRAINED, _HELD_OUT = "trained_on.csv", "held_out.csv"
_MINUTES_LEFT = re.compile(r"([\d.]+) min left")
_POLL_SECONDS = 0.3
# Someone is waiting for a round, so its work does not grow with the archive.
_ROUND_FRAMES, _UNLABELLED_HOURS = 1_500_000, 1
_LENGTH_FLAGS = re.compile(r"--(max_frames|max_minutes|effort|flagfile)\b")


def held_out_of(project: Project, name: str) -> list[Verdict]:
    """The verdicts that were kept out of one round."""
    return read_verdicts(project.workspace(name) / _HELD_OUT)


def trained_on(project: Project, name: str | None, held_out: bool = False) -> list[Verdict]:
    """The verdicts that a version and its ancestors were trained on, and perhaps held out."""
    return [
        verdict
        for version in project.lineage(name)
        if version.kind == RETRAINED
        for file in ((_TRAINED, _HELD_OUT) if held_out else (_TRAINED,))
        for verdict in read_verdicts(project.workspace(version.name) / file)
    ]


def starting_model(project: Project, parent: str, training: Sequence[Verdict]) -> Model | None:
    """The model to fine-tune on some verdicts, or None if training must start afresh."""
    model = Model.load(project.model_folder(project.version(parent)))
    # A model that was begun here hears only the bands that its first classes needed.
    given = any(version.kind == GIVEN for version in project.lineage(parent))
    accepted = {row.event_label for row in training if row.verdict == ACCEPTED}
    return model if given or accepted <= set(model.classes) else None


@dataclasses.dataclass(frozen=True)
class Retrainer:
    """What stays the same from one round to the next."""

    project: Project
    inputs: Inputs
    options: ReviewOptions
    label_options: LabelOptions

    def check(self, verdicts: Sequence[Verdict]) -> None:
        """Refuse to start with nothing to learn from."""
        if not verdicts or not (self.options.labels or ACCEPTED in {v.verdict for v in verdicts}):
            raise DataError(
                "there is nothing to learn from yet; accept or mark some true events first, "
                "as rejections alone cannot show what a model should still find"
            )

    def run(self, job: Job, verdicts: Sequence[Verdict], parent: str | None) -> Model:
        """Train the next round on the verdicts and the earlier labels, starting from `parent`."""
        project, options, inputs = self.project, self.options, self.inputs
        workspace = project.workspace(project.next_name(RETRAINED))
        workspace.mkdir(parents=True, exist_ok=True)
        training, held_out = holdout.split(
            verdicts,
            trained_on(project, parent, held_out=True),
            (event.label for known in inputs.labelled.values() for event in known.events),
        )
        write_verdicts(workspace / _TRAINED, training)
        write_verdicts(workspace / _HELD_OUT, held_out)

        features = project.cache / "features"
        start = starting_model(project, parent, training) if parent and options.fine_tune else None
        extract = [f"--audio={inputs.archive.folder}", f"--out={features}"]
        extract += [f"--labels={source}" for source in (*options.labels, workspace / _TRAINED)]
        extract += _as_flags(self.label_options) if options.labels else []
        extract += [f"--channel={options.channel}"] if options.channel else []
        extract += self._splits_flag(workspace / "splits.tsv")
        train = [f"--features={features}", f"--out={workspace / 'model'}"]
        if start:
            extract.append(f"--like={start.folder}")
            train.append(f"--init_from={start.folder}")
            extract += self._checks_flag(workspace / "checked.csv", training, start)
        # The thesis's networks learn from the log-mels of labelled audio alone.
        if "thesis" not in (start.front_end.preset if start else options.features_flags):
            extract += [f"--encoder={options.encoder}"] if options.encoder else []
            if "unlabelled_hours" not in options.features_flags:
                extract.append(f"--unlabelled_hours={_UNLABELLED_HOURS}")
        if options.fine_tune and not _LENGTH_FLAGS.search(options.train_flags):
            train.append(f"--max_frames={_ROUND_FRAMES}")
        extract += shlex.split(options.features_flags)
        _run(job, "Extracting features", ["features", *extract], workspace / "features.log")
        train += shlex.split(options.train_flags)
        _run(job, "Training", ["train", *train], workspace / "train.log")
        return Model.load(workspace / "model")

    def _checks_flag(self, path: Path, training: Sequence[Verdict], start: Model) -> list[str]:
        """Write each check for all classes again by name, for the model's that have no example.

        The reviewer listened for those too, which fine-tuning would not assume.
        """
        heard = {row.event_label for row in training if row.verdict == ACCEPTED}
        heard.update(*(known.classes for known in self.inputs.labelled.values()))
        checks = naming_classes(training, [c for c in start.classes if c not in heard]).added
        write_verdicts(path, checks)
        return [f"--labels={path}"] if checks else []

    def _splits_flag(self, path: Path) -> list[str]:
        """Write the splits, in which a recording that has only verdicts is training audio.

        Verdicts would be wasted in a test split, as they are no fair sample of the audio.
        Recordings with earlier labels, and their groups, keep the splits that they had.
        """
        inputs = self.inputs
        splits = dict.fromkeys([*inputs.archive.names, *inputs.earlier], Assignment())
        splits |= inputs.splits
        labelled_groups = {splits[name].group for name in inputs.earlier} - {""}
        given = any(row.split for row in inputs.splits.values())
        for name, row in splits.items():
            drawn = not given and (name in inputs.labelled or row.group in labelled_groups)
            if not row.split and not drawn and name in inputs.archive:
                splits[name] = row._replace(split="train")
        columns = [
            key for key in Assignment._fields if any(getattr(r, key) for r in splits.values())
        ]
        if not columns:
            return []
        with storage.replacing(path) as file:
            writer = csv.writer(file, delimiter="\t", lineterminator="\n")
            writer.writerow(["filename", *columns])
            writer.writerows(
                [name, *(getattr(row, key) for key in columns)] for name, row in splits.items()
            )
        return [f"--splits={path}"]


def _as_flags(options: LabelOptions) -> list[str]:
    defaults, given = dataclasses.asdict(LabelOptions()), dataclasses.asdict(options)
    return [f"--{key}={as_text(value)}" for key, value in given.items() if value != defaults[key]]


def _run(job: Job, step: str, arguments: Sequence[str], log_path: Path) -> None:
    """Run a command to its end, and report its latest line as progress."""
    command, started = [sys.executable, "-m", "sed_tf", *arguments], time.monotonic()
    with log_path.open("w", encoding="utf-8") as log:
        print("sed-tf", shlex.join(arguments), file=log, flush=True)
        process = subprocess.Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=log)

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
