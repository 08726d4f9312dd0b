"""The labelled audio on which models are scored: a split of features, or a folder."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from sed_tf import storage
from sed_tf.datasets.features import Features
from sed_tf.errors import SettingError
from sed_tf.evaluation.predictions import Prediction, predict_audio, predict_features
from sed_tf.evaluation.seen import check_seen
from sed_tf.inference.detector import Detector
from sed_tf.labels import LabelOptions, LabelSources
from sed_tf.labels.annotation import Annotation, Labels
from sed_tf.labels.audio_corpus import Corpus
from sed_tf.metrics.renaming import new_names
from sed_tf.parallel import workers
from sed_tf.settings import as_text

Folders = str | Path | Sequence[str | Path]


@dataclasses.dataclass(frozen=True)
class Sources:
    """What `evaluate` and `compare` were given. `split` is None without features."""

    features: Features | None
    split: str | None
    corpus: Corpus | None
    backgrounds: list[Corpus]
    label_options: LabelOptions

    @classmethod
    def open(
        cls,
        features: Features | str | Path | None,
        split: str,
        audio: str | Path | None,
        labels: LabelSources | None,
        background: Folders,
        channel: str | int | None,
        seen: str,
        label_options: LabelOptions,
    ) -> "Sources":
        """Read the labels, after refusing any argument that can have no effect."""
        check_seen(seen)
        given = [background] if isinstance(background, str | Path) else background
        folders = [storage.as_path(folder) for folder in given]
        if features and audio or not (features or audio or folders):
            raise SettingError("give either features=FOLDER, or audio=FOLDER with its labels")
        if not features and split != "test":
            raise SettingError(f"split={split} has no effect without features; leave it out")
        if split != "test" and seen != "refuse" and not folders:
            raise SettingError(f"seen={seen} has no effect with split={split}; leave it out")
        changed = [
            (k, v) for k, v in vars(label_options).items() if v != getattr(LabelOptions(), k)
        ]
        if not audio and (unused := [("labels", labels)] * bool(labels) + changed):
            raise SettingError(
                f"{unused[0][0]}={as_text(unused[0][1])} has no effect without audio=FOLDER, "
                "as features hold their own labels; leave it out"
            )
        if channel is not None and not (audio or folders):
            raise SettingError(f"channel={channel} has no effect on features; leave it out")
        # Only the reader of the labels can tell that these recordings are not unlabelled.
        inside = [
            f
            for f in folders
            if audio and f.resolve().is_relative_to(storage.as_path(audio).resolve())
        ]
        return cls(
            Features.load(features) if features else None,
            split if features else None,
            Corpus.find(
                storage.as_path(audio),
                labels or None,
                label_options,
                background=inside,
                channel=channel,
            )
            if audio
            else None,
            [_background(folder, channel) for folder in folders if folder not in inside],
            label_options,
        )

    def predict(self, detector: Detector) -> tuple[list[Prediction], list[Prediction]]:
        """The predictions on audio that must be new to the model, and those on its own splits."""
        tests: list[Prediction] = []
        own: list[Prediction] = []
        if self.features and self.split:
            (tests if self.split == "test" else own).extend(
                predict_features(detector, self.features, self.split)
            )
        for corpus in filter(None, [self.corpus, *self.backgrounds]):
            tests += predict_audio(detector, corpus)
            # Scores over fewer files than the user named would pass for the real ones.
            workers.raise_failures(corpus.failures, len(corpus.paths))
        return tests, own

    def class_names(self, classes: Sequence[str]) -> dict[str, str]:
        """What the labels' map does to a model's classes: old name -> new, or "" if dropped."""
        if not self.features:
            return new_names(classes, self.label_options)
        renamed = self.features.renamed.items()
        return {old: new for old, new in renamed if old not in self.features.classes}


def _background(folder: Path, channel: str | int | None) -> Corpus:
    """A folder of recordings that hold none of the classes."""
    corpus = Corpus.unlabelled(folder, channel)
    absent = {name: Annotation.absent(info.seconds) for name, info in corpus.infos.items()}
    return dataclasses.replace(corpus, labels=Labels(absent), background=frozenset(absent))
