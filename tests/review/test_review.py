"""Verdicts, their table, and what the app serves."""

import os
import socket

import httpx
import pytest
from helpers import contents, refused
from reports import MODEL, PLAYED, mislabelled
from reviews import App, opened, served

from sed_tf import Event
from sed_tf.errors import SedError
from sed_tf.labels import LabelOptions, read_labels
from sed_tf.review import ReviewOptions
from sed_tf.review.serving import open_session

TABLE = """filename,onset,offset,event_label,confidence
a.wav,1,2,low,0.9
a.wav,3,4,high,0.8
a.wav,5,5.5,low,0.7
b.wav,1,2.5,low,0.6
b.wav,3,4,mid,0.5
gone.wav,3,4,mid,0.5
"""


@pytest.fixture
def corpus(tmp_path):
    corpus = mislabelled(tmp_path)
    corpus.detections, corpus.out = tmp_path / "detections.csv", tmp_path / "project"
    corpus.detections.write_text(TABLE)
    return corpus


@pytest.fixture
def app(corpus):
    with opened(corpus.audio, corpus.out, detections=corpus.detections) as app:
        yield app


def annotations(corpus):
    return read_labels(corpus.out / "verdicts.csv").annotations


def test_verdicts_are_read_as_labels_with_their_meaning(corpus, app):
    before = contents(corpus.audio)
    right, other_class, wrong, too_long, unclear = app.queue()
    app.answer(right, "accepted")
    app.answer(other_class, "accepted", label="mid")
    app.answer(wrong, "rejected")
    app.answer(too_long, "accepted", offset=2)
    app.answer(unclear, "doubt")
    name = app.post("classes", name=" =owl ")["name"]
    stretch = {"recording": "b.wav", "onset": 6, "offset": 7}
    app.post("verdicts", **stretch, label=name, verdict="accepted")
    app.post("verdicts", **stretch | {"onset": 3.5, "offset": 99}, label="", verdict="checked")
    assert not app.queue() and contents(corpus.audio) == before

    a, b = annotations(corpus)["a.wav"], annotations(corpus)["b.wav"]
    assert a.events == PLAYED[:2] and b.events == [PLAYED[0], Event(6, 7, "=owl")]
    assert (a.known("low"), a.known("high")) == ([(1, 2), (5, 5.5)], [(3, 4)])
    assert (b.known("low"), b.known("mid")) == ([(1, 2.5), (3.5, 8)], [(4, 8)])
    assert ",'=owl," in (corpus.out / "verdicts.csv").read_text()
    assert "gone.wav" in app.get("state")["notes"][0]


def test_an_answer_may_rule_out_the_other_classes_but_not_those_added_later(corpus, app):
    right, _, wrong, too_long, unclear = app.queue()
    app.post("classes", name="frog")
    accepted = app.answer(right, "accepted", nothing_else=True)
    app.answer(wrong, "rejected", nothing_else=True)
    app.answer(unclear, "doubt", nothing_else=True)
    # A second call in the detection, drawn by hand, is not rejected with the rest of it.
    app.post("verdicts", **too_long | {"onset": 2.2}, verdict="accepted")
    trimmed = app.answer(too_long, "accepted", offset=2)
    assert [row[1:3] for row in trimmed["added"]] == [[1, 2], [2, 2.2]]
    app.post("classes", name="owl")

    a, b = annotations(corpus)["a.wav"], annotations(corpus)["b.wav"]
    assert a.events == [PLAYED[0]] and a.known("low") == a.known("mid") == [(1, 2), (5, 5.5)]
    assert not a.known("owl") and not b.known("mid")
    marks = app.get("marks", recording="a.wav", start=1, end=2)
    assert [mark["label"] for mark in marks] == ["low", "4 classes"]
    app.post("undo", **accepted)
    assert app.queue()[0] == right and annotations(corpus)["a.wav"].known("low") == [(5, 5.5)]


def test_deleting_an_answer_takes_its_check_but_not_a_fully_checked_stretch(corpus, app):
    first, second, *_ = app.queue()
    with_check = app.answer(first, "accepted", offset=1.9, nothing_else=True)["added"][0]
    plain = app.answer(second, "accepted")["added"][0]
    app.post("verdicts", recording="a.wav", onset=2.5, offset=4.5, label="", verdict="checked")
    app.post("classes", name="owl")
    deleted = app.post("delete", row=with_check)
    app.post("delete", row=plain)
    known = annotations(corpus)["a.wav"]
    assert not known.events and known.known("mid") == known.known("high") == [(2.5, 4.5)]
    assert app.queue()[0] == first
    app.post("undo", **deleted)
    assert annotations(corpus)["a.wav"].known("mid") == [(1, 2), (2.5, 4.5)]


def test_undo_and_corrections(corpus, app):
    first = app.queue()[0]
    change = app.answer(first, "accepted", label="mid")
    correction = app.answer(first, "accepted", replaces=change["added"])
    assert annotations(corpus)["a.wav"].events == [PLAYED[0]]
    app.post("undo", **correction)
    assert annotations(corpus)["a.wav"].events == [Event(1, 2, "mid")]
    app.post("undo", **change)
    assert app.queue()[0] == first and app.get("state")["verdicts"] == 0


def test_a_second_tab_neither_repeats_nor_overwrites_a_verdict(corpus, app):
    first = app.queue()[0]
    app.answer(first, "accepted")
    repeat = app.answer(first, "accepted")
    app.post("undo", **repeat)
    assert "another tab" in app.answer(first, "rejected", status=409)["detail"]
    assert annotations(corpus)["a.wav"].events == [PLAYED[0]]
    with pytest.raises(SedError, match="another run"), opened(corpus.audio, corpus.out):
        pass


