"""Every setting of a training run. The defaults are the default recipe."""

import dataclasses
from typing import Any

from sed_tf.errors import SettingError
from sed_tf.models.windows import Windows
from sed_tf.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class Network(Settings):
    architecture: str = setting(
        "blstm", "The layers that see time.", choices=("blstm", "lstm", "fnn")
    )
    layers: int = setting(1, "Recurrent or maxout layers.", low=1, high=16)
    units: int = setting(96, "Units a layer: per direction, or after maxout.", low=1, high=4096)
    peepholes: bool = setting(False, "Use the thesis's LSTM cell, which is slower.")
    conv_channels: tuple[int, ...] = setting(
        (16, 32, 48, 64), "Channels of each convolution in front; empty for none.", low=1, high=1024
    )
    time_pooling: int = setting(
        4, "Frames per recurrent step, after convolutions: 1, 2, 4 or 8.", low=1, high=8
    )
    early_strides: bool = setting(False, "Shrink the maps sooner: faster, and less accurate.")
    level_free: bool = setting(True, "See each window relative to its own level and background.")
    dropout: float = setting(0.1, "Share of activations dropped in training.", low=0, high=0.9)
    members: int = setting(
        1, "Networks from different starts, whose outputs are averaged.", low=1, high=32
    )
    input_noise: float = setting(0.0, "Deviation of noise on the normalised input.", low=0)
    uniform_init: float = setting(0.0, "Start weights within ± this; 0 for Keras's own.", low=0)


