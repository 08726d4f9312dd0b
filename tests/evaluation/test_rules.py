"""Choosing rules on made-up probabilities."""

import dataclasses

import numpy as np
import pytest
from helpers import ROOT
from pytest import approx

from sed_tf import Detector, Model
from sed_tf.datasets.recordings import Recording, Segment
from sed_tf.evaluation import segments as sampling
from sed_tf.evaluation.counting import RuleCounter, labelled_with_probabilities
from sed_tf.evaluation.precision import for_precision
from sed_tf.evaluation.smoothing import smooth
from sed_tf.evaluation.summary import describe, validation_summary
from sed_tf.evaluation.tuning import choose_rules
from sed_tf.events import Event, to_roll
from sed_tf.labels import Annotation, Stretch
from sed_tf.metrics import ScoreOptions, score
from sed_tf.models.decoding import Rule, activity, to_levels

MODEL = Model.load(ROOT / "tests/stored/model-1")
CLASSES, HOP, FRAMES = MODEL.classes, MODEL.front_end.hop_seconds, 400
END = FRAMES * HOP


def segment(name, known):
    return Segment(Recording(str(name), "", "", END, known, frames=FRAMES), 0, FRAMES)


def corpus(count=12, seed=0, noise=0.1):
    """Each recording holds two of the classes. Events rise to a peak, as real outputs do."""
    random, segments, probabilities = np.random.default_rng(seed), [], []
    for index in range(count):
        events, values = [], random.uniform(0, 2 * noise, (FRAMES, 3))
        for column in {0, 1, 2} - {index % 3}:
            for start in range(random.integers(40), FRAMES - 30, 90):
                events.append(Event(start * HOP, (start + 20) * HOP, CLASSES[column]))
                values[start : start + 20, column] += 0.4 + 0.3 * np.hanning(20)
        segments.append(segment(index, Annotation(sorted(events), [Stretch(0, END)])))
        probabilities.append(values.clip(0, 1).astype(np.float32))
    return segments, probabilities


def relabelled(segments, change):
    return [
        segment(s.recording.name, change(i, s.recording.events)) for i, s in enumerate(segments)
    ]


def as_tags(index, events):
    return Annotation(
        tags=[Stretch(0, END, n) for n in {e.label for e in events}], tagged=[(0, END)]
    )


