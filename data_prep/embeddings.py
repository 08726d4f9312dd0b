"""Computing the embeddings that a folder of features lacks, locally or on a cluster."""

import contextlib
import dataclasses
import functools
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from data_prep.shards import Source
from sed_tf.datasets.features import Features
from sed_tf.encoders import stored
from sed_tf.encoders.embedding import Embedder, Embeddings, EmbeddingStream
from sed_tf.encoders.encoder import Encoder
from sed_tf.encoders.sources import load_encoder
from sed_tf.errors import AudioError, SettingError
from sed_tf.models.model import Model
from sed_tf.parallel import workers

log = logging.getLogger(__name__)


def choose_embedders(names: str | Sequence[str], like: Model | None, family: str) -> list[Embedder]:
    """The encoders of the model to be like, and those that are named, each once."""
    names = [names] if isinstance(names, str) else names
    if names and family == "thesis":
        raise SettingError(
            f"encoder={names[0]} has no effect, as the thesis presets use log-mels alone; drop it"
        )
    embedders = [*(like.embedders() if like else ()), *map(load_encoder, names)]
    return list({embedder.encoder.content_hash: embedder for embedder in embedders}.values())


@functools.lru_cache(1)
def _worker_embedder(folder: Path, encoder: Encoder, threads: int) -> Embedder:
    """Each worker reads the network once, rather than being sent it with every task."""
    return Embedder.load(stored.folder_of(folder, encoder), encoder, threads)


def _blocks(embedder: Embedder, source: Source, duration: float) -> Iterator[Embeddings]:
    stream = EmbeddingStream(embedder, source.info.sample_rate)
    for samples in source.blocks():
        yield stream.push(samples)
    if stream.seconds != duration:
        raise AudioError(f"{source.path}: changed while it was read; extract the features again")
    yield stream.push(np.zeros(0, np.float32), last=True)


def add_embeddings(
    features: Features,
    embedders: Sequence[Embedder],
    sources: Mapping[str, Source],
    failures: dict[str, str],
    workers_count: int | None = None,
    beam_args: Sequence[str] = (),
) -> Features:
    """The features with these encoders. Recordings that fail go to `failures`, and are left out."""
    for embedder in embedders:
        embedder.save(stored.folder_of(features.folder, embedder.encoder))
        _embed(features, embedder.encoder, sources, failures, workers_count, beam_args)
    _worker_embedder.cache_clear()
    return dataclasses.replace(
        features,
        recordings=[r for r in features.recordings if r.name not in failures],
        encoders=[dataclasses.asdict(embedder.encoder) for embedder in embedders],
    )


def _embed(
    features: Features,
    encoder: Encoder,
    sources: Mapping[str, Source],
    failures: dict[str, str],
    workers_count: int | None,
    beam_args: Sequence[str],
) -> None:
    folder = features.folder
    # Copies of one sound share their files, so only one of them is embedded.
    by_files = {tuple(stored.shard_paths(folder, encoder, r)): r for r in features.recordings}
    tasks = {
        recording.name: (sources[recording.name], recording.duration, paths)
        for paths, recording in by_files.items()
        if recording.name not in failures and not all(path.exists() for path in paths)
    }
    log.info("Encoder %s: %d recordings to embed.", encoder.describe(), len(tasks))
    threads = 1 if beam_args else max((workers_count or workers.cores()) // max(len(tasks), 1), 1)

    def work(name: str) -> bool:
        source, duration, paths = tasks[name]
        embedder = _worker_embedder(folder, encoder, threads)
        stored.write_embeddings(paths, _blocks(embedder, source, duration))
        return True

    results = workers.each(work, tasks, failures, workers_count, encoder.name, beam_args)
    with contextlib.closing(results):
        list(results)


def copy_embeddings(features: Features, out: Path) -> None:
    """Copy the encoders and embeddings into another folder of features for the same audio."""
    for encoder in stored.encoders_of(features):
        embedder = Embedder.load(stored.folder_of(features.folder, encoder), encoder)
        embedder.save(stored.folder_of(out, encoder))
        for recording in features.recordings:
            blocks = stored.embedding_blocks(features, encoder, recording)
            stored.write_embeddings(stored.shard_paths(out, encoder, recording), blocks)


def unused_embeddings(needed: Sequence[Features]) -> list[Path]:
    """The files of sounds that these features, of which the first is the newest, no longer hold.

    The folder of an encoder that was dropped is kept whole, as it may have taken hours to fill.
    """
    folder, encoders = needed[0].folder, stored.encoders_of(needed[0])
    unused: list[Path] = []
    for encoder in encoders:
        recordings = (recording for features in needed for recording in features.recordings)
        kept = {path for r in recordings for path in stored.shard_paths(folder, encoder, r)}
        unused += set(stored.folder_of(folder, encoder).glob("*/*/*")) - kept
    return unused


def note_dropped(old: Features | None, new: Features) -> None:
    """Say which encoders the features no longer have."""
    for encoder in stored.encoders_of(old) if old else ():
        if encoder not in stored.encoders_of(new):
            log.warning(
                "warning: the features no longer have the %s encoder; name it again to keep it, "
                "or delete %s",
                *(encoder.name, stored.folder_of(new.folder, encoder)),
            )
