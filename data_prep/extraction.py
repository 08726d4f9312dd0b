"""From a labelled corpus to a folder of features, with its splits and front end."""

import collections
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from data_prep import choice
from data_prep import splits as splitting
from data_prep.update import update
from sed_tf import audio as audio_files
from sed_tf.audio.frontend import FrontEnd, mel_filterbank
from sed_tf.datasets.features import MANIFEST, Features
from sed_tf.datasets.recordings import Parts, Recording
from sed_tf.errors import SedError
from sed_tf.labels import LabelOptions
from sed_tf.labels.audio_corpus import Corpus
from sed_tf.labels.splits import Assignment, read_splits
from sed_tf.models import presets
from sed_tf.models.model import Model
from sed_tf.parallel import workers
from sed_tf.storage import as_path, folders, readers

log = logging.getLogger(__name__)
_SKETCH_SAMPLES = 8192


def extract_features(
    audio: str | Path,
    out: str | Path,
    labels: str | Path | None = None,
    splits: str | Path | None = None,
    preset: str = "default",
    *,
    like: str | Path | None = None,
    front_end: choice.Request = choice.Request(),
    label_options: LabelOptions = LabelOptions(),
    seed: int = 0,
    workers_count: int | None = None,
    beam_args: Sequence[str] = (),
) -> Features:
    """Write the features of a corpus. Unreadable files raise an error once the rest are done."""
    family, out = presets.preset(preset).front_end, as_path(out)
    model = Model.load(like) if like else None
    if model and (
        front_end != choice.Request() or family not in ("default", model.front_end.preset)
    ):
        raise SedError(
            "--like takes the whole front end from the model; drop the other flags for it"
        )
    corpus = Corpus.find(as_path(audio), as_path(labels) if labels else None, label_options)
    if not (classes := corpus.labels.classes):
        raise SedError(
            f"{labels or audio}: the labels hold no events; check them with sed-tf labels"
        )
    for name, info in corpus.infos.items() if model else ():
        if model and (lack := model.rate_problem(info.sample_rate)):
            corpus.failures[name] = f"{corpus.paths[name]}: {lack}"
    assigned = read_splits(as_path(splits), corpus.paths) if splits else {}
    with folders.claim(out, "features"):
        old = Features.load(out) if (out / MANIFEST).exists() else None
        before = {recording.name: recording for recording in old.recordings} if old else {}
        planned = _recordings(corpus, assigned, before, workers_count)
        given = {name: row.split for name, row in assigned.items() if row.split}
        dealt = old.dealt if old and old.split_seed == seed else {}
        planned = splitting.assign(planned, given, _earlier(planned, dealt), seed)
        dealt = dealt | {r.name: (r.content_hash, r.parts) for r in planned}
        chosen = model.front_end if model else _choose(family, front_end, corpus, planned)
        log.info("Front end: %s.", chosen.describe())
        filterbank = model.filterbank() if model else mel_filterbank(chosen)
        new = Features(out, chosen, classes, [], str(as_path(audio).resolve()), seed, dealt)
        new = update(new, old, corpus, planned, filterbank, workers_count, beam_args)
    workers.raise_failures(corpus.failures, len(corpus.failures) + len(new.recordings))
    return new


def _earlier(planned: list[Recording], dealt: Mapping[str, tuple[str, Parts]]) -> dict[str, Parts]:
    """Each recording's earlier parts, found by its sound if it was renamed, or else by its name."""
    by_sound, found = dict(dealt.values()), {}
    for recording in planned:
        sketch, parts = dealt.get(recording.name, ("", {}))
        found[recording.name] = (
            parts
            if sketch == recording.content_hash
            else by_sound.get(recording.content_hash, parts)
        )
    return found


def _recordings(
    corpus: Corpus,
    assigned: Mapping[str, Assignment],
    before: Mapping[str, Recording],
    count: int | None,
) -> list[Recording]:
    """The recordings as far as they are known before extraction.

    The splits must know which are identical, yet come first, since they decide the front end. So
    each file's opening is hashed, and all of it only where openings agree.
    """
    names = [name for name in corpus.infos if name not in corpus.failures]
    if any(row.split for row in assigned.values()):
        left_out, names = len(set(names) - assigned.keys()), [n for n in names if n in assigned]
        if left_out:
            log.warning(
                "warning: left out %d recordings that the splits file does not name", left_out
            )
    stamps = {name: folders.stamp(corpus.paths[name]) for name in names}

    def fingerprint(name: str, *stretch: int) -> str:
        if not stretch and name in before and before[name].stamp == stamps[name]:
            return before[name].content_hash
        blocks = audio_files.read_blocks(corpus.paths[name], corpus.infos[name], *stretch)
        return audio_files.Fingerprint(blocks).hex

    failures, few = corpus.failures, readers(next(iter(corpus.paths.values())))
    hashes = dict(workers.each(lambda n: fingerprint(n, 0, _SKETCH_SAMPLES), names, failures, few))
    alike = collections.Counter(hashes.values())
    twins = [name for name, sketch in hashes.items() if alike[sketch] > 1]
    hashes |= workers.each(fingerprint, twins, failures, count, "comparing")
    recordings = []
    for name in (name for name in names if name not in failures):
        info, row = corpus.infos[name], assigned.get(name, Assignment())
        context = row.context or corpus.labels.contexts.get(name, "")
        known = corpus.labels.annotations[name]
        recording = Recording(
            name, stamps[name], hashes[name], info.seconds, known, context, row.group
        )
        if recording.spans:
            recordings.append(recording)
        else:
            failures[name] = f"{corpus.paths[name]}: holds no labelled samples; remove it"
    if not recordings:
        workers.raise_failures(failures, len(failures))
        raise SedError("no labelled recording is named in the splits file; check its file names")
    return recordings


def _choose(
    family: str, request: choice.Request, corpus: Corpus, planned: list[Recording]
) -> FrontEnd:
    samples = []
    for recording in planned:
        for start, end in recording.labelled("train"):
            events = [event for event in recording.near(start, end) if start <= event.onset < end]
            path, info = corpus.paths[recording.name], corpus.infos[recording.name]
            samples.append(choice.Sample(path, info, (start, end), events))
    if not samples:
        raise SedError(
            "no recording is in the train split; mark some as train, "
            "or extract test audio for a model with --like=MODEL"
        )
    return choice.choose(family, request, samples)
