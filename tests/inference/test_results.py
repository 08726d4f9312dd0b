"""Runs of `detect` that share an output lose none of each other's results."""

import dataclasses
import functools
import json
import shutil

import numpy as np
import pytest
import soundfile
import soxr
from sounds import random_events, render

from sed_tf import DetectOptions, Model, Overrides, SedError, StorageError, detect_files
from sed_tf.labels import read_labels

FORMS = ["tsv", "csv", "jsonl", "audacity", "raven"]


@pytest.fixture
def work(tmp_path, monkeypatch, trained, detector):
    monkeypatch.chdir(tmp_path)

    class Work:
        def record(self, path, seed, seconds=6):
            """Write a recording, and return its events."""
            (tmp_path / path).parent.mkdir(exist_ok=True)
            wave = render(random_events(seed, 9), 9, 8000, seed=seed)[: seconds * 8000]
            soundfile.write(path, wave, 8000)
            return sorted(event[:3] for event in detector.detect(path))

        def detect(self, *inputs, form="tsv", model=trained.model, threshold=None, **options):
            """Detect, and return what the output then holds."""
            settings = DetectOptions(form, workers=1, **options)
            detect_files(model, inputs, f"out.{form}", settings, Overrides(threshold))
            table = read_labels(tmp_path / f"out.{form}").events
            return {name: sorted(event[:3] for event in table[name]) for name in table}

    return Work()


@pytest.mark.parametrize("form", FORMS)
def test_a_second_site_is_added_under_names_that_stay_apart(work, form):
    first, second = work.record("north/a.wav", 1), work.record("south/a.wav", 2)
    third = work.record("east/b.wav", 3)
    assert work.detect("north", form=form) == {"a.wav": first}
    expected = {"a.wav": first, "south/a.wav": second}
    assert work.detect("south", form=form) == expected == work.detect("south", "north", form=form)
    assert work.detect("east", form=form) == expected | {"b.wav": third}


@pytest.mark.parametrize("form", FORMS)
def test_a_swapped_card_keeps_the_earlier_cards_results(work, form, tmp_path):
    first, gone = work.record("card/a.wav", 1), work.record("card/b.wav", 2)
    work.detect("card", form=form)
    (tmp_path / "card/b.wav").unlink()
    second = work.record("card/a.wav", 3)
    expected = {"a (earlier 1).wav": first, "a.wav": second, "b.wav": gone}
    assert work.detect("card", form=form) == expected == work.detect("card", form=form)


@pytest.mark.parametrize("form", ["tsv", "raven"])
def test_the_same_recording_is_never_counted_twice(work, form, tmp_path):
    work.detect = functools.partial(work.detect, form=form)
    work.record("card/a.wav", 1)
    work.detect("card")
    longer = work.record("card/a.wav", 1, seconds=9)
    assert work.detect("card") == {"a.wav": longer} == work.detect(".")
    shutil.copytree("card", "copy")
    assert work.detect("copy") == {"a.wav": longer}
    (tmp_path / "copy/a.wav").rename("copy/b.wav")
    assert work.detect("copy") == {"b.wav": longer}


def test_recordings_with_no_events_are_told_apart_by_their_sound(work, tmp_path):
    work.record("north/a.wav", 1)
    work.record("south/c.wav", 2)
    for site in ("north", "south"):
        soundfile.write(f"{site}/dead.wav", np.zeros(8000), 8000)
    work.detect("north", threshold=1)
    (tmp_path / "north/a.wav").rename("north/b.wav")
    assert set(work.detect("north", threshold=1)) == {"b.wav", "dead.wav"}
    assert len(work.detect("south", threshold=1)) == 4


def test_a_deleted_table_starts_afresh(work, tmp_path):
    work.record("north/a.wav", 1)
    second = work.record("south/a.wav", 2)
    work.detect("north")
    (tmp_path / "out.tsv").unlink()
    assert work.detect("south") == {"a.wav": second} == work.detect("south")


def test_a_table_never_mixes_settings(work):
    work.record("north/a.wav", 1)
    work.record("south/b.wav", 2)
    before = work.detect("north")
    with pytest.raises(StorageError, match="1 other recordings, such as a.wav.*other settings"):
        work.detect("south", threshold=1)
    assert work.detect("north") == before
    assert work.detect("north", "south", threshold=1) == {"a.wav": [], "b.wav": []}


