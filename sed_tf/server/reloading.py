"""The model in service, which follows its folder."""

import contextlib
import copy
import dataclasses
import logging
import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sed_tf import storage
from sed_tf.errors import StorageError
from sed_tf.inference.detector import Detector
from sed_tf.inference.suitability import BandCheck
from sed_tf.models.decoding import Overrides
from sed_tf.models.model import DESCRIPTION, Model
from sed_tf.server.metrics import Metrics

log = logging.getLogger(__name__)
_POLL_SECONDS = 1.0


@dataclasses.dataclass(frozen=True)
class Version:
    """A model that is wholly in memory. `id` is the hash of its description."""

    id: str
    detector: Detector
    allow_low_rate: bool

    def for_request(self, overrides: Overrides, allow_low_rate: bool) -> Detector:
        """A detector that shares the networks, with its own rules and once-only warnings."""
        detector = copy.copy(self.detector)
        detector.rules = overrides.apply(detector.rules, detector.classes, detector.hop_seconds)
        detector.band_check = BandCheck(detector.model, detector.conditioning, allow_low_rate)
        return detector


class ServedModel:
    """A request takes `current` once and keeps it, so a change of model disturbs none.

    `problem` says why the folder's present model is not the one in service, or is None.
    """

    def __init__(
        self,
        folder: str | Path,
        overrides: Overrides,
        allow_low_rate: bool,
        threads: int,
        metrics: Metrics,
    ) -> None:
        self._folder, self._overrides = str(folder), overrides
        self._allow_low_rate, self._threads, self._metrics = allow_low_rate, threads, metrics
        self.problem: str | None = None
        metrics.stale.set_function(lambda: self.problem is not None)
        self._load()

    def _stored_id(self) -> str:
        # `as_path` also drops what is cached of a remote folder.
        return storage.file_digest(storage.as_path(self._folder) / DESCRIPTION)

    def _load(self) -> None:
        model = Model.load(self._folder)
        detector = Detector(
            model, self._overrides, allow_low_rate=self._allow_low_rate, threads=self._threads
        )
        # No request then waits for a network to load, or reads the folder.
        rate = model.front_end.sample_rate
        detector.detect(np.zeros(rate, np.float32), rate)
        version = Version(self._stored_id(), detector, self._allow_low_rate)
        if Model.load(self._folder) != model:
            raise StorageError(f"{self._folder}: changed while it was loading; try again")
        self.current = version
        self._metrics.model.info({"id": version.id})

    def refresh(self) -> None:
        """Take up the folder's model if it is new. If it cannot be loaded, keep the old one."""
        try:
            if self._stored_id() != self.current.id:
                self._load()
                log.info("Now serving model %s.", self.current.id)
            self.problem = None
        except Exception as error:  # A half-copied model can fail in any library.
            if self.problem != str(error):
                log.warning("warning: still serving model %s, as %s", self.current.id, error)
            self.problem = str(error)

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        """Refresh every second while the block runs."""
        stopped = threading.Event()

        def follow() -> None:
            while not stopped.wait(_POLL_SECONDS):
                self.refresh()

        thread = threading.Thread(target=follow, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()
