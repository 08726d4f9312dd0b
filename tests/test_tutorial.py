"""Runs the commands of docs/tutorial.md, from each kind of labels."""

import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import soundfile
from helpers import ROOT
from reviews import App, served
from sounds import event_f1, random_events, render

from sed_tf.datasets.features import Features
from sed_tf.labels import read_labels

_, *PIECES = re.split(r"^##+ (?:\d\. )?(.*)\n", (ROOT / "docs/tutorial.md").read_text(), flags=re.M)
SECTIONS = dict(zip(PIECES[::2], PIECES[1::2], strict=True))
TONES, NIGHT = {"frog": 400, "owl": 2500}, "pond/20240501_050000.flac"


def blocks(section, language="sh"):
    return re.findall(rf"```{language}\n(.*?)```", SECTIONS[section], re.DOTALL)


def run(*scripts):
    script = "".join(scripts).replace("--max_minutes=10", "--max_frames=300000")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return done.stdout


def record(path, events, seconds, seed):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, render(events, seconds, 8000, TONES, seed), 8000)
    return events


def ponds(count, labelled):
    names, truth = (f"pond-{number:02d}.wav" for number in range(1, count + 1)), {}
    for seed, name in enumerate(names):
        truth[name] = record(f"recordings/{name}", random_events(seed, 8, TONES), 8, seed)
        if labelled:
            rows = (f"{onset:f}\t{offset:f}\t{label}\n" for onset, offset, label, _ in truth[name])
            Path("recordings", name).with_suffix(".txt").write_text("".join(rows))
    return truth


def known():
    return {
        recording.name: recording.annotation for recording in Features.load("features").recordings
    }


@pytest.fixture(autouse=True)
def night(tmp_path, monkeypatch):
    """Works in a new folder, and gives the events of the recording to search."""
    monkeypatch.chdir(tmp_path)
    return record(f"new/{NIGHT}", random_events(77, 30, TONES), 30, 77)


def test_from_timed_events_to_a_served_model(night):
    ponds(10, labelled=True)
    steps = ["Timed events", *list(SECTIONS)[list(SECTIONS).index("Train") :]]
    printed = run(*(block for step in steps for block in blocks(step)))
    assert event_f1(night, read_labels("events.tsv").events[NIGHT], 0.1) > 0.85
    assert "event_onsets" in printed and Path("report/index.html").exists()
    assert Path(f"tracks/{NIGHT}.detections.txt").read_text()


def test_from_one_call_to_an_activity_plot(night):
    frogs = {n: [e for e in own if e.label == "frog"] for n, own in ponds(10, False).items()}
    review, features = blocks("One call")
    with served(*review.split()[2:], "--nobrowser") as process:
        app = App(httpx.Client(base_url=process.address, trust_env=False))
        app.wait()
        app.post("classes", name="frog")
        onset, offset, *_ = frogs["pond-01.wav"][0]
        app.post("search", recording="pond-01.wav", onset=onset, offset=offset, label="frog")
        app.wait()
        for item in app.queue("similar", label="frog")[:40]:
            middle = (item["onset"] + item["offset"]) / 2
            calls = [e for e in frogs[item["recording"]] if e.onset < middle < e.offset]
            app.answer(item, "accepted" if calls else "rejected")
        for name in list(frogs)[:6]:
            app.post("verdicts", recording=name, onset=0, offset=8, label="frog", verdict="checked")
    steps = ["Train", "Find events in new audio", "Plot the activity"]
    printed = run(features, *(block for step in steps for block in blocks(step)))
    count = int(re.search(r"^pond\t2024-05-01\tfrog\t(\d+)\t", printed, re.M)[1])
    assert abs(count - sum(event.label == "frog" for event in night)) <= 2
    assert "frog" in Path("activity.html").read_text()


def test_tags():
    for seed, folder in enumerate(["frog", "owl", "noise"] * 2):
        record(f"recordings/{folder}/{seed}.wav", [(1, 2, folder)] * (folder in TONES), 3, seed)
    run(*blocks("Tags"))
    assert known()["owl/1.wav"].tags == [(0, 3, "owl")]
    assert known()["noise/2.wav"].found_nothing(TONES)


def test_partial_labels():
    ponds(2, labelled=True)
    Path("spans.csv").write_text(*blocks("Partial labels", "csv"))
    run(*blocks("Partial labels"))
    assert known()["pond-01.wav"].checked == [(0, 8, "frog")]
    assert known()["pond-02.wav"].known("owl") == [(0, 5)]


def test_checked_detections():
    ponds(2, labelled=False)
    Path("checked.csv").write_text(*blocks("Checked detections", "csv"))
    run(*blocks("Checked detections"))
    assert known()["pond-01.wav"].known("frog") == [(1, 1.8), (5.2, 5.6)]
    assert len(known()["pond-01.wav"].events) == 1 and not known()["pond-02.wav"].labelled
