"""The report: what it holds, and how it behaves in a browser."""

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
from helpers import refused, sed_tf
from sounds import Corpus, render

from sed_tf import Event, Model, SedError, audio, evaluate
from sed_tf.datasets.features import Features
from sed_tf.inference import onnx_network
from sed_tf.report import ReportOptions, sound, write_report

MARKUP = "</script><img onerror=window.hacked=1 src=x><!--$data"
PLAYED = [Event(1, 2, "low"), Event(3, 4, "mid"), Event(6, 7, "high")]
# The second sound has no label, and one label has no sound.
LABELLED = [PLAYED[0], PLAYED[2], Event(4.6, 5.4, "low")]
QUIET_BROWSER = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


def data_of(page):
    return json.loads(re.search(r'application/json">(.*?)</script>', page.read_text("utf-8"))[1])


def excerpt_of(page, entry):
    script = (page.parent / "excerpts" / f"{entry['key']}.js").read_text()
    return json.loads(script[script.index("(") + 1 : -3])


def decoded(heard):
    return soundfile.read(io.BytesIO(base64.b64decode(heard["mp3"])))


def pitch(samples, rate):
    return np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)


def mislabelled(root, name="a.wav"):
    corpus = Corpus(root, {})
    corpus.add(name, LABELLED, render(PLAYED, 8, 8000, seed=101), 8000)
    corpus.add("b.wav", PLAYED, render(PLAYED, 8, 8000, seed=102), 8000)
    return corpus


@pytest.fixture(scope="module")
def report(trained, tmp_path_factory):
    corpus = mislabelled(tmp_path_factory.mktemp("report"))
    corpus.labels.write_text(
        "filename\tonset\toffset\tevent_label\tscene_label\n"
        + "".join(
            f"{name}\t{e.onset}\t{e.offset}\t{e.label}\t{scene}\n"
            for (name, events), scene in zip(corpus.table.items(), ("park", "home"), strict=True)
            for e in events
        )
    )
    return write_report(
        trained.model, corpus.root / "out", audio=corpus.audio, labels=corpus.labels
    )


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER)


@pytest.fixture
def visit(browser):
    """Open a report. It must raise no error and ask for nothing but its own files."""
    tab, errors, urls = browser.new_page(viewport={"width": 1366, "height": 768}), [], []
    tab.set_default_timeout(15_000)
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("request", lambda request: urls.append(request.url))

    def go(page, ready="view.excerpt && !drawing"):
        tab.goto(page.as_uri())
        tab.wait_for_function(ready)
        return tab

    go.urls = urls
    yield go
    tab.close()
    assert not errors and all(re.match(r"file:.*\.(html|js)$", url) for url in urls)


