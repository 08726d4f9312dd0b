"""From a corpus to a folder of features, with its splits and front end."""

import dataclasses
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from data_prep import choice, embeddings, planning, unlabelled
from data_prep.evidence import training_samples
from data_prep.shards import Source
from data_prep.store import Store
from sed_tf import storage
from sed_tf.audio.frontend import FrontEnd, LogMel, mel_filterbank
from sed_tf.datasets.features import Features
from sed_tf.datasets.fingerprints import Fingerprint
from sed_tf.datasets.groups import clear_of, find_groups
from sed_tf.datasets.recordings import Parts, Recording
from sed_tf.datasets.splits import Splitter
from sed_tf.datasets.stats import summary_line
from sed_tf.errors import DataError, LabelError, SettingError, needing_whole_install
from sed_tf.labels import LabelOptions, LabelSources
from sed_tf.labels.audio_corpus import Corpus
from sed_tf.labels.names import listed
from sed_tf.labels.splits import read_splits
from sed_tf.models import presets
from sed_tf.models.model import Model
from sed_tf.parallel import workers

log = logging.getLogger(__name__)
_ABSENCES_ALONE = (
    "absences alone cannot show what a model should still find, so accept or label a few true "
    "events too, or add the model's own labels and audio. sed-tf labels shows what was read"
)


@needing_whole_install()
def extract_features(
    audio: str | Path,
    out: str | Path,
    labels: LabelSources | None = None,
    splits: str | Path | Mapping[str, str] | None = None,
    preset: str = "default",
    *,
    background: str | Path | Sequence[str | Path] = (),
    channel: str | int | None = None,
    unlabelled_hours: float | None = None,
    like: str | Path | Model | None = None,
    encoder: str | Sequence[str] = (),
    front_end: choice.Request = choice.Request(),
    label_options: LabelOptions = LabelOptions(),
    seed: int = 0,
    workers_count: int | None = None,
    beam_args: Sequence[str] = (),
) -> Features:
    """Write the log-mel and label TFRecords of a corpus, redoing only what has changed.

    Args:
        audio: The folder of recordings.
        out: A folder that is new, empty or holds earlier features.
        labels: A label file or folder, `Labels`, a mapping from each recording's name to its
            events or tags, or a list of these. By default, the label files among the recordings.
        splits: A table of each recording's split, context and group, or its split by name.
        preset: The training preset that the features are for.
        background: One or more folders of audio that holds none of the classes.
        channel: The one channel to read, from 1, or "each". By default they are mixed.
        unlabelled_hours: The most unlabelled audio to store for training. By default 10.
        like: A model whose front end and encoders to use.
        encoder: One or more pretrained encoders whose embeddings to store, such as "yamnet".
        front_end: The values of the front end that are not to be chosen from the audio.
        seed: Seeds the splits, and the sample of unlabelled audio.
        workers_count: How many recordings to work on at a time. By default, one a core.
        beam_args: Apache Beam's options, to run on a cluster.

    Raises:
        SedError: For bad input. Unreadable recordings raise it once the rest are stored.
    """
    family, model = presets.preset(preset).front_end, Model.load(like) if like else None
    hours = _unlabelled_hours(unlabelled_hours, model.front_end.preset if model else family)
    _check_settings(family, model, front_end, workers_count, beam_args)
    folder, out = storage.as_path(audio), storage.as_path(out)

    corpus = Corpus.find(
        folder,
        labels,
        label_options,
        keep_unlabelled=hours > 0,
        background=background,
        channel=channel,
    )
    if not corpus.labels.classes:
        remedy = _ABSENCES_ALONE if model else "check them with sed-tf labels"
        raise LabelError(f"the labels hold no events or tags; {remedy}")
    for name, info in corpus.infos.items() if model else ():
        if model and (problem := model.rate_problem(info.sample_rate)):
            corpus.failures[name] = f"{corpus.paths[name]}: {problem}"
    table = storage.as_path(splits) if isinstance(splits, str) else splits
    assigned = read_splits(table, corpus.paths, label_options) if table else {}
    given = {name: row.split for name, row in assigned.items() if row.split}
    audio_folder = str(folder.resolve())
    labelled, others = planning.plan(corpus, audio_folder, assigned)
    if seed and "val" in given.values() and all(r.name in given for r in labelled) and not others:
        raise SettingError(f"seed={seed} has no effect, as every split is given; drop it")
    embedders = embeddings.choose_embedders(
        encoder, model, model.front_end.preset if model else family
    )
    with storage.claim(out, "features"):
        store = Store(out, corpus.failures, workers_count, beam_args)
        history = store.old.split_history if store.old and store.old.split_seed == seed else {}
        run = _Run(store, corpus, given, history, seed, hours, spend_scarce=family != "thesis")

        def choose(recordings: Sequence[Recording]) -> LogMel:
            if model:
                return LogMel(model.front_end, model.filterbank())
            chosen = _choose(family, front_end, recordings, corpus, store.old)
            return LogMel(chosen, mel_filterbank(chosen))

        recordings, fingerprints, log_mel = run.extract(labelled, others, choose)
        features = Features(
            out,
            log_mel.front_end,
            corpus.labels.classes,
            recordings,
            audio_folder,
            split_seed=seed,
            split_history=run.history,
            front_end_request=None if model else front_end.given,
            renamed=dict(corpus.labels.renamed),
        )
        features = embeddings.add_embeddings(
            features, embedders, run.sources, corpus.failures, workers_count, beam_args
        )
        features = store.commit(features, fingerprints, log_mel)
    _report(features)
    workers.raise_failures(corpus.failures, len(corpus.failures) + len(features.recordings))
    return features


