"""What a run trains on, round by round. With plenty of complete labels there is one round."""

import bisect
import logging
import math

from sed_tf.datasets.features import Features
from sed_tf.training.job import Job
from sed_tf.training.scarce import holding_out
from sed_tf.training.scarce.self_training import Lesson, SelfTraining
from sed_tf.training.scarce.teacher import Teacher
from sed_tf.training.schedule import SECOND_CYCLE, cycle_frames

log = logging.getLogger(__name__)
_LEAST_UNKNOWN = 0.02
_UNLABELLED_PER_LABELLED = 4  # Up to this much unlabelled audio lengthens the run.
# The shares of a run at which labels are estimated afresh.
_ROUNDS, _SHORT_ROUNDS = (1 / 8, 2 / 8, 3 / 8, 4 / 8, 5 / 8, 6 / 8), (1 / 8, 3 / 8, 5 / 8)
_SHORT_RUN_FRAMES = 4_000_000
_FRAMES_PER_MINUTE = 3_000_000  # Roughly, on a CPU.
_MOST_FALSE_ALARM_COST = 2.5
_ESTIMATED_FRAMES = 600_000


class Curriculum:
    """The rounds of a run.

    Attributes:
        features: The features with a val split, on which the first cycle is validated.
        spends_validation: Whether the run trains on that split too.
        second_cycle: Whether it does so only in a second cycle, rather than from the start.
        estimates: Whether the network's own estimates stand in for unknown labels.
        uses_encoders: Whether the features' encoders correct those estimates.
        corpus_frames: The frames that set the run's length.
        false_alarm_cost: How many false alarms in ordinary audio each one in the validation audio
            stands for. Where a few recordings of many are labelled, they were picked for their
            sounds.
    """

    def __init__(self, features: Features, job: Job) -> None:
        recipe, settings, parent = job.recipe, job.recipe.training, job.parent
        self._given, self._recipe = features, recipe
        self.features = holding_out.with_validation(features, settings.seed)
        validation = self.features.segments("val")
        learned = parent is not None and holding_out.has_trained_on_validation(parent, validation)
        spends = settings.spend_validation
        if spends is None:
            borrowed = not holding_out.has_validation(features)
            spends = learned or borrowed or holding_out.has_few_examples(self.features)
        self.spends_validation = spends and settings.schedule == "one_cycle"
        # Holding out labels that the parent has learned is of use only to a new class.
        has_new_class = parent is None or not set(features.classes) <= set(parent.classes)
        self.second_cycle = self.spends_validation and (has_new_class or not learned)

        self._inherited = job.inherited(features)
        self._material = material = self._material_of(self.features)
        self._has_all_labels = False
        picked = self.spends_validation and material.unlabelled_frames > material.labelled_frames
        self.false_alarm_cost = min(1 / material.richness, _MOST_FALSE_ALARM_COST) if picked else 1
        possible = settings.schedule == "one_cycle" and recipe.sampling.scheme == "crops"
        worthwhile = material.has_tags or material.unknown_share >= _LEAST_UNKNOWN
        self.estimates = settings.self_training and possible and worthwhile
        # Encoders are weighed against the network on labels that it has yet to learn.
        can_weigh = bool(features.encoders) and not self.trains_on_validation(0)
        self.uses_encoders = self.estimates and material.has_unknown and can_weigh

        self.corpus_frames = sum(segment.frames for segment in self.features.segments("train"))
        if self.estimates:
            most = _UNLABELLED_PER_LABELLED * self.corpus_frames
            self.corpus_frames += min(material.unlabelled_frames, most)
        planned = cycle_frames(self.corpus_frames, settings.effort)
        in_time = _FRAMES_PER_MINUTE * (settings.max_minutes or math.inf)
        self._run_frames = int(min(planned, settings.max_frames or planned, in_time))
        self._starts: tuple[float, ...] = (SECOND_CYCLE,) if self.second_cycle else ()
        if self.estimates:
            self._starts = _SHORT_ROUNDS if self._run_frames < _SHORT_RUN_FRAMES else _ROUNDS

    def _material_of(self, features: Features) -> SelfTraining:
        recipe = self._recipe
        return SelfTraining(features, recipe.windows, recipe.training.seed, self._inherited)

    @property
    def keeps_latest(self) -> bool:
        """Whether the last weights are kept, rather than those that validate best."""
        return self.spends_validation or self._material.has_tags or self._material.has_absences

    def describe(self) -> None:
        """Tell the user what becomes of audio and labels other than plain training events."""
        minutes = self._material.unlabelled_frames * self.features.front_end.hop_seconds / 60
        if self.estimates:
            also = f", and of {minutes:.1f} minutes of unlabelled audio" if minutes >= 0.05 else ""
            log.info("The network also learns from its own estimates of unknown labels%s.", also)
        elif self._material.unknown_share >= _LEAST_UNKNOWN and minutes >= 0.05:
            log.info("These settings leave out %.1f minutes of unlabelled audio.", minutes)
        if self.second_cycle:
            log.info("Validation labels first choose the decoding rules, and are then trained on.")
        elif self.spends_validation:
            log.info("The parent has trained on the validation labels, so this run does too.")
        elif not holding_out.has_validation(self._given):
            log.info("The val split is empty, so a third of the training labels take its place.")

    def trains_on_validation(self, progress: float) -> bool:
        """Whether the val split is trained on when this share of the run is done."""
        return self.spends_validation and (progress >= SECOND_CYCLE or not self.second_cycle)

    def round_at(self, progress: float) -> int:
        """The round, from 0, in which a run is when this share of it is done."""
        return bisect.bisect_right(self._starts, progress)

    def add_validation(self, teacher: Teacher) -> None:
        """Train on the val split from now on. The encoders are weighed on it for the last time."""
        if self.uses_encoders:
            teacher.weigh_encoders(borrow=True)
        self._material = self._material_of(holding_out.all_for_training(self._given))
        self._has_all_labels = True

    def lesson(self, progress: float, teacher: Teacher) -> Lesson | None:
        """What to train on from here, or None if that is the train split as it is stored."""
        estimates = self.estimates and self.round_at(progress)
        if not self._has_all_labels:
            if self.trains_on_validation(progress):
                self.add_validation(teacher)
            elif estimates and self.uses_encoders:
                teacher.weigh_encoders(borrow=False)
        if estimates:
            frames = min(self._run_frames // (4 * len(self._starts)), _ESTIMATED_FRAMES)
            return self._material.from_network(teacher, frames)
        if self.estimates or self._material.has_tags or self._has_all_labels:
            return self._material.from_labels()
        return None
