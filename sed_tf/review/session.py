"""An open review: its verdicts, its queues, and the jobs that change them."""

import math
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sed_tf.errors import DataError, LabelError
from sed_tf.events import Event, EventTable
from sed_tf.labels import LabelOptions
from sed_tf.models.model import Model
from sed_tf.review import precision, scanning
from sed_tf.review.assessment import Assessor
from sed_tf.review.detections import Detections
from sed_tf.review.inputs import Inputs
from sed_tf.review.jobs import Job
from sed_tf.review.options import ReviewOptions
from sed_tf.review.project import GIVEN, RETRAINED, Project, Version
from sed_tf.review.queues import SAMPLE, SIMILAR, Queues
from sed_tf.review.retraining import Retrainer, held_out_of
from sed_tf.review.verdicts import (
    Change,
    Verdict,
    VerdictTable,
    checked_class_name,
    count_verdicts,
    deleting,
    naming_classes,
    rows_for,
)


class Session:
    """Requests and jobs share one from several threads, and hold `lock` while they use its state.

    `revision` counts the times that the queues were rebuilt, so that pages know to ask again.
    """

    def __init__(
        self, folder: Path, inputs: Inputs, options: ReviewOptions, label_options: LabelOptions
    ) -> None:
        self.lock = threading.RLock()
        self.inputs, self.archive, self.options = inputs, inputs.archive, options
        self.project = Project(folder, self.archive.folder)
        if options.model:
            self.project.offer(Model.load(options.model))
        self.table = VerdictTable(self.project.verdicts)
        self.assessor = Assessor(self.project, self.archive)
        self._retrainer = Retrainer(self.project, inputs, options, label_options)
        self._earlier_classes = {name for a in inputs.earlier.values() for name in a.classes}
        self.job: Job | None = None
        self.revision = 0
        self.scanned = True  # Whether the queues cover every recording.
        self._found, self._similar = self._queues({}), self._queues(self.project.read_similar())
        self.use(self.project.current)

    @property
    def version(self) -> Version | None:
        """The model in use."""
        return self.project.version(self.project.current) if self.project.current else None

    @property
    def from_table(self) -> bool:
        """Whether the queues hold the user's table. They do until a model is retrained."""
        given = self.version is None or self.project.origin(self.version).kind == GIVEN
        return given and self.inputs.detections is not None

    @property
    def held_out(self) -> int:
        """How many verdicts were kept from the model in use, to compare it on."""
        if self.version is None or (origin := self.project.origin(self.version)).kind != RETRAINED:
            return 0
        return count_verdicts(held_out_of(self.project, origin.name))

    @property
    def max_hz(self) -> float:
        """The top of the band to show."""
        version = self.version
        return self.assessor.detector(version).model.front_end.max_hz if version else math.inf

    def thresholds(self) -> dict[str, float]:
        """By class, the threshold of the model that fills the queues. A table has none."""
        if self.version is None or self.from_table:
            return {}
        detector = self.assessor.detector(self.version)
        return {c: rule.threshold for c, rule in zip(detector.classes, detector.rules, strict=True)}

    def classes(self) -> list[str]:
        known = self.assessor.detector(self.version).classes if self.version else []
        named = {*known, *self.project.classes, *self._earlier_classes, *self.table.classes()}
        return sorted(named.union(self._found.detections.classes))

    def add_class(self, text: str) -> str:
        """Add a class, and return its name as the table will have it."""
        with self.lock:
            name, classes = checked_class_name(text), self.classes()
            if name not in classes:
                if twins := [other for other in classes if other.casefold() == name.casefold()]:
                    raise LabelError(f"there is already a class {twins[0]}; use that")
                self.change(naming_classes(self.verdicts(), classes))
                self.project.classes.append(name)
                self.project.save()
            return name

    def _reload(self) -> None:
        """Take in any edit of the table by hand, which must not be overwritten."""
        if self.table.reload():
            self._found, self._similar = (
                Queues(old.detections, self.table, self.inputs.earlier)
                for old in (self._found, self._similar)
            )
            self.revision += 1

    def queues(self, queue: str) -> Queues:
        """The queues that hold the named one."""
        with self.lock:
            self._reload()
            return self._similar if queue == SIMILAR else self._found

    def verdicts(self) -> list[Verdict]:
        with self.lock:
            self._reload()
            return self.table.all()

    def _queues(self, found: EventTable) -> Queues:
        shown = {name: found[name] for name in self.archive.names if name in found}
        detections = Detections(shown)
        with self.lock:
            return Queues(detections, self.table, self.inputs.earlier)

    def _show(self, found: EventTable, similar: bool = False) -> None:
        with self.lock:
            if similar:
                self._similar = self._queues(found)
            else:
                self._found = self._queues(found)
            self.revision += 1

    def _asked_by(self) -> str:
        """Names the source of the detections in the queues."""
        if self.from_table:
            return Path(self.options.detections).name
        return self.project.origin(self.version).name if self.version else ""

    def answer(
        self, answer: Verdict, detection: Event | None, replaces: list[Verdict], nothing_else: bool
    ) -> Change:
        """Store a verdict, in place of the earlier ones that it `replaces`. See `rows_for`."""
        duration = self.archive.info(answer.filename).seconds
        with self.lock:
            if answer.event_label and answer.event_label not in self.classes():
                raise LabelError(f"there is no class {answer.event_label}; add it first")
            answer = answer._replace(offset=min(answer.offset, duration), asked_by=self._asked_by())
            if answer.offset - answer.onset < 1e-6:
                raise DataError("the stretch must end after it starts, within the recording")
            standing = [row for row in self.table.of(answer.filename) if row not in replaces]
            rows = rows_for(answer, detection, standing, nothing_else)
            return self.change(Change(rows, replaces))

    def delete(self, row: Verdict) -> Change:
        """Delete a verdict, and return the rows that went."""
        with self.lock:
            self._reload()
            return self.change(deleting(row, self.table.of(row.filename)))

    def change(self, change: Change) -> Change:
        """Add and remove rows of the table, and return what really changed."""
        with self.lock:
            self._reload()
            done = self.table.apply(change)
            for queues in (self._found, self._similar):
                queues.update(done.added + done.removed)
            return done

    def precision(self, label: str) -> dict[str, Any]:
        """A class's precision against threshold, from the answers in its sample queue."""
        with self.lock:
            if not self.scanned:
                raise DataError("the model has not been over all the recordings yet")
            queues = self.queues(SAMPLE)
            sample = precision.answered_sample(queues, self.table, label, self._asked_by())
            version, from_table = self.version, self.from_table
        return self.assessor.precision(sample, label, version, from_table)

    def store_threshold(self, label: str, wanted: float) -> Version:
        """Use a copy of the model that has the lowest threshold which reaches a precision."""
        curve = self.precision(label)
        with self.lock:
            self._refuse_second_job()
            if curve["threshold"] is None or self.version is None:
                raise DataError("these detections are not the model's own, so it has no threshold")
            reaching = [p["threshold"] for p in curve["points"] if p["precision"] >= wanted]
            if not reaching:
                raise DataError(f"no threshold reaches {wanted:.0%} on this sample; ask for less")
            copy = self.assessor.copy_with_threshold(self.version, label, min(reaching))
            self.project.use(copy.name)
            return copy

    def _refuse_second_job(self) -> None:
        if self.job and self.job.running:
            raise DataError(f"{self.job.progress.name} is still running; wait for it, or stop it")

    def _start(self, name: str, work: Callable[[Job], None]) -> None:
        with self.lock:
            self._refuse_second_job()
            self.job = Job(name, work)

    def stop(self) -> None:
        """End the job that is running, if one is."""
        if self.job:
            self.job.stop()

    def use(self, name: str | None) -> None:
        """Make a version the one in use, and fill the queues with its detections."""
        with self.lock:
            self._refuse_second_job()
            if name is not None:
                self.assessor.detector(self.project.version(name))  # It may have been deleted.
            self.project.use(name)
            self.scanned = self.from_table or name is None
            self._show((self.inputs.detections or {}) if self.scanned else {})
            if not self.scanned:
                self._start("Detection", self._scan)

    def _scan(self, job: Job) -> None:
        assert self.version is not None
        detector = self.assessor.detector(self.project.origin(self.version))
        journal = self.project.detections_journal(detector.model)
        scanning.scan(job, detector, self.archive, journal, self._show)
        self.scanned = True

    def retrain(self) -> None:
        """Start training on the verdicts. The new model is then used, and reorders the queues."""

        def work(job: Job) -> None:
            model = self._retrainer.run(job, verdicts, parent)
            with self.lock:
                self.project.use(self.project.add(RETRAINED, model, parent).name)
                self.scanned = False
                self._show({})
            self._scan(job)

        with self.lock:
            verdicts, parent = self.verdicts(), self.project.current
            self._retrainer.check(verdicts)
            self._start("Retraining", work)

    def search(self, name: str, example: Event) -> None:
        """Start looking for stretches like an example. They replace its class's last results."""
        from sed_tf.review import matchers, similar  # Encoders are slow to import.

        def with_others(found: EventTable) -> EventTable:
            table = {name: list(events) for name, events in found.items()}
            for other, events in before.items():
                table.setdefault(other, []).extend(e for e in events if e.label != example.label)
            return table

        def work(job: Job) -> None:
            job.report("Listening to the example")
            matcher = matchers.matcher_for(
                job, self.archive, name, example, self.options.encoder, self.project.cache
            )
            similar.search(job, self.archive, matcher, example, keep)

        def keep(found: EventTable) -> None:
            self.project.write_similar(table := with_others(found))
            self._show(table, similar=True)

        if not example.onset < min(example.offset, self.archive.info(name).seconds):
            raise DataError("the example must end after it starts, within the recording")
        before = self.project.read_similar()
        self._start("The search", work)
