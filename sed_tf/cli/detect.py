"""Usage: sed-tf detect --model=MODEL [--out=events.tsv] AUDIO_OR_DIR...

Writes the events in recordings of any length and rate. Run it again to carry on after a stop.
"""

from sed_tf.cli import options
from sed_tf.clock.starts import ClockOptions
from sed_tf.inference.archive import DetectOptions, detect_files
from sed_tf.models.decoding import Overrides

FLAGS = options.Flags()
_MODEL = FLAGS.model()
_OUT = FLAGS.string(
    "out", None, "A .tsv, .csv, .jsonl or .selections.txt file, if not standard output."
)
FLAGS.define(DetectOptions, Overrides, ClockOptions)
FLAGS.define_runner()


def main(arguments: list[str]) -> None:
    settings, overrides = FLAGS.read(DetectOptions()), FLAGS.read(Overrides())
    inputs, beam_args = FLAGS.split_beam(arguments)
    model, clock = FLAGS.required(_MODEL), FLAGS.read(ClockOptions())
    detect_files(model, inputs, _OUT.value, settings, overrides, beam_args, clock)
