"""Beam's local runner with worker processes, and paths that go through the remote code."""

import pytest
from helpers import contents, refused, sed_tf
from sounds import make_corpus, render

from data_prep import extract_features
from sed_tf import DetectOptions, detect_files, evaluate

pytest.importorskip("apache_beam")
UPath = pytest.importorskip("upath").UPath
BEAM = "--runner=DirectRunner", "--direct_running_mode=multi_processing", "--direct_num_workers=2"


@pytest.fixture
def corpus(tmp_path):
    corpus = make_corpus(tmp_path, 6)
    flac = corpus.audio / "broken.flac"
    corpus.add(flac.name, corpus.table["r00.wav"], render([], 8, 8000), 8000)
    flac.write_bytes(flac.read_bytes()[:30000] + bytes(30000))
    return corpus


def failed(done):
    return [line for line in done.stderr.splitlines() if line.startswith(("failed:", "error:"))]


def test_features_on_beam_equal_the_local_ones(corpus, tmp_path):
    given = "features", f"--audio={corpus.audio}", f"--labels={corpus.labels}"
    local = sed_tf(*given, f"--out={tmp_path}/a", status=1)
    beam = sed_tf(*given, f"--out=file://{tmp_path}/b", *BEAM, status=1)
    assert failed(local) == failed(beam) and "broken.flac" in failed(beam)[0]
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_detections_on_beam_equal_the_local_ones(trained, corpus, tmp_path):
    given = "detect", f"--model={trained.model}"
    sed_tf(*given, f"--out={tmp_path}/a.tsv", corpus.audio, status=1)
    beam = sed_tf(*given, f"--out={tmp_path}/b.tsv", f"file://{corpus.audio}", *BEAM, status=1)
    assert "broken.flac" in failed(beam)[0]
    assert (tmp_path / "a.tsv").read_bytes() == (tmp_path / "b.tsv").read_bytes()
    assert "--treshold" in refused(
        *given, f"--out={tmp_path}/c.tsv", corpus.audio, *BEAM, "--treshold=1"
    )


def test_everything_can_live_in_a_remote_store(trained, tmp_path):
    store = UPath(f"memory://{tmp_path.name}")
    for path, data in contents(trained.root).items():
        (store / path.as_posix()).write_bytes(data)
    out = f"{store}/again"
    features = extract_features(f"{store}/audio", out, f"{store}/labels.tsv", like=f"{store}/model")
    assert features.classes == ["high", "low", "mid"]
    assert evaluate(f"{store}/model", out) == evaluate(trained.model, trained.features)
    detect_files(trained.model, [trained.audio], tmp_path / "e.tsv")
    for _ in range(2):
        options = DetectOptions(probabilities=f"{store}/scores")
        detect_files(f"{store}/model", [f"{store}/audio"], f"{store}/e.tsv", options)
        assert (store / "e.tsv").read_bytes() == (tmp_path / "e.tsv").read_bytes()
