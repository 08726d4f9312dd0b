"""Unknown time, tags, and the scores by detection and by file."""

import dataclasses
import json

import numpy as np
import pytest
from pytest import approx

from sed_tf.events import Event, to_roll
from sed_tf.labels import Annotation, Stretch
from sed_tf.metrics import Scored, ScoreOptions, format_scores, items_of, score
from sed_tf.metrics.differences import System, differences

HOP, CLASSES = 0.1, ["a", "b"]


def item(known, estimate=(), name="x", seconds=10.0):
    return items_of(name, known, [(0, seconds)], seconds, HOP, [Event(*e) for e in estimate])[0]


def timed(*events, **more):
    return Annotation([Event(*event) for event in events], [Stretch(0, 10)], **more)


def tagged(*names):
    return Annotation(tags=[Stretch(0, 10, name) for name in names], tagged=[(0, 10)])


def scores_of(*items):
    scores = score(items, CLASSES, HOP)
    json.dumps(scores, allow_nan=False)
    assert all(note in format_scores(scores) for note in scores["notes"])
    return scores


def test_by_detection_by_file_and_by_the_hour():
    first = item(timed((1, 2, "a"), (3, 4, "a"), (8, 8, "a")), [(1.9, 3.1, "a"), (4, 5, "a")])
    second = item(timed((1, 2, "b")), [(1, 2, "a"), (1, 1.2, "b"), (1.5, 2, "b")], "y")
    scores = scores_of(first, second)
    keys = "detection_precision", "detection_recall", "file_precision", "file_recall"
    assert [scores["classes"]["a"][key] for key in keys] == approx([1 / 3, 2 / 3, 1 / 2, 1])
    assert [scores[key] for key in keys] == approx([3 / 5, 3 / 4, 2 / 3, 1])
    assert scores["classes"]["a"]["false_alarms_per_hour"] == scores["false_alarms_per_hour"] == 360


@pytest.mark.parametrize("seed", range(10))
def test_nothing_in_unknown_time_changes_any_score(seed):
    random = np.random.default_rng(seed)
    quiet, noisy = [], []
    for index in range(4):
        checked, other = CLASSES[index % 2], CLASSES[1 - index % 2]
        onset = round(random.uniform(0, 2), 1)
        known = Annotation([Event(onset, onset + 1, checked)], [Stretch(0, 10, checked)])
        known.doubts.append(Stretch(5, 8))
        estimate = [(onset + random.uniform(0, 0.4), onset + 1, checked), (9, 9.5, checked)]
        values = random.uniform(0, 0.6, (100, 2)).astype(np.float32) ** 8
        values += to_roll(known.events, CLASSES, 100, HOP) * np.float32(0.3)
        values[50:80], values[:, CLASSES.index(other)] = 0, 0
        wild = values.copy()
        wild[51:79], wild[:, CLASSES.index(other)] = random.random((28, 2)), random.random(100)
        for side, more, probabilities in (
            (quiet, [], values),
            (noisy, [(5.2, 7.9, checked), (0, 9, other)], wild),
        ):
            side.append(item(known, estimate + more, str(index)))
            side[-1].probabilities = probabilities
    scores = scores_of(*quiet)
    assert scores_of(*noisy) == scores and scores["psds1"] > 0.5
    assert scores["classes"]["a"]["false_alarms_per_hour"] == approx(2 * 3600 / 14)
    assert scores["polyphony"] == []


@pytest.mark.parametrize("seed", range(10))
def test_frame_scores_follow_masked_rolls(seed):
    random = np.random.default_rng(seed)

    def events(count):
        onsets = random.integers(0, 90, count)
        ends = onsets + random.integers(1, 10, count)
        return [Event(a / 10, b / 10, random.choice(CLASSES)) for a, b in np.c_[onsets, ends]]

    sides = events(8), events(12), events(10)
    known = timed(*sides[0], doubts=[Stretch(*event[:3]) for event in sides[2]])
    wanted, given, doubted = (to_roll(side, CLASSES, 100, HOP) for side in sides)
    mask = wanted | ~doubted
    given &= mask
    scores = scores_of(item(known, sides[1]))
    assert scores["f1_micro"] == approx(2 * (wanted & given).sum() / (wanted.sum() + given.sum()))
    total = (wanted.sum(1) + given.sum(1))[mask.any(1)]
    f1 = np.where(total, 2 * (wanted & given).sum(1)[mask.any(1)] / np.maximum(total, 1), 1)
    assert scores["f1_avg_frame"] == approx(f1.mean())


