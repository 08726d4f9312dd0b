"""`evaluate`, `compare` and `tune` with a stored model."""

import dataclasses
import json
import shutil

import numpy as np
import pytest
import soundfile
from helpers import ROOT, contents, refused
from helpers import sed_tf as command
from pytest import approx
from sounds import make_corpus, render

import sed_tf
from sed_tf import DataError, Detector, Event, Goal, LabelOptions, Model, Overrides, SettingError
from sed_tf.evaluation import held_out
from sed_tf.evaluation.curves import curves
from sed_tf.evaluation.predictions import predict_features
from sed_tf.evaluation.summary import count_examples
from sed_tf.evaluation.validation import Validation
from sed_tf.labels import Annotation, Stretch
from sed_tf.metrics import format_scores
from sed_tf.metrics.files import score_files

MODEL = ROOT / "tests/stored/model-1"


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return make_corpus(tmp_path_factory.mktemp("unseen"), count=9, seconds=6, seed=500)


@pytest.fixture(scope="module")
def features(corpus):
    splits = {name: ("train", "val", "test")[i % 3] for i, name in enumerate(corpus.table)}
    return corpus.extract(like=MODEL, splits=splits)


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(MODEL, tmp_path / "model")


def relabelled(features, change):
    recordings = [dataclasses.replace(r, annotation=change(r.events)) for r in features.recordings]
    return dataclasses.replace(features, recordings=recordings, labels_file="")


def as_tags(events):
    return Annotation(tags=[Stretch(0, 6, n) for n in {e.label for e in events}], tagged=[(0, 6)])


def only_low(events):
    return Annotation([e for e in events if e.label == "low"], [Stretch(0, 6, "low")])


@pytest.mark.parametrize("label_map", ["low=low,*=", "mid=,high=", "low=x,mid=x", "low=x,*=y"])
def test_a_label_map_gives_the_scores_of_score(corpus, label_map):
    detector, options = Detector(MODEL), LabelOptions(label_map=label_map)
    found = {name: detector.detect(corpus.audio / name) for name in corpus.table}
    theirs = score_files(corpus.labels, found, None, detector.hop_seconds, label_options=options)
    ours = sed_tf.evaluate(MODEL, audio=corpus.audio, labels=corpus.labels, label_options=options)
    assert ours["classes"].keys() == theirs["classes"].keys() and ours["f1_micro"] > 0.9
    for key in ("f1_micro", "event_f1_micro", "detection_precision"):
        assert ours[key] == approx(theirs[key])


def test_classes_dropped_from_features_are_not_false_alarms(corpus, tmp_path):
    options = LabelOptions(label_map="mid=,high=")
    scores = sed_tf.evaluate(MODEL, corpus.extract(out=tmp_path, like=MODEL, label_options=options))
    assert list(scores["classes"]) == ["low"] and scores["precision_micro"] > 0.9


def test_partial_labels_and_tags(features):
    whole = sed_tf.evaluate(MODEL, features)
    partial = sed_tf.evaluate(MODEL, relabelled(features, only_low))
    assert partial["classes"]["low"] == whole["classes"]["low"]
    assert partial["f1_micro"] == whole["classes"]["low"]["f1"]
    assert partial["classes"]["mid"]["false_alarms_per_hour"] is None
    tags = sed_tf.evaluate(MODEL, relabelled(features, as_tags))
    assert (tags["scored_by"], tags["f1_micro"], tags["psds1"]) == ("clip", None, None)
    assert tags["file_f1_micro"] == whole["file_f1_micro"] == 1


def test_validation_takes_unknown_for_unknown(features):
    detector = Detector(MODEL)
    values = {}
    for name, change in (("partial", only_low), ("tags", as_tags)):
        own = Validation(
            relabelled(features, change), detector.classes, detector.model.recipe.windows
        )
        values[name] = own.known.all(axis=0).tolist()
        assert own.best_f1(np.concatenate(own.predict(detector.predict))) > 0.9
        assert own.needed_bands(detector.predict, detector.rules)[0] >= 1
    assert values == {"partial": [False, True, False], "tags": [False] * 3}
    with pytest.raises(DataError, match="no events or tags"):
        empty = relabelled(features, lambda events: Annotation.absent(6))
        Validation(empty, detector.classes, detector.model.recipe.windows)


