"""What a report holds."""

import base64
import dataclasses
import io
import json
import re
import shutil
import subprocess
import sys

import av
import numpy as np
import pytest
import soundfile
from helpers import refused
from reports import MODEL, PLAYED, data_of, mislabelled
from sounds import Corpus, make_corpus, render

from sed_tf import Event, Model, SedError, audio, evaluate
from sed_tf.datasets.features import Features
from sed_tf.errors import SettingError
from sed_tf.labels import LabelOptions
from sed_tf.labels.annotation import Annotation, Stretch
from sed_tf.metrics import ScoreOptions
from sed_tf.models.decoding import Overrides
from sed_tf.pages import sound
from sed_tf.report import ReportOptions, write_report

NO_EXCERPTS = ReportOptions(excerpts=0)


def excerpt_of(page, entry):
    script = (page.parent / "excerpts" / f"{entry['key']}.js").read_text()
    return json.loads(script[script.index("{") : -2])


def decoded(heard):
    return soundfile.read(io.BytesIO(base64.b64decode(heard["file"])))


def pitch(samples, rate):
    return np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)


def listed(data, name):
    """A list's rows as (recording, class, onset to the nearest second)."""
    rows = data["lists"][name]["rows"]
    return [
        (data["recordings"][r["recording"]]["name"], r["label"], round(r["onset"])) for r in rows
    ]


def class_row(data, name):
    return next(row for row in data["scores"]["classes"] if row["name"] == name)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    corpus = make_corpus(tmp_path_factory.mktemp("tones"), count=12, seed=200)
    corpus.extract(like=MODEL)
    return corpus