def test_a_detection_that_reaches_into_unknown_time():
    known = Annotation([Event(1, 2, "a")], [Stretch(5, 6, "a"), Stretch(8, 9, "a")])
    scores = scores_of(item(known, [(0, 3, "a"), (4.9, 6.1, "a"), (6.5, 8.1, "a")]))
    # The first is the accepted event, the second is the rejected one, and the third is neither.
    assert (scores["classes"]["a"]["detections"], scores["detection_precision"]) == (2, 0.5)
    assert scores["event_f1_micro"] == approx(2 / 3)


def test_tagged_clips_do_not_bias_the_scores_by_time():
    clips = [item(tagged("a"), [(0, 5, "a"), (0, 5, "b")], "t"), item(tagged("b"), [], "u")]
    alone = scores_of(*clips)
    assert (alone["scored_by"], alone["f1_micro"], alone["file_f1_micro"]) == ("clip", None, 0.5)
    assert "scored by clip" in alone["notes"][0] and "Frame F1" not in format_scores(alone)
    mixed = scores_of(*clips, item(timed((1, 2, "a")), [(1, 2, "a")]))
    assert (mixed["scored_by"], mixed["f1_micro"], mixed["detection_precision"]) == ("both", 1, 1)
    assert mixed["file_f1_micro"] == approx(2 / 3)
    assert mixed["classes"]["b"]["false_alarms_per_hour"] == 180


def test_a_tag_says_nothing_of_a_part_of_its_clip():
    (half,) = items_of("x", tagged("a"), [(0, 5)], 10, HOP)
    assert (half.tags, half.unknown_time("a"), half.unknown_time("b")) == (set(), [(0, 5)], [])


def test_scores_say_when_they_rest_on_little():
    def notes(events, recordings=12, empty=12):
        items = [item(timed(*events), events, str(index)) for index in range(recordings)]
        scores = scores_of(*items, *(item(timed(), [], f"e{index}") for index in range(empty)))
        return " ".join(scores["notes"]), scores["classes"]["a"]["notes"]

    calls = [(1, 2, "a"), (4, 5, "a")]
    assert notes(calls) == ("", [])
    assert "only 2 events" in notes(calls, 1)[0] and notes(calls, 1)[1] == ["few events"]
    assert "Hardly any absences by file" in notes(calls, empty=0)[0]
    assert notes([(0, 5, "a"), (5.5, 10, "a")], empty=0)[1] == ["hardly any absences"]
    assert "only 3 recordings" in notes(calls, 2, 1)[0]


def test_a_paired_interval_sees_what_separate_ones_hide():
    random, event = np.random.default_rng(0), [Event(0, 5, "a"), Event(0, 5, "b")]
    a = [
        Scored(str(index), 10.0, event, [Event(0, end, "a"), Event(0, end, "b")])
        for index, end in enumerate(random.uniform(0.5, 4.5, 30))
    ]
    b = [
        dataclasses.replace(i, estimate=[Event(0, i.estimate[0].offset + 0.2, "a"), i.estimate[1]])
        for i in a[::-1]
    ]
    found = differences(System(a, CLASSES, HOP), System(b, CLASSES, HOP))
    own = [score(items, CLASSES, HOP) for items in (a, b)]
    assert own[0]["intervals"]["f1_micro"][1] > own[1]["f1_micro"]
    entry = found["overall"]["f1_micro"]
    assert entry["difference"] == approx(own[1]["f1_micro"] - own[0]["f1_micro"])
    assert 0 < entry["interval"][0] < entry["difference"] < entry["interval"][1]
    assert found["classes"]["a"]["recall"]["interval"] == approx([0.04, 0.04])
    assert found["classes"]["b"]["f1"]["interval"] == [0, 0]
    plain = differences(System(a, CLASSES, HOP), System(b, CLASSES, HOP), ScoreOptions(bootstrap=0))
    assert plain["overall"]["f1_micro"]["interval"] is None
