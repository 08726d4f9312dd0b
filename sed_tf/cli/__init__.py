"""The `sed-tf` command.

A command is a module with a usage docstring, its own `FLAGS` and `main(arguments)`. It is loaded
by name and imports its heavy dependencies inside `main`, so help and mistakes are answered at once.
"""

import importlib
import logging
import os
import sys
from types import ModuleType

from sed_tf.errors import DataError, InstallError, SedError, SettingError, needing_whole_install
from sed_tf.parallel.memory import keep_freed_memory
from sed_tf.version import VERSION

COMMANDS = {
    "features": "extract log-mel and label TFRecords",
    "train": "train a model on features",
    "evaluate": "score a model",
    "compare": "score two models on the same recordings",
    "tune": "retune a model's thresholds and smoothing",
    "detect": "find events in recordings",
    "listen": "find events in live audio",
    "serve": "find events in audio that is sent over HTTP",
    "summarize": "count detections by site, day or hour, and plot activity",
    "clips": "cut each class's detections from their recordings",
    "report": "write a page to see and hear the results",
    "review": "check detections in a browser, correct them and retrain",
    "export": "write a SavedModel, or an ONNX or LiteRT model",
    "score": "score any system's event table",
    "labels": "print label files as an event table",
    "info": "describe a model or features",
    "stats": "describe a corpus",
    "mix": "build a corpus of overlapping sounds from clips",
    "crossval": "train and score over folds and restarts",
}


def _overview() -> str:
    rows = [f"  {name:10} {summary}" for name, summary in COMMANDS.items()]
    return "\n".join(
        ["Usage: sed-tf COMMAND [--help] [flags]", "       sed-tf --version", "", *rows]
    )


@needing_whole_install()
def _call(module: ModuleType, arguments: list[str]) -> None:
    if {"--help", "-h"} & set(arguments):
        print(module.__doc__, "Flags:", module.FLAGS.help(), sep="\n")
        return
    try:
        module.main(module.FLAGS.parse(arguments))
    except (SettingError, DataError) as error:
        raise type(error)(module.FLAGS.with_dashes(str(error))) from None


def run(module: ModuleType, arguments: list[str]) -> int:
    """Parse a command's flags, call it, and return its exit status."""
    for package in ("sed_tf", "data_prep"):
        logger = logging.getLogger(package)
        logger.handlers = [logging.StreamHandler()]
        logger.setLevel(logging.INFO)
        logger.propagate = False
    # File names that are not UTF-8 go out as they came in.
    sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]
    keep_freed_memory()
    try:
        _call(module, arguments)
        sys.stdout.flush()
        return 0
    except BrokenPipeError:
        # Python would complain again when it flushes standard output at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except SedError as error:
        print(f"error: {error}", file=sys.stderr)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        cause = error.strerror or error
        print(f"error: {place}{cause}; fix that and run the command again", file=sys.stderr)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    return 1


def main() -> int:
    """Run the command named on the command line."""
    name, *arguments = sys.argv[1:] or ["--help"]
    if name == "help" and arguments:
        name, arguments = arguments[0], ["--help"]
    if name in ("--help", "-h", "help"):
        print(_overview())
        return 0
    if name == "--version":
        print(f"sed-tf {VERSION}")
        return 0
    if name not in COMMANDS:
        from sed_tf.cli.options import no_such

        print(f"error: {no_such('command', name, COMMANDS)}", file=sys.stderr)
        return 1
    try:
        with needing_whole_install():
            module = importlib.import_module(f"{__name__}.{name}")
    except InstallError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return run(module, arguments)
