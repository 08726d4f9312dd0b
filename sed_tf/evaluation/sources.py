"""The labelled audio on which models are scored: a split of features, or a folder."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sed_tf import storage
from sed_tf.datasets.features import Features
from sed_tf.errors import SettingError
from sed_tf.evaluation.predictions import Prediction, predict_audio, predict_features
from sed_tf.evaluation.seen import check_seen
from sed_tf.inference.detector import Detector
from sed_tf.labels import LabelOptions
from sed_tf.labels.annotation import Annotation, Stretch
from sed_tf.labels.audio_corpus import Corpus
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
        labels: Any,
        background: Folders,
        seen: str,
        label_options: LabelOptions,
    ) -> "Sources":
        """Read the labels, after refusing any argument that can have no effect."""
        check_seen(seen)
        folders = [background] if isinstance(background, str | Path) else list(background)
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
        return cls(
            Features.load(features) if features else None,
            split if features else None,
            Corpus.find(
                storage.as_path(audio), storage.as_path(labels) if labels else None, label_options
            )
            if audio
            else None,
            [_background(storage.as_path(folder)) for folder in folders],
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
            tests += predict_audio(detector, corpus, background=corpus is not self.corpus)
            # Scores over fewer files than the user named would pass for the real ones.
            workers.raise_failures(corpus.failures, len(corpus.paths))
        return tests, own

    def class_names(self, classes: Sequence[str]) -> dict[str, str]:
        """What the labels' map does to a model's classes: old name -> new, or "" if dropped."""
        return {}


def _background(folder: Path) -> Corpus:
    """A folder of recordings that hold none of the classes."""
    corpus = Corpus.unlabelled(folder)
    absent = Annotation(checked=[Stretch(0.0, float("inf"))])
    labels = dataclasses.replace(corpus.labels, annotations=dict.fromkeys(corpus.infos, absent))
    return dataclasses.replace(corpus, labels=labels)
