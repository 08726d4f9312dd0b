"""Usage: make bench [FLAGS="--rows=features,detect --hours=24"]

Times each job, beside its peer if it has one, and prints a Markdown table. The inputs are generated
into --work and kept there. docs/performance.md lists the rows and the disk space that they need.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from experiments.bench import commands, compared, limits, load
from experiments.bench.inputs import Inputs
from experiments.bench.timing import Bench, Row
from sed_tf import cli, storage
from sed_tf.cli import options
from sed_tf.errors import SettingError

ROWS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "features": compared.features,
    "detect": compared.detect,
    "forms": compared.forms,
    "start": compared.start,
    "pipeline": compared.pipeline,
    "train": compared.train,
    "learning": compared.learning,
    "commands": commands.on_audio,
    "tables": commands.on_tables,
    "calls": commands.calls,
    "serve": load.serve,
    "memory": limits.memory,
    "scale": limits.scale,
    "train_memory": limits.train_memory,
}

FLAGS = options.Flags()
_WORK = FLAGS.string("work", "out/bench", "The folder for inputs and scratch files.")
_HOURS = FLAGS.number("hours", 24, "Audio for the main rows. Other inputs scale with it.", 0.01)
_ROWS = FLAGS.string("rows", "features,detect,start,pipeline,train", f"Any of {', '.join(ROWS)}.")
_MODEL = FLAGS.string(
    "model", None, "A model to detect with, if not one trained on generated sounds."
)
_CORPUS = FLAGS.string(
    "corpus",
    None,
    "A folder as sed-tf mix writes it. learning uses it in place of the generated one, "
    "and features and detect also time it, repeated to --hours.",
)
_MINUTES = FLAGS.number("minutes", 25, "learning: how long the thesis system may train.", 0.1)
_LOAD_SECONDS = FLAGS.number("load_seconds", 300, "serve: how long the clients keep sending.", 1)


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    names = _ROWS.value.split(",")
    if unknown := set(names) - ROWS.keys():
        raise SettingError(f"no row is named {min(unknown)}; choose from {', '.join(ROWS)}")
    model, corpus = (Path(flag.value) if flag.value else None for flag in (_MODEL, _CORPUS))
    inputs = Inputs(Path(_WORK.value), model)
    bench = Bench(inputs, _HOURS.value / 24, corpus, _MINUTES.value, _LOAD_SECONDS.value)
    with storage.claim(bench.inputs.root, "bench"):
        print("| Work | sed-tf | Peer | Ratio |\n|---|---|---|---|")
        for name in names:
            for row in ROWS[name](bench):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    sys.exit(cli.run(sys.modules[__name__], sys.argv[1:]))