def test_an_edit_by_hand_is_kept(corpus, app):
    first, second, *_ = app.queue()
    with (corpus.out / "verdicts.csv").open("a") as file:
        file.write("a.wav,3,4,high,Rejected,,")
    app.answer(first, "accepted")
    assert second not in app.queue() and app.get("state")["verdicts"] == 2
    (corpus.out / "verdicts.csv").write_text(
        "filename,onset,offset,event_label,verdict\na,1,2,b,eh"
    )
    assert "line 2" in app.answer(second, "accepted", status=400)["detail"]


def test_a_verdict_that_cannot_be_written_does_not_count(corpus, app, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    first = app.queue()[0]
    monkeypatch.setattr(os, "fsync", full)
    assert "No space" in app.answer(first, "accepted", status=500)["detail"]
    assert app.queue()[0] == first


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"offset": 0.5}, 400),
        ({"onset": -1}, 422),
        ({"onset": 9, "offset": 10}, 400),
        ({"label": "unheard of"}, 400),
        ({"label": ""}, 400),
        ({"recording": "../labels.tsv"}, 400),
    ],
)
def test_bad_verdicts_are_refused(app, changes, status):
    assert app.answer(app.queue()[0], "accepted", status, **changes)["detail"]
    assert app.get("state")["verdicts"] == 0


@pytest.mark.parametrize("name", ["", "LOW", "toad?", "a;b"])
def test_class_names_that_would_be_misread_are_refused(app, name):
    assert app.post("classes", 400, name=name)["detail"]


def test_nothing_outside_the_audio_folder_is_served(corpus, tmp_path):
    (corpus.audio / "b.wav").rename(tmp_path / "private.wav")
    (corpus.audio / "b.wav").symlink_to(tmp_path / "private.wav")
    with opened(corpus.audio, corpus.out) as app:
        assert app.get("excerpt", recording="a.wav", onset=1, offset=2)["sound"]["file"]
        for name in ("b.wav", "../private.wav", str(tmp_path / "private.wav")):
            assert name in app.get("excerpt", 400, recording=name, onset=1, offset=2)["detail"]
        assert {app.client.get(path).status_code for path in ("/docs", "/verdicts.csv")} == {404}


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "other.test:8000"},
        {"host": "127.0.0.1.other.test"},
        {"origin": "http://other.test"},
        {"origin": "http://127.0.0.1:9000"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
    ],
)
def test_other_sites_and_host_names_are_refused(app, headers):
    assert app.client.get("/api/state", headers=headers).status_code == 403
    assert app.client.post("/api/classes", json={"name": "x"}, headers=headers).status_code == 403
    assert app.client.post("/api/retrain", data={"form": "post"}).status_code == 403


def test_earlier_labels_and_test_audio_are_not_asked_about(corpus, tmp_path):
    (tmp_path / "splits.csv").write_text("filename,split\na.wav,train\nb.wav,test\n")
    (tmp_path / "spans.csv").write_text(
        "filename,onset,offset,event_label,verdict\na,0,4.5,,checked"
    )
    tables = {"labels": [tmp_path / "spans.csv"], "splits": tmp_path / "splits.csv"}
    with opened(corpus.audio, corpus.out, detections=corpus.detections, **tables) as app:
        assert [(item["recording"], item["onset"]) for item in app.queue()] == [("a.wav", 5)]
        assert app.get("recordings")["names"] == ["a.wav"]


def test_the_rest_of_a_test_recordings_group_is_not_shown(corpus, tmp_path):
    for name in "cd":
        (corpus.audio / f"{name}.wav").write_bytes((corpus.audio / "a.wav").read_bytes())
    splits = tmp_path / "splits.csv"
    splits.write_text("filename,split,group\na,train,x\nb,test,y\nc,,y\nd,,x\n")
    with opened(corpus.audio, corpus.out, splits=splits) as app:
        assert app.get("recordings")["names"] == ["a.wav", "d.wav"]


def test_a_project_is_for_one_folder_and_settings_must_have_an_effect(corpus, tmp_path):
    with opened(corpus.audio, corpus.out):
        pass
    with pytest.raises(SedError, match="holds the review of"):
        opened(mislabelled(tmp_path / "other").audio, corpus.out).__enter__()
    with pytest.raises(SedError, match="time_unit=ms has no effect"):
        open_session(
            corpus.audio, corpus.out, label_options=LabelOptions(time_unit="ms")
        ).__enter__()
    with pytest.raises(SedError, match="no encoder is named 'yamnett'"):
        opened(corpus.audio, corpus.out, encoder="yamnett").__enter__()
    with pytest.raises(SedError, match="review sets out itself"):
        ReviewOptions(train_flags="--out=x")
    flags = f"--audio={corpus.audio}", f"--out={corpus.out}"
    assert "max_minuets" in refused("review", *flags, "--train_flags=--max_minuets=1")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in refused("review", *flags, f"--port={taken.getsockname()[1]}")


def test_the_command_needs_no_tensorflow_and_survives_a_kill(corpus, capfd):
    flags = f"--audio={corpus.audio}", f"--model={MODEL}", f"--out={corpus.out}"
    with (
        served(*flags, python=["-X", "importtime"]) as process,
        httpx.Client(base_url=process.address, trust_env=False) as client,
    ):
        app = App(client)
        app.wait()
        first, *rest = app.queue()
        app.answer(first, "rejected")
        process.kill()
    assert " tensorflow" not in capfd.readouterr().err and len(rest) >= 5
    with opened(corpus.audio, corpus.out) as app:
        assert app.queue() == rest
