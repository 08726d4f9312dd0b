"""Usage: sed-tf score --reference=FILE --estimate=FILE [--durations=FILE] [--json]
       sed-tf score --reference=FILE --probabilities=DIR [--estimate=FILE] [--json]

Scores any system's detections against reference labels. With its probabilities, as a folder of
sed_scores_eval tables, also gives PSDS. The flags for reading labels apply to the reference;
--label_map, --label_case and --encoding apply to both sides.
"""

import json

from sed_tf.cli import options
from sed_tf.labels import LabelOptions
from sed_tf.metrics import ScoreOptions, format_scores
from sed_tf.metrics.files import score_files

FLAGS = options.Flags()
_REFERENCE = FLAGS.repeated("reference", "The true labels: a file or a folder. May repeat.")
_ESTIMATE = FLAGS.string("estimate", None, "The detections: a file or a folder.")
_PROBABILITIES = FLAGS.string("probabilities", None, "A folder of sed_scores_eval tables.")
_THRESHOLD = FLAGS.number(
    "threshold", None, "Without --estimate, detects where the probabilities reach this, or 0.5."
)
_DURATIONS = FLAGS.string(
    "durations", None, "Table of filename and duration, for the scores that count silence."
)
_HOP = FLAGS.number(
    "hop_seconds", None, "Frame spacing for the frame scores, if not the probabilities' or 0.025."
)
_JSON = FLAGS.boolean("json", False, "Print one JSON object, with scores as fractions.")
FLAGS.define(ScoreOptions, LabelOptions)


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    scores = score_files(
        FLAGS.required(_REFERENCE),
        _ESTIMATE.value if _PROBABILITIES.value else FLAGS.required(_ESTIMATE),
        _DURATIONS.value,
        _HOP.value,
        FLAGS.read(ScoreOptions()),
        FLAGS.read(LabelOptions()),
        probabilities=_PROBABILITIES.value,
        threshold=_THRESHOLD.value,
    )
    print(json.dumps(scores) if _JSON.value else format_scores(scores))