def one_class_checked(index, events):
    name = CLASSES[index // 3 % 3]
    return Annotation([e for e in events if e.label == name], [Stretch(0, END, name)])


def counter_of(segments, probabilities, column=0):
    items = sampling.to_items(segments, HOP, probabilities)
    return RuleCounter(labelled_with_probabilities(items, CLASSES, HOP), column, 63)


@pytest.mark.parametrize("seed", range(8))
def test_counts_equal_the_scores_of_the_decoders_events(seed):
    random = np.random.default_rng(seed)
    segments, probabilities = corpus(6, seed, noise=0.25)

    def thinned(index, events):
        doubts = [Stretch(2, 4, CLASSES[0])]
        whole = Annotation(events, [Stretch(0, END)], doubts)
        return [whole, as_tags(index, events), one_class_checked(index, events)][index // 2]

    segments = relabelled(segments, thinned)
    rule = Rule(
        random.uniform(0.25, 0.45), *random.choice([1, 2, 5, 90], 3).tolist(), seed % 2 == 1
    )
    rule = dataclasses.replace(rule, smooth_frames=min(rule.smooth_frames, 9))
    detector = Detector(dataclasses.replace(MODEL, rules=[rule] * 3))
    items = [
        sampling.to_items([own], HOP, estimate=detector.decode(values, END))[0]
        for own, values in zip(segments, probabilities, strict=True)
    ]
    row = score(items, CLASSES, HOP, ScoreOptions(bootstrap=0))["classes"][CLASSES[0]]
    counter = counter_of(segments, probabilities)
    for prefix, count in (
        ("", counter.frames),
        ("detection_", counter.detections),
        ("file_", counter.files),
    ):
        expected = row[f"{prefix}precision"], row[f"{prefix}recall"]
        assert (count(rule).precision, count(rule).recall) == approx(expected)
    assert counter.events(rule).f1 == approx(row["event_f1"])
    assert counter.false_alarms(rule) == row["false_alarms"]


@pytest.mark.parametrize("rule", [Rule(0.5, 4), Rule(0.5, 7), Rule(0.5, 4, median=True)])
def test_the_smoothing_for_psds_is_the_decoders(rule):
    tracks = np.random.default_rng(0).random((2, 200), np.float32)
    expected = [activity(np.pad(to_levels(track), 5, "edge"), rule, 5) for track in tracks]
    found = smooth(tracks.ravel(), np.array([200, 200]), rule) >= rule.threshold
    assert (found == np.concatenate(expected)).all()


def mixed(index, events):
    return as_tags(index, events) if index else Annotation(events, [Stretch(0, END)])


@pytest.mark.parametrize(
    "change, scored_by", [(as_tags, "clip"), (one_class_checked, "time"), (mixed, "clip")]
)
def test_any_kind_of_labels_gives_rules_that_time_well(change, scored_by):
    segments, probabilities = corpus()
    thinned = relabelled(segments, change)
    rules = choose_rules(MODEL, thinned, probabilities)
    assert validation_summary(MODEL, *corpus(seed=1), rules)["val_f1"] > 0.97
    summary = validation_summary(MODEL, thinned, probabilities, rules)
    assert summary["val_f1"] > 0.97 and summary["val_scored_by"] == scored_by
    assert ("by clip" in describe(summary)) == (scored_by == "clip")


@pytest.mark.parametrize(("count", "lowest", "highest"), [(10, 0.3, 0.5), (1000, 0.8, 0.9)])
def test_only_many_events_take_the_threshold_far_from_the_usual(count, lowest, highest):
    """Half of the events are missed, and a threshold of 0.8 would avoid one false alarm."""
    values = np.zeros((FRAMES, 3), np.float32)
    events = [Event(start * HOP, (start + 20) * HOP, CLASSES[0]) for start in range(0, FRAMES, 40)]
    values[np.arange(FRAMES) % 80 < 20, 0], values[20:40, 0] = 0.92, 0.78
    segments = [segment(i, Annotation(events, [Stretch(0, END)])) for i in range(count // 10)]
    rule = choose_rules(MODEL, segments, [values] * len(segments), "frame_f1")[1]
    assert lowest <= rule.threshold <= highest


def test_one_event_does_not_decide_the_widths():
    values = np.zeros((FRAMES, 3), np.float32)
    values[100:140, 0], values[300:306, 0] = 0.9, 0.9
    only = [segment(0, Annotation([Event(100 * HOP, 140 * HOP, CLASSES[0])], [Stretch(0, END)]))]
    rules = choose_rules(MODEL, only, [values])
    assert rules == [Rule(0.45)] * 3
    assert "only 1 event," in describe(validation_summary(MODEL, only, [values], rules))


def test_default_rules_keep_the_count_of_repeated_syllables():
    segments, probabilities = corpus(30, noise=0.3)  # Noisy classes, which want smoothing.
    for index, (own, values) in enumerate(zip(segments, probabilities, strict=True)):
        events = [event for event in own.recording.events if event.label != CLASSES[0]]
        values[:, 0] = 0.01
        if index < 2:
            values[20:329, 0] = 0.8  # The network only dips between syllables.
            for start in range(20, 300, 31):
                events.append(Event(start * HOP, (start + 30) * HOP, CLASSES[0]))
                values[start : start + 30, 0] = 0.97
        segments[index] = segment(index, Annotation(sorted(events), [Stretch(0, END)]))
    counter = counter_of(segments, probabilities)
    assert (
        counter.detections(choose_rules(MODEL, segments, probabilities, "frame_f1")[0]).detected
        == 2
    )
    rule = choose_rules(MODEL, segments, probabilities)[0]
    assert counter.detections(rule).detected == 20 and counter.frames(rule).f1 > 0.99


@pytest.mark.parametrize("by", ["frame", "detection", "file"])
@pytest.mark.parametrize("wanted", [0.8, 0.95, 1])
def test_a_wanted_precision_is_met_with_the_most_recall(by, wanted):
    counter = counter_of(*corpus(noise=0.3))
    count = {"frame": counter.frames, "detection": counter.detections, "file": counter.files}[by]
    choice = for_precision(counter, Rule(), wanted, by, 80)
    assert choice.met and count(choice.rule).precision == choice.precision >= wanted
    plain = [count(Rule(threshold / 20)) for threshold in range(10, 20)]
    assert choice.recall >= max(hits.recall for hits in plain if hits.precision >= wanted)
    assert counter.frames(choice.rule).precision >= wanted / 2


def test_a_class_that_cannot_be_precise_reports_its_best_and_keeps_quiet():
    segments, probabilities = corpus(noise=0)
    for values in probabilities:
        values[:, 0] = 0.9
    counter = counter_of(segments, probabilities)
    choices = [for_precision(counter, Rule(), wanted, "frame", 80) for wanted in (0.6, 0.9)]
    share = np.mean([to_roll(s.recording.events, CLASSES, FRAMES, HOP)[:, 0] for s in segments])
    assert choices[0] == choices[1] and not choices[0].met
    assert choices[0].precision == approx(share) and not counter.frames(choices[0].rule).detected


def test_a_large_split_is_sampled_with_every_class():
    classes = [str(index) for index in range(100)]
    events = [Event(10.0 * i, 10.0 * i + 1, classes[i // 20]) for i in range(2000)]
    whole = Segment(Recording("r", "", "", 20_000, Annotation(events)), 0, 1_000_000)
    chosen = sampling.sample([whole], 2000, 0.02)
    assert sum(piece.frames for piece in chosen) <= 50_000
    assert {event.label for piece in chosen for event in piece.events(0.02)} == set(classes)


def test_sampling_keeps_tagged_clips_whole():
    clips = [segment(i, as_tags(i, [Event(0, 1, "rare" if i == 7 else "a")])) for i in range(50)]
    chosen = sampling.sample(clips, 2, HOP, frames=300)
    assert len(chosen) < 10 and {piece.frames for piece in chosen} == {FRAMES}
    assert "7" in {piece.recording.name for piece in chosen}
