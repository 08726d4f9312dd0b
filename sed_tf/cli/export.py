"""Usage: sed-tf export --model=MODEL [--format=saved_model|onnx] --out=DIR

Writes a model that runs without this package, reloads it, and checks it against the original.
Each SavedModel goes into the next numbered folder, as TensorFlow Serving expects.
"""

from absl import flags

from sed_tf.cli import options
from sed_tf.exporting.formats import FORMATS, export
from sed_tf.models.decoding import Overrides

_MODEL = flags.DEFINE_string("model", None, "The folder that sed-tf train wrote.")
_OUT = flags.DEFINE_string("out", None, "The folder to write into.")
_FORMAT = flags.DEFINE_enum("format", FORMATS[0], FORMATS, "What to write.")
options.define(Overrides)


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    model, out = options.required(_MODEL), options.required(_OUT)
    print(export(model, out, _FORMAT.value, options.read(Overrides())))