def test_the_command_gives_the_scores_of_evaluate_without_tensorflow(corpus, tmp_path):
    flags = [f"--model={MODEL}", f"--features={corpus.features}", f"--out={tmp_path}"]
    command = [sys.executable, "-X", "importtime", "-m", "sed_tf", "report", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == f"{tmp_path / 'index.html'}\n"
    assert not re.search(r"\| +(tensorflow|keras|matplotlib|PIL)\b", done.stderr)
    data, scores = data_of(tmp_path / "index.html"), evaluate(MODEL, corpus.features)
    rows = {row["key"]: row for row in data["scores"]["headlines"]}
    assert rows["f1_micro"]["value"] == f"{scores['f1_micro']:.1%}"
    assert rows["f1_1sec"]["silent"] == f"{scores['silent']['f1_1sec']:.1%}"
    assert not data["seen_recordings"] and not data["notes"]
    page = (tmp_path / "index.html").read_text("utf-8")
    assert str(corpus.root) not in page and str(MODEL) not in page


def test_labelling_mistakes_come_first_and_lead_to_their_confusion(tmp_path):
    corpus = mislabelled(tmp_path)
    data = data_of(write_report(MODEL, tmp_path / "out", audio=corpus.audio, labels=corpus.labels))
    assert listed(data, "false_alarm") == [("a.wav", "mid", 3)]
    assert sorted(listed(data, "miss")) == [("a.wav", "high", 3), ("a.wav", "low", 5)]
    assert len(listed(data, "hit")) == 5
    assert [(c["labelled"], c["detected"], c["count"]) for c in data["confusions"]] == [
        ("high", "mid", 1)
    ]
    # Two right detections of two are no proof.
    assert class_row(data, "low")["cells"][1]["detail"] == "2 of 2"
    assert (class_row(data, "low")["rating"], class_row(data, "low")["caveat"]) == (
        "unrated",
        "few events",
    )
    assert any("only 7 events" in note for note in data["scores"]["notes"])


def test_ratings_and_thresholds_are_true(corpus, tmp_path):
    labels = {
        name: [e for e in events if e.label != "mid" or i % 2]
        for i, (name, events) in enumerate(corpus.table.items())
    }
    arguments = {"audio": corpus.audio, "labels": labels}
    smooth = Overrides(smooth_seconds=0.5, min_event_seconds=0.3)
    page = write_report(
        Model.load(MODEL), tmp_path, options=NO_EXCERPTS, overrides=smooth, **arguments
    )
    data = data_of(page)
    assert (class_row(data, "low")["rating"], class_row(data, "mid")["rating"]) == (
        "usable",
        "check",
    )
    assert "--smooth_seconds=0.5" in data["detect_flags"]
    curve = class_row(data, "mid")["curve"]
    for index in (0, len(curve["threshold"]) - 5):
        overrides = smooth.replace(class_thresholds={"mid": curve["threshold"][index]})
        row = evaluate(MODEL, overrides=overrides, **arguments)["classes"]["mid"]
        keys = ("detection_precision", "detection_recall", "precision", "recall")
        shown = [text for text, _ in curve["figures"][index]]
        assert shown[:2] + shown[3:] == [f"{row[key]:.0%}" for key in keys]


def test_unknown_time_holds_no_mistakes(tmp_path):
    folder = mislabelled(tmp_path).audio
    labels = {
        "a.wav": Annotation(events=[PLAYED[0]], checked=[Stretch(0, 8, "low")]),
        "b.wav": Annotation(PLAYED[:1], checked=[Stretch(0, 8)], doubts=[Stretch(2.5, 4.5, "mid")]),
    }
    page = write_report(MODEL, tmp_path / "out", audio=folder, labels=labels)
    data = data_of(page)
    assert listed(data, "false_alarm") == [("b.wav", "high", 6)] and not listed(data, "miss")
    unchecked = [("a.wav", "high", 6), ("a.wav", "mid", 3), ("b.wav", "mid", 3)]
    assert sorted(listed(data, "detection")) == unchecked
    lanes = {lane["name"]: lane["marks"] for lane in excerpt_of(page, data["excerpts"][1])["lanes"]}
    assert [(m["kind"], round(m["onset"] * 2)) for m in lanes["mid"]] == [
        ("unknown", 5),
        ("detection", 6),
    ]


def test_tags_are_scored_by_clip(tmp_path):
    corpus = mislabelled(tmp_path)
    corpus.add("c.wav", [], render(PLAYED[:1], 8, 8000), 8000)
    tags = {"a.wav": ["low", "mid", "high"], "b.wav": ["low", "mid"], "c.wav": ["low", "mid"]}
    data = data_of(write_report(MODEL, tmp_path / "out", audio=corpus.audio, labels=tags))
    assert listed(data, "false_alarm") == [("b.wav", "high", 6)]
    assert listed(data, "miss") == [("c.wav", "mid", 0)] and len(listed(data, "hit")) == 6
    tiles = {row["tile"]: row["value"] for row in data["scores"]["headlines"] if row["tile"]}
    assert tiles == dict.fromkeys(["F1 by clip", "Precision by clip", "Recall by clip"], "85.7%")
    assert class_row(data, "mid")["cells"][2]["detail"] == "2 of 3 clips"
    assert "scored by clip" in data["scores"]["notes"][0]


def test_a_long_recording_is_bounded_and_keeps_its_mistake(tmp_path):
    corpus = Corpus(tmp_path, {})
    events = [Event(time, time + 1, "low") for time in range(2, 240, 6)]
    corpus.add("long.wav", events, render([*events, Event(203, 204, "high")], 240, 8000), 8000)
    options = ReportOptions(excerpts=3, excerpt_frames=200)
    page = write_report(
        MODEL, tmp_path / "out", audio=corpus.audio, labels=corpus.labels, options=options
    )
    data = data_of(page)
    assert len(list(page.parent.glob("excerpts/*"))) == 3 and data["shown_share"] < 0.1
    assert listed(data, "false_alarm")[0] == ("long.wav", "high", 203)
    row = data["lists"]["false_alarm"]["rows"][0]
    excerpt = excerpt_of(page, data["excerpts"][row["excerpt"]])
    samples, rate = decoded(excerpt["sound"])
    a, b = (round((row[end] - excerpt["start"]) * rate) for end in ("onset", "offset"))
    assert pitch(samples[a:b], rate) == pytest.approx(2500, abs=5)


def test_training_audio_is_never_passed_off(trained, tmp_path):
    arguments = {"audio": trained.audio, "labels": trained.labels, "options": NO_EXCERPTS}
    with pytest.raises(SedError, match="not test data"):
        write_report(trained.model, tmp_path, **arguments)
    skipped = data_of(write_report(trained.model, tmp_path, seen="skip", **arguments))
    assert not skipped["seen_recordings"] and "left out" in skipped["notes"][0]
    included = data_of(write_report(trained.model, tmp_path, seen="include", **arguments))
    assert included["seen_recordings"] == included["all_recordings"] - skipped["all_recordings"]


def test_moved_audio_plays_and_changed_audio_does_not(corpus, tmp_path):
    moved = shutil.copytree(corpus.audio, tmp_path / "moved")
    features = dataclasses.replace(Features.load(corpus.features), audio_folder="gone")
    changed = features.segments("train")[0].recording.name
    soundfile.write(moved / changed, render([], 8, 8000), 8000)
    page = write_report(MODEL, tmp_path / "out", features, "train", audio=moved)
    data = data_of(page)
    mute = [entry for entry in data["excerpts"] if not excerpt_of(page, entry)["sound"]]
    assert [data["recordings"][entry["recording"]]["name"] for entry in mute] == [changed]
    assert changed in data["notes"][0] and len(data["excerpts"]) > 1


def test_unlabelled_recordings(tmp_path):
    folder, out = mislabelled(tmp_path).audio, tmp_path / "out"
    (folder / "README.txt").write_text("Recorded in May.")
    (folder / "broken.wav").write_text("not audio")
    soundfile.write(folder / "empty.wav", [], 8000)
    soundfile.write(folder / "silent.wav", np.zeros(3), 8000)
    data = data_of(write_report(MODEL, out, audio=folder))
    assert len(listed(data, "detection")) == 6 and not listed(data, "false_alarm")
    assert not data["scores"] and "broken.wav" in data["notes"][0] and data["all_recordings"] == 3
    (folder / "a.txt").write_text("1.0\tsoon\tlow\n")
    assert "a.txt" in refused("report", f"--model={MODEL}", f"--audio={folder}", f"--out={out}")
    assert not data_of(write_report(MODEL, out, audio=folder, ignore_labels=True))["scores"]


def test_only_its_own_files_are_replaced(corpus, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(SedError, match="holds other files"):
        write_report(MODEL, tmp_path, corpus.features)
    out = write_report(MODEL, tmp_path / "out", corpus.features, "train").parent
    (out / "excerpts" / "notes.js").write_text("mine")
    page = write_report(MODEL, out, corpus.features, options=ReportOptions(excerpts=1))
    kept = {path.stem for path in (out / "excerpts").iterdir()}
    assert kept == {"notes", data_of(page)["excerpts"][0]["key"]}
    assert (tmp_path / "index.html").read_text() == "mine"


def test_a_report_can_be_written_to_a_url(corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = write_report(MODEL, "memory://reports/one", corpus.features)
    key = data_of(page)["excerpts"][0]["key"]
    assert (page.parent / "excerpts" / f"{key}.js").is_file() and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "give features"),
        ({"features": "f", "labels": "l"}, "labels=... has no effect"),
        ({"features": "f", "label_options": LabelOptions(time_unit="ms")}, "time_unit=ms has no"),
        ({"features": "f", "split": "val", "seen": "skip"}, "seen=skip"),
        ({"audio": "a", "split": "val"}, "split=val has no effect"),
        ({"audio": "a", "labels": "l", "ignore_labels": True}, "contradicts"),
        ({"audio": "a", "ignore_labels": True, "score_options": ScoreOptions(2)}, "segment_sec"),
        ({"audio": "a", "options": ReportOptions(0, 50)}, "excerpt_frames=50 has no effect"),
    ],
)
def test_settings_that_can_have_no_effect_are_refused(tmp_path, arguments, message):
    with pytest.raises(SettingError, match=message):
        write_report(MODEL, tmp_path, **arguments)


