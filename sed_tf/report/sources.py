"""What a report is about: the model's predictions on some audio, and where that audio is."""

import contextlib
import dataclasses
import logging
from pathlib import Path

from sed_tf import audio, storage
from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import Recording
from sed_tf.errors import DataError, SedError, SettingError, StorageError
from sed_tf.evaluation.predictions import Prediction, predict_audio, predict_features
from sed_tf.evaluation.seen import check_seen, filter_seen
from sed_tf.inference.detector import Detector
from sed_tf.labels import LabelOptions, LabelSources, files
from sed_tf.labels.audio_corpus import Corpus
from sed_tf.labels.formats.writers import is_detections
from sed_tf.parallel import workers
from sed_tf.settings import refuse_unused

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Request:
    """The arguments of `write_report` that choose the audio. They are checked together."""

    features: Features | str | Path | None
    split: str
    audio: str | Path | None
    labels: LabelSources | None
    ignore_labels: bool
    seen: str
    label_options: LabelOptions
    channel: str | int | None

    def __post_init__(self) -> None:
        check_seen(self.seen)
        if not (self.features or self.audio):
            raise SettingError("give features=FOLDER, or audio=FOLDER with or without labels")
        if self.features and (self.labels or self.ignore_labels):
            unused = "labels=..." if self.labels else "ignore_labels=True"
            raise SettingError(f"{unused} has no effect, as features bring their own labels")
        if self.features and self.channel is not None:
            raise SettingError(
                f"channel={self.channel} has no effect, as the features chose theirs"
            )
        if self.features:
            refuse_unused(self.label_options, "has no effect, as features bring their own labels")
        elif self.split != "test":
            raise SettingError(f"split={self.split} has no effect without features=FOLDER")
        if self.ignore_labels and self._mentions_labels():
            raise SettingError("ignore_labels=True contradicts the other label settings; drop one")
        if self.split != "test" and self.seen == "skip":
            raise SettingError(f"seen=skip is for test audio, and has no effect on {self.split}")

    def _mentions_labels(self) -> bool:
        return bool(self.labels) or self.label_options != LabelOptions()

    def labelled(self) -> bool:
        """Whether there are labels. Any file among the audio that may be meant as labels counts."""
        if self.features or self._mentions_labels():
            return True
        if self.ignore_labels:
            return False
        folder = storage.as_path(self.audio or "")
        stems = {path.with_suffix("") for path in audio.find_audio(folder, quiet=True).values()}
        return any(
            not is_detections(folder / name)
            and ((folder / name).with_suffix("") in stems or not files.is_other(name))
            for name in files.find(folder, self.label_options)
        )


@dataclasses.dataclass
class Source:
    """The predictions to show. `notes` tell the reader what was left out."""

    title: str
    predictions: list[Prediction]
    audio_folder: Path
    features: Features | None = None
    labelled: bool = True
    notes: list[str] = dataclasses.field(default_factory=list)

    def filter_seen(self, seen: str) -> None:
        """Apply the choice about audio that the model was trained or tuned on."""
        kept = filter_seen(self.predictions, seen)
        if len(kept) < len(self.predictions):
            self.notes.append("Audio that the model was trained or tuned on is left out.")
        self.predictions = kept

    def audio_path(self, recording: Recording) -> Path | None:
        """The file of a recording, if it still holds the sound that was scored."""
        path = self.audio_folder / audio.file_name(recording.name)
        if not self.features:
            return path
        with contextlib.suppress(SedError, OSError):
            # A copy has a new stamp, and only then is the sound itself compared.
            if storage.stamp(path) == recording.stamp:
                return path
            sound = audio.SampleHash(audio.read_blocks(path, audio.probe(path, recording.channel)))
            return path if sound.hex == recording.content_hash else None
        return None


def predict(detector: Detector, request: Request, labelled: bool) -> Source:
    """Run the model on the audio that the request chooses."""
    if request.features:
        return _from_features(detector, Features.load(request.features), request)
    return _from_audio(detector, storage.as_path(request.audio or ""), request, labelled)


def _from_features(detector: Detector, features: Features, request: Request) -> Source:
    folder = storage.as_path(request.audio or features.audio_folder)
    if request.audio and not folder.is_dir():
        raise StorageError(f"{folder}: no such folder; give audio=FOLDER that holds the recordings")
    title = f"the {request.split} split of {features.folder.resolve().name}"
    source = Source(title, predict_features(detector, features, request.split), folder, features)
    if request.split == "test":
        source.filter_seen(request.seen)
    # Background audio's probabilities are not kept, so it cannot be drawn.
    if any(p.segment.recording.background for p in source.predictions):
        source.predictions = [p for p in source.predictions if not p.segment.recording.background]
        source.notes.append("Background audio is left out. sed-tf evaluate gives its false alarms.")
    if not source.predictions:
        raise DataError(f"{features.folder}: the {request.split} split has only background audio")
    return source


def _from_audio(detector: Detector, folder: Path, request: Request, labelled: bool) -> Source:
    if labelled:
        corpus = Corpus.find(folder, request.labels, request.label_options, channel=request.channel)
    else:
        log.info("%s: no labels, so the page shows detections and no scores.", folder)
        corpus = Corpus.unlabelled(folder, request.channel)
    predictions = predict_audio(detector, corpus)
    source = Source(folder.resolve().name, predictions, folder, labelled=labelled)
    if labelled or not predictions:
        # Scores over fewer files than the user named would pass for the real ones.
        workers.raise_failures(corpus.failures, len(corpus.paths))
    if labelled or request.seen == "skip":
        source.filter_seen(request.seen)
    for message in corpus.failures.values():
        log.warning("warning: left out: %s", message)
    if not predictions:
        raise DataError(f"{folder}: the recordings hold no samples; give others")
    if absent := sorted(corpus.paths.keys() - {item.scored.name for item in predictions}):
        why = "unlabelled" if labelled else "unreadable or empty"
        source.notes.append(f"Recordings left out as {why}: {len(absent)}, such as {absent[0]}.")
    return source
