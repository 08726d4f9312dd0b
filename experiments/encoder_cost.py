"""Usage: python -m experiments.encoder_cost ENCODER...

Prints each encoder's CPU seconds for an hour of 44.1 kHz audio on one thread, with resampling.
Name the encoders as for sed-tf features.
"""

import sys
import time

import numpy as np

from sed_tf import cli
from sed_tf.cli import options
from sed_tf.encoders.sources import load_encoder

FLAGS = options.Flags()
_SECONDS = FLAGS.integer("seconds", 120, "The length of the audio to time.", 1)
_RATE = 44100


def main(arguments: list[str]) -> None:
    noise = np.random.default_rng(0).normal(0, 0.1, (_SECONDS.value, _RATE)).astype(np.float32)
    for source in arguments:
        embedder = load_encoder(source)
        embedder.embed(noise[:1], _RATE)  # The first run sets the network up.
        started = time.process_time()
        embedder.embed(noise, _RATE)
        cost = (time.process_time() - started) * 3600 / len(noise)
        print(f"{embedder.encoder.describe()}: {cost:.0f} core-seconds an hour")


if __name__ == "__main__":
    sys.exit(cli.run(sys.modules[__name__], sys.argv[1:]))