@pytest.mark.parametrize(("rate", "hz"), [(384_000, 60_000), (16_000, 1000), (200, 15)])
def test_any_band_and_level_becomes_audible(rate, hz):
    front_end = dataclasses.replace(Model.load(MODEL).front_end, sample_rate=rate, max_hz=rate / 2)
    faint = (1e-5 * np.sin(2 * np.pi * hz / rate * np.arange(20_000))).astype(np.float32)
    heard = sound.playable(faint, rate, front_end)
    samples, out_rate = decoded(heard)
    assert 200 < pitch(samples, out_rate) == pytest.approx(hz / heard["slowed"], rel=0.01)
    assert pitch(samples, out_rate) < 8000 and 0.1 < np.abs(samples).max() < 1


def test_compressed_files_are_cut_in_the_right_places(tmp_path):
    path, wave = tmp_path / "a.m4a", render(PLAYED, 8, 8000)
    with av.open(str(path), "w") as file:
        stream = file.add_stream("aac", rate=8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(wave[None], "fltp", "mono")
        frame.rate = 8000
        file.mux([*stream.encode(frame), *stream.encode(None)])
    cuts = [sound.read_span(path, audio.probe(path), *span) for span in [(1, 2), (6, 7)]]
    assert [pitch(samples, 8000) for samples in cuts] == pytest.approx([400, 2500], abs=5)
