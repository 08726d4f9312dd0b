"""Usage: sed-tf report --model=MODEL --features=FEATURES [--split=test] [--audio=DIR] --out=DIR
       sed-tf report --model=MODEL --audio=DIR [--labels=FILE_OR_DIR] --out=DIR

Writes DIR/index.html, a page that opens offline: scores, curves, and excerpts to see and hear.
"""

from absl import flags

from sed_tf.cli import options
from sed_tf.evaluation.seen import SEEN
from sed_tf.labels import LabelOptions
from sed_tf.metrics import ScoreOptions
from sed_tf.models.decoding import Overrides
from sed_tf.report import ReportOptions, write_report

_MODEL = flags.DEFINE_string("model", None, "The folder that sed-tf train wrote.")
_OUT = flags.DEFINE_string("out", None, "The folder to write: new, empty, or an earlier report.")
_FEATURES = flags.DEFINE_string("features", None, "The folder that sed-tf features wrote.")
_SPLIT = flags.DEFINE_string("split", "test", "The split of the features: train, val or test.")
_AUDIO = flags.DEFINE_string(
    "audio", None, "A folder of recordings. With --features: where their recordings are now."
)
_LABELS = flags.DEFINE_string("labels", None, "A label file or folder, if not beside the audio.")
_IGNORE = flags.DEFINE_boolean("ignore_labels", False, "Do not look for labels beside the audio.")
_SEEN = flags.DEFINE_enum("seen", "refuse", SEEN, "What to do with audio the model learned from.")
options.define(ReportOptions, Overrides, ScoreOptions, LabelOptions)


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    page = write_report(
        options.required(_MODEL),
        options.required(_OUT),
        _FEATURES.value,
        _SPLIT.value,
        audio=_AUDIO.value,
        labels=_LABELS.value,
        ignore_labels=_IGNORE.value,
        seen=_SEEN.value,
        options=options.read(ReportOptions()),
        overrides=options.read(Overrides()),
        score_options=options.read(ScoreOptions()),
        label_options=options.read(LabelOptions()),
    )
    print(page)
