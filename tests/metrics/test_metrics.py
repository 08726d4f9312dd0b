"""Known answers, and the frame scores against their definitions on dense rolls."""

import dataclasses
import json

import numpy as np
import pytest
from pytest import approx

from sed_tf.errors import SedError
from sed_tf.events import Event, to_roll
from sed_tf.metrics import (
    Scored,
    ScoreOptions,
    count_hits,
    error_reduction,
    format_scores,
    precision_recall_curves,
    score,
)

QUICK = ScoreOptions(bootstrap=0)


def scores_of(reference, estimate, duration=4.0, classes=("a", "b"), probabilities=None, hop=0.1):
    events = [[Event(*event) for event in side] for side in (reference, estimate)]
    scores = score([Scored("x", duration, *events, "", probabilities)], classes, hop)
    json.dumps(scores, allow_nan=False)
    assert format_scores(scores).splitlines()[1].startswith("Frame F1, micro")
    return scores


def test_known_answer():
    scores = scores_of([(0, 2, "a"), (1, 2, "b")], [(0.1, 2, "a"), (2.5, 3, "b")])
    assert scores["precision_micro"] == approx(19 / 24)
    assert scores["recall_micro"] == approx(19 / 30)
    assert scores["f1_micro"] == approx(38 / 54)
    assert scores["f1_avg_frame"] == approx((9 + 10 * 2 / 3 + 15) / 40)
    assert scores["f1_1sec"] == approx((1 + 2 / 3 + 0 + 1) / 4)
    assert scores["segment_f1_micro"] == approx(4 / 6)
    assert scores["segment_error_rate"] == approx(2 / 3)
    assert (scores["event_f1_micro"], scores["event_f1_macro"]) == (0.5, 0.5)
    assert scores["silent"] == {"f1_micro": 0, "f1_avg_frame": 0.5, "f1_1sec": 0.5}
    assert [tuple(row.values()) for row in scores["polyphony"]] == [
        (0, 20, 0.75),
        (1, 10, 0.9),
        (2, 10, approx(2 / 3)),
    ]
    assert scores["psds1"] is None and scores["intervals"] == scores["contexts"] == {}


@pytest.mark.parametrize("seed", range(20))
def test_frame_scores_follow_the_rolls(seed):
    random, classes = np.random.default_rng(seed), list("abc")
    hop = [0.025, 1102 / 44100, 0.016, 0.3][seed % 4]

    def events(duration):
        onsets = random.uniform(0, duration + 0.5, random.integers(8)).round(2)
        lengths = random.choice([0, 0.004, 0.3, 2], len(onsets))
        return [Event(t, t + d, random.choice(classes)) for t, d in np.c_[onsets, lengths]]

    def mean_f1(wanted, given):
        total = wanted.sum(1) + given.sum(1)
        return np.where(total, 2 * (wanted & given).sum(1) / np.maximum(total, 1), 1).mean()

    items = [Scored("x", d, events(d), events(d)) for d in random.uniform(0.1, 6, 5)]
    frames, blocks = [], []
    for item in items:
        count = int(np.ceil(item.duration / hop))
        rolls = np.array([to_roll(e, classes, count, hop) for e in (item.reference, item.estimate)])
        seconds = ((np.arange(count) + 0.5) * hop).astype(int).clip(max=int(item.duration))
        frames.append(rolls)
        blocks += [rolls[:, seconds == s].any(1) for s in range(int(item.duration) + 1)]
    wanted, given = np.concatenate(frames, axis=1)
    scores = score(items, classes, hop, QUICK)
    assert scores["f1_micro"] == approx(2 * (wanted & given).sum() / (wanted.sum() + given.sum()))
    assert scores["f1_avg_frame"] == approx(mean_f1(wanted, given))
    assert scores["f1_1sec"] == approx(mean_f1(*np.stack(blocks, axis=1)))
    for row in scores["polyphony"]:
        level = wanted.sum(1) == row["level"]
        assert row["frames"] == level.sum()
        assert row["f1_avg_frame"] == approx(mean_f1(wanted[level], given[level]))
    mute = score([dataclasses.replace(i, estimate=[]) for i in items], classes, hop, QUICK)
    assert scores["silent"] == approx({key: mute[key] for key in scores["silent"]})


def test_float_error_adds_no_frame():
    assert 0.07 / 0.01 > 7
    assert scores_of([], [], duration=0.07, hop=0.01)["polyphony"][0]["frames"] == 7


def test_one_class_found_perfectly():
    roll = to_roll([Event(1, 2, "a")], ["a"], 40, 0.1).astype(np.float32)
    scores = scores_of([(1, 2, "a")], [(1, 2, "a")], classes=["a"], probabilities=roll)
    for key in scores:
        if "f1" in key or "psds" in key or "precision" in key:
            assert scores[key] == approx(1), key
    assert scores["segment_error_rate"] == scores["event_error_rate"] == 0


