"""The settings of the mixer, apart from it so that its help needs no audio libraries."""

import dataclasses

from sed_tf.errors import SettingError
from sed_tf.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class MixSettings(Settings):
    """Levels are RMS in dB of full scale."""

    minutes: float = setting(60.0, "Total length of the mixtures.", low=0.01, high=100_000)
    recording_seconds: float = setting(60.0, "Length of each mixture.", low=1, high=3600)
    polyphony: float = setting(1.5, "Mean number of classes active at a time.", low=0.01)
    max_polyphony: int | None = setting(None, "Most classes active at a time.", low=1)
    min_level_db: float = setting(-36.0, "Lowest level of a clip's active part.", low=-90, high=0)
    max_level_db: float = setting(-24.0, "Highest level of a clip's active part.", low=-90, high=0)
    backgrounds: str = setting("", "Folder of background recordings, a subfolder per context.")
    background_db: float | None = setting(
        None, "Level of the backgrounds. Default: -42.", low=-90, high=0
    )
    noise_db: float | None = setting(None, "Add noise at this level, such as -45.", low=-90, high=0)
    activity_threshold: float = setting(
        0.15, "A frame is active above this share of its clip's mean energy.", low=0, high=1
    )
    min_gap_seconds: float = setting(0.0, "Shorter pauses in a clip count as active.", low=0)
    val_share: float = setting(0.2, "Share of clips and mixtures for validation.", low=0, high=1)
    test_share: float = setting(0.2, "Share of clips and mixtures for testing.", low=0, high=1)
    train_groups: int = setting(
        1,
        "Groups of training mixtures that share no clip. With 3, crossval can make five folds.",
        low=1,
        high=100,
    )
    sample_rate: int | None = setting(
        None,
        "Sample rate of the mixtures; the clips' commonest if not given.",
        low=1000,
        high=768000,
    )
    seed: int = setting(0, "The same seed and clips give the same corpus.", low=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_level_db > self.max_level_db:
            raise SettingError(
                "--min_level_db is above --max_level_db; lower it, or raise the other"
            )
        if self.val_share + self.test_share >= 1:
            raise SettingError("--val_share and --test_share leave nothing to train on; lower them")

        if self.background_db is not None and not self.backgrounds:
            raise SettingError(
                f"background_db={self.background_db:g} has no effect without backgrounds; "
                "give those, or drop it"
            )

    @property
    def shares(self) -> dict[str, float]:
        """The share of each split that has one."""
        train = 1 - self.val_share - self.test_share
        shares = {"train": train, "val": self.val_share, "test": self.test_share}
        return {split: share for split, share in shares.items() if share}

    @property
    def train_group_shares(self) -> dict[str, float]:
        """The share of each group of training mixtures."""
        count = self.train_groups
        names = [f"train{number}" for number in range(1, count + 1)] if count > 1 else ["train"]
        return dict.fromkeys(names, self.shares["train"] / count)