def test_examples_are_counted_in_the_train_split(corpus, features):
    events = [e for own in list(corpus.table.values())[::3] for e in own if e.label == "low"]
    seconds = approx(sum(e.offset - e.onset for e in events), abs=1e-3)
    expected = {"events": len(events), "seconds": seconds, "tags": 0, "recordings": 3}
    assert count_examples(features)["low"] == expected
    assert count_examples(relabelled(features, as_tags))["low"]["tags"] == 3


def test_every_point_of_a_curve_is_what_its_threshold_gives(features):
    overrides = Overrides(smooth_seconds=0.2, min_gap_seconds=0.3, min_event_seconds=0.3)
    detector = Detector(MODEL, overrides)
    curve = curves(detector, predict_features(detector, features, "test"), points=8)["mid"]
    assert 0.75 in curve["threshold"] and len(set(curve["recall"])) > 3
    for index, threshold in enumerate(curve["threshold"]):
        scores = sed_tf.evaluate(detector, features, overrides=Overrides(threshold))
        for key in ("recall", "detections", "detection_recall", "false_alarms_per_hour"):
            assert curve[key][index] == approx(scores["classes"]["mid"][key])


def test_psds_follows_the_smoothing(features):
    plain = sed_tf.evaluate(MODEL, features)
    blurred = sed_tf.evaluate(MODEL, features, overrides=Overrides(smooth_seconds=4))
    assert blurred["psds1"] < plain["psds1"] - 0.2


def test_false_alarms_on_background(features, tmp_path):
    tones = [Event(1, 2, "low"), Event(5, 6, "low"), Event(8, 9, "high")]
    soundfile.write(tmp_path / "b.wav", render(tones, 12, 8000, seed=77), 8000)
    scores = sed_tf.evaluate(MODEL, features, background=tmp_path)
    assert scores["f1_micro"] == sed_tf.evaluate(MODEL, features)["f1_micro"]
    assert scores["background"]["false_alarms_per_hour"] == 900
    assert scores["background"]["classes"]["low"]["false_alarms"] == 2
    alone = format_scores(sed_tf.evaluate(MODEL, background=[tmp_path]))
    assert alone.splitlines()[1].split() == ["All", "classes", "3", "900.0"]


@pytest.mark.parametrize(
    "arguments, named",
    [
        ({"audio": "a", "split": "val"}, "split=val"),
        ({"features": "f", "split": "val", "seen": "skip"}, "seen=skip"),
        ({"features": "f", "labels": "l.tsv"}, "labels=l.tsv"),
        ({"features": "f", "channel": 1}, "channel=1"),
        ({"features": "f", "label_options": LabelOptions(label_map="a=b")}, "label_map=a=b"),
    ],
)
def test_arguments_without_effect_are_refused(arguments, named):
    with pytest.raises(SettingError, match=f"{named} has no effect"):
        sed_tf.evaluate(MODEL, **arguments)


def test_goals_without_effect_are_refused(features, copy):
    with pytest.raises(SettingError, match="objective=balanced has no effect"):
        Goal("balanced", 0.9)
    with pytest.raises(SettingError, match="precision_by=detection has no effect"):
        Goal(precision_by="detection")
    with pytest.raises(SettingError, match="objective=event_f1 needs timed events"):
        sed_tf.tune(copy, relabelled(features, as_tags), Goal("event_f1"))


