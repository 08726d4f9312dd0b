"""Nothing is reported to the makers of our dependencies, and nothing needs a home folder."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT
from helpers import sed_tf as command
from sounds import make_corpus

SWITCHES = {"onnxruntime": "ORT_DISABLE_TELEMETRY", "huggingface_hub": "HF_HUB_DISABLE_TELEMETRY"}
MODEL = ROOT / "tests/stored/model-1"
# Every Python process runs this first. It stops a library from loading with its switch off.
GUARD = f"""
import os, sys

def check(event, arguments):
    if event == "import" and (switch := {SWITCHES}.get(arguments[0])):
        allowed = os.environ.get(switch) == "1"
        with open(os.environ["LOADS"], "a") as file:
            print(arguments[0], allowed, file=file)
        if not allowed:
            raise ImportError(switch)

sys.addaudithook(check)
"""
PROGRAMS = {
    "command": ["-m", "sed_tf", "detect", f"--model={MODEL}", "--workers=2", "audio"],
    "data_prep": ["-c", "import data_prep, onnxruntime, huggingface_hub"],
    # A cluster's worker starts from a pickle, in a process that has imported nothing of ours.
    "cluster": ["-c", "import pickle; pickle.load(open('job', 'rb')).detect('audio/r00.wav')"],
}


def test_the_tests_themselves_run_with_telemetry_off():
    assert [os.environ[switch] for switch in SWITCHES.values()] == ["1", "1"]


@pytest.mark.parametrize("program", PROGRAMS)
def test_telemetry_is_off_before_a_library_loads(tmp_path, program):
    import pickle

    from sed_tf import Detector

    make_corpus(tmp_path, count=2, seconds=2)
    (tmp_path / "job").write_bytes(pickle.dumps(Detector(MODEL)))
    (tmp_path / "sitecustomize.py").write_text(GUARD)
    environment = os.environ | dict.fromkeys(SWITCHES.values(), "0")
    environment |= {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}", "LOADS": str(tmp_path / "loads")}
    subprocess.run([sys.executable, *PROGRAMS[program]], cwd=tmp_path, env=environment, check=True)
    loads = (tmp_path / "loads").read_text()
    assert "onnxruntime True" in loads and "False" not in loads


def test_commands_need_no_writable_home(tmp_path):
    corpus = make_corpus(tmp_path, count=6, seconds=2)
    # No folder can be made under a file, not even by root.
    home = Path(corpus.labels, "home")
    environment = {key: value for key, value in os.environ.items() if not key.startswith("XDG_")}
    options = {"env": environment | {"HOME": str(home)}}
    audio, features = f"--audio={corpus.audio}", f"--out={corpus.features}"
    command("features", audio, f"--labels={corpus.labels}", features, **options)
    command("detect", f"--model={MODEL}", "--engine=keras", corpus.audio, **options)
