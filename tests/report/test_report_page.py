"""The report in a browser."""

import dataclasses
import shlex
import shutil

import pytest
from browsers import SPY, check_layout, chromium, played, point_at, status_is, visit  # noqa: F401
from firefox import firefox
from reports import MARKUP, MODEL, mislabelled

from sed_tf import Event, Model
from sed_tf.cli import detect
from sed_tf.report import write_report

# ruff: noqa: F811


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    corpus = mislabelled(tmp_path_factory.mktemp("report"))
    return write_report(
        MODEL, corpus.root / "out", audio=corpus.audio, labels=corpus.labels
    ).as_uri()


def tabs(tab):
    return tab.locator("#tabs button").all_inner_texts()


def chosen_class(tab):
    """The class in the list's filter, the slider's panel, the table and the ratings."""
    return {
        tab.input_value("#filter"),
        tab.input_value("#threshold-class"),
        "".join(tab.locator("#class-table .chosen button").all_inner_texts()),
        "".join(tab.locator("#ratings [aria-pressed=true]").all_inner_texts()),
    }


def test_playback_reload_and_back(report, visit):
    tab = visit(report)
    status_is(tab, "False alarm: mid, 0:0")
    tab.click("#zoom-all")
    start, end, loud = played(tab, lambda: tab.mouse.click(*point_at(tab, "#lanes", 6.5, 16)))
    assert (start, end) == pytest.approx((6, 7), abs=0.3) and loud == pytest.approx(6, abs=0.02)
    status_is(tab, "Hit: high")
    tab.click("#tabs [value=hit]")
    tab.select_option("#filter", "low")
    status_is(tab, "Hit: low")
    assert played(tab, lambda: tab.keyboard.press("n"))[2] == pytest.approx(1, abs=0.02)
    recording = tab.text_content("#recording")
    tab.reload()
    status_is(tab, "Hit: low")
    assert tab.text_content("#recording") == recording and chosen_class(tab) == {"low"}
    assert tab.locator("#list button").nth(1).get_attribute("aria-current") == "true"
    tab.evaluate("history.back()")
    tab.wait_for_function("() => document.querySelectorAll('#list li').length === 5")
    assert chosen_class(tab) == {""} and "Hits (5)" in tabs(tab)


def test_playback_reload_and_back_in_firefox(report, tmp_path):
    with firefox(tmp_path / "profile") as tab:
        tab.goto(report)
        tab.status_is("False alarm: mid")
        tab.evaluate(f"({SPY})()")
        tab.click("#tabs [value=miss]")
        tab.status_is("Miss: ")
        tab.click("#ratings dd button")
        tab.status_is("Miss: high")
        tab.press(" ")
        assert tab.wait_for("window.played") == pytest.approx([2.86, 4.15, 3], abs=0.03)
        tab.reload()
        tab.status_is("Miss: high")
        tab.evaluate("history.go(-2)")
        tab.status_is("False alarm: mid")
        assert tab.evaluate("document.getElementById('filter').value") == ""


def test_one_class_choice_filters_the_counts_and_an_empty_list_shows_nothing(report, visit):
    tab = visit(report)
    assert len([url for url in visit.urls if url.endswith(".js")]) == 1
    assert tabs(tab)[:2] == ["False alarms (1)", "Misses (2)"]
    tab.click("#tabs [value=false_alarm]")
    tab.click("#class-table >> text=low")
    status_is(tab, "False alarms of low: there are none.")
    assert chosen_class(tab) == {"low"} and not tab.is_visible("#stage")
    assert tabs(tab)[:2] == ["False alarms (0)", "Misses (1)"] and "Hits (2)" in tabs(tab)
    tab.click("#ratings >> text=mid")
    status_is(tab, "False alarm: mid")
    assert chosen_class(tab) == {"mid"}


def test_keys_work_anywhere_and_follow_the_list(report, visit):
    tab = visit(f"{report}#list=miss")
    status_is(tab, "Miss: ")
    first = tab.text_content("#status")
    tab.focus("#filter")
    played(tab, lambda: tab.keyboard.press("n"))
    assert first != tab.text_content("#status") and tab.text_content("#status").startswith("Miss")
    tab.focus("nav button")
    played(tab, lambda: tab.keyboard.press("p"))
    assert tab.text_content("#status") == first
    sight = (
        "async () => { const { view } = await import('viewer'); return [view.start, view.end]; }"
    )
    start, end = tab.evaluate(sight)
    tab.keyboard.press("+")
    tab.keyboard.press("ArrowRight")
    later, last = tab.evaluate(sight)
    assert last - later == pytest.approx((end - start) / 2) and later > start


