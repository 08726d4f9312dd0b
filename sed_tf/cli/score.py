"""Usage: sed-tf score --reference=FILE --estimate=FILE [--durations=FILE] [--json]

Score any system's event table against reference labels, by frames, segments and events.
The flags for reading labels apply to the reference; --label_map and --label_case apply to both.
"""

import json
from pathlib import Path

from absl import flags

from sed_tf.cli import options
from sed_tf.labels import LabelOptions
from sed_tf.metrics import ScoreOptions, format_scores
from sed_tf.metrics.files import HOP_SECONDS, score_files

REFERENCE = flags.DEFINE_string("reference", None, "The true labels: a file or a folder.")
ESTIMATE = flags.DEFINE_string("estimate", None, "The detections: a file or a folder.")
DURATIONS = flags.DEFINE_string(
    "durations", None, "Table of filename and duration, for the scores that count silence."
)
HOP = flags.DEFINE_float("hop_seconds", HOP_SECONDS, "Frame spacing for the frame scores.")
JSON = flags.DEFINE_boolean("json", False, "Print one JSON object, with scores as fractions.")
options.define(ScoreOptions, LabelOptions)


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    scores = score_files(
        Path(options.required(REFERENCE)),
        Path(options.required(ESTIMATE)),
        Path(DURATIONS.value) if DURATIONS.value else None,
        HOP.value,
        options.read(ScoreOptions()),
        options.read(LabelOptions()),
    )
    print(json.dumps(scores) if JSON.value else format_scores(scores))
