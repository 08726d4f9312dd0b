"""Polyphonic sound event detection. Each name in `__init__.pyi` is imported when first used."""

import os

import lazy_loader

from sed_tf.errors import needing_whole_install

# ONNX Runtime and Hugging Face's downloader read these as they load, and otherwise report each use
# to their makers.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = needing_whole_install()(_load)
