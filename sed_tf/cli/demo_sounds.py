"""Usage: python -m sed_tf.cli.demo_sounds --out=DIR [--clips_per_class=N] [--seed=N]

Writes synthetic sounds, a folder per class, for sed-tf mix.
"""

import sys
from pathlib import Path

from data_prep.demo_sounds import DemoSettings, write_demo_sounds
from sed_tf import cli
from sed_tf.cli import options

FLAGS = options.Flags()
_OUT = FLAGS.string("out", None, "The folder for the clips.")
FLAGS.define(DemoSettings)


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    write_demo_sounds(Path(FLAGS.required(_OUT)), FLAGS.read(DemoSettings()))


if __name__ == "__main__":
    sys.exit(cli.run(sys.modules[__name__], sys.argv[1:]))
