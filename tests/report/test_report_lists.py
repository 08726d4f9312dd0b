"""Marks, the lists of them, and the excerpts that are chosen for them."""

import numpy as np
import pytest

from sed_tf import Event
from sed_tf.datasets.recordings import Recording, Segment
from sed_tf.evaluation.predictions import Prediction
from sed_tf.events import to_roll
from sed_tf.labels.annotation import Annotation
from sed_tf.metrics import Scored
from sed_tf.report import ReportOptions
from sed_tf.report.excerpts import Selection
from sed_tf.report.lists import EDGE, LISTED, Lists, list_of, total_frames
from sed_tf.report.marks import FALSE_ALARM, HIT, MISS, Mark, find_marks

HOP, CLASSES = 0.01, ["a", "b", "c"]


def marks_of(reference, estimate):
    segment = Segment(Recording("r", "", "", 10, Annotation(reference), frames=1000), 0, 1000)
    scored = Scored("r", 10, reference, estimate, probabilities=np.full((1000, 3), 0.5))
    return find_marks(0, Prediction(segment, scored, False), CLASSES, HOP, collar=0.2)


@pytest.mark.parametrize(
    ("labelled", "detected", "lists"),
    [
        ((1, 3), (0.9, 3), {HIT, EDGE}),
        ((1, 3), (0.5, 3), {HIT, FALSE_ALARM}),
        ((1, 1.1), (1, 1.25), {HIT, FALSE_ALARM}),  # Brief, but longer than the sound itself.
        ((1, 1.1), (1.07, 1.1), {HIT, MISS}),
        ((1, 1.1), (1.01, 1.1), {HIT, EDGE}),
    ],
)
def test_an_edge_is_brief_beside_its_hit(labelled, detected, lists):
    marks = marks_of([Event(*labelled, "a")], [Event(*detected, "a")])
    assert {list_of(mark) for mark in marks} == lists


@pytest.mark.parametrize("seed", range(5))
def test_every_wrong_frame_is_in_one_list(seed):
    random = np.random.default_rng(seed)

    def events():
        onsets = random.uniform(0, 9.5, 40)
        return [Event(t, t + random.uniform(0.02, 0.4), random.choice(CLASSES)) for t in onsets]

    reference, estimate = events(), events()
    lists = Lists(marks_of(reference, estimate))
    wanted, given = (to_roll(side, CLASSES, 1000, HOP) for side in (reference, estimate))
    wrong = sum(total_frames(lists.ranked[name]) for name in (FALSE_ALARM, MISS, EDGE))
    assert (wrong, total_frames(lists.ranked[HIT])) == (
        (wanted ^ given).sum(),
        (wanted & given).sum(),
    )


def test_a_false_alarm_is_confused_with_the_class_that_was_missed():
    reference = [Event(0, 5, "a"), Event(1, 2, "b")]
    marks = marks_of(reference, [Event(0, 5, "a"), Event(1, 2, "c"), Event(4.9, 6, "c")])
    assert [m.labelled_as for m in marks if m.kind == FALSE_ALARM] == ["b", None]


def test_every_class_has_its_worst_cases_listed_and_playable():
    random = np.random.default_rng(0)
    marks = [
        # One class has most of the mistakes, and all of the most confident.
        Mark(
            stretch,
            400,
            420,
            label,
            kind,
            random.uniform(*((0.9, 1) if label == "0" else (0, 0.9))),
        )
        for stretch in range(3000)
        for label in [str(max(stretch % 60 - 30, 0))]
        for kind in [random.choice([FALSE_ALARM, MISS, HIT])]
    ]
    lists = Lists(marks)
    selection = Selection([1000] * 3000, lists, ReportOptions())
    assert len(selection.focus) <= 400
    for label in map(str, range(30)):
        own = [m for m in marks if (m.label, m.kind) == (label, FALSE_ALARM)]
        worst = sorted(own, key=lambda mark: -mark.probability)[:LISTED]
        assert [m for m in lists.rows(FALSE_ALARM) if m.label == label] == worst
        assert all(selection.holding(mark) for mark in worst[:5])
