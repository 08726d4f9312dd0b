"""Precision against threshold, estimated from the verdicts on a sample across confidences."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sed_tf.events import Event
from sed_tf.review import orders
from sed_tf.review.queues import SAMPLE, Queues
from sed_tf.review.verdicts import VerdictTable, outcome

FEWEST_ANSWERS = 5  # Above a threshold, for it to have an estimate.
_Z = 1.96


class Answer(NamedTuple):
    """A sampled detection and its verdict. It stands for `weight` detections like it."""

    recording: str
    detection: Event
    right: bool
    weight: float


class Point(NamedTuple):
    """What a threshold keeps: its precision with a 95% interval, and the share of right ones."""

    threshold: float
    precision: float
    low: float
    high: float
    kept: float
    answers: int


class Sample(NamedTuple):
    """`unsampled_bands` counts the bands of confidence that have no answer yet."""

    answers: list[Answer]
    unsampled_bands: int


def answered_sample(queues: Queues, table: VerdictTable, label: str, asked_by: str) -> Sample:
    """The answers in a class's sample queue, which `asked_by` names in the table.

    Other queues favour some detections, so their verdicts count only where this queue has passed.
    Verdicts from before this model count nowhere, as it may have been trained on them.
    """
    detections, order = queues.detections, queues.order(SAMPLE, label)
    bands = orders.strata(detections, order)
    asked, stale = np.zeros(len(detections), bool), np.zeros(len(detections), bool)
    for verdict in (v for v in table.all() if v.event_label in ("", label)):
        rows = detections.between(*verdict[:3])
        asked[rows] |= verdict.asked_by == asked_by and verdict.queue == SAMPLE
        stale[rows] |= verdict.asked_by != asked_by
    fresh = ~(stale & ~asked)[order]
    order, bands = order[fresh], bands[fresh]
    reached = np.arange(len(order)) <= np.flatnonzero(asked[order]).max(initial=-1)
    answers, unsampled = [], 0
    for band in np.unique(bands):
        outcomes = [
            (name, event, right)
            for row in order[(bands == band) & reached & queues.answered[order]].tolist()
            for name, event in [(detections.name(row), detections.event(row))]
            if (right := outcome(table.of(name), event)) is not None
        ]
        weight = int(np.sum(bands == band)) / max(len(outcomes), 1)
        answers += [Answer(*item, weight) for item in outcomes]
        unsampled += not outcomes
    return Sample(answers, unsampled)


def wilson_interval(share: float, count: float) -> tuple[float, float]:
    """The 95% interval of a share that was seen in `count` trials."""
    centre = share + _Z**2 / (2 * count)
    margin = _Z * math.sqrt(max(share * (1 - share), 0) / count + _Z**2 / (4 * count**2))
    scale = 1 + _Z**2 / count
    return max((centre - margin) / scale, 0), min((centre + margin) / scale, 1)


def precision_curve(
    answers: Sequence[Answer],
    thresholds: Sequence[float],
    survives: Callable[[Answer, float], bool],
) -> list[Point]:
    """A point for each threshold that keeps enough answers. `survives` says whether it keeps one.

    The interval is Wilson's, on Kish's effective size of the weighted sample.
    """
    all_right = sum(answer.weight for answer in answers if answer.right)
    points = []
    for threshold in thresholds:
        kept = [answer for answer in answers if survives(answer, threshold)]
        if len(kept) < FEWEST_ANSWERS:
            continue
        total = sum(answer.weight for answer in kept)
        right = sum(answer.weight for answer in kept if answer.right)
        effective = total**2 / sum(answer.weight**2 for answer in kept)
        low, high = wilson_interval(right / total, effective)
        points.append(
            Point(threshold, right / total, low, high, right / (all_right or 1), len(kept))
        )
    return points
