"""A real `sed-tf serve` on loopback, and clients for it."""

import contextlib
import json
import os
import subprocess
import time

import httpx
from helpers import COMMAND, ROOT
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

MODEL = ROOT / "tests/stored/model-1"


class Server(httpx.Client):
    def __init__(self, process, log):
        self.process, self.log, self.url = process, log, process.stdout.readline().strip()
        assert self.url, log.read_text()
        super().__init__(base_url=self.url, trust_env=False, timeout=60)

    def detect(self, body, headers=None, **query):
        return self.post("/detect", content=body, params=query, headers=headers)

    def socket(self, query="", **options):
        return connect(f"ws{self.url[4:]}listen?{query}", proxy=None, open_timeout=60, **options)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return sum(s.value for s in samples if s.name == name and s.labels == labels)


@contextlib.contextmanager
def serving(folder, *flags, model=MODEL, environment=None, program=COMMAND):
    """A server that must stop cleanly, having logged no traceback. Its log goes into `folder`."""
    log, command = folder / "server.log", [*program, "serve", f"--model={model}", "--port=0"]
    with log.open("w") as errors:
        process = subprocess.Popen(
            [*command, *flags],
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            env=os.environ | (environment or {}),
        )
    with process:
        try:
            with Server(process, log) as server:
                yield server
        finally:
            process.terminate()
    assert process.returncode == 0 and "Traceback" not in log.read_text(), log.read_text()


def rows(events):
    """Events as the server gives them."""
    keys = "onset", "offset", "event_label", "confidence"
    return [dict(zip(keys, event, strict=True)) for event in events]


def received(socket):
    """A WebSocket's messages, up to its close."""
    lines = []
    with contextlib.suppress(ConnectionClosed):
        while True:
            lines.append(json.loads(socket.recv(60)))
    return lines


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
