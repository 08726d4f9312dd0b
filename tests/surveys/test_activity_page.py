"""The activity page in a browser."""

import pytest
from browsers import check_layout, chromium, visit  # noqa: F401
from recorders import write_silence

from sed_tf import LabelOptions, summarize

MARKUP = "</script><img src=x>"
# The colour, and the place on the screen, of the middle of an hour in the first or last column.
CELL = """([hour, last]) => {
    const canvas = document.querySelector("canvas"), box = canvas.getBoundingClientRect();
    const x = last ? 0.7 * box.width : 50, y = 11 + 10 * hour;
    return [[...canvas.getContext("2d").getImageData(x, y, 1, 1).data], box.x + x, box.y + y];
}"""


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    root = tmp_path_factory.mktemp("survey")
    for name in ("n/20240501_055000.wav", "s/20240502_050000.wav", "s/x.wav"):
        write_silence(root / "audio" / name, 1200)
    events = {
        "n/20240501_055000.wav": [(second, second + 2, "owl") for second in (10, 20, 30)],
        "s/20240502_050000.wav": [(0, 1, MARKUP)],
        "s/x.wav": [(0, 1, "owl")],
    }
    literal = LabelOptions(literal_labels=True)
    summarize(events, out=root / "a.html", audio=root / "audio", label_options=literal)
    return (root / "a.html").as_uri()


def look(tab, hour, last=False):
    """The colour of an hour in the first plot, and what pointing at it says."""
    tab.wait_for_selector(".key i")
    colour, x, y = tab.evaluate(CELL, [hour, last])
    tab.mouse.click(x, y)
    return colour, tab.locator(".reading").first.text_content()


@pytest.mark.parametrize("width", [1366, 390])
def test_events_zeros_and_missing_audio_look_different(visit, address, width):  # noqa: F811
    tab = visit(address, (width, 900))
    (busy, text), (zero, zero_text), (missing, missing_text) = (look(tab, h) for h in (5, 6, 7))
    assert text == "2024-05-01, 05:00: 3 events, active for 6 s in 10 min of audio"
    assert zero_text == "2024-05-01, 06:00: 0 events in 10 min of audio"
    assert missing_text == "2024-05-01, 07:00: no audio" and missing[3] == 0
    assert busy != zero == look(tab, 5, last=True)[0]
    assert "up to 18 events per recorded hour" in tab.locator(".key").first.text_content()
    assert "no start time: 1 (s/x.wav)" in tab.text_content("#notes")
    check_layout(tab)


def test_choices_survive_reload_and_back(visit, address):  # noqa: F811
    tab = visit(address)
    tab.select_option("#site", label="s")
    tab.reload()
    assert look(tab, 5)[1].startswith("2024-05-02, 05:00: 1 event,")
    assert tab.text_content("h2").startswith(MARKUP) and not tab.locator("img").count()
    assert tab.text_content("#silent") == "No events: owl"
    tab.go_back()
    tab.wait_for_function("() => document.querySelectorAll('h2').length === 2")
    assert tab.text_content("#status").startswith("40 min of audio from 2 sites.")
