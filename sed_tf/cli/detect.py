"""Usage: sed-tf detect --model=MODEL [--out=events.tsv] AUDIO_OR_DIR...

Writes the events in recordings of any length and rate. Run it again to carry on after a stop.
"""

from sed_tf.cli import options
from sed_tf.inference.archive import DetectOptions, detect_files
from sed_tf.models.decoding import Overrides

FLAGS = options.Flags()
_MODEL = FLAGS.string("model", None, "The folder that sed-tf train wrote.")
_OUT = FLAGS.string("out", None, "A .tsv, .csv or .jsonl file, if not standard output.")
FLAGS.define(DetectOptions, Overrides)
FLAGS.define_runner()


def main(arguments: list[str]) -> None:
    settings, overrides = FLAGS.read(DetectOptions()), FLAGS.read(Overrides())
    inputs, beam_args = FLAGS.split_beam(arguments)
    detect_files(FLAGS.required(_MODEL), inputs, _OUT.value, settings, overrides, beam_args)
