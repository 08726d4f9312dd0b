"""What a reader must know before trusting a score."""

import numpy as np

from sed_tf.metrics.psds import MAX_FALSE_PER_HOUR
from sed_tf.metrics.tables import Array
from sed_tf.metrics.tally import Tally, Totals

FEW_EVENTS, NO_ABSENCES = "few events", "hardly any absences"
MIN_CLASS_EVENTS, MIN_EVENTS = 10, 20
_MIN_ABSENT_SHARE = 0.2  # Of the time, or of the clips.
_MIN_ABSENT_FILE_SHARE = 0.1
_MIN_RECORDINGS = 10


def _examples(whole: Totals) -> Array:
    """The events and tags of each class."""
    return np.asarray(whole["event", "reference"][0] + whole["file", "tags"][0])


def _files(whole: Totals) -> tuple[Array, Array]:
    """By class: the recordings that hold it, and those that are known to hold it or not."""
    return whole["file", "reference"][0], whole["file", "cells"][0] - whole["file", "unknown"][0]


def _presence(tally: Tally, whole: Totals, hop_seconds: float) -> tuple[Array, Array]:
    """By class: how much of the audio holds it, and how much is scored for it."""
    if tally.scored_by == "clip":
        return _files(whole)
    active = whole["frame", "reference"][0] * hop_seconds
    if tally.durations is None:
        return active, np.full(len(active), np.inf)
    return active, tally.durations.sum() - whole["detection", "untimed"][0]


def class_notes(tally: Tally, whole: Totals, hop_seconds: float) -> list[list[str]]:
    """A few words on each class, from the totals of the whole corpus."""
    present, known = _presence(tally, whole, hop_seconds)
    crowded = (present > 0) & (present > (1 - _MIN_ABSENT_SHARE) * known)
    return [
        [FEW_EVENTS] * bool(0 < count < MIN_CLASS_EVENTS) + [NO_ABSENCES] * bool(full)
        for count, full in zip(_examples(whole), crowded, strict=True)
    ]


def corpus_notes(tally: Tally, whole: Totals, hop_seconds: float) -> list[str]:
    """Sentences on the audio and labels behind the scores."""
    notes = []
    events, tags = (int(whole[key].sum()) for key in (("event", "reference"), ("file", "tags")))
    if tally.scored_by == "clip":
        notes.append("The audio has only tags, so it is scored by clip. Times were not checked.")
    elif tally.scored_by == "both":
        notes.append("Recordings with only tags are scored by clip, and not by time.")
    count, unit = (tags, "tag") if tally.scored_by == "clip" else (events, "event")
    if count < MIN_EVENTS:
        notes.append(
            f"Few events: the scores rest on only {count} {unit}{'s' * (count != 1)}, "
            "and may be far off on other audio."
        )
    occurs = _examples(whole) > 0
    present, known = (side[occurs].sum() for side in _presence(tally, whole, hop_seconds))
    holding, checked = (side[occurs].sum() for side in _files(whole))
    if present > (1 - _MIN_ABSENT_SHARE) * known:
        notes.append(
            "Hardly any absences: the classes occur in nearly all of the scored audio, so "
            "precision may be far lower elsewhere. Add audio that lacks them."
        )
    elif holding > (1 - _MIN_ABSENT_FILE_SHARE) * checked:
        notes.append(
            "Hardly any absences by file: nearly every recording holds the classes, so "
            "precision may be lower on recordings that lack them."
        )
    return notes


def interval_notes(recordings: int, resamples: int) -> list[str]:
    """A sentence if there are too few recordings for sound intervals."""
    if not resamples or recordings >= _MIN_RECORDINGS:
        return []
    if recordings < 2:
        return ["There are no intervals, as they need at least two recordings."]
    return [f"The intervals come from only {recordings} recordings, and are too narrow."]


def psds_notes(seconds: float) -> list[str]:
    """A sentence if the audio is too short for PSDS."""
    if seconds * MAX_FALSE_PER_HOUR >= 3600:
        return []
    return ["The audio is so short that PSDS allows no false detection at all."]