def test_missed_classes_score_zero_and_absent_ones_are_undefined():
    roll = to_roll([Event(0, 1, "a")], ["a", "b"], 40, 0.1).astype(np.float32)
    scores = scores_of([(0, 1, "a"), (2, 3, "new")], [(0, 1, "a"), (3, 4, "b")], probabilities=roll)
    for key in ("precision", "recall", "f1", "segment_f1", "event_f1", "average_precision"):
        assert [scores["classes"][name][key] for name in ("a", "b", "new")] == [1, None, 0]
    assert scores["event_f1_macro"] == scores["mean_average_precision"] == 0.5
    assert scores["precision_micro"] == 0.5


def test_nothing_to_find():
    scores = scores_of([], [], probabilities=np.zeros((40, 2), np.float32))
    assert scores["f1_micro"] is scores["psds1"] is scores["segment_error_rate"] is None
    assert scores["f1_avg_frame"] == 1
    assert scores_of([], [(0, 1, "a")])["f1_micro"] == 0
    assert scores_of([], [], duration=0.0)["f1_avg_frame"] is None
    assert score([], [], 0.1)["f1_micro"] is None


def test_without_durations():
    events = [(0, 2, "a")], [(1, 3, "a")]
    timed, scores = scores_of(*events), scores_of(*events, None, probabilities=np.ones((40, 2)))
    for key in ("f1_avg_frame", "f1_1sec", "psds1", "psds2", "seconds"):
        assert scores[key] is None
    for key in ("f1_micro", "segment_f1_micro", "segment_error_rate", "event_f1_micro"):
        assert scores[key] == timed[key]
    assert scores["mean_average_precision"] == 0.5
    assert [row["level"] for row in scores["polyphony"]] == [1]


def test_contexts_count_equally():
    event = [Event(0, 1, "a")]
    items = [Scored(name, 1.0, event, event, "home") for name in "xyz"]
    scores = score([*items, Scored("w", 1.0, event, [], "bus")], ["a"], 0.1)
    assert [scores["contexts"][name]["f1_1sec"] for name in ("home", "bus")] == [1, 0]
    assert scores["context_mean"] == dict.fromkeys(("f1_micro", "f1_avg_frame", "f1_1sec"), 0.5)
    assert scores["f1_avg_frame"] == 0.75
    assert "Mean over contexts" in format_scores(scores)


@pytest.mark.parametrize("recordings", [400, 10_000])
def test_intervals_match_the_binomial_over_recordings(recordings):
    event = [Event(0, 1, "a")]
    items = [Scored(str(i), 1.0, event, event * (i % 2)) for i in range(recordings)]
    intervals = score(items, ["a"], 0.1)["intervals"]
    low, high = intervals["segment_error_rate"]
    assert low < 0.5 < high and high - low == approx(1.96 / recordings**0.5, rel=0.12)
    # More stretches of the same recordings, in another order, are no new evidence.
    assert score(items[::-1] * 2, ["a"], 0.1)["intervals"] == intervals


def test_hits_are_a_largest_matching():
    # The event at 1.0 fits both on the other side; taking the first would leave 0.8 out.
    assert count_hits([[1.0, 2], [0.8, 2]], [[0.9, 2], [1.15, 2]]) == 2
    assert count_hits([[0.9, 2], [1.15, 2]], [[1.0, 2], [0.8, 2]]) == 2
    assert count_hits([[0, 10]], [[0.1, 8.5], [0, 10]]) == 1
    assert count_hits([[0, 10]], [[0.1, 8.5]], ScoreOptions(offset_ratio=0.1)) == 0
    assert count_hits([], [[0, 1]]) == count_hits([[0, 1]], []) == 0


def test_average_precision_and_curve():
    values = np.array([[0.9, 0], [0.5, 0], [0.25, 0], [0.5, 0], [0.1, 0]], np.float32)
    scores = scores_of([(0, 0.3, "a")], [], 0.5, probabilities=values)
    assert scores["mean_average_precision"] == approx((1 + 2 / 3 + 3 / 4) / 3)
    items = [Scored("x", 0.5, [Event(0, 0.3, "a")], [], "", values)]
    assert precision_recall_curves(items, ["a", "b"], 0.1) == {
        "a": {
            "threshold": [0.9, 0.5, 0.25],
            "precision": [1, 0.66667, 0.75],
            "recall": [0.33333, 0.66667, 1],
        }
    }


@pytest.mark.parametrize("values", [np.zeros((40, 3)), np.full((40, 2), np.nan)])
def test_bad_probabilities_are_refused(values):
    with pytest.raises(SedError, match="x: .*probabilities"):
        scores_of([(0, 1, "a")], [], probabilities=values)


def test_error_reduction():
    assert error_reduction(0.647, 0.584) == approx(0.151, abs=5e-4)
    assert error_reduction(0.9, 1.0) is None
