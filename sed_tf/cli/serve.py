"""Usage: sed-tf serve --model=MODEL [--port=N]

Finds events in audio that is posted to /detect or streamed to /listen, and prints its address.
Open that in a browser to try it. A new model in the folder is taken up without a restart.
"""

import signal
import sys

from sed_tf.cli import options
from sed_tf.models.decoding import Overrides
from sed_tf.server.options import ServeOptions
from sed_tf.server.serving import serve

FLAGS = options.Flags()
_MODEL = FLAGS.model()
FLAGS.define(ServeOptions, Overrides)


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    model, settings = FLAGS.required(_MODEL), FLAGS.read(ServeOptions())
    # The server finishes its requests first, and then passes the signal on to this.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    serve(model, settings, FLAGS.read(Overrides()), lambda address: print(address, flush=True))