def test_an_unfinished_change_of_settings_is_not_built_on(work, tmp_path):
    work.record("north/a.wav", 1)
    work.record("south/b.wav", 2)
    work.detect("north", "south")
    (tmp_path / "south/b.wav").write_text("junk")
    with pytest.raises(SedError, match="1 of 2 recordings failed"):
        work.detect("north", "south", threshold=1)
    with pytest.raises(StorageError, match="such as b.wav.*other settings"):
        work.detect("north", threshold=1)


@pytest.mark.parametrize("form", FORMS)
def test_runs_differ_by_class_names_and_by_allow_low_rate(work, trained, form, tmp_path):
    work.record("card/a.wav", 1)
    work.detect("card", form=form)
    model = Model.load(shutil.copytree(trained.model, tmp_path / "renamed"))
    dataclasses.replace(model, classes=["x", "y", "z"]).save()
    renamed = work.detect("card", form=form, model=model.folder)
    assert {event[2] for event in renamed["a.wav"]} <= {"x", "y", "z"}
    work.detect("card", form=form, allow_low_rate=True)
    soundfile.write("card/b.wav", soxr.resample(soundfile.read("card/a.wav")[0], 8000, 3000), 3000)
    work.detect("card", form=form, allow_low_rate=True)
    with pytest.raises(SedError, match="1 of 2 recordings failed"):
        work.detect("card", form=form)


def test_each_channel_may_be_a_recording(work):
    left, right = work.record("in/l.wav", 1), work.record("in/r.wav", 2)
    both = np.c_[soundfile.read("in/l.wav")[0], soundfile.read("in/r.wav")[0]]
    soundfile.write("a.wav", both, 8000)
    assert work.detect("a.wav", channel="each") == {"a.wav#1": left, "a.wav#2": right}
    assert work.detect("a.wav", form="csv", channel="left") == {"a.wav": left}
    assert work.detect("a.wav", form="csv", channel=2)["a.wav"] == right


def test_ravens_boxes_stay_under_the_recordings_nyquist_frequency(work, tmp_path):
    work.record("card/a.wav", 1)
    soundfile.write("card/b.wav", soxr.resample(soundfile.read("card/a.wav")[0], 8000, 7000), 7000)
    work.detect("card", form="raven")
    for name, top in (("a", 4000), ("b", 3500)):
        table = (tmp_path / f"out.raven/{name}.wav.detections.selections.txt").read_text()
        header, *rows = (line.split("\t") for line in table.splitlines())
        assert {float(row[header.index("High Freq (Hz)")]) for row in rows} == {top}


def test_the_probabilities_open_in_sed_scores_eval(work, detector, tmp_path):
    from sed_scores_eval import io

    work.record("north/a.wav", 1)
    work.record("north/deep/b.wav", 2)
    (tmp_path / "north/bad.wav").write_text("junk")
    with pytest.raises(SedError, match="1 of 3 recordings failed"):
        work.detect("north", probabilities="scores")
    first = detector.probabilities("north/a.wav")
    work.record("south/a.wav", 3)
    work.detect("south", form="csv", probabilities="scores")
    work.record("north/a.wav", 4)
    work.detect("north/a.wav", probabilities="scores")
    scores, names = io.parse_scores(tmp_path / "scores")
    assert names == ["a", "a (earlier 1)", "b", "south__a"]
    for name, expected in (("a (earlier 1)", first), ("a", detector.probabilities("north/a.wav"))):
        np.testing.assert_allclose(scores[name][detector.classes], expected, atol=1e-6)
    with pytest.raises(StorageError, match="holds other files"):
        work.detect("south", probabilities="north")


def test_a_table_from_the_first_release_is_taken_up(work, tmp_path):
    found = work.record("card/a.wav", 1)
    work.record("other/a.wav", 2)
    work.detect("card")
    journal = tmp_path / ".out.tsv.sed-tf.journal"
    entries = [json.loads(line) for line in journal.read_text().splitlines() if line]
    journal.write_text(
        "\n".join(
            json.dumps([key, ["old", value[1]] if key == "a.wav" else value])
            for key, value in entries
        )
    )
    with pytest.raises(StorageError, match="other events for a.wav from sed-tf 0.1.0"):
        work.detect("other")
    assert work.detect("card") == {"a.wav": found}


def test_workers_have_no_effect_on_a_cluster(trained):
    with pytest.raises(SedError, match="workers=2 can have no effect"):
        detect_files(
            trained.model, "x", "e.tsv", DetectOptions(workers=2), beam_args=["--runner=x"]
        )