def _unlabelled_hours(asked: float | None, family: str) -> float:
    if asked is not None and not asked >= 0:
        raise SettingError(f"unlabelled_hours={asked} is too low; give at least 0")
    if family == "thesis" and asked:
        raise SettingError(
            f"unlabelled_hours={asked:g} has no effect, as the thesis presets learn from labelled "
            "audio alone; drop it"
        )
    return 0 if family == "thesis" else unlabelled.DEFAULT_HOURS if asked is None else asked


def _check_settings(
    family: str,
    model: Model | None,
    request: choice.Request,
    workers_count: int | None,
    beam_args: Sequence[str],
) -> None:
    """Refuse settings that could have no effect."""
    ignored = request.given | ({} if family == "default" else {"preset": family})
    if model and family == model.front_end.preset:
        ignored.pop("preset", None)
    if model and ignored:
        names = ", ".join(f"{name}={value}" for name, value in ignored.items())
        raise SettingError(f"like={model.folder} gives the whole front end; drop {names}")
    if workers_count and beam_args:
        raise SettingError(
            f"workers={workers_count} has no effect on Beam; use the runner's own option instead"
        )


@dataclasses.dataclass
class _Run:
    """The order of the work.

    The front end is chosen from the training split. But the splits must keep copies together, and
    copies are known only from their log-mels. So a draft of the splits comes first.
    """

    store: Store
    corpus: Corpus
    given: Mapping[str, str]
    history: dict[str, tuple[str, Parts]]
    seed: int
    unlabelled_hours: float
    spend_scarce: bool
    sources: dict[str, Source] = dataclasses.field(default_factory=dict)

    def extract(
        self,
        labelled: list[Recording],
        others: list[Recording],
        choose: Callable[[Sequence[Recording]], LogMel],
    ) -> tuple[list[Recording], dict[str, Fingerprint], LogMel]:
        """The stored recordings with their parts, their fingerprints, and the front end used."""
        draft, _ = self._split(labelled)
        log_mel = choose(draft)
        others = clear_of(others, _held_out(draft))
        training = [recording for recording in draft if list(recording.parts) == ["train"]]
        times = unlabelled.sample(training + others, self.unlabelled_hours, self.seed)
        sources = self.sources = {r.name: self._source(r.name) for r in labelled}
        planned = list(labelled)
        for recording in others:
            for excerpt in unlabelled.excerpts(recording, times.get(recording.name, [])):
                sources[excerpt.name] = self._source(recording.name)._replace(
                    excerpt=excerpt.excerpt
                )
                planned.append(excerpt)
        log.info("Front end: %s.", log_mel.front_end.describe())
        stored, fingerprints = self.store.extract(planned, sources, log_mel)
        final, notes = self._split([r for r in stored if r.spans], fingerprints)
        # The front end is chosen again if some of the draft's training audio is no longer that.
        moved = _training_splits(draft).items() - _training_splits(final).items()
        if moved and (second := choose(final)).front_end != log_mel.front_end:
            log_mel = second
            log.info("Front end, with copies in one split: %s.", second.front_end.describe())
            stored, fingerprints = self.store.extract(planned, sources, log_mel)
            final, notes = self._split([r for r in stored if r.spans], fingerprints)
        for note in notes:
            log.log(logging.WARNING if note.startswith("warning") else logging.INFO, "%s", note)
        self.history = self.history | {r.name: (r.content_hash, r.parts) for r in final}
        final = [unlabelled.keeping(r, times.get(r.name, [])) for r in final]
        others = _bar_held_out_sounds([r for r in stored if not r.spans], final, fingerprints)
        return final + others, fingerprints, log_mel

    def _source(self, name: str) -> Source:
        return Source(self.corpus.paths[name], self.corpus.infos[name])

    def _written(self, recording: Recording) -> float:
        return self.corpus.paths[recording.name].stat().st_mtime

    def _split(
        self, recordings: list[Recording], fingerprints: Mapping[str, Fingerprint] | None = None
    ) -> tuple[list[Recording], list[str]]:
        """The recordings with their parts, and notes for the user."""
        by_sound, earlier = dict(self.history.values()), {}
        for recording in recordings:
            # A recording that was renamed is found by its sound.
            sound, parts = self.history.get(recording.name, ("", {}))
            changed = recording.content_hash not in ("", sound)
            earlier[recording.name] = (
                by_sound.get(recording.content_hash, parts) if changed else parts
            )
        splitter = Splitter(self.seed, self.given, earlier, self.spend_scarce, self._written)
        try:
            if not recordings:
                raise DataError("no labelled recording could be read")
            split = {r.name: r for r in splitter.split(find_groups(recordings, fingerprints))}
        except DataError:
            failures = self.corpus.failures  # They may be why too little is left.
            workers.raise_failures(failures, len(failures) + len(recordings))
            raise
        return [split[recording.name] for recording in recordings], splitter.notes


