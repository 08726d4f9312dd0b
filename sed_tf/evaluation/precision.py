"""Choosing a class's rule for the most recall at a wanted precision."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sed_tf.evaluation.counting import Hits, RuleCounter
from sed_tf.evaluation.rules import fits_delay
from sed_tf.models.decoding import Rule

UNITS = ("frame", "detection", "file")
_THRESHOLDS = 200
_WIDTHS = (1, 3, 7, 15, 31)
_RECALL_FOR_WIDTHS = 0.02  # The tuned widths give whole events, and are worth this much recall.


class Choice(NamedTuple):
    """A class's rule, and what it gives on validation data in the unit `by`.

    Where the wanted precision is not `met`, `precision` and `recall` are those of the most precise
    rule that was tried. They are None for a class without events.
    """

    rule: Rule
    met: bool
    by: str
    precision: float | None
    recall: float | None
    events_found: int = 0


def for_precision(
    counter: RuleCounter, tuned: Rule, wanted: float, by: str, max_delay: int
) -> Choice:
    """The rule with the most recall at a precision of at least `wanted`.

    A class that cannot reach it gets a threshold above its false alarms. `tuned` is the class's
    best rule by F1. A class that has only tags is counted by file.
    """
    by = "file" if counter.recordings and not counter.event_count else by
    counts: dict[str, Callable[[Rule], Hits]]
    counts = {"frame": counter.frames, "detection": counter.detections, "file": counter.files}
    count = counts[by]
    thresholds, tried = counter.thresholds(_THRESHOLDS), dict[Rule, Hits]()
    # Other widths are a last resort: the more rules are tried, the likelier one passes by chance.
    others = [
        Rule(tuned.threshold, smooth, tuned.min_gap_frames, shortest)
        for smooth in _WIDTHS
        for shortest in _WIDTHS
    ]
    for bases in ([tuned, Rule()], others) if counter.recordings else ():
        for base in (base for base in bases if fits_delay(base, max_delay)):
            tried |= {rule: count(rule) for rule in _at(base, thresholds)}
        if passing := [rule for rule, hits in tried.items() if hits.precision >= wanted]:
            rule = max(passing, key=_preference(counter, tried, tuned, wanted))
            found = (counter.files if by == "file" else counter.detections)(rule).found
            return Choice(rule, True, by, tried[rule].precision, tried[rule].recall, found)
    higher = _at(tuned, [tuned.threshold, *(t for t in thresholds if t > tuned.threshold), 1.0])
    strict = next((r for r in higher if count(r).correct == count(r).detected), higher[-1])
    if not tried:
        return Choice(strict, False, by, None, None)
    best = max(tried.values(), key=lambda hits: (hits.precision, hits.recall))
    return Choice(strict, False, by, best.precision, best.recall)


def _at(rule: Rule, thresholds: Sequence[float]) -> list[Rule]:
    return [dataclasses.replace(rule, threshold=threshold) for threshold in thresholds]


def _preference(
    counter: RuleCounter, tried: dict[Rule, Hits], tuned: Rule, wanted: float
) -> Callable[[Rule], tuple[float, ...]]:
    def preference(rule: Rule) -> tuple[float, ...]:
        # A detection that lasts the whole recording overlaps every event, and tells nothing.
        keeps_times = not counter.event_count or counter.frames(rule).precision >= wanted / 2
        has_tuned_widths = _at(rule, [tuned.threshold]) == [tuned]
        recall = tried[rule].recall + _RECALL_FOR_WIDTHS * has_tuned_widths
        return keeps_times, recall, tried[rule].precision, -abs(rule.threshold - tuned.threshold)

    return preference
