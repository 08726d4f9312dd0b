"""Usage: sed-tf export --model=MODEL [--format=saved_model|onnx|litert] --out=DIR

Writes a model that runs without this package, reloads it, and checks it against the original.
Each SavedModel goes into the next numbered folder, as TensorFlow Serving expects.
"""

from sed_tf.cli import options
from sed_tf.exporting.formats import FORMATS, export
from sed_tf.models.decoding import Overrides

FLAGS = options.Flags()
_MODEL = FLAGS.model()
_OUT = FLAGS.string("out", None, "The folder to write into.")
_FORMAT = FLAGS.enum("format", FORMATS[0], FORMATS, "What to write.")
FLAGS.define(Overrides)


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    model, out = FLAGS.required(_MODEL), FLAGS.required(_OUT)
    print(export(model, out, _FORMAT.value, FLAGS.read(Overrides())))
