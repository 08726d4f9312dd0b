"""Beam's local runner, and Dask's scheduler with worker processes on loopback."""

import os
import signal
import threading
import time

import numpy as np
import pytest
import soundfile
from helpers import ROOT, contents
from sounds import make_corpus

from data_prep import extract_features
from sed_tf import detect_files
from sed_tf.errors import AudioError, SettingError, WorkerError
from sed_tf.parallel import workers

pytest.importorskip("apache_beam")
distributed = pytest.importorskip("distributed")
config = pytest.importorskip("dask.config")
MODEL = ROOT / "tests/stored/model-1"


@pytest.fixture(scope="module")
def cluster():
    # By default, a killed worker that takes 15 s to come back is given up.
    with (
        config.set({"distributed.deploy.lost-worker-timeout": "10 minutes"}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as running,
    ):
        yield running


@pytest.fixture
def dask(cluster, tmp_path):
    address = f"--dask_client_address={cluster.scheduler_address}"
    return ["--runner=DaskRunner", address, f"--temp_location={tmp_path}/temp"]


@pytest.fixture
def corpus(tmp_path):
    """One recording fails on a worker, and one gives a warning."""
    corpus = make_corpus(tmp_path, 12, seconds=5)
    soundfile.write(corpus.audio / "r01.wav", np.r_[np.zeros(39999), np.nan], 8000, "FLOAT")
    (corpus.audio / "r02.wav").write_bytes((corpus.audio / "r02.wav").read_bytes()[:-20])
    return corpus


def both(run, beam_args, caplog):
    """Run locally and on Beam. Each must fail for the one bad file, with the same messages."""
    messages = []
    for name, given in (("local", ()), ("beam", beam_args)):
        caplog.clear()
        with pytest.raises(AudioError, match="1 of 12 recordings failed"):
            run(name, given)
        ours = [record for record in caplog.records if record.name.startswith("sed_tf")]
        messages.append(sorted(r.getMessage() for r in ours if r.levelname != "INFO"))
    assert messages[0] == messages[1] and "r02.wav was cut short" in str(messages[1])


def kill_a_worker_at_first_result(cluster, temp):
    """Returns a list that receives the number of results there were at the kill."""
    cluster.wait_for_workers(2, timeout=200)
    pids, counts = [nanny.pid for nanny in cluster.workers.values()], []

    def watch():
        deadline = time.monotonic() + 200
        while not (done := list(temp.glob("*/*.jsonl"))) and time.monotonic() < deadline:
            time.sleep(0.002)
        os.kill(pids[0], signal.SIGKILL)
        counts.append(len(done))

    threading.Thread(target=watch, daemon=True).start()
    return counts


def test_features_on_dask_equal_the_local_ones(
    cluster, dask, corpus, tmp_path, caplog, monkeypatch
):
    def run(name, beam_args):
        monkeypatch.chdir(tmp_path)  # The workers were started elsewhere.
        extract_features("audio", name, corpus.labels, like=MODEL, beam_args=beam_args)

    killed = kill_a_worker_at_first_result(cluster, tmp_path / "temp")
    both(run, dask, caplog)
    assert 0 < killed[0] < 12
    assert contents(tmp_path / "local") == contents(tmp_path / "beam")
    assert not list((tmp_path / "temp").iterdir())


@pytest.mark.parametrize("on_dask", [False, True])
def test_detections_equal_the_local_ones(cluster, dask, corpus, tmp_path, caplog, on_dask):
    def run(name, beam_args):
        detect_files(MODEL, corpus.audio, tmp_path / f"{name}.tsv", beam_args=beam_args)

    killed = kill_a_worker_at_first_result(cluster, tmp_path / "temp") if on_dask else None
    both(run, dask if on_dask else ["--runner=DirectRunner"], caplog)
    assert not on_dask or 0 < killed[0] < 12
    assert (tmp_path / "local.tsv").read_bytes() == (tmp_path / "beam.tsv").read_bytes()
    assert len((tmp_path / "beam.tsv").read_text().splitlines()) > 12


def test_a_failed_pipeline_says_why():
    with pytest.raises(WorkerError, match="did not finish 1 of 1 .*invalid literal"):
        list(workers.each(int, ["a"], {}, beam_args=["--runner=DirectRunner"]))


@pytest.mark.parametrize(
    ("beam_args", "message"),
    [
        (["--runner=DirectRunner", "--treshold=1"], "--treshold is not a flag"),
        (["--runner=DaskRunner"], "give --temp_location"),
    ],
)
def test_wrong_options_are_refused(beam_args, message):
    with pytest.raises(SettingError, match=message):
        list(workers.each(len, [], {}, beam_args=beam_args))
