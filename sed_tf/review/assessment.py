"""What the verdicts say of a project's models: a class's precision, and old against new."""

import dataclasses
import functools
import shutil
from collections.abc import Sequence
from typing import Any

from sed_tf import storage
from sed_tf.errors import DataError
from sed_tf.events import Event
from sed_tf.inference.detector import Detector
from sed_tf.models.model import Model
from sed_tf.review import holdout, precision
from sed_tf.review.archive import Archive
from sed_tf.review.precision import Answer, Sample
from sed_tf.review.project import THRESHOLDS, Project, Version
from sed_tf.review.retraining import trained_on
from sed_tf.review.scanning import NEAR_MISS_SHARE, Response
from sed_tf.review.verdicts import ACCEPTED, REJECTED, Verdict

_THRESHOLDS = [*(step / 50 for step in range(1, 50)), 0.99, 0.995]
_MOST_COMPARED = 300
# A table is taken for a model's own if the model repeats this share of its sampled detections.
_OWN_SHARE = 0.8


class Assessor:
    """Runs a project's models on the stretches that have verdicts, and keeps their responses."""

    def __init__(self, project: Project, archive: Archive) -> None:
        self._project, self._archive = project, archive
        self.detector = functools.lru_cache(4)(self._load)
        self._response = functools.lru_cache(4096)(self._respond)
        self._surviving = functools.lru_cache(4096)(self._thresholds_survived)

    def _load(self, version: Version) -> Detector:
        return Detector(self._project.model_folder(version), threads=1)

    def _respond(self, origin: Version, name: str, event: Event) -> Response:
        return Response(self.detector(origin), self._archive, name, event)

    def _detects(self, version: Version, name: str, event: Event, threshold: float | None) -> bool:
        """Whether a model finds an event at a threshold, or at its own for None."""
        detector = self.detector(version)
        if event.label not in detector.classes:
            return False
        rule = detector.rules[detector.classes.index(event.label)]
        rule = dataclasses.replace(rule, threshold=threshold or rule.threshold)
        return self._response(self._project.origin(version), name, event).detected(rule)

    def _thresholds_survived(self, origin: Version, name: str, event: Event) -> frozenset[float]:
        return frozenset(t for t in _THRESHOLDS if self._detects(origin, name, event, t))

    def precision(
        self, sample: Sample, label: str, version: Version | None, from_table: bool
    ) -> dict[str, Any]:
        """A class's precision against threshold, as `points`.

        If the detections are the model's own, the thresholds are those of its decoding, and
        `threshold` is the present one. Otherwise they are confidences, and it is None.
        """
        answers = [] if sample.unsampled_bands else sample.answers
        if version and self._made(version, label, answers, from_table):
            origin = self._project.origin(version)
            column = self.detector(version).classes.index(label)
            # Nothing is known of what lower thresholds than this would add.
            lowest = self.detector(origin).rules[column].threshold
            lowest *= 1 if from_table else NEAR_MISS_SHARE
            present = self.detector(version).rules[column].threshold
            points = precision.precision_curve(
                answers,
                [threshold for threshold in _THRESHOLDS if threshold >= lowest],
                lambda answer, t: t in self._surviving(origin, answer.recording, answer.detection),
            )
        else:
            present = None
            points = precision.precision_curve(
                answers,
                sorted({answer.detection.confidence or 0 for answer in answers}),
                lambda answer, t: (answer.detection.confidence or 0) >= t,
            )
        return {
            "answers": len(sample.answers),
            "unsampled_bands": sample.unsampled_bands,
            "threshold": present,
            "points": [point._asdict() for point in points],
        }

    def _made(self, version: Version, label: str, answers: Sequence[Answer], table: bool) -> bool:
        """Whether a class's sampled detections are this model's, and not another detector's."""
        origin = self._project.origin(version)
        if label not in self.detector(origin).classes:
            return False
        if not table:
            return True
        repeated = sum(self._detects(origin, a.recording, a.detection, None) for a in answers)
        return repeated >= _OWN_SHARE * len(answers)

    def copy_with_threshold(self, version: Version, label: str, threshold: float) -> Version:
        """A new version that differs from `version` in one class's threshold."""
        model, project = self.detector(version).model, self._project
        folder = project.workspace(project.next_name(THRESHOLDS)) / "model"
        with storage.fetched(model.folder) as local:
            # The copy must be writable, even if the user's model is not.
            shutil.copytree(local, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
        for path in (folder, *(path for path in folder.rglob("*") if path.is_dir())):
            path.chmod(path.stat().st_mode | 0o700)
        rules = [
            dataclasses.replace(rule, threshold=threshold) if name == label else rule
            for name, rule in zip(model.classes, model.rules, strict=True)
        ]
        copy = dataclasses.replace(Model.load(folder), rules=rules).save()
        return project.add(THRESHOLDS, copy, version.name)

    def compare(
        self, old: Version, new: Version, verdicts: Sequence[Verdict]
    ) -> list[dict[str, Any]]:
        """By class, how many accepted and rejected stretches each of two models detects.

        Only verdicts count from blocks that neither was trained on, and at most the latest 300.
        """
        if old == new:
            raise DataError("choose two different models to compare")
        trained = holdout.blocks(
            [*trained_on(self._project, old.name), *trained_on(self._project, new.name)]
        )
        shown = set(self._archive.names)
        fair = [
            row
            for row in verdicts
            if row.verdict in (ACCEPTED, REJECTED) and row.event_label and row.filename in shown
            if not holdout.blocks([row]) & trained
        ]
        counts: dict[str, dict[str, Any]] = {}
        for row in fair[-_MOST_COMPARED:]:
            empty = {kind: {"all": 0, "old": 0, "new": 0} for kind in (ACCEPTED, REJECTED)}
            tally = counts.setdefault(row.event_label, empty)[row.verdict]
            event = Event(row.onset, row.offset, row.event_label)
            tally["all"] += 1
            tally["old"] += self._detects(old, row.filename, event, None)
            tally["new"] += self._detects(new, row.filename, event, None)
        return [{"label": label, **counts[label]} for label in sorted(counts)]
