"""Usage: sed-tf score --reference=FILE --estimate=FILE [--durations=FILE] [--json]

Score any system's event table against reference labels, by frames, segments and events.
The flags for reading labels apply to the reference; --label_map and --label_case apply to both.
"""

import json
from pathlib import Path

from sed_tf.cli import options
from sed_tf.labels import LabelOptions
from sed_tf.metrics import ScoreOptions, format_scores
from sed_tf.metrics.files import HOP_SECONDS, score_files

FLAGS = options.Flags()
REFERENCE = FLAGS.string("reference", None, "The true labels: a file or a folder.")
ESTIMATE = FLAGS.string("estimate", None, "The detections: a file or a folder.")
DURATIONS = FLAGS.string(
    "durations", None, "Table of filename and duration, for the scores that count silence."
)
HOP = FLAGS.number("hop_seconds", HOP_SECONDS, "Frame spacing for the frame scores.")
JSON = FLAGS.boolean("json", False, "Print one JSON object, with scores as fractions.")
FLAGS.define(ScoreOptions, LabelOptions)


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    scores = score_files(
        Path(FLAGS.required(REFERENCE)),
        Path(FLAGS.required(ESTIMATE)),
        Path(DURATIONS.value) if DURATIONS.value else None,
        HOP.value,
        FLAGS.read(ScoreOptions()),
        FLAGS.read(LabelOptions()),
    )
    print(json.dumps(scores) if JSON.value else format_scores(scores))
