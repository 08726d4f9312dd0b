"""Usage: sed-tf mix --clips=DIR --out=DIR [flags]

Build a labelled corpus of overlapping sounds from isolated clips. It writes audio/, labels.tsv
and splits.tsv. Levels are RMS in dB of full scale.
"""

from pathlib import Path

from absl import flags

from data_prep.mixtures.settings import MixSettings
from sed_tf.cli import options

CLIPS = flags.DEFINE_string("clips", None, "A folder with a subfolder per class, or a clip table.")
OUT = flags.DEFINE_string("out", None, "The folder for the corpus.")
options.define(MixSettings)


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    clips, out = Path(options.required(CLIPS)), Path(options.required(OUT))
    settings = options.read(MixSettings())
    from data_prep.mixtures import mix

    mix(clips, out, settings)