def test_compare(features, copy):
    model = Model.load(copy)
    rules = [dataclasses.replace(model.rules[0], threshold=1.0), *model.rules[1:]]
    deaf = dataclasses.replace(model, rules=rules).save()
    found = sed_tf.compare(MODEL, deaf, features)
    assert found["a"] | {"split": "test"} == sed_tf.evaluate(MODEL, features)
    assert found["overall"]["f1_micro"]["interval"][1] < 0
    assert found["classes"]["high"]["f1"]["b"] == 0
    assert found["classes"]["low"]["f1"]["interval"] == [0, 0]
    lines = command("compare", f"--features={features.folder}", MODEL, copy).stdout.splitlines()
    assert [line.split()[0] for line in lines if " *" in line][-1] == "high"
    assert "two model folders" in refused("compare", f"--features={features.folder}", MODEL)


def test_compare_leaves_out_what_either_model_has_heard(corpus, features, copy):
    tuned, given = sed_tf.tune(copy, features), {"audio": corpus.audio, "labels": corpus.labels}
    with pytest.raises(DataError, match="not test data"):
        sed_tf.compare(MODEL, tuned, **given)
    found = sed_tf.compare(MODEL, tuned, seen="skip", **given)
    assert found["a"]["recordings"] == found["b"]["recordings"] == 6


def test_tune_meets_a_precision_where_it_can_and_lists_the_rest(features, copy, caplog):
    def wrong_high(events):
        kept = [event for event in events if event.label != "high"]
        return Annotation([Event(0, 0.3, "high"), *kept], [Stretch(0, 6)])

    features = relabelled(features, wrong_high)
    model = sed_tf.tune(copy, features, Goal(min_precision=0.99))
    assert [row["met"] for row in model.summary["precision"].values()] == [False, True, True]
    assert "high (at most" in caplog.text
    scores = sed_tf.evaluate(copy, features, "val")
    assert scores["precision_micro"] >= 0.99 and scores["f1_micro"] == approx(
        model.summary["val_f1"]
    )
    assert scores["classes"]["low"]["precision"] == model.summary["precision"]["low"]["precision"]
    assert scores["classes"]["low"]["recall"] > 0.7


def test_tune_changes_nothing_if_no_class_can(features, copy):
    silence = [Event(0, 0.3, "high")]
    features = relabelled(features, lambda events: Annotation(silence, [Stretch(0, 6)]))
    before = contents(copy)
    with pytest.raises(DataError, match=r"no class reaches .*high \(at most .*low \(no events"):
        sed_tf.tune(copy, features, Goal(min_precision=0.9))
    assert contents(copy) == before


@pytest.mark.parametrize("val", ["val", "train"])
def test_a_model_that_trained_on_validation_audio_is_tuned_on_its_earlier_outputs(
    features, copy, val
):
    model, hop = Model.load(copy), features.front_end.hop_seconds
    # The earlier network is exact, but never surer than 0.2.
    segments = features.segments("val") + features.segments("test")
    earlier = [0.2 * s.recording.roll(model.classes, s.start, s.frames, hop) for s in segments]
    model = held_out.keep(model, held_out.HeldOutOutputs(segments, earlier))
    dataclasses.replace(model, summary=model.summary | {"spent_validation": True}).save()
    recordings = [
        r.with_parts({val: r.parts["val"]}) if "val" in r.parts else r for r in features.recordings
    ]
    tuned = sed_tf.tune(copy, dataclasses.replace(features, recordings=recordings))
    assert all(rule.threshold <= 0.2 for rule in tuned.rules) and tuned.summary["val_f1"] > 0.98
    assert held_out.MEASURED_EARLIER in tuned.summary["val_notes"]
    assert sed_tf.evaluate(tuned, features)["seen_recordings"] == 0
    assert "trained on its validation audio" in sed_tf.evaluate(tuned, features, "val")["notes"][-1]


def test_the_commands(features, copy):
    given = f"--model={copy}", f"--features={features.folder}"
    done = command("tune", *given, "--min_precision=0.9", "--precision_by=detection")
    assert [line.split("\t")[5] for line in done.stdout.splitlines()] == ["met", *["yes"] * 3]
    assert "Few events" in done.stderr
    assert json.loads(command("evaluate", *given, "--json").stdout)["detection_precision"] >= 0.9
    assert "--split has no effect" in refused("evaluate", given[0], "--audio=a", "--split=test")
