"""Choosing a model's decoding rules on validation data."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

from sed_tf import storage
from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import Segment
from sed_tf.errors import DataError, SettingError
from sed_tf.evaluation import held_out, precision, summary
from sed_tf.evaluation.counting import Labelled, RuleCounter, labelled_with_probabilities
from sed_tf.evaluation.predictions import Prediction, predict_segments
from sed_tf.evaluation.rules import OBJECTIVES, WIDTHS, best_rules, keeping_counts
from sed_tf.evaluation.segments import sample, to_items
from sed_tf.evaluation.tags import with_guessed_events
from sed_tf.evaluation.validation import require_examples
from sed_tf.inference.detector import Detector
from sed_tf.metrics.notes import MIN_CLASS_EVENTS
from sed_tf.metrics.tables import Array
from sed_tf.models.decoding import Rule
from sed_tf.models.model import Model
from sed_tf.settings import Settings, setting

log = logging.getLogger(__name__)
MAX_DELAY_SECONDS = 4.9
# A network alone is too sure of itself, while fused probabilities are calibrated.
_USUAL_THRESHOLD, _USUAL_FUSED_THRESHOLD = 0.4, 0.3


@dataclasses.dataclass(frozen=True)
class Goal(Settings):
    """What tuning aims at: the best F1, or the most recall at a precision."""

    objective: str | None = setting(
        None,
        "What to raise. The default, balanced, is frame F1 plus a quarter of event F1.",
        choices=tuple(OBJECTIVES),
    )
    min_precision: float | None = setting(
        None, "Instead, give each class the most recall at this precision.", low=0.01, high=1
    )
    precision_by: str | None = setting(
        None, "What that precision counts, if not frames.", choices=precision.UNITS
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.objective and self.min_precision:
            raise SettingError(
                f"objective={self.objective} has no effect with min_precision="
                f"{self.min_precision}; give one of them"
            )
        if self.precision_by and not self.min_precision:
            raise SettingError(
                f"precision_by={self.precision_by} has no effect alone; add min_precision=0.9 or so"
            )


def choose_rules(
    model: Model,
    segments: Sequence[Segment],
    probabilities: Sequence[Array],
    objective: str = "balanced",
    classes: Sequence[str] | None = None,
) -> list[Rule]:
    """The rule with the best F1 for each class.

    Args:
        model: Gives the frame spacing and the delay that live detection may have.
        segments: Audio that the probabilities' network did not train on, with any kind of labels.
            They may come from several folds, each with its own network.
        probabilities: An array [frames, classes] for each segment.
        objective: One of `Goal`'s.
        classes: The names of the columns, if these are not the model's first classes.
    """
    hop, names = model.front_end.hop_seconds, classes or model.classes[: probabilities[0].shape[1]]
    items = to_items(segments, hop, probabilities)
    guessed = [with_guessed_events(item, names, hop) for item in items]
    counters = _counters(labelled_with_probabilities(guessed, names, hop))
    cost = model.summary.get("false_alarm_cost", 1)
    usual = _USUAL_FUSED_THRESHOLD if model.encoders else _USUAL_THRESHOLD
    rules = best_rules(counters, objective, _max_delay(model), cost, usual)
    if objective != "balanced":
        return rules
    if any(item.tags for item in items):  # Guessed events say nothing about counts.
        counters = _counters(labelled_with_probabilities(items, names, hop))
    return [keeping_counts(c, r, _max_delay(model)) for c, r in zip(counters, rules, strict=True)]


def tune(model: Model | str | Path, features: Features | str | Path, goal: Goal = Goal()) -> Model:
    """Choose a stored model's rules again on the val split, save them, and return the model.

    Where the model has since trained on that audio, its stored outputs from before stand in.
    Classes that the features lack keep their rules. With `min_precision`, the model's
    `summary["precision"]` says for each class whether it was `met`.

    Raises:
        DataError: No class reaches `min_precision`. The model is then unchanged.
    """
    folder, features = Model.load(model).folder, Features.load(features)
    with storage.locked(folder / storage.LOCK, folder):
        old = Model.load(folder)
        old.check_features(features)
        classes = [name for name in old.classes if name in features.classes]
        if not classes:
            raise DataError(
                f"{features.folder}: has none of the model's classes; extract the features again "
                "with a label map that renames them"
            )
        if others := [name for name in old.classes if name not in classes]:
            log.warning("warning: not in the features, so not tuned: %s", ", ".join(others))
        return _tuned(old, features, classes, goal).save()


def _tuned(model: Model, features: Features, classes: list[str], goal: Goal) -> Model:
    hop, columns = model.front_end.hop_seconds, [model.classes.index(name) for name in classes]
    file = held_out.HELD_OUT_FUSED if model.encoders else held_out.HELD_OUT
    earlier = held_out.kept(model, features, file)
    if any(block.shape[1] <= max(columns) for block in earlier.probabilities):
        raise DataError(
            f"{features.folder}: has classes that the model was not validated for, on audio that "
            "it has trained on; tune on features of other recordings"
        )
    predictions = _predict_validation(model, features, earlier.segments)
    segments = [*earlier.segments, *(prediction.segment for prediction in predictions)]
    outputs = (*earlier.probabilities, *(prediction.probabilities for prediction in predictions))
    probabilities = [block[:, columns] for block in outputs]
    labelled = labelled_with_probabilities(to_items(segments, hop, probabilities), classes, hop)
    require_examples(labelled, features)
    if labelled.by_clip:
        _refuse_goals_by_time(goal)
    rules = choose_rules(model, segments, probabilities, goal.objective or "balanced", classes)
    stored = {key: value for key, value in model.summary.items() if key != "precision"}
    if wanted := goal.min_precision:
        by, delay = goal.precision_by or "frame", _max_delay(model)
        choices = {
            name: precision.for_precision(counter, rule, wanted, by, delay)
            for name, counter, rule in zip(classes, _counters(labelled), rules, strict=True)
        }
        _report_precision(choices, wanted)
        rules = [choice.rule for choice in choices.values()]
        stored["precision"] = {
            name: {"wanted": wanted} | {k: v for k, v in choice._asdict().items() if k != "rule"}
            for name, choice in choices.items()
        }
    scores = summary.validation_summary(model, segments, probabilities, rules, classes)
    scores["val_notes"] += [held_out.MEASURED_EARLIER] * bool(earlier.segments)
    log.info("The new rules give %s", summary.describe(scores))
    scores["val_classes"] = stored.get("val_classes", {}) | scores["val_classes"]
    by_column = dict(enumerate(model.rules)) | dict(zip(columns, rules, strict=True))
    return dataclasses.replace(
        model,
        rules=list(by_column.values()),
        heard=model.heard.with_segments(features, segments),
        summary=stored | scores,
    )


def _predict_validation(
    model: Model, features: Features, known: Sequence[Segment]
) -> list[Prediction]:
    """Predictions for a sample of the val split, without the recordings of the `known` segments."""
    if known and not any(recording.labelled("val") for recording in features.recordings):
        return []
    sounds = {segment.recording.content_hash for segment in known}
    others = [s for s in features.segments("val") if s.recording.content_hash not in sounds]
    chosen = sample(others, len(model.classes), model.front_end.hop_seconds)
    return predict_segments(Detector(model, threads=1), features, chosen) if chosen else []


def _counters(labelled: Labelled) -> list[RuleCounter]:
    return [RuleCounter(labelled, column, max(WIDTHS)) for column in range(len(labelled.classes))]


def _max_delay(model: Model) -> int:
    """The frames by which the rules may delay live detection."""
    total = int(MAX_DELAY_SECONDS / model.front_end.hop_seconds)
    return max(total - model.recipe.windows.window_frames - 1, 2)


def _refuse_goals_by_time(goal: Goal) -> None:
    for name in ("objective", "precision_by"):
        if (value := getattr(goal, name)) not in (None, "balanced", "file"):
            raise SettingError(
                f"{name}={value} needs timed events, but the val split has only tags; "
                "leave it out to tune by clip"
            )


def _report_precision(choices: dict[str, precision.Choice], wanted: float) -> None:
    """Name the classes that miss the wanted precision, or raise if all do."""
    missed = {name: choice for name, choice in choices.items() if not choice.met}
    reasons = ", ".join(
        f"{name} (no events)" if c.precision is None else f"{name} (at most {c.precision:.3f})"
        for name, c in missed.items()
    )
    if len(missed) == len(choices):
        raise DataError(
            f"no class reaches min_precision={wanted} on validation data, so the model is "
            f"unchanged; ask for less: {reasons}"
        )
    if missed:
        log.warning(
            "warning: these classes cannot reach a precision of %g on validation data. Their "
            "thresholds are now above their false alarms, so they will seldom be detected: %s",
            wanted,
            reasons,
        )
    if by_clip := [n for n, c in choices.items() if c.by == "file" and c.precision is not None]:
        log.info("Precision is by clip or file for: %s", ", ".join(by_clip))
    if few := [n for n, c in choices.items() if c.met and c.events_found < MIN_CLASS_EVENTS]:
        log.warning(
            "warning: the precision rests on few events, and may not hold elsewhere, for: %s",
            ", ".join(few),
        )
