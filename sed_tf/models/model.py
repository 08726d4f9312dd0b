"""The model folder: JSON, plain arrays and an ONNX graph. Opening it runs no stored code."""

import dataclasses
import io
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sed_tf import storage
from sed_tf.audio.frontend import FrontEnd
from sed_tf.datasets.features import FILTERBANK, Features
from sed_tf.datasets.recordings import Segment
from sed_tf.errors import SedError
from sed_tf.models.decoding import Rule
from sed_tf.models.recipe import Recipe
from sed_tf.spans import Span
from sed_tf.storage import folders

if TYPE_CHECKING:
    import keras

    from sed_tf.networks.builders import Shape

FORMAT_VERSION = 1
DESCRIPTION, WEIGHTS, ONNX, HISTORY = "model.json", "weights.npz", "network.onnx", "history.csv"
CHECKPOINT = "checkpoint.npz"
CHECKED_FILES = (WEIGHTS, ONNX, FILTERBANK)


@dataclasses.dataclass(frozen=True)
class Model:
    """A trained model.

    `seen` gives, by content hash, the stretches of audio that it was trained or tuned on.
    `min_level` is the log-mel under which it detects nothing.
    `min_bands` is how many of the lowest mel bands it cannot do without, and `class_bands` the same
    for each class that it detects well.
    """

    folder: Path
    classes: list[str]
    front_end: FrontEnd
    recipe: Recipe
    band_means: list[float]
    band_deviations: list[float]
    rules: list[Rule]
    seen: dict[str, list[Span]]
    min_level: float
    min_bands: int = 1
    class_bands: dict[str, int] = dataclasses.field(default_factory=dict)
    summary: dict[str, Any] = dataclasses.field(default_factory=dict)
    checksums: dict[str, str] = dataclasses.field(default_factory=dict)

    @classmethod
    def load(cls, folder: str | Path) -> "Model":
        folder = storage.as_path(folder)
        with folders.stored(folder / DESCRIPTION, "model", FORMAT_VERSION, "train") as stored:
            del stored["format_version"]
            stored["front_end"] = FrontEnd(**stored["front_end"])
            stored["recipe"] = Recipe.from_stored(stored["recipe"])
            stored["rules"] = [Rule(**stored["rules"][name]) for name in stored["classes"]]
            model = cls(folder, **stored)
            for name in CHECKED_FILES:
                if folders.file_digest(model.folder / name) != model.checksums[name]:
                    raise ValueError(f"{name} has changed")
            return model

    def save(self) -> "Model":
        """Describe the files that are in the folder."""
        checksums = {name: folders.file_digest(self.folder / name) for name in CHECKED_FILES}
        model = dataclasses.replace(self, checksums=checksums)
        stored = dataclasses.asdict(model)
        del stored["folder"]
        stored["rules"] = dict(zip(self.classes, stored["rules"], strict=True))
        folders.write_json(self.folder / DESCRIPTION, {"format_version": FORMAT_VERSION, **stored})
        return model

    @property
    def shape(self) -> "Shape":
        from sed_tf.networks.builders import Shape

        silence = self.front_end.silence
        return Shape(len(self.classes), self.band_means, self.band_deviations, silence)

    def filterbank(self) -> np.ndarray:
        return np.load(io.BytesIO((self.folder / FILTERBANK).read_bytes()))

    def graph(self) -> bytes:
        return (self.folder / ONNX).read_bytes()

    def weights(self) -> list[np.ndarray]:
        """The arrays of `keras.Model.get_weights`, one member after another."""
        with np.load(io.BytesIO((self.folder / WEIGHTS).read_bytes())) as stored:
            return [stored[f"arr_{index}"] for index in range(len(stored.files))]

    def members(self, cudnn: bool = False) -> list["keras.Model"]:
        from sed_tf.networks import (
            backend,  # noqa: F401
            builders,
        )

        design, arrays = self.recipe.network, iter(self.weights())
        members = [builders.build(design, self.shape, cudnn) for _ in range(design.members)]
        for member in members:
            member.set_weights([next(arrays) for _ in member.weights])
        return members

    def network(self, cudnn: bool = False) -> "keras.Model":
        """The trained Keras network, from log-mels to probabilities."""
        members = self.members(cudnn)
        from sed_tf.networks.builders import combine

        return combine(members, self.min_level)

    def check_features(self, features: Features) -> None:
        if features.front_end != self.front_end:
            raise SedError(
                f"{features.folder}: these features ({features.front_end.describe()}) do not fit "
                f"the model ({self.front_end.describe()}); extract with --like={self.folder}"
            )

    def lack(self, sample_rate: int) -> str:
        """Why audio at this rate will not do, if it will not."""
        if self.front_end.bands_within(sample_rate) >= self.min_bands:
            return ""
        top = self.front_end.band_edges_hz()[self.min_bands]
        enough = min(top / 0.45 + 1, self.front_end.sample_rate)
        return (
            f"audio at {sample_rate} Hz holds nothing above {sample_rate // 2} Hz, but the model "
            f"relies on sound up to {top:.0f} Hz; record at {enough:.0f} Hz or more"
        )

    def has_seen(self, content_hash: str, span: Span) -> bool:
        seen = self.seen.get(content_hash, ())
        return any(start < span[1] - 1e-6 and span[0] < end - 1e-6 for start, end in seen)

    def having_seen(self, segments: Iterable[Segment]) -> "Model":
        seen = {key: {(start, end) for start, end in spans} for key, spans in self.seen.items()}
        for segment in segments:
            span = segment.seconds(self.front_end.hop_seconds)
            seen.setdefault(segment.recording.content_hash, set()).add(span)
        return dataclasses.replace(self, seen={key: sorted(spans) for key, spans in seen.items()})
