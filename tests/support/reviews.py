"""Shared by the tests of review: the app in this process, or as the command."""

import contextlib
import subprocess
import time

from fastapi.testclient import TestClient
from helpers import COMMAND

from sed_tf.review import ReviewOptions
from sed_tf.review.app import create_app
from sed_tf.review.serving import open_session


class App:
    """Calls the app's interface, and insists on an expected status."""

    def __init__(self, client):
        self.client = client

    def get(self, path, status=200, **query):
        response = self.client.get(f"/api/{path}", params=query)
        assert response.status_code == status, response.text
        return response.json()

    def post(self, path, status=200, **body):
        response = self.client.post(f"/api/{path}", json=body)
        assert response.status_code == status, response.text
        return response.json()

    def wait(self, ending="done"):
        """The state, once the job has ended."""
        while (state := self.get("state"))["job"] and state["job"]["state"] == "running":
            time.sleep(0.05)
        assert not state["job"] or state["job"]["state"] == ending, state["job"]
        return state

    def queue(self, name="confident", **query):
        return self.get("queue", name=name, limit=1000, **query)["items"]

    def answer(self, item, verdict, status=200, **changes):
        detection = {key: item[key] for key in ("onset", "offset", "label")}
        body = {"recording": item["recording"], **detection, "detection": detection, **changes}
        return self.post("verdicts", status, verdict=verdict, **body)


@contextlib.contextmanager
def opened(audio, out, **options):
    with open_session(audio, out, ReviewOptions(**options)) as session:
        app = App(TestClient(create_app(session), "http://127.0.0.1:8000"))
        app.wait()
        yield app


@contextlib.contextmanager
def served(*flags, python=()):
    """Runs `sed-tf review`, and gives its process with its `address`."""
    command = [COMMAND[0], *python, *COMMAND[1:], "review", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.address = process.stdout.readline().strip()
            assert process.address.startswith("http://127.0.0.1:")
            yield process
        finally:
            process.terminate()
