"""What a report is about: the scored stretches, and where their sound is."""

import contextlib
import dataclasses
import logging
from pathlib import Path

from sed_tf import audio
from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import Recording
from sed_tf.errors import DataError, SedError, StorageError
from sed_tf.evaluation.predictions import Prediction, predict_audio, predict_features
from sed_tf.evaluation.seen import filter_seen
from sed_tf.inference.detector import Detector
from sed_tf.labels import LabelOptions, files
from sed_tf.labels.audio_corpus import Corpus
from sed_tf.labels.formats.writers import is_detections
from sed_tf.parallel import workers
from sed_tf.storage import folders

log = logging.getLogger(__name__)


@dataclasses.dataclass
class Source:
    """`notes` tell the reader what was left out."""

    title: str
    predictions: list[Prediction]
    audio_folder: Path
    features: Features | None = None
    labelled: bool = True
    notes: list[str] = dataclasses.field(default_factory=list)

    def choose_seen(self, seen: str) -> None:
        kept = filter_seen(self.predictions, seen)
        if len(kept) < len(self.predictions):
            self.notes.append("Audio that the model was trained or tuned on is left out.")
        self.predictions = kept

    def path(self, recording: Recording) -> Path | None:
        """The file of a recording, if it still holds the sound that was scored."""
        path = self.audio_folder / recording.name
        if not self.features:
            return path
        with contextlib.suppress(SedError, OSError):
            # A copy has a new stamp, and only then is the sound itself compared.
            if folders.stamp(path) == recording.stamp:
                return path
            sound = audio.SampleHash(audio.read_blocks(path, audio.probe(path)))
            return path if sound.hex == recording.content_hash else None
        return None


def from_features(
    detector: Detector, features: Features, split: str, folder: Path | None, seen: str
) -> Source:
    if folder and not folder.is_dir():
        raise StorageError(f"{folder}: no such folder; give --audio the folder of the recordings")
    source = Source(
        f"the {split} split of {features.folder.resolve().name}",
        predict_features(detector, features, split),
        folder or Path(features.audio_folder),
        features,
    )
    if split == "test":
        source.choose_seen(seen)
    return source


def has_label_files(folder: Path, options: LabelOptions) -> bool:
    """Whether anything among the recordings may be meant as labels, readable or not."""
    stems = {path.with_suffix("") for path in audio.find_audio(folder).values()}
    return any(
        not is_detections(path) and (path.with_suffix("") in stems or not files.is_other(path))
        for path in files.find(folder, options)
    )


def from_audio(detector: Detector, folder: Path, corpus: Corpus | None, seen: str) -> Source:
    """Without a corpus, the recordings have no labels."""
    labelled = corpus is not None
    corpus = corpus or Corpus.unlabelled(folder)
    predictions = predict_audio(detector, corpus)
    source = Source(folder.resolve().name, predictions, folder, labelled=labelled)
    if labelled or not predictions:
        # Scores over fewer files than the user named would pass for the real ones.
        workers.raise_failures(corpus.failures, len(corpus.paths))
    if labelled or seen == "skip":
        source.choose_seen(seen)
    for message in corpus.failures.values():
        log.warning("warning: left out: %s", message)
    if not predictions:
        raise DataError(f"{folder}: the recordings hold no samples; give others")
    if absent := sorted(corpus.paths.keys() - {item.scored.name for item in predictions}):
        why = "unlabelled" if labelled else "unreadable or empty"
        source.notes.append(f"Recordings left out as {why}: {len(absent)}, such as {absent[0]}.")
    return source
