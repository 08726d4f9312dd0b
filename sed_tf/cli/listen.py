"""Usage: arecord -t raw -f S16_LE -r 44100 | sed-tf listen --model=MODEL --sample_rate=44100

Reads WAV or raw PCM from standard input, and prints a JSON line as each event starts and ends.
"""

import io
import json
import signal
import sys

from sed_tf.audio.pcm import Pcm, read_chunks
from sed_tf.cli import options
from sed_tf.errors import AudioError
from sed_tf.inference.detector import Detector
from sed_tf.inference.live import Arrivals, Listener, ListenOptions
from sed_tf.models.decoding import Overrides

FLAGS = options.Flags()
_MODEL = FLAGS.model()
_LOW_RATE = FLAGS.boolean("allow_low_rate", False, "Accept audio that lacks a needed band.")
FLAGS.define(Pcm, ListenOptions, Overrides)
_NAME = "standard input"


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    model, overrides = FLAGS.required(_MODEL), FLAGS.read(Overrides())
    pcm, settings = FLAGS.read(Pcm()), FLAGS.read(ListenOptions())
    if sys.stdin is None or sys.stdin.isatty():
        raise AudioError("nothing is piped to standard input; send audio from arecord or ffmpeg")
    # Reading starts before the model loads, so that the first samples get their true times.
    arrivals = Arrivals(read_chunks(io.FileIO(sys.stdin.fileno(), closefd=False), pcm, _NAME))
    listener = Listener(Detector(model, overrides, allow_low_rate=_LOW_RATE.value), settings, _NAME)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: arrivals.stop())
    for line in listener.lines(arrivals):
        print(json.dumps(line), flush=True)
