"""Chromium for the pages' tests, started so that it uses no network of its own accord."""

import contextlib
import shutil

import pytest

PATIENCE_MS = 120_000  # Playwright's 30 s is too little on a busy machine.
_CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
# Records what is played: its start and end in the excerpt, and when it first becomes loud.
SPY = """() => {
    const start = AudioBufferSourceNode.prototype.start;
    AudioBufferSourceNode.prototype.start = function (when, offset, seconds) {
        const rate = this.buffer.sampleRate, all = this.buffer.getChannelData(0);
        const loud = all.findIndex((v, i) => i > offset * rate && Math.abs(v) > 0.1) / rate;
        window.played = [offset, offset + seconds, loud];
        start.call(this, when, offset, seconds);
    };
}"""
_LAYOUT = """() => ({
    overflow: document.documentElement.scrollWidth - innerWidth,
    smallest: Math.min(...[...document.querySelectorAll("svg text")]
        .map((text) => Math.min(...[text.getBoundingClientRect()].map((box) =>
            text.hasAttribute("transform") ? box.width : box.height))).filter(Boolean), 99),
})"""


@pytest.fixture(scope="module")
def chromium():
    if not (path := shutil.which("chromium")):
        pytest.skip("no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_CHROMIUM_FLAGS)


@pytest.fixture
def visit(chromium):
    """Opens an address in a new tab, which must raise no error and ask nothing of another site."""
    errors, urls, homes = [], [], ["data:"]
    with contextlib.ExitStack() as tabs:

        def go(address, size=(1366, 768)):
            tab = chromium.new_page(viewport={"width": size[0], "height": size[1]})
            tabs.callback(tab.close)
            tab.set_default_timeout(PATIENCE_MS)
            tab.on("pageerror", lambda error: errors.append(error))
            tab.on("request", lambda request: urls.append(request.url))
            homes.append(address.partition("#")[0].rpartition("/")[0] + "/")
            tab.goto(address)
            tab.wait_for_selector("#status:not(:empty)")
            return tab

        go.urls = urls
        yield go
    assert not errors and all(url.startswith(tuple(homes)) for url in urls)


def status_is(tab, start):
    """Wait until the viewer's status line starts with some text."""
    tab.wait_for_function(
        "(start) => document.getElementById('status').textContent.startsWith(start)", arg=start
    )


def played(tab, action):
    """The start, end and first loud moment of what an action plays, in seconds of the excerpt."""
    if not tab.evaluate("'played' in window"):
        tab.evaluate(SPY)
    tab.evaluate("window.played = null")
    action()
    return tab.wait_for_function("() => window.played").json_value()


def point_at(tab, canvas, time, y):
    """The place on the screen of a time in the recording, `y` pixels down a canvas."""
    box = tab.locator(canvas).bounding_box()
    x = tab.evaluate(
        "async (time) => (await import('drawing')).scale((await import('viewer')).view)(time)", time
    )
    return box["x"] + x, box["y"] + y


def check_layout(tab):
    """Nothing scrolls sideways, and chart text is legible."""
    layout = tab.evaluate(_LAYOUT)
    assert layout["overflow"] <= 0 and layout["smallest"] >= 11, layout
