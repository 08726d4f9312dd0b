"""Usage: sed-tf evaluate --model=MODEL --features=FEATURES [--split=test] [--json]
       sed-tf evaluate --model=MODEL --audio=DIR [--labels=FILE_OR_DIR] [--json]

Scores the events that sed-tf detect would write, and the probabilities behind them.
"""

import json

from sed_tf.cli import options
from sed_tf.evaluation.scoring import evaluate
from sed_tf.evaluation.seen import SEEN
from sed_tf.labels import LabelOptions
from sed_tf.metrics import ScoreOptions, format_scores
from sed_tf.models.decoding import Overrides

FLAGS = options.Flags()
_MODEL = FLAGS.string("model", None, "The folder that sed-tf train wrote.")
_FEATURES = FLAGS.string("features", None, "The folder that sed-tf features wrote.")
_SPLIT = FLAGS.string("split", "test", "The split of the features: train, val or test.")
_AUDIO = FLAGS.string("audio", None, "A folder of recordings, in place of features.")
_LABELS = FLAGS.string("labels", None, "A label file or folder, if not beside the audio.")
_SEEN = FLAGS.enum("seen", "refuse", SEEN, "What to do with audio the model learned from.")
_JSON = FLAGS.boolean("json", False, "Print one JSON object.")
FLAGS.define(Overrides, ScoreOptions, LabelOptions)


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    scores = evaluate(
        FLAGS.required(_MODEL),
        _FEATURES.value,
        _SPLIT.value,
        audio=_AUDIO.value,
        labels=_LABELS.value,
        seen=_SEEN.value,
        overrides=FLAGS.read(Overrides()),
        options=FLAGS.read(ScoreOptions()),
        label_options=FLAGS.read(LabelOptions()),
    )
    print(json.dumps(scores) if _JSON.value else format_scores(scores))
