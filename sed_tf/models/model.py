"""The model folder: JSON, plain arrays and an ONNX graph. Opening it runs no stored code."""

import dataclasses
import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sed_tf import storage
from sed_tf.audio.frontend import FrontEnd
from sed_tf.datasets.features import FILTERBANK, Features
from sed_tf.encoders.embedding import Embedder
from sed_tf.encoders.encoder import Encoder
from sed_tf.encoders.stored import encoders_of
from sed_tf.errors import DataError
from sed_tf.models import migrations
from sed_tf.models.decoding import Rule
from sed_tf.models.fusion import FUSION, Fusion
from sed_tf.models.heard import HEARD, Heard
from sed_tf.models.recipe import Recipe

if TYPE_CHECKING:
    import keras

FORMAT_VERSION = 2
DESCRIPTION, NETWORK, WEIGHTS = "model.json", "network.json", "weights.npz"
ONNX, HISTORY = "network.onnx", "history.csv"


@dataclasses.dataclass(frozen=True)
class Model:
    """A trained model.

    Attributes:
        classes: The names of the network's outputs, in order.
        band_means, band_deviations: Of the training log-mels, by band.
        rules: How each class's probabilities become events.
        heard: The audio that it was trained or tuned on.
        min_level: The log-mel under which the network detects nothing.
        min_bands: How many of the lowest mel bands it cannot do without.
        class_bands: The same, for each class that it detects well.
        encoders: The pretrained encoders that it runs beside its own network.
        class_hz: The usual lowest and highest frequency of each class whose labels gave bounds.
        summary: Its validation scores, and how and when it was trained.
        checksums: The hash of each file that it needs besides its description.
    """

    folder: Path
    classes: list[str]
    front_end: FrontEnd
    recipe: Recipe
    band_means: list[float]
    band_deviations: list[float]
    rules: list[Rule]
    heard: Heard
    min_level: float
    min_bands: int = 1
    class_bands: dict[str, int] = dataclasses.field(default_factory=dict)
    encoders: list[Encoder] = dataclasses.field(default_factory=list)
    class_hz: dict[str, list[float]] = dataclasses.field(default_factory=dict)
    summary: dict[str, Any] = dataclasses.field(default_factory=dict)
    checksums: dict[str, str] = dataclasses.field(default_factory=dict)

    @classmethod
    def load(cls, folder: "str | Path | Model") -> "Model":
        """Open a model folder of any format. A model that is already open is returned as it is."""
        if isinstance(folder, Model):
            return folder
        folder = storage.as_path(folder)
        with storage.stored(folder / DESCRIPTION, "model", FORMAT_VERSION, "train") as stored:
            fields = migrations.upgrade(stored)
            fields["front_end"] = FrontEnd(**fields["front_end"])
            fields["recipe"] = Recipe.from_stored(fields["recipe"])
            fields["encoders"] = [Encoder(**entry) for entry in fields.get("encoders", ())]
            fields["rules"] = [Rule(**fields["rules"][name]) for name in fields["classes"]]
            file = folder / HEARD if HEARD in fields["checksums"] else None
            fields["heard"] = Heard.load(fields["heard"], file)
            model = cls(folder, **fields)
            # Detection does not need the fingerprints, and their archive checks itself.
            for name in {WEIGHTS, ONNX, FILTERBANK, *model.checksums} - {HEARD}:
                if Path(name).name != name:
                    raise ValueError(f"{name} is not in the model's folder")
                if storage.file_digest(folder / name) != model.checksums[name]:
                    raise ValueError(f"{name} has changed")
            return model

    def with_files(self, *names: str) -> "Model":
        """The model with these files, which have been written into its folder, as parts of it."""
        checksums = {name: storage.file_digest(self.folder / name) for name in names}
        return dataclasses.replace(self, checksums=self.checksums | checksums)

    def save(self) -> "Model":
        """Write the description and what was heard into the folder, and return the saved model."""
        model = dataclasses.replace(self, heard=self.heard.save(self.folder))
        model = model if model.heard is self.heard else model.with_files(HEARD)
        stored = dataclasses.asdict(dataclasses.replace(model, folder=Path(), heard=Heard()))
        del stored["folder"]
        stored["heard"] = model.heard.to_stored()
        stored["rules"] = dict(zip(self.classes, stored["rules"], strict=True))
        storage.write_json(self.folder / DESCRIPTION, {"format_version": FORMAT_VERSION, **stored})
        return model

    def filterbank(self) -> NDArray[np.float32]:
        """The mel filters [bins, bands]."""
        return np.asarray(np.load(io.BytesIO((self.folder / FILTERBANK).read_bytes())))

    def graph(self) -> bytes:
        """The network as a serialised ONNX model."""
        return (self.folder / ONNX).read_bytes()

    def weights(self) -> list[NDArray[Any]]:
        """The arrays of `keras.Model.get_weights`, one member of an ensemble after another."""
        with np.load(io.BytesIO((self.folder / WEIGHTS).read_bytes())) as stored:
            return [stored[f"arr_{index}"] for index in range(len(stored.files))]

    def network(self, cudnn: bool = False) -> "keras.Model":
        """The Keras network, from log-mels [batch, frames, bands] to probabilities.

        The output is [batch, frames, classes]. Without `cudnn`, a graph traced from it runs
        anywhere, even if it was traced beside a GPU.
        """
        from sed_tf.networks import backend

        backend.start()
        from sed_tf.networks import stored

        return stored.load_network(self, cudnn)

    def embedders(self, threads: int = 1) -> list[Embedder]:
        """Its encoders, ready to run."""
        return [Embedder.load(self.folder, encoder, threads) for encoder in self.encoders]

    def fusion(self) -> Fusion | None:
        """What joins its encoders with its network, if it has any."""
        return Fusion.from_bytes((self.folder / FUSION).read_bytes()) if self.encoders else None

    def check_features(self, features: Features) -> None:
        """Raise `DataError` unless the features have the model's own front end and encoders."""
        if features.front_end != self.front_end:
            raise DataError(
                f"{features.folder}: these features ({features.front_end.describe()}) do not fit "
                f"the model ({self.front_end.describe()}); extract with --like={self.folder}"
            )
        for encoder in self.encoders:
            if encoder not in encoders_of(features):
                raise DataError(
                    f"{features.folder}: these features lack the model's encoder, "
                    f"{encoder.describe()}; extract with --like={self.folder}"
                )

    def rate_problem(self, sample_rate: int) -> str:
        """A message if audio at this rate lacks bands that the model needs, and otherwise ""."""
        if self.front_end.bands_within(sample_rate) >= self.min_bands:
            return ""
        top = self.front_end.band_edges_hz()[self.min_bands]
        enough = self.front_end.rate_for(self.min_bands)
        return (
            f"audio at {sample_rate} Hz holds nothing above {sample_rate // 2} Hz, but the model "
            f"relies on sound up to {top:.0f} Hz; record at {enough} Hz or more"
        )
