"""Polyphonic sound event detection. Each name is imported when first used."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sed_tf.archive import DetectOptions as DetectOptions
    from sed_tf.archive import detect_files as detect_files
    from sed_tf.decoding import Overrides as Overrides
    from sed_tf.detector import Detector as Detector
    from sed_tf.errors import SedError as SedError
    from sed_tf.evaluation import evaluate as evaluate
    from sed_tf.events import Event as Event
    from sed_tf.exporting import export as export
    from sed_tf.labels import LabelOptions as LabelOptions
    from sed_tf.model import Model as Model
    from sed_tf.report import write_report as write_report
    from sed_tf.training import train as train
    from sed_tf.tuning import Goal as Goal
    from sed_tf.tuning import tune as tune

_HOMES = {
    "DetectOptions": "archive",
    "detect_files": "archive",
    "Overrides": "decoding",
    "Detector": "detector",
    "SedError": "errors",
    "evaluate": "evaluation",
    "Event": "events",
    "export": "exporting",
    "LabelOptions": "labels",
    "Model": "model",
    "write_report": "report",
    "train": "training",
    "Goal": "tuning",
    "tune": "tuning",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