def test_the_command_gives_the_scores_of_evaluate_without_tensorflow(trained, tmp_path):
    flags = [f"--model={trained.model}", f"--features={trained.features}", f"--out={tmp_path}"]
    command = [sys.executable, "-X", "importtime", "-m", "sed_tf", "report", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == f"{tmp_path / 'index.html'}\n"
    assert not re.search(r"\| +(tensorflow|keras|matplotlib|PIL)\b", done.stderr)
    data, scores = data_of(tmp_path / "index.html"), evaluate(trained.model, trained.features)
    rows = {row["key"]: row for row in data["scores"]["headlines"]}
    assert rows["f1_micro"]["value"] == f"{scores['f1_micro']:.1%}"
    assert rows["f1_micro"]["interval"].startswith(f"{scores['intervals']['f1_micro'][0]:.1%}")
    assert rows["f1_1sec"]["silent"] == f"{scores['silent']['f1_1sec']:.1%}"
    assert not data["seen_recordings"] and not data["notes"]
    assert str(trained.root) not in (tmp_path / "index.html").read_text("utf-8")
    assert "--excerpts" in sed_tf("report", "--help").stdout


def test_labelling_mistakes_come_first(report):
    data = data_of(report)
    for kind, label, onset in (("false_alarm", "mid", 3), ("miss", "low", 4.6)):
        index, found, start, _, probability = data["lists"][kind]["rows"][0]
        assert data["recordings"][data["excerpts"][index]["recording"]]["name"] == "a.wav"
        assert (found, start * data["hop"]) == (label, pytest.approx(onset, abs=0.15))
        assert (probability > 0.5) == (kind == "false_alarm")
    assert data["lists"]["hit"]["total"] == 5


def test_a_long_recording_is_bounded_and_keeps_its_mistake(trained, tmp_path):
    corpus = Corpus(tmp_path, {})
    events = [Event(time, time + 1, "low") for time in range(2, 240, 6)]
    corpus.add("long.wav", events, render([*events, Event(203, 204, "high")], 240, 8000), 8000)
    options = ReportOptions(excerpts=3, excerpt_frames=200)
    page = write_report(
        trained.model, tmp_path / "out", audio=corpus.audio, labels=corpus.labels, options=options
    )
    data = data_of(page)
    assert len(list(page.parent.glob("excerpts/*"))) == 3 < data["all_excerpts"]
    index, label, start, stop, _ = data["lists"]["false_alarm"]["rows"][0]
    assert (label, start * data["hop"]) == ("high", pytest.approx(203, abs=0.15))
    samples, rate = decoded(excerpt_of(page, data["excerpts"][index])["sound"])
    a, b = (
        round((f - data["excerpts"][index]["first"]) * data["hop"] * rate) for f in (start, stop)
    )
    assert pitch(samples[a:b], rate) == pytest.approx(2500, abs=5)


def test_training_audio_is_never_passed_off(trained, tmp_path):
    arguments = {"audio": trained.audio, "labels": trained.labels}
    arguments["options"] = ReportOptions(excerpts=0)
    with pytest.raises(SedError, match="not test data"):
        write_report(trained.model, tmp_path, **arguments)
    skipped = data_of(write_report(trained.model, tmp_path, seen="skip", **arguments))
    assert not skipped["seen_recordings"] and "left out" in skipped["notes"][0]
    included = data_of(write_report(trained.model, tmp_path, seen="include", **arguments))
    assert included["seen_recordings"] == included["all_recordings"] - skipped["all_recordings"]


def test_moved_audio_plays_and_changed_audio_does_not(trained, tmp_path, visit):
    moved = shutil.copytree(trained.audio, tmp_path / "moved")
    features = dataclasses.replace(Features.load(trained.features), audio_folder="gone")
    changed = features.segments("test")[0].recording.name
    soundfile.write(moved / changed, render([], 8, 8000), 8000)
    data = data_of(write_report(trained.model, tmp_path / "out", features, audio=moved))
    mute = [data["recordings"][e["recording"]]["name"] for e in data["excerpts"] if not e["sound"]]
    assert mute == [changed] and changed in data["notes"][0] and len(data["excerpts"]) > 1
    tab = visit(write_report(trained.model, tmp_path / "out", features, "train"))
    assert re.search("Not test data.*No playback", tab.text_content("#notes"))
    assert "trained or tuned on" in tab.text_content("#recording") and tab.is_disabled("#play")


def test_unlabelled_recordings(trained, detector, tmp_path, visit):
    folder, out = mislabelled(tmp_path).audio, tmp_path / "out"
    found = sum(len(detector.detect(path)) for path in folder.iterdir())
    assert found >= 6
    (folder / "README.txt").write_text("Recorded in May.")
    (folder / "broken.wav").write_text("not audio")
    soundfile.write(folder / "empty.wav", [], 8000)
    soundfile.write(folder / "silent.wav", np.zeros(3), 8000)
    tab = visit(write_report(trained.model, out, audio=folder))
    assert tab.locator("#tabs button").all_inner_texts() == [f"Detections {found}", "Recordings 3"]
    assert not tab.is_visible("#class-table") and "broken.wav" in tab.text_content("#notes")
    (folder / "a.txt").write_text("1.0\tsoon\tlow\n")
    assert "a.txt" in refused(
        "report", f"--model={trained.model}", f"--audio={folder}", f"--out={out}"
    )
    assert not data_of(write_report(trained.model, out, audio=folder, ignore_labels=True))["scores"]


def test_only_its_own_files_are_replaced(trained, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(SedError, match="holds other files"):
        write_report(trained.model, tmp_path, trained.features)
    out = write_report(trained.model, tmp_path / "out", trained.features).parent
    (out / "excerpts" / "notes.js").write_text("mine")
    page = write_report(trained.model, out, trained.features, options=ReportOptions(excerpts=1))
    kept = {path.stem for path in (out / "excerpts").iterdir()}
    assert kept == {"notes", data_of(page)["excerpts"][0]["key"]}
    assert (tmp_path / "index.html").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "give --features"),
        ({"features": "f", "labels": "l"}, "its own labels"),
        ({"audio": "nowhere"}, "no such folder"),
        ({"audio": "a", "labels": "l", "ignore_labels": True}, "contradicts"),
    ],
)
def test_bad_arguments(trained, tmp_path, arguments, message):
    with pytest.raises(SedError, match=message):
        write_report(trained.model, tmp_path, **arguments)


