"""Usage: python -m experiments.steadiness --model=MODEL AUDIO...

Measures how far a model agrees with itself. Each recording is detected whole, and again with its
first samples cut off. Prints the micro frame F1 between the two, for cuts that move the audio
against the hops, against the network's steps, against the windows, and against all three.
"""

import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sed_tf import Detector, Model, audio, cli
from sed_tf.audio.frontend import Floats
from sed_tf.cli import options
from sed_tf.errors import SettingError
from sed_tf.events import to_roll, within

FLAGS = options.Flags()
_MODEL = FLAGS.model()
_OVERLAP = FLAGS.integer("overlap_frames", None, "An overlap to try in place of the model's.", 0)
_REPEATS = FLAGS.integer("repeats", 2, "Random cuts of each kind, for each recording.", 1)


def cuts(detector: Detector) -> dict[str, Sequence[int]]:
    """For each kind of cut, its possible lengths in samples."""
    hop, recipe = detector.model.front_end.hop_samples, detector.model.recipe
    step = hop * (recipe.network.time_pooling if recipe.network.conv_channels else 1)
    window = hop * recipe.windows.window_frames
    kinds = {
        "part of a hop": range(1, hop),
        "whole hops, within a step": range(hop, step, hop),
        "whole steps": range(step, window, step),
        "any": range(1, window),
    }
    return {kind: lengths for kind, lengths in kinds.items() if lengths}


def agreement(detector: Detector, waves: Sequence[Floats], repeats: int) -> dict[str, float]:
    """The frame F1 for each kind of cut. `waves` are at the model's rate."""
    rate, hop = detector.model.front_end.sample_rate, detector.hop_seconds
    wholes, scores = [detector.detect(wave, rate) for wave in waves], {}
    for kind, lengths in cuts(detector).items():
        random, shared, total = np.random.default_rng(0), 0, 0
        for wave, whole in zip(waves, wholes, strict=True):
            for cut in random.choice(lengths, repeats).tolist():
                later = detector.analyze(wave[cut:], rate)
                expected, found = (
                    to_roll(events, detector.classes, later.frames, hop)
                    for events in (within(whole, cut / rate, len(wave) / rate), later.events)
                )
                shared += 2 * (expected & found).sum()
                total += expected.sum() + found.sum()
        scores[kind] = shared / total if total else np.nan
    return scores


def main(arguments: list[str]) -> None:
    if not arguments:
        raise SettingError("no audio was given; name files after the flags")
    model = Model.load(FLAGS.required(_MODEL))
    if _OVERLAP.value is not None:
        recipe = model.recipe.replace(overlap_frames=_OVERLAP.value)
        model = dataclasses.replace(model, recipe=recipe)
    detector = Detector(model)
    waves = [audio.load(Path(path), model.front_end.sample_rate) for path in arguments]
    print("cut", "frame_f1", sep="\t")
    for kind, f1 in agreement(detector, waves, _REPEATS.value).items():
        print(kind, f"{f1:.3f}", sep="\t")


if __name__ == "__main__":
    sys.exit(cli.run(sys.modules[__name__], sys.argv[1:]))
