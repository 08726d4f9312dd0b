"""A fold's own front end, so that nothing about it was chosen from the fold's test audio."""

import dataclasses
import logging
from pathlib import Path

from data_prep import choice, embeddings
from data_prep.evidence import training_samples
from data_prep.shards import Source
from data_prep.store import Store
from sed_tf import audio, storage
from sed_tf.audio.frontend import LogMel, mel_filterbank
from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import Recording
from sed_tf.errors import DataError
from sed_tf.parallel import workers

log = logging.getLogger(__name__)


def refit_front_end(fold: Features, out: Path) -> Features:
    """A fold's features, with the front end chosen again from its own training audio.

    If the choice is the same, the fold is returned as it is. Otherwise it is extracted into `out`.
    """
    if fold.front_end_request is None:
        return fold
    if missing := next((r for r in fold.recordings if not fold.audio_path(r).is_file()), None):
        if not fold.front_end_measured:
            return fold
        raise DataError(
            f"{fold.audio_path(missing)}: is missing, but each fold's front end must be chosen "
            "from its own training audio; extract the features where the audio is, or set "
            "--hop_ms, --min_hz and --max_hz when you extract them"
        )

    def source(recording: Recording) -> Source:
        path = fold.audio_path(recording)
        return Source(path, audio.probe(path, recording.channel), recording.excerpt)

    samples = training_samples(fold.recordings, lambda recording: source(recording)[:2])
    front_end = choice.choose(
        fold.front_end.preset, choice.Request(**fold.front_end_request), samples
    )
    if front_end == fold.front_end:
        return fold
    log.info("This fold's training audio calls for its own front end: %s.", front_end.describe())
    log_mel, sources = (
        LogMel(front_end, mel_filterbank(front_end)),
        {r.name: source(r) for r in fold.recordings},
    )
    with storage.claim(out, "features"):
        store = Store(out, {})
        recordings, fingerprints = store.extract(fold.recordings, sources, log_mel)
        workers.raise_failures(store.failures, len(sources))
        embeddings.copy_embeddings(fold, out)
        features = dataclasses.replace(fold, folder=out, front_end=front_end, recordings=recordings)
        return store.commit(features, fingerprints, log_mel)
