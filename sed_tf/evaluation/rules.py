"""Searching for the decoding rules with the best F1.

One rule for all classes is found first. A class in enough recordings then finds its own, and is
drawn back toward the shared one by how few those recordings are.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sed_tf.evaluation.counting import Hits, RuleCounter, pooled
from sed_tf.models.decoding import Rule

WIDTHS = (1, 2, 3, 5, 7, 11, 15, 23, 31, 47, 63)
# The weights of frame F1 and event F1.
OBJECTIVES = {"balanced": (1.0, 0.25), "frame_f1": (1.0, 0.0), "event_f1": (0.0, 1.0)}
_THRESHOLDS = tuple(round(0.05 * step, 2) for step in range(1, 20))
_WIDTH_FIELDS = ("smooth_frames", "min_gap_frames", "min_event_frames")
_MIN_RECORDINGS, _HALF_TRUST_RECORDINGS = 3, 6
_ENOUGH_EVENTS, _MAX_NOISE = 100, 0.25
_PULL_EVENTS, _MAX_PULL = 400, 4
_MIN_MISCOUNTED, _GOOD_F1, _COUNT_GAIN_PER_FRAME_LOSS = 3, 0.85, 5


def fits_delay(rule: Rule, max_delay: int) -> bool:
    """Whether a rule delays live detection by at most `max_delay` frames, beside any that does."""
    smoothing = max_delay // 3
    waiting = rule.min_gap_frames + rule.min_event_frames
    return rule.smooth_frames // 2 <= smoothing and waiting <= max_delay - smoothing


def best_rules(
    counters: Sequence[RuleCounter],
    objective: str,
    max_delay: int,
    false_alarm_cost: float,
    usual_threshold: float,
) -> list[Rule]:
    """A rule for each class, with each false alarm counted `false_alarm_cost` times.

    The fewer the events, the more the shared threshold is drawn toward `usual_threshold`.
    """
    frame_weight, event_weight = OBJECTIVES[objective]

    def counts(rules: Sequence[tuple[RuleCounter, Rule]]) -> tuple[Hits, Hits]:
        return pooled([c.frames(r) for c, r in rules]), pooled([c.events(r) for c, r in rules])

    def value(frames: Hits, events: Hits) -> float:
        frames, events = (hits.with_false_alarms(false_alarm_cost) for hits in (frames, events))
        return frame_weight * frames.f1 + event_weight * events.f1

    # With few events, a gain of less than one event's share is chance.
    events = max(sum(counter.event_count for counter in counters), 1)
    noise = min(max(1 / events - 1 / _ENOUGH_EVENTS, 0), _MAX_NOISE)
    # F1 is nearly flat over a wide range of thresholds, and few events put its peak anywhere there.
    pull = min(_PULL_EVENTS / events, _MAX_PULL)

    def shared_value(rule: Rule) -> float:
        own = value(*counts([(c, rule) for c in counters]))
        doubt = 1 - own / (frame_weight + event_weight)  # A near-perfect score is no accident.
        return own / (1 + pull * doubt * (rule.threshold - usual_threshold) ** 2)

    shared = _climb(Rule(), shared_value, max_delay, noise)

    def own_rule(counter: RuleCounter) -> Rule:
        if counter.recordings < _MIN_RECORDINGS:
            return shared
        # F1 is pooled over classes, so the others' counts take part.
        frames, events = counts([(c, shared) for c in counters if c is not counter])

        def with_others(rule: Rule) -> float:
            own_frames, own_events = counter.frames(rule), counter.events(rule)
            return value(pooled([frames, own_frames]), pooled([events, own_events]))

        trust = counter.recordings / (counter.recordings + _HALF_TRUST_RECORDINGS)
        return _between(shared, _climb(shared, with_others, max_delay, 0), trust)

    return [own_rule(counter) for counter in counters]


def keeping_counts(counter: RuleCounter, rule: Rule, max_delay: int) -> Rule:
    """`rule`, unless it merges or splits events that another rule counts well at little cost.

    Frame F1 hardly notices a gap of one frame, so repeated syllables need this check.
    """
    overlapping, separate = counter.detections(rule), counter.separate_detections(rule)
    miscounted = max(overlapping.found, overlapping.correct) - separate.found
    if miscounted < _MIN_MISCOUNTED or counter.frames(rule).f1 < _GOOD_F1 - 0.1:
        return rule

    def value(option: Rule) -> float:
        return counter.frames(option).f1 + counter.separate_detections(option).f1

    # Any one width can close the gaps, so the search also starts from none.
    starts = rule, Rule(rule.threshold)
    best = max(
        (_climb(s, value, max_delay, 0, (*_THRESHOLDS, 0.98, 0.99)) for s in starts), key=value
    )
    count_f1 = counter.separate_detections(best).f1
    frame_loss = counter.frames(rule).f1 - counter.frames(best).f1
    worth_it = count_f1 - separate.f1 > _COUNT_GAIN_PER_FRAME_LOSS * max(frame_loss, 0)
    is_clear = min(count_f1, counter.frames(best).f1) >= _GOOD_F1
    return best if worth_it and is_clear else rule


def _climb(
    rule: Rule,
    value: Callable[[Rule], float],
    max_delay: int,
    noise: float,
    thresholds: Sequence[float] = _THRESHOLDS,
) -> Rule:
    """Improve one field at a time. Values within a share `noise` of the best count as equal."""
    grids: dict[str, Sequence[Any]] = {"threshold": thresholds}
    grids |= dict.fromkeys(_WIDTH_FIELDS, WIDTHS)
    for name in [*grids, *grids, "threshold"]:
        options = [Rule(**vars(rule) | {name: option}) for option in grids[name]]
        options = [option for option in options if fits_delay(option, max_delay)] or [rule]
        values = np.array([value(option) for option in options])
        best = np.flatnonzero(values >= values.max() * (1 - noise) - 1e-9)
        # The middle threshold leaves most room. A width that is not needed can only do harm.
        rule = options[best[len(best) // 2 if name == "threshold" else 0]]
    return rule


def _between(shared: Rule, own: Rule, trust: float) -> Rule:
    """The rule that lies `trust` of the way from the shared one to a class's own."""
    widths: dict[str, Any] = {
        name: int(getattr(own, name) ** trust * getattr(shared, name) ** (1 - trust) + 0.25)
        for name in _WIDTH_FIELDS
    }
    threshold = round(trust * own.threshold + (1 - trust) * shared.threshold, 3)
    return dataclasses.replace(shared, threshold=threshold, **widths)