def test_confusions_lead_to_examples(report, visit):
    tab = visit(f"{report}#list=hit")
    assert tab.locator("#confusions tbody tr > *").all_inner_texts()[:3] == ["high", "mid", "1"]
    assert played(tab, lambda: tab.click("text=Hear examples"))[2] == pytest.approx(3, abs=0.02)
    assert "It is labelled high" in tab.text_content("#status") and tab.is_visible("#pair")


def test_the_slider_changes_the_figures_and_the_command(report, visit):
    tab = visit(f"{report}#class=mid")
    assert tab.text_content("#threshold-value") == "Threshold 0.75"
    assert tab.locator("#figures .value").all_inner_texts()[:2] == ["50%", "100%"]
    figures = tab.text_content("#figures")
    tab.press("#slider", "End")
    tab.reload()
    threshold = tab.text_content("#threshold-value").split()[1]
    assert float(threshold) > 0.75 and tab.text_content("#figures") != figures
    assert f"--class_thresholds=mid={threshold} " in tab.text_content("#command")


def test_the_class_table_sorts(report, visit):
    tab = visit(report)
    names = tab.locator("#class-table tbody th button")
    tab.click("#class-table thead >> text=Precision")
    assert names.first.inner_text() == "mid"
    tab.click("#class-table thead >> text=Precision")
    assert names.last.inner_text() == "mid" and tab.locator("#training polyline").count() >= 3


@pytest.mark.parametrize("width", [390, 800])
def test_narrow_screens(report, visit, width):
    tab = visit(f"{report}#class=high", size=(width, 700))
    check_layout(tab)
    tab.click("#list button")
    tab.wait_for_function("""() => {
        const { top, bottom } = document.getElementById("spectrogram").getBoundingClientRect();
        return top >= 0 && bottom <= innerHeight;
    }""")


def test_names_stay_text(tmp_path, visit):
    model = Model.load(shutil.copytree(MODEL, tmp_path / "<img src=x>"))
    names = {"high": "__proto__", "low": "10", "mid": f'{MARKUP}, it\'s "$(this)"'}
    dataclasses.replace(model, classes=[names[name] for name in model.classes]).save()
    (model.folder / "history.csv").write_text("step\nnone\n")
    corpus = mislabelled(tmp_path, name="<img onerror=window.hacked=1 src=x>.wav")
    labels = {
        name: [event._replace(label=names[event.label]) for event in events]
        for name, events in corpus.table.items()
    }
    labels["b.wav"].append(Event(0, 1, "<b>unknown"))
    page = write_report(model.folder, tmp_path / "out", audio=corpus.audio, labels=labels)
    tab = visit(page.as_uri())
    assert MARKUP in tab.text_content("#status") and MARKUP in tab.text_content("#class-table")
    assert tab.text_content("#recording").startswith("<img onerror")
    assert "<b>unknownnot in the model" in tab.text_content("#class-table")
    tab.select_option("#filter", names["mid"])
    detect.FLAGS.parse(shlex.split(tab.text_content("#command"))[2:])
    assert detect.FLAGS.value("class_thresholds") == [f"{names['mid']}=0.75"]
    assert detect.FLAGS.value("model") == "<img src=x>"
    assert not tab.locator("img").count() and not tab.evaluate("window.hacked")
    assert "history.csv" in tab.text_content("#training")
    shutil.rmtree(page.parent / "excerpts")
    status_is(visit(page.as_uri()), "This excerpt cannot be loaded")


def test_a_page_without_labels_has_detections_and_no_scores(tmp_path, visit):
    tab = visit(write_report(MODEL, tmp_path / "out", audio=mislabelled(tmp_path).audio).as_uri())
    assert tabs(tab) == ["Detections (6)", "Recordings (2)"] and not tab.is_visible("#class-table")
    tab.click("#tabs [value=recordings]")
    tab.locator("#list button").first.press("ArrowDown")
    tab.wait_for_selector("#recording:has-text('b.wav')")


def test_200_classes_stay_small_and_all_show(tmp_path, monkeypatch, visit):
    from sed_tf.inference import onnx_network

    model, predictor = Model.load(MODEL), onnx_network.predictor
    classes = [*model.classes, *(f"copy {i}" for i in range(197))]
    columns = [index % 3 for index in range(200)]
    wide = dataclasses.replace(model, classes=classes, rules=[model.rules[i] for i in columns])
    predict = predictor(model.graph(), 1)
    monkeypatch.setattr(onnx_network, "predictor", lambda *_: lambda x: predict(x)[..., columns])
    corpus = mislabelled(tmp_path)
    page = write_report(wide, tmp_path / "out", audio=corpus.audio, labels=corpus.labels)
    assert max(path.stat().st_size for path in page.parent.rglob("*.*")) < 400_000
    tab = visit(page.as_uri())
    assert tab.locator("#class-table tbody tr").count() == 200
    tab.select_option("#filter", "copy 196")
    status_is(tab, "False alarm: copy 196")
    assert tab.evaluate("document.getElementById('stage').scrollTop") > 0
