"""Usage: sed-tf labels FILE_OR_DIR [flags]

Print what is read from label files, as a DCASE event table.
"""

import logging
import sys
from pathlib import Path

from sed_tf.cli import options
from sed_tf.errors import SedError
from sed_tf.labels import LabelOptions, read_labels
from sed_tf.labels.formats.writers import write_table

log = logging.getLogger(__name__)
FLAGS = options.Flags()
FLAGS.define(LabelOptions)


def main(arguments: list[str]) -> None:
    if len(arguments) != 1:
        raise SedError("give one label file or folder: sed-tf labels FILE_OR_DIR")
    labels = read_labels(Path(arguments[0]), FLAGS.read(LabelOptions()))
    events = [event for found in labels.events.values() for event in found]
    scored = any(event.confidence is not None for event in events)
    write_table(sys.stdout, labels.events.items(), "tsv", confidence=scored)
    counts = len(labels.events), len(events), len(labels.classes)
    log.info("Recordings: %d. Events: %d. Classes: %d.", *counts)
