"""Scoring one event table against another."""

import json

import pytest
from helpers import SHARED, needs_shared, refused, sed_tf
from pytest import approx

from sed_tf.errors import SedError
from sed_tf.labels import LabelOptions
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
    with pytest.raises(SedError, match=r"e.tsv: .*not in .*reference.tsv \(c.wav\); remove"):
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
    assert "--hop_seconds" in refused(*command, "--hop_seconds=0")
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