@pytest.mark.parametrize(("rate", "hz"), [(384_000, 60_000), (16_000, 1000), (200, 15)])
def test_any_band_and_level_becomes_audible(detector, rate, hz):
    front_end = dataclasses.replace(detector.model.front_end, sample_rate=rate, max_hz=rate / 2)
    faint = (1e-5 * np.sin(2 * np.pi * hz / rate * np.arange(20_000))).astype(np.float32)
    heard = sound.audible(faint, rate, front_end)
    samples, out_rate = decoded(heard)
    assert 200 < pitch(samples, out_rate) == pytest.approx(hz / heard["slowed"], rel=0.01)
    assert pitch(samples, out_rate) < 8000 and 0.1 < np.abs(samples).max() < 1


def test_files_that_cannot_seek_are_cut_in_the_right_places(tmp_path):
    path, wave = tmp_path / "a.m4a", render(PLAYED, 8, 8000)
    with av.open(str(path), "w") as file:
        stream = file.add_stream("aac", rate=8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(wave[None], "fltp", "mono")
        frame.rate = 8000
        file.mux([*stream.encode(frame), *stream.encode(None)])
    cuts = sound.cut(path, audio.probe(path), [(1, 2), (6, 7)])
    assert [pitch(samples, 8000) for samples in cuts] == pytest.approx([400, 2500], abs=5)


def test_clicks_and_keys_play_and_zoom(report, visit):
    tab = visit(report)
    assert len([url for url in visit.urls if url.endswith(".js")]) == 1
    assert tab.text_content("#status").startswith("False alarm: mid, 0:0")
    tab.evaluate("""() => {
        const start = AudioBufferSourceNode.prototype.start;
        AudioBufferSourceNode.prototype.start = function (when, offset, seconds) {
            const rate = this.buffer.sampleRate, all = this.buffer.getChannelData(0);
            const loud = all.findIndex((v, i) => i > offset * rate && Math.abs(v) > 0.1) / rate;
            window.played = [offset, offset + seconds, loud];
            start.call(this, when, offset, seconds);
        };
    }""")
    tab.click("#zoom-all")
    box = tab.locator("#lanes").bounding_box()
    gutter, lane = tab.evaluate("[GUTTER, LANE]")
    tab.mouse.click(box["x"] + gutter + (box["width"] - gutter) * 6.5 / 8, box["y"] + lane / 2)
    start, stop, loud = tab.wait_for_function("window.played").json_value()
    assert (start, stop) == pytest.approx((6, 7), abs=0.3) and loud == pytest.approx(6, abs=0.01)
    assert tab.text_content("#status").startswith("Hit: high")
    tab.keyboard.press("p")
    assert tab.text_content("#status").startswith("Miss: low")
    frames = tab.evaluate("inSight()")
    tab.keyboard.press("+")
    before = tab.evaluate("view.start")
    tab.keyboard.press("ArrowLeft")
    assert tab.evaluate("inSight()") == pytest.approx(frames / 2)
    assert tab.evaluate("view.start") < before
    tab.click("#tabs [value=recordings]")
    tab.locator("#list button").first.press("ArrowDown")
    tab.wait_for_selector("#recording:has-text('b.wav')")


def test_the_class_table_sorts_and_the_charts_are_drawn(report, visit):
    tab = visit(report)
    names = tab.locator("#class-table tbody th")
    tab.click("#class-table thead >> text=Precision")
    assert names.first.inner_text() == "mid"
    tab.click("#class-table thead >> text=Precision")
    assert names.last.inner_text() == "mid"
    curve = tab.get_attribute("#chosen-curve", "points")
    names.last.get_by_role("button").click()
    assert tab.get_attribute("#chosen-curve", "points") != curve
    assert set(tab.locator("#list b").all_inner_texts()) == {"mid"}
    assert re.match("park.*home", tab.text_content("#contexts"))
    assert "1 at once" in tab.text_content("#polyphony")
    assert tab.locator("#training polyline").count() >= 3
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_names_stay_text(trained, tmp_path, visit):
    model = Model.load(shutil.copytree(trained.model, tmp_path / "<img src=x>"))
    names = {"high": "__proto__", "low": "10", "mid": MARKUP}
    dataclasses.replace(model, classes=[names[name] for name in model.classes]).save()
    (model.folder / "history.csv").write_text("step\nnone\n")
    corpus = mislabelled(tmp_path, name="<img onerror=window.hacked=1 src=x>.wav")
    for name, events in corpus.table.items():
        corpus.table[name] = [e._replace(label=names[e.label]) for e in events]
    corpus.table["b.wav"].append(Event(0, 1, "<b>unknown"))
    corpus.save_labels()
    page = write_report(model.folder, tmp_path / "out", audio=corpus.audio, labels=corpus.labels)
    tab = visit(page)
    assert MARKUP in tab.text_content("#status") and MARKUP in tab.text_content("#class-table")
    assert tab.text_content("#recording").startswith("<img onerror")
    assert "<b>unknown not in the model" in tab.text_content("#class-table")
    assert not tab.locator("img").count() and not tab.evaluate("window.hacked")
    assert "history.csv" in tab.text_content("#training")
    shutil.rmtree(page.parent / "excerpts")
    visit(page, "byId('status').textContent.includes('cannot be loaded')")


def test_200_classes_stay_small(trained, tmp_path, monkeypatch, visit):
    model, predictor = Model.load(trained.model), onnx_network.predictor
    classes = [*model.classes, *(f"copy {i}" for i in range(197))]
    columns = np.arange(200) % 3
    wide = dataclasses.replace(model, classes=classes, rules=[model.rules[i] for i in columns])
    monkeypatch.setattr(Model, "load", lambda folder: wide)
    predict = predictor(model.folder / "network.onnx", 1)
    monkeypatch.setattr(onnx_network, "predictor", lambda *_: lambda x: predict(x)[..., columns])
    page = write_report(trained.model, tmp_path, trained.features)
    assert max(path.stat().st_size for path in tmp_path.rglob("*.*")) < 200_000
    tab = visit(page)
    assert tab.locator("#class-table tbody tr").count() == 200
    assert re.match("False alarm.*without room for a lane", tab.text_content("#status"))
    assert tab.evaluate(
        "select(view.excerpt.lanes.findLast(l => l.marks[0]).marks[0]), stage.scrollTop"
    )
