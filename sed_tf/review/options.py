"""The settings of a review."""

import dataclasses
import shlex

from sed_tf.errors import SettingError
from sed_tf.settings import Settings, setting

# Review gives these to the commands itself.
_RESERVED = {"audio", "labels", "splits", "out", "features", "init_from", "channel"}


@dataclasses.dataclass(frozen=True)
class ReviewOptions(Settings):
    """What a review starts from, and how it retrains."""

    model: str = setting("", "A model, to find detections with and to retrain.")
    detections: str = setting("", "A table of detections to review, from any detector.")
    labels: tuple[str, ...] = setting(
        (), "Your earlier labels, to retrain on and not ask about again. May repeat.", commas=False
    )
    splits: str = setting("", "Your table of splits. Its val and test audio is never queued.")
    channel: str | None = setting(None, "The channel to use, as for sed-tf detect.")
    encoder: str = setting(
        "", "An encoder, as for sed-tf features, to search by example and to retrain with."
    )
    fine_tune: bool = setting(True, "Retrain briefly from the model in use, not from scratch.")
    features_flags: str = setting("", "More flags for sed-tf features when retraining, in quotes.")
    train_flags: str = setting("", 'Flags for sed-tf train, such as "--max_minutes=5".')

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("features_flags", "train_flags"):
            text = getattr(self, name)
            try:
                words = shlex.split(text)
            except ValueError as error:
                raise SettingError(f"{name}={text}: {error}; close the quotes") from None
            if own := _RESERVED & {word.lstrip("-").partition("=")[0] for word in words}:
                raise SettingError(f"{name}={text}: review sets {min(own)} itself; drop that flag")
