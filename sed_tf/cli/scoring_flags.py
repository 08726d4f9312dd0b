"""The flags that say what `evaluate` and `compare` score on."""

from typing import Any

from sed_tf.audio import ChannelOptions
from sed_tf.cli.options import Flags
from sed_tf.errors import SettingError
from sed_tf.evaluation.seen import SEEN
from sed_tf.labels import LabelOptions
from sed_tf.metrics import ScoreOptions


def define(flags: Flags) -> None:
    flags.string("features", None, "The folder that sed-tf features wrote.")
    flags.string("split", "test", "The split of the features: train, val or test.")
    flags.string("audio", None, "A folder of recordings, in place of features.")
    flags.repeated("labels", "A label file or folder, if not beside the audio. May repeat.")
    flags.enum("seen", "refuse", SEEN, "What to do with test audio that a model learned from.")
    flags.boolean("json", False, "Print one JSON object.")
    flags.define(ChannelOptions, ScoreOptions, LabelOptions)


def read(flags: Flags) -> dict[str, Any]:
    """The flags as arguments of the two calls."""
    if flags.given("split") and not flags.value("features"):
        raise SettingError("--split has no effect without --features; leave it out")
    return {
        **{name: flags.value(name) for name in ("features", "split", "audio", "seen")},
        "labels": flags.value("labels"),
        "channel": flags.read(ChannelOptions()).channel,
        "options": flags.read(ScoreOptions()),
        "label_options": flags.read(LabelOptions()),
    }
