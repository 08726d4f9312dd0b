"""Usage: sed-tf mix --clips=DIR --out=DIR [flags]

Build a labelled corpus of overlapping sounds from isolated clips. It writes audio/, labels.tsv
and splits.tsv. Levels are RMS in dB of full scale.
"""

from data_prep.mixtures.settings import MixSettings
from sed_tf.cli import options

FLAGS = options.Flags()
CLIPS = FLAGS.string("clips", None, "A folder with a subfolder per class, or a clip table.")
OUT = FLAGS.string("out", None, "The folder for the corpus.")
FLAGS.define(MixSettings)


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    clips, out = FLAGS.required(CLIPS), FLAGS.required(OUT)
    settings = FLAGS.read(MixSettings())
    from data_prep.mixtures import mix

    mix(clips, out, settings)
