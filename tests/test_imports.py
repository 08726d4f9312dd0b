import subprocess
import sys

from helpers import ROOT


def printed(script):
    command = [sys.executable, "-c", script]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout


def test_importing_changes_no_allocator_environment_or_stream():
    script = """
import importlib, os, pkgutil, sed_tf, data_prep, keras, tensorflow
from sed_tf.parallel import memory
before, os.dup2, memory.keep_freed_memory = dict(os.environ), None, None
for package in (sed_tf, data_prep):
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
print(dict(os.environ) == before)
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
