"""Usage: sed-tf crossval --features=FEATURES --out=DIR [--preset=NAME] [--fold=N] [flags]

Trains several networks in each fold, scores the one that is best on validation data, and gives
means over the folds. It keeps the out-of-fold detections, takes the flags of sed-tf train, and
resumes where it stopped.
"""

import json

from data_prep import refit_front_end
from sed_tf.cli import options, recipe_flags
from sed_tf.training.crossval import Protocol, cross_validate, format_summary

FLAGS = options.Flags()
_FEATURES = FLAGS.features()
_OUT = FLAGS.string("out", None, "The folder for the folds' models and scores.")
_JSON = FLAGS.boolean("json", False, "Print one JSON object.")
FLAGS.define(Protocol)
recipe_flags.define(FLAGS)


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    features, out = FLAGS.required(_FEATURES), FLAGS.required(_OUT)
    summary = cross_validate(
        features,
        out,
        protocol=FLAGS.read(Protocol()),
        refit=refit_front_end,
        **recipe_flags.read(FLAGS),
    )
    print(json.dumps(summary) if _JSON.value else format_summary(summary))
