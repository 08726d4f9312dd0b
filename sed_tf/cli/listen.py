"""Usage: arecord -f S16_LE -r 44100 | sed-tf listen --model=MODEL

Reads WAV or raw PCM from standard input, and prints a JSON line as each event starts and ends.
"""

import contextlib
import json
import logging
import sys

from sed_tf.audio.pcm import Pcm, read_pcm
from sed_tf.cli import options
from sed_tf.errors import SedError
from sed_tf.inference.detector import Detector
from sed_tf.inference.stream import Notice
from sed_tf.models.decoding import Overrides

FLAGS = options.Flags()
_MODEL = FLAGS.string("model", None, "The folder that sed-tf train wrote.")
_LOW_RATE = FLAGS.boolean("allow_low_rate", False, "Accept audio that lacks a needed band.")
FLAGS.define(Pcm, Overrides)


def _print(notices: list[Notice]) -> None:
    for kind, (onset, offset, label, confidence) in notices:
        times = {"onset": onset} | ({"offset": offset} if kind == "end" else {})
        line = {"type": kind, **times, "event_label": label, "confidence": confidence}
        print(json.dumps(line), flush=True)


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    overrides, model = FLAGS.read(Overrides()), FLAGS.required(_MODEL)
    detector = Detector.load(model, overrides, allow_low_rate=_LOW_RATE.value)
    detector.check_live()
    if sys.stdin.isatty():
        raise SedError("standard input is a terminal; pipe audio in from arecord or ffmpeg")
    rate, blocks = read_pcm(sys.stdin.buffer, FLAGS.read(Pcm()))  # type: ignore[arg-type]
    stream = detector.stream(rate)
    logging.getLogger(__name__).info("Listening, up to %.1f s behind.", stream.delay_seconds)
    with contextlib.suppress(KeyboardInterrupt):  # The usual way to stop a recorder.
        for block in blocks:
            _print(stream.push(block))
    _print(stream.close())
