"""An object store, which has no folders: moto's S3 server on loopback."""

import os
import uuid

import numpy as np
import pytest
from encoded import by_soundfile, chirps
from helpers import ROOT, contents
from sounds import SMALL, make_corpus

import sed_tf
from data_prep import extract_features
from sed_tf import audio, storage
from sed_tf.errors import AudioError, StorageError

server = pytest.importorskip("moto.server")
s3fs = pytest.importorskip("s3fs")
MODEL = ROOT / "tests/stored/model-1"


@pytest.fixture(scope="module")
def store():
    running = server.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    running.start()
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{running.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        yield s3fs.S3FileSystem()
    s3fs.S3FileSystem.clear_instance_cache()
    running.stop()


@pytest.fixture
def bucket(store):
    store.mkdir(name := uuid.uuid4().hex)
    return f"s3://{name}"


def put(store, url, data=b""):
    name, _, key = url.removeprefix("s3://").partition("/")
    store.call_s3("put_object", Bucket=name, Key=key, Body=data)


def put_corpus(store, bucket, corpus):
    """With a label file for each recording, and the folder markers that S3's console makes."""
    for marker in ("audio/", "labels/", "labels/empty/", "labels_$folder$", "marked/"):
        put(store, f"{bucket}/{marker}")
    for name, events in corpus.table.items():
        put(store, f"{bucket}/audio/{name}", (corpus.audio / name).read_bytes())
        rows = "".join(f"{event.onset}\t{event.offset}\t{event.label}\n" for event in events)
        put(store, f"{bucket}/labels/{name[:-4]}.txt", rows.encode())


def test_features_go_to_a_new_folder_and_are_reused(store, bucket, tmp_path, caplog):
    corpus = make_corpus(tmp_path, 3, seconds=15)
    put_corpus(store, bucket, corpus)
    local = corpus.extract(like=MODEL)
    for out in ("new/features", "marked", "marked"):
        caplog.clear()
        with caplog.at_level("INFO"):
            extract_features(f"{bucket}/audio", f"{bucket}/{out}", f"{bucket}/labels", like=MODEL)
        assert sed_tf.evaluate(MODEL, f"{bucket}/{out}") == sed_tf.evaluate(MODEL, local)
    assert "3 up to date" in caplog.text
    with pytest.raises(StorageError, match="holds other files"):
        extract_features(f"{bucket}/audio", f"{bucket}/labels", f"{bucket}/labels", like=MODEL)


def test_detections_equal_the_local_ones_and_resume(store, bucket, tmp_path, caplog):
    corpus = make_corpus(tmp_path, 2, seconds=5)
    put_corpus(store, bucket, corpus)
    for path, data in contents(MODEL).items():
        put(store, f"{bucket}/model/{path.as_posix()}", data)
    sed_tf.detect_files(MODEL, corpus.audio, tmp_path / "e.tsv")
    options = sed_tf.DetectOptions(probabilities=f"{bucket}/scores")
    with caplog.at_level("INFO"):
        for _ in range(2):
            sed_tf.detect_files(f"{bucket}/model", f"{bucket}/audio", f"{bucket}/a/e.tsv", options)
            assert store.cat(f"{bucket}/a/e.tsv") == (tmp_path / "e.tsv").read_bytes()
    assert "2 recordings are already done" in caplog.text


def test_training_carries_on_from_a_remote_checkpoint(store, bucket, tmp_path, monkeypatch, caplog):
    corpus, features, out = make_corpus(tmp_path, 10), f"{bucket}/features", f"{bucket}/model"
    extract_features(corpus.audio, features, corpus.labels)

    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("sed_tf.training.publishing.stage", stop)
        sed_tf.train(features, out, max_frames=60_000, **SMALL)
    assert store.exists(f"{out}/checkpoint.npz") and not store.exists(f"{out}/model.json")
    with caplog.at_level("INFO"):
        model = sed_tf.train(features, out, max_frames=60_000, **SMALL)
    assert "Carrying on" in caplog.text and not store.exists(f"{out}/checkpoint.npz")
    assert (str(model.folder), model.summary["features"]) == (out, features)
    assert sed_tf.evaluate(out, features)["f1_micro"] > 0.5


def test_an_export_is_the_next_version_in_the_store(store, bucket, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for earlier in (".sed-tf-saved_model", "1/saved_model.pb"):
        put(store, f"{bucket}/export/{earlier}")
    assert str(sed_tf.export(MODEL, f"{bucket}/export")) == f"{bucket}/export/2"
    assert store.size(f"{bucket}/export/2/saved_model.pb") > 1000
    assert not list(tmp_path.iterdir())


def test_a_report_goes_to_the_store(store, bucket, tmp_path):
    put_corpus(store, bucket, make_corpus(tmp_path, 2, seconds=5))
    labelled = {"audio": f"{bucket}/audio", "labels": f"{bucket}/labels"}
    page = sed_tf.write_report(MODEL, f"{bucket}/report", **labelled)
    assert str(page) == f"{bucket}/report/index.html" and b"r01.wav" in store.cat(str(page))
    assert len(store.find(f"{bucket}/report")) > 3


@pytest.mark.parametrize("form", ["WAV", "FLAC", "MP3"])
def test_a_header_downloads_little_and_a_whole_read_takes_few_requests(
    store, bucket, form, monkeypatch
):
    data = by_soundfile(np.tile(chirps(10), 9), 16000, form)
    put(store, f"{bucket}/a", data)
    sizes, fetch = [], s3fs.S3File._fetch_range

    def counted(file, start, end):
        sizes.append(len(piece := fetch(file, start, end)))
        return piece

    monkeypatch.setattr(s3fs.S3File, "_fetch_range", counted)
    info = audio.probe(path := storage.as_path(f"{bucket}/a"))
    assert info.seconds == 90 and 0 < sum(sizes) < 300_000 < len(data)
    samples = np.concatenate(list(audio.read_blocks(path, info)))
    np.testing.assert_array_equal(samples, audio.load(data, 16000))
    assert len(sizes) < 16


def test_a_file_that_vanishes_midway_is_a_failure(store, bucket):
    put(store, f"{bucket}/a.flac", by_soundfile(np.tile(chirps(10), 9), 16000, "FLAC"))
    path = storage.as_path(f"{bucket}/a.flac")
    next(blocks := audio.read_blocks(path, audio.probe(path)))
    store.rm(f"{bucket}/a.flac")
    with pytest.raises(AudioError, match="a.flac: cannot be read"):
        list(blocks)


def test_local_work_is_uploaded_and_replaces_its_subfolders(store, bucket):
    out = storage.as_path(f"{bucket}/out")
    for names, before in ((["1/a", "x/old", "page"], set()), (["2/a", "x/new"], {"1", "x"})):
        with storage.claim_local(out, "report") as local:
            assert storage.names_in(local) == before
            for name in names:
                (local / name).parent.mkdir(exist_ok=True)
                (local / name).write_text(name)
    assert sorted(storage.files_under(out)) == ["1/a", "2/a", "page", "x/new"]
