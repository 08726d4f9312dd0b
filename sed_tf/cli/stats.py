"""Usage: sed-tf stats --features=FEATURES [--json]

Gives each split's duration, events, active time, label cardinality and density, and polyphony.
"""

import json

from sed_tf.cli import options
from sed_tf.datasets.stats import corpus_stats, format_stats

FLAGS = options.Flags()
_FEATURES = FLAGS.features()
_JSON = FLAGS.boolean("json", False, "Print one JSON object.")


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    stats = corpus_stats(FLAGS.required(_FEATURES))
    print(json.dumps(stats) if _JSON.value else format_stats(stats))
