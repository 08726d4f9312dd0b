"""Opening a project, and serving its app on loopback."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from pathlib import Path

from sed_tf import storage, web
from sed_tf.labels import LabelOptions
from sed_tf.review.inputs import read_inputs
from sed_tf.review.options import ReviewOptions
from sed_tf.review.session import Session

log = logging.getLogger(__name__)


@contextlib.contextmanager
def open_session(
    audio: str | Path,
    out: str | Path,
    options: ReviewOptions = ReviewOptions(),
    label_options: LabelOptions = LabelOptions(),
) -> Iterator[Session]:
    """Open the project `out` on a folder of recordings, and lock it against other runs."""
    folder = storage.local_path(out, "a review's project")
    if options.encoder:
        from sed_tf.encoders.sources import check_encoder  # Encoders are slow to import.

        check_encoder(options.encoder)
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

    listener = web.open_port(web.LOOPBACK, port)
    with listener, open_session(audio, out, options, label_options) as session:
        config = uvicorn.Config(
            create_app(session), log_level="warning", ws="none", timeout_graceful_shutdown=2
        )
        log.info("Verdicts go into %s. Press Ctrl+C to stop.", session.project.verdicts)
        on_ready(web.url_of(listener))
        uvicorn.Server(config).run([listener])
