"""Usage: sed-tf clips --out=DIR [--audio=DIR] [--pick=best] [--per_class=20] EVENTS...

Cuts the best, or a sample, of each class's detections from their recordings, as WAV files.
"""

from sed_tf.cli import options
from sed_tf.labels import LabelOptions
from sed_tf.surveys import ClipOptions, cut_clips

FLAGS = options.Flags()
_OUT = FLAGS.string("out", None, "A new or empty folder.")
_AUDIO = FLAGS.string(
    "audio",
    None,
    "The folder of recordings, if they have moved or detect --out did not write the events.",
)
FLAGS.define(ClipOptions, LabelOptions)


def main(arguments: list[str]) -> None:
    out, settings = FLAGS.required(_OUT), FLAGS.read(ClipOptions())
    cut_clips(arguments, out, _AUDIO.value, settings, FLAGS.read(LabelOptions()))
