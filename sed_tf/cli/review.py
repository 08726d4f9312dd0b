"""Usage: sed-tf review --audio=DIR [--model=MODEL] [--detections=FILE] --out=PROJECT

Serves a local web app to check detections, correct them and retrain, and prints its address. With
neither a model nor detections, start by marking one example. Run it again to carry on.
"""

import importlib
import shlex
import sys
import threading
import webbrowser

from sed_tf.cli import options
from sed_tf.errors import SettingError
from sed_tf.labels import LabelOptions
from sed_tf.review import ReviewOptions, review

FLAGS = options.Flags()
_AUDIO = FLAGS.string("audio", None, "The folder of recordings. Nothing in it is changed.")
_OUT = FLAGS.string("out", None, "The project folder, for verdicts and retrained models.")
FLAGS.define(ReviewOptions)
_PORT = FLAGS.integer("port", 0, "The port on loopback, if not any that is free.", 0)
_BROWSER = FLAGS.boolean("browser", True, "Open the app in a browser, when run in a terminal.")
FLAGS.define(LabelOptions)


def _check_passed_flags(settings: ReviewOptions) -> None:
    """Find a mistyped flag now, and not after an hour of reviewing."""
    for name in ("features", "train"):
        if text := getattr(settings, f"{name}_flags"):
            command = importlib.import_module(f"sed_tf.cli.{name}")
            try:
                options.no_arguments(command.FLAGS.parse(shlex.split(text)))
            except SettingError as error:
                raise SettingError(f"--{name}_flags: {error}") from None


def _announce(address: str) -> None:
    print(address, flush=True)
    if _BROWSER.value and sys.stdout.isatty():
        # Some browsers do not return until the page has loaded.
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    audio, out, settings = FLAGS.required(_AUDIO), FLAGS.required(_OUT), FLAGS.read(ReviewOptions())
    _check_passed_flags(settings)
    label_options = FLAGS.read(LabelOptions())
    review(audio, out, settings, label_options=label_options, port=_PORT.value, on_ready=_announce)
