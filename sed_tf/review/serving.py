"""Opening a project, and serving its app on loopback."""

import contextlib
import logging
import socket
from collections.abc import Callable, Iterator
from pathlib import Path

from sed_tf import storage
from sed_tf.errors import SettingError
from sed_tf.labels import LabelOptions
from sed_tf.review.inputs import read_inputs
from sed_tf.review.options import ReviewOptions
from sed_tf.review.session import Session

log = logging.getLogger(__name__)
_HOST = "127.0.0.1"


@contextlib.contextmanager
def open_session(
    audio: str | Path,
    out: str | Path,
    options: ReviewOptions = ReviewOptions(),
    label_options: LabelOptions = LabelOptions(),
) -> Iterator[Session]:
    """Open the project `out` on a folder of recordings, and lock it against other runs."""
    folder = storage.local_path(out, "a review's project")
    inputs = read_inputs(storage.as_path(audio), options, label_options)
    with storage.claim(folder, "review"):
        session = Session(folder, inputs, options, label_options)
        try:
            yield session
        finally:
            session.stop()


def review(
    audio: str | Path,
    out: str | Path,
    options: ReviewOptions = ReviewOptions(),
    *,
    label_options: LabelOptions = LabelOptions(),
    port: int = 0,
    on_ready: Callable[[str], object] = print,
) -> None:
    """Serve the review app until the process is interrupted.

    Args:
        audio: The folder of recordings. Nothing in it is changed.
        out: The project folder: new, empty, or an earlier review of the same audio.
        options: The model, detections and earlier labels to start from, and how to retrain.
        label_options: How to read the earlier labels or, if there are none, the detections.
        port: The port on loopback, or 0 for any that is free.
        on_ready: Called with the app's address, once it can be opened.
    """
    import uvicorn

    from sed_tf.review.app import create_app

    try:
        listener = socket.create_server((_HOST, port))
    except (OSError, OverflowError) as error:
        raise SettingError(f"port={port} cannot be used ({error}); give another") from None
    # Without this, each answer waits 40 ms for the browser to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with listener, open_session(audio, out, options, label_options) as session:
        config = uvicorn.Config(
            create_app(session), log_level="warning", ws="none", timeout_graceful_shutdown=2
        )
        log.info("Verdicts go into %s. Press Ctrl+C to stop.", session.project.verdicts)
        on_ready(f"http://{_HOST}:{listener.getsockname()[1]}/")
        uvicorn.Server(config).run([listener])
