"""Usage: sed-tf report --model=MODEL --features=FEATURES [--split=test] [--audio=DIR] --out=DIR
       sed-tf report --model=MODEL --audio=DIR [--labels=FILE_OR_DIR] --out=DIR

Writes DIR/index.html, a page that opens offline: scores, curves, and excerpts to see and hear.
"""

from sed_tf.audio import ChannelOptions
from sed_tf.cli import options
from sed_tf.evaluation.seen import SEEN
from sed_tf.labels import LabelOptions
from sed_tf.metrics import ScoreOptions
from sed_tf.models.decoding import Overrides
from sed_tf.report import ReportOptions, write_report

FLAGS = options.Flags()
_MODEL = FLAGS.model()
_OUT = FLAGS.string("out", None, "The folder to write: new, empty, or an earlier report.")
_FEATURES = FLAGS.features()
_SPLIT = FLAGS.string("split", "test", "The split of the features: train, val or test.")
_AUDIO = FLAGS.string(
    "audio", None, "A folder of recordings. With --features: where their recordings are now."
)
_LABELS = FLAGS.repeated("labels", "A label file or folder, if not beside the audio. May repeat.")
_IGNORE = FLAGS.boolean("ignore_labels", False, "Do not look for labels beside the audio.")
_SEEN = FLAGS.enum("seen", "refuse", SEEN, "What to do with audio the model learned from.")
FLAGS.define(ReportOptions, Overrides, ScoreOptions, LabelOptions, ChannelOptions)


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    page = write_report(
        FLAGS.required(_MODEL),
        FLAGS.required(_OUT),
        _FEATURES.value,
        _SPLIT.value,
        audio=_AUDIO.value,
        labels=_LABELS.value or None,
        ignore_labels=_IGNORE.value,
        channel=FLAGS.read(ChannelOptions()).channel,
        seen=_SEEN.value,
        options=FLAGS.read(ReportOptions()),
        overrides=FLAGS.read(Overrides()),
        score_options=FLAGS.read(ScoreOptions()),
        label_options=FLAGS.read(LabelOptions()),
    )
    print(page)
