"""Usage: python -m experiments.tables --out=DIR [--features=FEATURES] [NAME=]RUN...

Turns finished models or cross-validations into the thesis's tables 5.3 to 5.5, as Markdown and
CSV, and its figures 4.5, 5.1, 5.6 and 5.7. Error reductions are measured from the first run.
"""

import csv
import sys
from collections.abc import Sequence
from pathlib import Path

from experiments import figures
from experiments.runs import Run
from sed_tf import cli, storage
from sed_tf.cli import options
from sed_tf.errors import DataError, SettingError
from sed_tf.labels.spreadsheets import guarded
from sed_tf.metrics import error_reduction

FLAGS = options.Flags()
_OUT = FLAGS.string("out", None, "The folder to write into.")
_FEATURES = FLAGS.string("features", None, "The features to score single models on.")
_SCORES = {"f1_avg_frame": "Frame-wise F1", "f1_1sec": "One-second F1", "f1_micro": "Micro F1"}
Table = list[list[str | float | None]]


def overall(runs: Sequence[Run], keys: Sequence[str], *within: str) -> Table:
    titles = [_SCORES[key] for key in keys]
    table: Table = [
        ["System", *titles, *(f"Error reduction, {t[0].lower()}{t[1:]}" for t in titles)]
    ]
    scores = [[run.mean(*within, key) for key in keys] for run in runs]
    for run, own in zip(runs, scores, strict=True):
        pairs = zip(own, scores[0], strict=True)
        gains = [
            error_reduction(a, b) if a is not None and b is not None else None for a, b in pairs
        ]
        table.append([run.name, *own, *gains])
    return table


def by_context(runs: Sequence[Run]) -> Table:
    columns = [(run, key) for key in ("f1_avg_frame", "f1_1sec") for run in runs]
    table: Table = [["Context", *(f"{_SCORES[key]}, {run.name}" for run, key in columns)]]
    for name in sorted({name for run in runs for fold in run.folds for name in fold["contexts"]}):
        table.append([name, *(run.mean("contexts", name, key) for run, key in columns)])
    return [*table, ["average", *(run.mean("context_mean", key) for run, key in columns)]]


def write(path: Path, table: Table) -> None:
    def plain(cell: str | float | None) -> str:
        return cell if isinstance(cell, str) else "" if cell is None else f"{100 * cell:.1f}"

    with storage.replacing(path.with_suffix(".csv")) as file:
        csv.writer(file, lineterminator="\n").writerows(
            [guarded(c, ",") if isinstance(c, str) else plain(c) for c in row] for row in table
        )
    escapes = str.maketrans({character: "\\" + character for character in "\\|<>*_`[]"})
    lines = [
        "| " + " | ".join(plain(cell).translate(escapes) for cell in row) + " |" for row in table
    ]
    lines.insert(1, "|---" * len(table[0]) + "|")
    with storage.replacing(path.with_suffix(".md")) as file:
        file.write("\n".join(lines) + "\n")


def main(arguments: list[str]) -> None:
    if not arguments:
        raise SettingError("name at least one model or cross-validation folder")
    out = Path(FLAGS.required(_OUT))
    with storage.claim(out, "tables"):
        runs = [Run.load(argument, _FEATURES.value) for argument in arguments]
        if other := next((run for run in runs if run.tested != runs[0].tested), None):
            raise DataError(
                f"{runs[0].name} and {other.name} were not tested on the same folds, so their "
                "scores cannot be compared; run both with the same features and fold flags"
            )
        write(out / "table_5_3", overall(runs, ["f1_avg_frame", "f1_1sec"], "context_mean"))
        write(out / "table_5_4", by_context(runs))
        write(out / "table_5_5", overall(runs, [*_SCORES]))
        pictures = {
            "figure_4_5": figures.mixmax(runs[0]),
            "figure_5_1": figures.polyphony(runs[0]),
            "figure_5_6": figures.f1_by_polyphony(runs),
            "figure_5_7": figures.outputs(max(runs, key=lambda run: run.model.summary["val_f1"])),
            "learning_by_frames": figures.learning_curves(runs, "frames"),
            "learning_by_minutes": figures.learning_curves(runs, "minutes"),
        }
        for name, figure in pictures.items():
            if figure:
                figure.savefig(out / f"{name}.png")
            else:
                print(f"{name} is left out, as the audio has moved.", file=sys.stderr)
    print(out)


if __name__ == "__main__":
    sys.exit(cli.run(sys.modules[__name__], sys.argv[1:]))