@dataclasses.dataclass(frozen=True)
class Sampling(Settings):
    """How batches are cut and augmented. A help text's first word may name its only scheme."""

    scheme: str = setting(
        "crops", "Random crops, or the thesis's fixed sequences.", choices=("crops", "sequences")
    )
    batch_size: int = setting(16, "Sequences in a batch.", low=1, high=65536)
    round_labels: bool = setting(False, "Round interpolated labels to 0 or 1.")
    sequence_frames: tuple[int, ...] = setting((10, 25, 100), "sequences: their lengths.", low=1)
    augmented_frames: tuple[int, ...] = setting((25, 100), "sequences: augmented lengths.", low=1)
    block_mixing: tuple[str, ...] = setting((), "sequences: mix p of b blocks, as 2of20,3of7.")
    stretch_factors: tuple[float, ...] = setting((), "sequences: time stretches.", low=0.1, high=10)
    subframe_shifts: int = setting(
        0, "sequences: copies shifted by part of a frame.", low=0, high=64
    )
    mix_share: float = setting(
        0.7, "crops: further crops mixed into each, on average.", low=0, high=4
    )
    max_stretch: float = setting(0.2, "crops: largest change of speed, as a share.", low=0, high=1)
    max_pitch_bands: float = setting(3.0, "crops: largest pitch shift, in mel bands.", low=0)
    max_gain_db: float = setting(6.0, "crops: largest change of level.", low=0)
    max_tilt_db: float = setting(6.0, "crops: size of random, smooth equalisation.", low=0)
    max_contrast: float = setting(0.5, "crops: largest change of contrast, as a share.", low=0)
    lowpass_share: float = setting(0.1, "crops: share that lose their top bands.", low=0, high=1)
    distractor_share: float = setting(
        0.05, "crops: share that are generated sounds and faults, of no class.", low=0, high=0.9
    )
    balance: float = setting(
        0.5, "crops: largest share placed on events of rare classes.", low=0, high=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.mixes()
        if not self.sequence_frames or not self.augmented_frames:
            raise SettingError("sequence_frames= and augmented_frames= each need a length")

    @property
    def interpolates(self) -> bool:
        """Whether frames are read between the stored ones."""
        return self.scheme == "crops" or bool(self.stretch_factors or self.subframe_shifts)

    @property
    def sequence_lengths(self) -> list[int]:
        """Every length that the sequences scheme cuts, in ascending order."""
        augmented = self.interpolates or self.block_mixing
        return sorted({*self.sequence_frames, *(self.augmented_frames if augmented else ())})

    def mixes(self) -> list[tuple[int, int]]:
        """Each block mix as (p, b)."""
        mixes = []
        for text in self.block_mixing:
            p, _, b = text.partition("of")
            if not (
                p.isdecimal() and b.isdecimal() and 2 <= int(p) <= min(int(b), 4) and int(b) <= 40
            ):
                raise SettingError(
                    f"block_mixing={text}: write 2 to 4 of up to 40 blocks, as 2of20"
                )
            mixes.append((int(p), int(b)))
        return mixes


@dataclasses.dataclass(frozen=True)
class Training(Settings):
    loss: str = setting("rmse", "Training cost.", choices=("rmse", "cross_entropy"))
    optimizer: str = setting("rmsprop", "Optimiser.", choices=("rmsprop", "adamw"))
    learning_rate: float = setting(0.003, "First or peak learning rate.", low=0)
    rho: float = setting(0.99, "RMSprop's decay term.", low=0, high=1)
    momentum: float = setting(0.0, "RMSprop's momentum.", low=0, high=1)
    weight_decay: float = setting(0.02, "Decoupled weight decay.", low=0)
    schedule: str = setting(
        "one_cycle",
        "Rise and fall over a set length, or the thesis's drop and halt.",
        choices=("one_cycle", "plateau"),
    )
    effort: float = setting(1.0, "one_cycle: scales the length chosen for the corpus.", low=0.001)
    end_early: bool = setting(True, "one_cycle: end sooner once validation F1 is high and flat.")
    self_training: bool = setting(
        True, "one_cycle: learn from unlabelled audio, and from estimates of what is unknown."
    )
    spend_validation: bool | None = setting(
        None, "one_cycle: end by training on the val split too. By default, if labels are few."
    )
    dropped_rate: float = setting(0.001, "plateau: the rate once the training cost rises.", low=0)
    patience: int = setting(20, "plateau: epochs to wait for a lower validation cost.", low=1)
    max_frames: int | None = setting(None, "Train on this many frames at most.", low=1)
    max_minutes: float | None = setting(None, "Finish within about this time.", low=0.001)
    tune: bool = setting(True, "Tune thresholds and smoothing on the validation split.")
    median_frames: int = setting(1, "Without tuning: width of a median filter.", low=1, high=1000)
    precision: str = setting(
        "auto",
        "Number format; auto is float32 on a CPU and mixed on a GPU.",
        choices=("auto", "float32", "mixed_float16", "mixed_bfloat16"),
    )
    seed: int = setting(0, "Seeds weights, batches and noise.", low=0, high=2**31 - 1)


@dataclasses.dataclass(frozen=True)
class Recipe:
    """Complete settings.

    Attributes:
        name: The preset that they started from.
        front_end: The preset of the features that they need.
        custom: The name of each part that the user supplied, such as "network" or "loss".
    """

    name: str = "default"
    front_end: str = "default"
    network: Network = Network()
    windows: Windows = Windows()
    sampling: Sampling = Sampling()
    training: Training = Training()
    custom: dict[str, str] = dataclasses.field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if self.network.conv_channels and "network" not in self.custom:
            self._check_pooling()

    def _check_pooling(self) -> None:
        pooling = self.network.time_pooling
        if pooling not in (1, 2, 4, 8)[: len(self.network.conv_channels) + 1]:
            raise SettingError(
                f"time_pooling={pooling} is not possible; give 1, 2, 4 or 8, "
                "with at least one convolution for each doubling"
            )
        lengths = [self.windows.window_frames]
        if self.sampling.scheme == "sequences":
            lengths += self.sampling.sequence_lengths
        if uneven := [length for length in lengths if length % pooling]:
            raise SettingError(
                f"time_pooling={pooling} must divide the length of each window and sequence, "
                f"and does not divide {uneven[0]}; change one of them"
            )

    def replace(self, **changes: Any) -> "Recipe":
        """A copy with settings changed by their flag names, whichever group holds them."""
        groups = {}
        for name, kind in GROUPS.items():
            own = {
                f.name: changes.pop(f.name) for f in dataclasses.fields(kind) if f.name in changes
            }
            groups[name] = getattr(self, name).replace(**own)
        if changes:
            raise SettingError(
                f"no setting is named {min(changes)}; sed-tf train --help lists them"
            )
        return dataclasses.replace(self, **groups)

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Recipe":
        groups: dict[str, Any] = {name: kind(**stored[name]) for name, kind in GROUPS.items()}
        return cls(**stored | groups)


GROUPS: dict[str, type[Settings]] = {
    "network": Network,
    "windows": Windows,
    "sampling": Sampling,
    "training": Training,
}
