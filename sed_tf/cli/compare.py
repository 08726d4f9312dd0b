"""Usage: sed-tf compare --features=FEATURES MODEL_A MODEL_B [--split=test] [--json]
       sed-tf compare --audio=DIR [--labels=FILE_OR_DIR] MODEL_A MODEL_B [--json]

Scores two models on the same recordings, with a paired 95% interval on each difference, overall
and by class.
"""

import json

from sed_tf.cli import options, scoring_flags
from sed_tf.errors import SettingError
from sed_tf.evaluation.comparison import compare
from sed_tf.metrics.text import format_comparison

FLAGS = options.Flags()
scoring_flags.define(FLAGS)


def main(arguments: list[str]) -> None:
    if len(arguments) != 2:
        raise SettingError(f"give two model folders to compare, not {len(arguments)}; see --help")
    comparison = compare(arguments[0], arguments[1], **scoring_flags.read(FLAGS))
    print(json.dumps(comparison) if FLAGS.value("json") else format_comparison(comparison))
