import subprocess
import sys

from helpers import ROOT


def printed(script):
    command = [sys.executable, "-c", script]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout


def test_importing_changes_no_allocator_environment_or_stream():
    script = """
import importlib, logging, os, pkgutil, signal, sys, threading
import apache_beam, keras, tensorflow  # These have side effects of their own.
def state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    streams = sys.stdout, sys.stdout.errors, sys.stderr, list(logging.root.handlers)
    return dict(os.environ), handlers, streams, threading.active_count()
before, os.dup2 = state(), None
from sed_tf.parallel import memory
memory.keep_freed_memory = memory.share_one_heap = None
for package in map(importlib.import_module, ("sed_tf", "data_prep")):
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
print(state() == before)
"""
    assert printed(script) == "True\n"


def test_the_training_step_needs_only_keras_and_jax():
    script = """
import os, sys
os.environ["KERAS_BACKEND"] = "jax"
sys.modules.update(dict.fromkeys(["tensorflow", "soundfile", "soxr", "av", "onnxruntime"]))
from experiments.bench import step
step._CPU_FRAMES = 64
print(*step.measure(2, step.presets.preset("thesis", layers=1, batch_size=4, window_frames=8)))
"""
    speed, difference = map(float, printed(script).split())
    assert speed > 0 and difference < 1e-4
