"""The slim install, in the environment that `make slim` builds from a wheel."""

import csv
import json
import os
import subprocess
from pathlib import Path

import pytest
from helpers import ROOT
from servers import MODEL, received, rows, serving
from sounds import make_corpus

from sed_tf import Detector

VENV = Path(os.environ.get("SLIM_VENV", "")).absolute()
PYTHON = [VENV / "bin/python", "-I"]  # Isolated, so that it cannot import from the source folder.
COMMAND = [*PYTHON, VENV / "bin/sed-tf"]
FEATURES = ROOT / "tests/stored/features-1"
REMEDY = "pip install --constraint constraints.txt ."
pytestmark = pytest.mark.skipif("SLIM_VENV" not in os.environ, reason="make slim runs these")


def run(*arguments, status=0, program=COMMAND, **options):
    done = subprocess.run([*program, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done


def table(text):
    return list(csv.DictReader(text.splitlines(), delimiter="\t"))


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return make_corpus(tmp_path_factory.mktemp("slim"), count=6)


def test_it_takes_under_400_megabytes_and_is_consistent():
    assert sum(path.lstat().st_blocks * 512 for path in VENV.rglob("*")) < 400e6
    run("-m", "pip", "check", program=PYTHON)


def test_the_wheel_holds_every_file_of_the_packages():
    (site,) = VENV.glob("lib/*/site-packages")
    files = (path for name in ("sed_tf", "data_prep") for path in (ROOT / name).rglob("*.*"))
    names = [path.relative_to(ROOT) for path in files if path.suffix != ".pyc"]
    assert [name for name in names if not (site / name).exists()] == []


def test_detect_and_summarize(corpus, tmp_path):
    out = tmp_path / "events.tsv"
    run("detect", f"--model={MODEL}", f"--out={out}", corpus.audio)
    events = [event for path in corpus.audio.iterdir() for event in Detector(MODEL).detect(path)]
    assert len(table(out.read_text())) == len(events) > 0
    summary = table(run("summarize", "--by=recording", out).stdout)
    assert sum(int(row["events"]) for row in summary) == len(events)


def test_beside_a_gpu_detect_still_chooses_the_cpu(tmp_path):
    (tmp_path / "nvidia-smi").touch(0o755)
    program = "from sed_tf.inference.detector import gpu_present; print(gpu_present())"
    assert run("-c", program, program=PYTHON, env={"PATH": str(tmp_path)}).stdout == "False\n"


@pytest.mark.parametrize("encoder", [False, True])
def test_listen_and_serve(corpus, tmp_path, request, encoder):
    corpus = request.getfixturevalue("with_yamnet") if encoder else corpus
    model, path = corpus.model if encoder else MODEL, corpus.audio / "r00.wav"
    expected = rows(Detector(model).detect(path))
    with path.open("rb") as file:
        printed = run("listen", f"--model={model}", stdin=file).stdout
    lines = [json.loads(line) for line in printed.splitlines()]
    assert len(lines) == 2 * len(expected) > 0
    with serving(tmp_path, model=model, program=COMMAND) as server, server.socket() as stream:
        assert server.detect(path.read_bytes()).json()["events"] == expected
        assert server.get("/docs").is_success
        stream.send(path.read_bytes())
        stream.send("end")
        assert received(stream) == lines


@pytest.mark.parametrize(
    "command",
    [
        "features --audio={audio} --labels={labels} --encoder=onnx:{model}/network.onnx --out=new",
        "train --features={features} --out=new",
        "evaluate --model={model} --audio={audio} --labels={labels}",
        "export --model={model} --out=new",
        "report --model={model} --audio={audio} --labels={labels} --out=new",
        "detect --model={model} --engine=keras {audio}",
    ],
)
def test_other_commands_say_what_to_install(corpus, tmp_path, command):
    words = command.format(**vars(corpus) | {"model": MODEL, "features": FEATURES}).split()
    line = run(*words, status=1, cwd=tmp_path).stderr.splitlines()[-1]
    assert line.startswith("error: ") and REMEDY in line


@pytest.mark.parametrize(
    "call",
    [
        "sed_tf.train(features, 'new')",
        "sed_tf.evaluate(model, features)",
        "sed_tf.export(model, 'new')",
        "sed_tf.load_dataset(features)",
        "sed_tf.Model.load(model).network()",
        "data_prep.extract_features(audio, 'new', labels, encoder=f'onnx:{model}/network.onnx')",
    ],
)
def test_other_calls_say_what_to_install(corpus, tmp_path, call):
    program = f"""
import sys, data_prep, sed_tf
model, features, audio, labels = sys.argv[1:]
try:
    {call}
except sed_tf.InstallError as error:
    print(error)
"""
    paths = MODEL, FEATURES, corpus.audio, corpus.labels
    assert REMEDY in run("-c", program, *paths, program=PYTHON, cwd=tmp_path).stdout
