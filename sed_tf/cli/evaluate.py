"""Usage: sed-tf evaluate --model=MODEL --features=FEATURES [--split=test] [--json]
       sed-tf evaluate --model=MODEL --audio=DIR [--labels=FILE_OR_DIR] [--json]
       sed-tf evaluate --model=MODEL --background=DIR [--json]

Scores the events that sed-tf detect would write, and the probabilities behind them.
"""

import json

from sed_tf.cli import options, scoring_flags
from sed_tf.evaluation.scoring import evaluate
from sed_tf.metrics import format_scores
from sed_tf.models.decoding import Overrides

FLAGS = options.Flags()
_MODEL = FLAGS.model()
_BACKGROUND = FLAGS.repeated(
    "background", "A folder of audio with none of the classes, for false alarms an hour."
)
scoring_flags.define(FLAGS)
FLAGS.define(Overrides)


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    scores = evaluate(
        FLAGS.required(_MODEL),
        background=_BACKGROUND.value,
        overrides=FLAGS.read(Overrides()),
        **scoring_flags.read(FLAGS),
    )
    print(json.dumps(scores) if FLAGS.value("json") else format_scores(scores))
