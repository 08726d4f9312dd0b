"""Real kills and full disks."""

import resource
import subprocess
import time

import numpy as np
import pytest
from helpers import COMMAND, contents, sed_tf
from sounds import SMALL, flags, make_corpus

from sed_tf import Model


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return make_corpus(tmp_path_factory.mktemp("long"), count=40, seconds=90)


def kill_when(ready, *arguments):
    with subprocess.Popen([*COMMAND, *map(str, arguments)], stderr=subprocess.DEVNULL) as process:
        while not ready():
            assert process.poll() is None, "the command ended before it could be killed"
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -9


def lines(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


def small_disk(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_features_carry_on(corpus, tmp_path):
    given = "features", f"--audio={corpus.audio}", f"--labels={corpus.labels}"
    broken = *given, f"--out={tmp_path}/b"
    sed_tf(*given, f"--out={tmp_path}/a", "--workers=3")
    assert "File too large" in sed_tf(*broken, status=1, preexec_fn=small_disk(50_000)).stderr
    kill_when(lambda: lines(tmp_path / "b/journal.jsonl") > 3, *broken, "--workers=1")
    assert " 0 up to date" not in sed_tf(*broken).stderr
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_detect_carries_on(trained, corpus, tmp_path):
    given = "detect", f"--model={trained.model}", corpus.audio
    broken = *given, f"--out={tmp_path}/b.tsv"
    sed_tf(*given, f"--out={tmp_path}/a.tsv", "--workers=3")
    assert "File too large" in sed_tf(*broken, status=1, preexec_fn=small_disk(9000)).stderr
    kill_when(lambda: lines(tmp_path / ".b.tsv.sed-tf.journal") > 8, *broken, "--workers=1")
    assert not (tmp_path / "b.tsv").exists()
    assert "already done" in sed_tf(*broken).stderr
    assert (tmp_path / "a.tsv").read_bytes() == (tmp_path / "b.tsv").read_bytes()


def test_training_carries_on_to_the_very_same_model(trained, tmp_path):
    settings = flags(SMALL | {"max_frames": 300_000})
    given = "train", f"--features={trained.features}", f"--out={tmp_path}", *settings
    kill_when((tmp_path / "checkpoint.npz").exists, *given)
    assert "Carrying on from step" in sed_tf(*given).stderr
    resumed, unbroken = Model.load(tmp_path), Model.load(trained.model)
    for ours, theirs in zip(resumed.weights(), unbroken.weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    assert resumed.rules == unbroken.rules
    assert lines(tmp_path / "history.csv") == lines(trained.model / "history.csv")
