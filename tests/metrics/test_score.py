"""Scoring one event table against another."""

import json

import pytest
from helpers import SHARED, needs_shared, refused, sed_tf
from pytest import approx

from sed_tf.errors import SedError
from sed_tf.labels import LabelOptions
from sed_tf.metrics import ScoreOptions
from sed_tf.metrics.files import score_files

HEADER = "filename onset offset event_label"


@pytest.fixture
def table(tmp_path):
    def write(name, *rows, header=HEADER):
        (tmp_path / name).write_text("\n".join([header, *rows, ""]).replace(" ", "\t"))
        return tmp_path / name

    return write


@pytest.fixture
def reference(table):
    return table("reference.tsv", "a.wav 0 2 dog", "b.wav 1 3 cat", "quiet.wav")


def test_the_reference_defines_the_recordings(table, reference):
    scores = score_files(reference, table("e.tsv", "a 0 2 dog", "quiet.wav 0 1 owl"))
    assert (scores["recall_micro"], scores["precision_micro"]) == (0.5, approx(2 / 3))
    assert [scores["classes"][name]["event_f1"] for name in ("dog", "cat", "owl")] == [1, 0, None]
    assert (scores["event_f1_macro"], scores["recordings"]) == (0.5, 3)
    with pytest.raises(SedError, match=r"e.tsv: .*not in the reference \(c.wav\); remove"):
        score_files(reference, table("e.tsv", "c.wav 0 2 dog"))


def test_an_estimate_without_rows_is_all_misses(table, reference):
    scores = score_files(reference, table("e.tsv"))
    assert (scores["f1_micro"], scores["event_f1_macro"], scores["segment_error_rate"]) == (0, 0, 1)


def test_durations_must_cover_the_reference(table, reference):
    estimate, rows = table("e.tsv", "a.wav 0 2 dog"), ["a.wav 4", "b.wav 4", "other.wav 9"]
    with pytest.raises(SedError, match="no duration for quiet.wav"):
        score_files(reference, estimate, table("d.tsv", *rows, header="filename duration"))
    durations = table("d.tsv", *rows, "quiet.wav 2", header="filename duration")
    scores = score_files(reference, estimate, durations)
    assert (scores["f1_avg_frame"], scores["silent"]["f1_1sec"]) == (0.8, 0.6)


def test_only_labelled_spans_are_scored(table):
    reference = table("r.tsv", "a.wav 11 12 dog", "a.wav 30 31 dog")
    estimate = table("e.tsv", "a.wav 2 3 Hund", "a.wav 11 12 Hund", "a.wav 30 35 Hund")
    spans = table("s.tsv", "a.wav 10 15", "a.wav 29 31", header="filename onset offset")
    options = LabelOptions(spans=str(spans), label_map="Hund=dog")
    scores = score_files(reference, estimate, label_options=options)
    assert (scores["event_f1_micro"], scores["f1_avg_frame"], scores["seconds"]) == (1, 1, 7)


def test_the_command(table, reference):
    estimate = table("e.tsv", "a.wav 0.3 2 dog")
    command = ["score", f"--reference={reference}", f"--estimate={estimate}"]
    scores = json.loads(sed_tf(*command, "--json", "--collar_seconds=0.5").stdout)
    assert scores["event_f1_micro"] == approx(2 / 3) and scores["f1_1sec"] is None
    assert "59.6%" in sed_tf(*command).stdout.splitlines()[1]
    assert "--hop_seconds=0.0 is out" in refused(*command, "--hop_seconds=0")
    assert "--estimate is missing" in refused(*command[:2])


@needs_shared
@pytest.mark.parametrize("durations", [None, SHARED / "scoring/validation_durations.tsv"])
def test_a_dcase_baseline_gets_sed_evals_scores(durations):
    folder = SHARED / "scoring"
    scores = score_files(
        folder / "validation.tsv", folder / "student/predictions0.5.csv", durations
    )
    expected = {"segment": (0.75466, 0.69353, 0.37520), "event": (0.40950, 0.39873, 1.02912)}
    for unit, values in expected.items():
        keys = [f"{unit}_{key}" for key in ("f1_micro", "f1_macro", "error_rate")]
        assert [scores[key] for key in keys] == approx(values, abs=1e-5)


def test_a_label_map_changes_both_sides(table):
    reference = table("r.tsv", "a.wav 0 2 Hund", "a.wav 5 6 Wind")
    estimate = table("e.tsv", "a.wav 0 1.5 dog", "a.wav 1 2 puppy", "a.wav 3 4 rain")
    options = LabelOptions(label_map="Hund=dog,puppy=dog,*=")
    scores = score_files(reference, estimate, label_options=options)
    assert list(scores["classes"]) == ["dog"]
    assert scores["f1_micro"] == scores["event_f1_micro"] == 1


