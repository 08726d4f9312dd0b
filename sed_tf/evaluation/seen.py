"""Keeping audio that a model was trained or tuned on out of its test scores."""

import logging
from collections.abc import Sequence

from sed_tf.errors import DataError, SettingError
from sed_tf.evaluation.predictions import Prediction

log = logging.getLogger(__name__)
SEEN = ("refuse", "skip", "include")


def check_seen(seen: str) -> None:
    """Refuse a choice that is not one of `SEEN`."""
    if seen not in SEEN:
        raise SettingError(f"seen={seen} is unknown; choose from {', '.join(SEEN)}")


def filter_seen(predictions: Sequence[Prediction], seen: str) -> list[Prediction]:
    """The predictions to score, given what to do with audio that the model has heard.

    Raises:
        DataError: `seen` is "refuse" and some was heard, or "skip" and all was.
    """
    names = sorted({item.scored.name for item in predictions if item.seen})
    what = f"the model was trained or tuned on {len(names)} of these recordings, such as "
    if names and (seen == "refuse" or seen == "skip" and all(item.seen for item in predictions)):
        raise DataError(
            f"{what}{names[0]}, so they are not test data; "
            "use other audio, seen=skip to leave them out, or seen=include"
        )
    if names:
        fate = "they are left out" if seen == "skip" else "these are not test scores"
        log.warning("warning: %s%s; %s", what, names[0], fate)
    return [item for item in predictions if seen == "include" or not item.seen]