def _held_out(recordings: Sequence[Recording]) -> list[Recording]:
    return [recording for recording in recordings if recording.parts.keys() - {"train"}]


def _training_splits(recordings: Sequence[Recording]) -> dict[str, tuple[str, ...]]:
    return {r.name: tuple(r.parts) for r in recordings if "train" in r.parts}


def _bar_held_out_sounds(
    others: list[Recording], labelled: list[Recording], fingerprints: Mapping[str, Fingerprint]
) -> list[Recording]:
    """Unlabelled recordings. Those that share a sound with held-out audio are in no split."""
    clear = {recording.name for recording in clear_of(others, _held_out(labelled), fingerprints)}
    if barred := [recording.name for recording in others if recording.name not in clear]:
        log.info(
            "Unlabelled recordings left out, as they share a sound or group with validation or "
            "test audio: %d (%s)",
            *(len(barred), listed(barred)),
        )
    return [r if r.name in clear else r.with_parts({}) for r in others]


def _choose(
    family: str,
    request: choice.Request,
    recordings: Sequence[Recording],
    corpus: Corpus,
    old: Features | None,
) -> FrontEnd:
    """The front end for the training audio. That of the old features stays while it will do."""
    samples = training_samples(recordings, lambda r: (corpus.paths[r.name], corpus.infos[r.name]))
    chosen = choice.choose(family, request, samples)
    if not old or old.front_end == chosen or old.front_end_request != request.given:
        return chosen
    tested = {recording.name for recording in recordings if list(recording.parts) == ["test"]}
    unseen = not any(r.name in tested and "train" in r.parts for r in old.recordings)
    if unseen and choice.will_do(old.front_end, chosen):
        return old.front_end
    log.info("The training audio now calls for another front end, so all log-mels are made anew.")
    return chosen


def _report(features: Features) -> None:
    log.info("%s", summary_line(features))
    training = [recording for recording in features.recordings if "train" in recording.parts]
    missing = set(features.classes).difference(*(recording.examples for recording in training))
    if training and missing:
        log.warning("warning: training has no example of %s", listed(sorted(missing)))
