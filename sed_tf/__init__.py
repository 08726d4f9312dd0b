"""Polyphonic sound event detection. Each name in `__init__.pyi` is imported when first used."""

import os

import lazy_loader

# ONNX Runtime reads this as it loads, and otherwise reports each use to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