def test_spans_by_class_doubt_and_soft_labels(table):
    rows = ["a.wav 0 2 dog 0.9", "a.wav 3 4 dog 0.2", "a.wav 6 7 dog? 1"]
    reference = table("r.tsv", *rows, header=f"{HEADER} probability")
    estimate = table("e.tsv", "a.wav 0 2 dog", "a.wav 3 4 dog", "a.wav 6 7 dog", "a.wav 0 9 cat")
    spans = table("s.tsv", "a.wav   dog")
    options = LabelOptions(spans=str(spans), confidence="annotator")
    scores = score_files(reference, estimate, label_options=options)
    assert (scores["precision_micro"], scores["recall_micro"]) == (approx(2 / 3), 1)
    assert [scores["classes"][name]["detections"] for name in ("dog", "cat")] == [2, 0]


def test_tags_are_scored_by_clip(table):
    tags = table("t.tsv", "a.wav dog,cat", "b.wav cat", "c.wav ", header="filename event_labels")
    estimate = table("e.tsv", "a.wav 0 1 dog", "a.wav 2 3 dog", "b.wav 0 1 cat", "c.wav 0 1 cat")
    scores = score_files(tags, estimate)
    assert (scores["scored_by"], scores["f1_micro"]) == ("clip", None)
    assert scores["file_precision"] == scores["file_recall"] == approx(2 / 3)
    with pytest.raises(SedError, match="collar_seconds=1.* no effect"):
        score_files(tags, estimate, options=ScoreOptions(collar_seconds=1))
    with pytest.raises(SedError, match="tags without times"):
        score_files(estimate, tags)


@pytest.fixture
def folder(tmp_path, table):
    """Tables whose rows differ in length, and whose columns differ in order."""
    (tmp_path / "scores").mkdir()
    table("scores/a.tsv", "0 2 0.9 0", "2 40 0.1 0", header="onset offset dog cat")
    table("scores/b.tsv", "0 1 0 0", "1 3 0.4 0", "3 40 0 0", header="onset offset cat dog")
    table("scores/quiet.tsv", "0 40 0 0", header="onset offset dog cat")
    return tmp_path / "scores"


def test_sed_scores_tables_give_psds_and_detections(table, reference, folder):
    scores = score_files(reference, probabilities=folder)
    assert (scores["psds1"], scores["mean_average_precision"], scores["seconds"]) == (1, 1, 120)
    assert scores["recall_micro"] == 0.5 and score_files(reference, folder) == scores
    assert score_files(reference, folder, threshold=0.4)["f1_micro"] == 1
    both = score_files(reference, table("e.tsv"), probabilities=folder)
    assert (both["psds1"], both["f1_micro"]) == (1, 0)
    with pytest.raises(SedError, match="threshold=0.4 has no effect"):
        score_files(reference, table("e.tsv"), threshold=0.4)


@pytest.mark.parametrize(
    "rows, message",
    [
        (None, "no table for quiet.wav"),
        (["onset offset dog cat", "0 1 0 0", "2 3 0 0"], "quiet.tsv: row 2 runs from 2"),
        (["onset offset dog cat", "0 1 0 nan"], "quiet.tsv: .*finite"),
        (["onset offset dog cat", "0 1 0,5 0"], "quiet.tsv: .*0,5"),
        (["onset offset dog owl", "0 1 0 0"], "quiet.tsv: has other classes"),
    ],
)
def test_bad_sed_scores_tables_are_named(table, reference, folder, rows, message):
    (folder / "quiet.tsv").unlink()
    if rows:
        table("scores/quiet.tsv", *rows[1:], header=rows[0])
    with pytest.raises(SedError, match=message):
        score_files(reference, probabilities=folder)


def test_python_objects_in_place_of_files():
    scores = score_files({"a.wav": [(1, 3, "dog")]}, {"a": [(2, 3, "dog")]}, {"a.wav": 10})
    assert (scores["recall_micro"], scores["precision_micro"], scores["seconds"]) == (0.5, 1, 10)


def test_namesakes_tables_are_found_as_detect_names_them(tmp_path):
    for name, first, second in (("north__a", 1, 0), ("south__a", 0, 1), ("b__c", 1, 1)):
        (tmp_path / f"{name}.tsv").write_text(f"onset\toffset\tx\n0\t1\t{first}\n1\t2\t{second}\n")
    times = {"north/a.wav": (0, 1), "south/a.wav": (1, 2), "b__c.wav": (0, 2)}
    reference = {name: [(*span, "x")] for name, span in times.items()}
    assert score_files(reference, probabilities=tmp_path)["f1_micro"] == 1
