"""Usage: python -m experiments.search --features=FEATURES --out=DIR --flagfile=search.flags

Trains each combination of depth, width and input noise, and ranks them on validation data
(section 4.4). It takes the flags of sed-tf train, and resumes where it stopped.
"""

import itertools
import sys
from pathlib import Path

from sed_tf import cli, storage
from sed_tf.cli import options, recipe_flags
from sed_tf.datasets.features import Features
from sed_tf.errors import SedError
from sed_tf.training import run as training
from sed_tf.training.job import Job

FLAGS = options.Flags()
_FEATURES = FLAGS.features()
_OUT = FLAGS.string("out", None, "The folder for the models.")
_LAYERS = FLAGS.repeated("try_layers", "Depths to try.", commas=True)
_UNITS = FLAGS.repeated("try_units", "Widths to try.", commas=True)
_NOISE = FLAGS.repeated("try_noise", "Input noise to try.", commas=True)
recipe_flags.define(FLAGS)


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    features, out = Features.load(FLAGS.required(_FEATURES)), Path(FLAGS.required(_OUT))
    given, rows = recipe_flags.read(FLAGS), []
    rest = {name: given[name] for name in given.keys() - {"layers", "units", "input_noise"}}
    base = Job.create(**given).recipe
    for tried, name in ((_LAYERS, "layers"), (_UNITS, "units"), (_NOISE, "input_noise")):
        if tried.value and name in given:
            raise SedError(f"--{name} can have no effect beside --{tried.name}; leave it out")
    try:
        grid = itertools.product(
            map(int, _LAYERS.value or [str(base.network.layers)]),
            map(int, _UNITS.value or [str(base.network.units)]),
            map(float, _NOISE.value or [str(base.network.input_noise)]),
        )
    except ValueError:
        raise SedError("the --try flags take numbers separated by commas") from None
    with storage.claim(out, "search"):
        for layers, units, noise in grid:
            job = Job.create(layers=layers, units=units, input_noise=noise, **rest)
            folder = out / f"{layers}x{units}-noise{noise}"
            (model,) = training.train_many(features, [folder], job)
            rows.append((round(model.summary["val_f1"], 4), layers, units, noise, folder))
    print("val_f1", "layers", "units", "input_noise", "model", sep="\t")
    for row in sorted(rows, reverse=True):
        print(*row, sep="\t")


if __name__ == "__main__":
    sys.exit(cli.run(sys.modules[__name__], sys.argv[1:]))
