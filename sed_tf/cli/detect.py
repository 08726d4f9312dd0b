"""Usage: sed-tf detect --model=MODEL [--out=events.tsv] AUDIO_OR_DIR...

Writes the events in recordings of any length and rate. Run it again to carry on after a stop.
"""

from absl import flags

from sed_tf.cli import options
from sed_tf.inference.archive import DetectOptions, detect_files
from sed_tf.models.decoding import Overrides

_MODEL = flags.DEFINE_string("model", None, "The folder that sed-tf train wrote.")
_OUT = flags.DEFINE_string("out", None, "A .tsv, .csv or .jsonl file, if not standard output.")
options.define(DetectOptions, Overrides)
options.define_runner()


def main(arguments: list[str]) -> None:
    settings, overrides = options.read(DetectOptions()), options.read(Overrides())
    inputs, beam_args = options.split_beam(arguments)
    detect_files(options.required(_MODEL), inputs, _OUT.value, settings, overrides, beam_args)
