"""Usage: sed-tf features --audio=DIR [--labels=FILE_OR_DIR] [--splits=FILE] --out=FEATURES

Writes log-mel and label TFRecords. Run it again after any change: only stale work is redone.
The front end follows the training audio, unless the preset or a flag sets a value.
"""

from data_prep import Request, extract_features
from sed_tf.audio import ChannelOptions
from sed_tf.cli import options
from sed_tf.encoders.sources import CHOICES
from sed_tf.labels import LabelOptions
from sed_tf.parallel.memory import skip_full_collections

FLAGS = options.Flags()
_AUDIO = FLAGS.string("audio", None, "The folder of recordings.")
_LABELS = FLAGS.repeated(
    "labels", "A file or folder of events, tags or verdicts, if not beside the audio. May repeat."
)
_BACKGROUND = FLAGS.repeated(
    "background", "A folder of audio that holds none of the classes. May repeat."
)
_UNLABELLED = FLAGS.number(
    "unlabelled_hours",
    None,
    "The most unlabelled audio to store for training; 0 leaves it out. Default: 10.",
    0,
)
_SPLITS = FLAGS.string("splits", None, "A table of filename, split, context and group.")
_OUT = FLAGS.string("out", None, "The folder to write the features into.")
_PRESET = FLAGS.string("preset", "default", "default, thesis, or any training preset.")
_LIKE = FLAGS.string("like", None, "A model whose front end and encoders to use.")
_ENCODER = FLAGS.repeated(
    "encoder", f"A pretrained encoder whose embeddings to store: {CHOICES}. May repeat."
)
_SEED = FLAGS.integer("seed", 0, "Seeds the splits; a new seed makes them anew.", 0)
_WORKERS = FLAGS.integer("workers", None, "Recordings at a time, if not one a core.", 1)
FLAGS.define(Request, ChannelOptions, LabelOptions)
FLAGS.define_runner()


def main(arguments: list[str]) -> None:
    arguments, beam_args = FLAGS.split_beam(arguments)
    options.no_arguments(arguments)
    skip_full_collections()
    features = extract_features(
        FLAGS.required(_AUDIO),
        FLAGS.required(_OUT),
        _LABELS.value or None,
        _SPLITS.value,
        _PRESET.value,
        background=_BACKGROUND.value,
        unlabelled_hours=_UNLABELLED.value,
        channel=FLAGS.read(ChannelOptions()).channel,
        like=_LIKE.value,
        encoder=_ENCODER.value,
        front_end=FLAGS.read(Request()),
        label_options=FLAGS.read(LabelOptions()),
        seed=_SEED.value,
        workers_count=_WORKERS.value,
        beam_args=beam_args,
    )
    print(features.folder)
