"""Usage: sed-tf labels FILE_OR_DIR... [--audio=DIR] [--all] [flags]

Print what is read from label files, as a DCASE table of events or, if there are only tags, of tags.
With --all, print every kind of knowledge: events, tags, absences and doubt.
"""

import logging
import sys

from sed_tf import storage
from sed_tf.cli import options
from sed_tf.errors import SettingError
from sed_tf.labels import LabelOptions, Labels, read_labels
from sed_tf.labels.audio_corpus import Corpus
from sed_tf.labels.formats.writers import write_annotations, write_table, write_tags
from sed_tf.parallel import workers

log = logging.getLogger(__name__)
FLAGS = options.Flags()
_AUDIO = FLAGS.string("audio", None, "A folder of recordings, to match and check the labels by.")
_ALL = FLAGS.boolean("all", False, "Also print tags, absences and doubt, with a verdict column.")
FLAGS.define(LabelOptions)


def _read(sources: list[str]) -> Labels:
    label_options = FLAGS.read(LabelOptions())
    if _AUDIO.value:
        corpus = Corpus.find(storage.as_path(_AUDIO.value), sources, label_options)
        workers.raise_failures(corpus.failures, len(corpus.paths))
        return corpus.labels
    if not sources:
        raise SettingError("give a label file or folder: sed-tf labels FILE_OR_DIR")
    return read_labels(sources, label_options)


def _only_tags(labels: Labels) -> bool:
    known, classes = labels.annotations.values(), labels.classes
    tagged = all(a.tagged and not a.events or a.found_nothing(classes) for a in known)
    return tagged and any(a.tags for a in known)


def _summary(labels: Labels) -> str:
    known = labels.annotations.values()
    counts = {
        "Recordings": len(known),
        "Events": sum(len(a.likely_events) for a in known),
        "Classes": len(labels.classes),
    }
    others = {
        "Soft labels": sum(e.confidence is not None for a in known for e in a.events),
        "Tags": sum(len(a.tags) for a in known),
        "Stretches checked for one class": sum(bool(s.label) for a in known for s in a.checked),
        "Stretches in doubt": sum(len(a.doubts) for a in known),
        "Recordings with verdicts and no more": sum(not (a.checked or a.tagged) for a in known),
    }
    others = {what: count for what, count in others.items() if count}
    text = " ".join(f"{what}: {count}." for what, count in (counts | others).items())
    return text + (" See them all with --all." if others and not _ALL.value else "")


def main(arguments: list[str]) -> None:
    labels = _read(arguments)
    if _ALL.value:
        write_annotations(sys.stdout, labels.annotations.items())
    elif _only_tags(labels):
        write_tags(sys.stdout, ((name, a.classes) for name, a in labels.annotations.items()))
    else:
        # A name alone says that a recording has no events, which tags and verdicts do not show.
        classes = labels.classes
        shown = (
            (name, events)
            for name, known in labels.annotations.items()
            if (events := known.likely_events) or known.found_nothing(classes)
        )
        write_table(sys.stdout, shown, "tsv", confidence=False)
    log.info(_summary(labels))
