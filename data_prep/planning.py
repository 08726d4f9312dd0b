"""The recordings of a corpus, as far as they are known before their audio is decoded."""

import logging
from collections.abc import Mapping

from sed_tf import storage
from sed_tf.datasets.groups import with_mixture_groups
from sed_tf.datasets.recordings import Recording
from sed_tf.errors import DataError
from sed_tf.labels.audio_corpus import Corpus
from sed_tf.labels.names import listed
from sed_tf.labels.splits import Assignment
from sed_tf.parallel import workers

log = logging.getLogger(__name__)


def plan(
    corpus: Corpus, audio_folder: str, assigned: Mapping[str, Assignment]
) -> tuple[list[Recording], list[Recording]]:
    """The labelled recordings, and the unlabelled ones that training may use.

    Where the splits file gives splits, it must name a labelled recording, and it must put an
    unlabelled one in train. Background audio needs no row.
    """
    gives_splits = any(row.split for row in assigned.values())
    recordings, unnamed, not_training = [], [], []
    for name, info in corpus.infos.items():
        row, annotation = assigned.get(name, Assignment()), corpus.labels.annotations[name]
        if name in corpus.failures:
            continue
        if gives_splits and not annotation.labelled and row.split != "train":
            not_training.append(name)
        elif gives_splits and name not in assigned and name not in corpus.background:
            unnamed.append(name)
        else:
            background = name in corpus.background
            recording = Recording(
                name=name,
                stamp=storage.stamp(corpus.paths[name]),
                content_hash="",
                duration=info.seconds,
                annotation=annotation,
                context=row.context or corpus.labels.contexts.get(name, ""),
                group=row.group,
                channel=info.channel,
                background=background,
                file=str(corpus.paths[name].resolve()) if background else "",
                bands=dict(corpus.labels.bands.get(name, {})),
            )
            if recording.spans or not annotation.labelled:
                recordings.append(recording)
            else:
                message = f"{corpus.paths[name]}: holds no labelled samples; remove it"
                corpus.failures[name] = message
    for names, what in (
        (unnamed, "recordings that the splits file does not name"),
        (not_training, "unlabelled recordings that the splits file does not put in train"),
    ):
        if names:
            log.warning("warning: left out %d %s (%s)", len(names), what, listed(names))
    recordings = with_mixture_groups(recordings, audio_folder)
    if not any(recording.spans and not recording.background for recording in recordings):
        workers.raise_failures(corpus.failures, len(corpus.failures))
        raise DataError("no labelled recording is named in the splits file; check its file names")
    # A group that the file holds out stays unheard, even if none of it is labelled.
    held_out = {row.group for row in assigned.values() if row.split in ("val", "test")} - {""}
    unlabelled = [r for r in recordings if not r.spans and r.group not in held_out]
    return [recording for recording in recordings if recording.spans], unlabelled
