"""The review app in a browser."""

import pytest
from browsers import SPY, check_layout, chromium, played, point_at, status_is, visit  # noqa: F401
from firefox import firefox
from reports import MARKUP, MODEL, PLAYED, mislabelled
from reviews import served
from sounds import make_corpus

from sed_tf.review.verdicts import read_verdicts

# ruff: noqa: F811
TABLE = """filename,onset,offset,event_label,confidence
a.wav,1,2,low,0.9
a.wav,3,4,high,0.8
a.wav,5,5.5,low,0.7
b.wav,1,2.5,low,0.6
b.wav,3,4,mid,0.5
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    corpus = mislabelled(root := tmp_path_factory.mktemp("review"))
    (root / "table.csv").write_text(TABLE)
    flags = f"--audio={corpus.audio}", f"--detections={root / 'table.csv'}", f"--out={root / 'out'}"
    with served(*flags) as process:
        process.table = root / "out" / "verdicts.csv"
        yield process


@pytest.fixture
def app(server):
    """The server, with no verdicts."""
    server.table.write_text("filename,onset,offset,event_label,verdict\n")
    return server


def rows(table):
    return [
        (v.filename, round(v.onset, 1), round(v.offset, 1), *v[3:5]) for v in read_verdicts(table)
    ]


def press(tab, key, then):
    """Press a key once the page has finished with the last, and wait for the status."""
    tab.wait_for_selector("#viewer:not([aria-busy=true])")
    tab.keyboard.press(key)
    status_is(tab, then)


def drag(tab, start, end):
    tab.mouse.move(*point_at(tab, "#spectrogram", start, 100))
    tab.mouse.down()
    tab.mouse.move(*point_at(tab, "#spectrogram", end, 100), steps=3)
    tab.mouse.up()


def test_playback_reload_and_back(app, visit):
    tab = visit(app.address)
    status_is(tab, "Detection: low, 0:01.00")
    start, end, loud = played(tab, lambda: tab.keyboard.press("a"))
    assert (start, end) == pytest.approx((3, 4), abs=0.2) and loud == pytest.approx(3, abs=0.02)
    tab.select_option("#filter", "low")
    status_is(tab, "Detection: low, 0:05.00")
    press(tab, "n", "Detection: low, 0:01.00 to 0:02.50")
    tab.reload()
    status_is(tab, "Detection: low, 0:01.00 to 0:02.50")
    tab.evaluate("history.back()")
    status_is(tab, "Detection: high")
    assert tab.input_value("#filter") == "" and tab.locator("#list li").count() == 4


def test_playback_reload_and_back_in_firefox(app, tmp_path):
    with firefox(tmp_path / "profile") as tab:
        tab.goto(app.address)
        tab.status_is("Detection: low")
        tab.evaluate(f"({SPY})()")
        tab.press("a")
        assert tab.wait_for("window.played") == pytest.approx([2.9, 4.1, 3], abs=0.03)
        tab.click("#list li:last-child button")
        tab.status_is("Detection: mid")
        tab.reload()
        tab.status_is("Detection: mid")
        tab.evaluate("history.back()")
        tab.status_is("Detection: high")
    assert rows(app.table) == [("a.wav", 1, 2, "low", "accepted")]


def test_one_key_gives_a_verdict_and_another_undoes_it(app, visit):
    tab = visit(app.address)
    press(tab, "a", "Detection: high")
    assert rows(app.table) == [("a.wav", 1, 2, "low", "accepted")]
    press(tab, "3", "Detection: low, 0:05")
    press(tab, "r", "Detection: low, 0:01")
    press(tab, "d", "Detection: mid")
    assert [row[3:] for row in rows(app.table)[1:]] == [
        *[("mid", "accepted"), ("high", "rejected"), ("low", "rejected"), ("low", "doubt")]
    ]
    tab.reload()
    status_is(tab, "Detection: mid")
    press(tab, "u", "Detection: low, 0:01")
    press(tab, "u", "Detection: low, 0:05")
    press(tab, "u", "Detection: high")
    assert len(rows(app.table)) == 1
    place = tab.locator("#accept").bounding_box()
    tab.keyboard.press("o")
    press(tab, "r", "Detection: low, 0:05")
    assert [row[3:] for row in rows(app.table)[1:]] == [("high", "rejected"), ("", "checked")]
    assert tab.locator("#accept").bounding_box() == place


def test_dragging_ends_adding_an_event_with_a_new_class_and_checking(app, visit):
    tab = visit(f"{app.address}#queue=confident&row=4")
    tab.click("#zoom-all")
    drag(tab, 2.5, 2)
    press(tab, "a", "Detection: mid")
    tab.click("#zoom-all")
    drag(tab, 6, 7)
    press(tab, "c", "New stretch")
    tab.fill("#class-name", MARKUP)
    with tab.expect_response("**/api/marks*"):
        tab.keyboard.press("Enter")
    status_is(tab, "Detection: mid")
    assert MARKUP in tab.text_content("#digits") and not tab.locator("img").count()
    drag(tab, 4.5, 7.5)
    press(tab, "Shift+F", "Detection: mid")
    assert [row[1:] for row in rows(app.table)] == [
        (1, 2, "low", "accepted"),
        (2, 2.5, "low", "checked"),
        (6, 7, MARKUP, "accepted"),
        (4.5, 7.5, "", "checked"),
    ]


def test_deleting_an_answer_leaves_nothing_of_it(app, visit):
    tab = visit(app.address)
    tab.keyboard.press("o")
    press(tab, "a", "Detection: high")
    assert len(rows(app.table)) == 2
    tab.goto(f"{app.address}#recording=a.wav&onset=1&offset=2&label=low")
    status_is(tab, "Accepted: low")
    press(tab, "Delete", "Detection: low")
    assert rows(app.table) == []


def test_a_second_tab_is_shown_the_first_ones_verdict(app, visit):
    first, second = visit(app.address), visit(app.address)
    press(first, "a", "Detection: high")
    press(second, "r", "Accepted: low")
    second.wait_for_selector("#message:has-text('another tab')")
    press(second, "r", "Detection: high")
    assert rows(app.table) == [("a.wav", 1, 2, "low", "rejected")]


@pytest.mark.parametrize("width", [390, 800])
def test_narrow_screens(app, visit, width):
    tab = visit(app.address, size=(width, 800))
    check_layout(tab)
    tab.locator("#list button").last.click()
    status_is(tab, "Detection: mid")
    for part in ("#spectrogram", "#accept"):
        box = tab.locator(part).bounding_box()
        assert 0 <= box["y"] <= 800 - box["height"]


def test_from_one_marked_example_and_then_without_the_app(tmp_path, visit):
    corpus = mislabelled(tmp_path)
    with served(f"--audio={corpus.audio}", f"--out={tmp_path / 'out'}") as process:
        tab = visit(process.address)
        tab.wait_for_selector("#recording:has-text('a.wav')")
        drag(tab, *PLAYED[1][:2])
        press(tab, "s", "New stretch")
        tab.fill("#class-name", "owl")
        tab.keyboard.press("Enter")
        status_is(tab, "Detection: owl, 0:0")
        assert tab.text_content("#recording").startswith("b.wav")
        assert float(tab.input_value("#onset")) == pytest.approx(3, abs=0.1)
    shown = tab.text_content("#status")
    press(tab, "a", shown)
    tab.wait_for_selector("#message.failed:has-text('has stopped')")
    assert rows(tmp_path / "out" / "verdicts.csv") == [("a.wav", 3, 4, "owl", "accepted")]


def test_a_sample_gives_a_threshold_to_store_and_to_go_back_from(tmp_path, visit):
    corpus = make_corpus(tmp_path, count=5, seed=400)
    with served(
        f"--audio={corpus.audio}", f"--model={MODEL}", f"--out={tmp_path / 'out'}"
    ) as process:
        tab = visit(f"{process.address}#queue=sample&class=mid")
        status_is(tab, "Detection: mid")
        tab.wait_for_selector("#job", state="hidden")
        for _ in range(tab.locator("#list li").count()):
            tab.wait_for_selector("#viewer:not([aria-busy=true])")
            tab.keyboard.press("a")
        tab.wait_for_selector("#reached:has-text('95% interval')")
        assert tab.locator("#precision-chart polygon").count() == 1
        tab.click("#store")
        tab.wait_for_selector("#models li:has-text('thresholds-1') >> text=In use")
        tab.wait_for_selector("#comparison-note:has-text('given-1 → thresholds-1')")
        tab.click("#models li:has-text('given-1') button")
        tab.wait_for_selector("#subtitle:has-text('model given-1')")
