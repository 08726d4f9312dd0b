"""Usage: sed-tf summarize [--by=site,day] [--out=FILE] [--audio=DIR] EVENTS...

Prints each class's events, active time and recorded time by site, day, hour or recording.
With --out=activity.html, writes a page of activity by hour and date.
"""

import sys

from sed_tf.cli import options
from sed_tf.clock.starts import ClockOptions
from sed_tf.labels import LabelOptions
from sed_tf.surveys import SummaryOptions, summarize

FLAGS = options.Flags()
_BY = FLAGS.repeated("by", "Any of site, day, hour and recording. By default, site.", commas=True)
_OUT = FLAGS.string("out", None, "A .csv, .tsv or .html file, if not standard output.")
_AUDIO = FLAGS.string(
    "audio", None, "The folder that was searched, if detect --out did not write the events."
)
FLAGS.define(SummaryOptions, ClockOptions, LabelOptions)


def main(arguments: list[str]) -> None:
    summary = summarize(
        arguments,
        _BY.value if FLAGS.given("by") else None,
        _OUT.value,
        _AUDIO.value,
        FLAGS.read(SummaryOptions()),
        FLAGS.read(ClockOptions()),
        FLAGS.read(LabelOptions()),
    )
    if _OUT.value is None:
        summary.write(sys.stdout)
