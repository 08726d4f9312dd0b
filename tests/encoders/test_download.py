"""Fetching weights. YAMNet's come from a server on loopback, and Whisper's from Hugging Face."""

import hashlib
import http.server
import socket
import threading

import huggingface_hub
import numpy as np
import pytest
from pretrained import write_yamnet

import sed_tf
from sed_tf.encoders import whisper, yamnet
from sed_tf.encoders.sources import load_encoder
from sed_tf.errors import EncoderError


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests += 1
        self.send_response(server.status)
        self.send_header("Content-Length", str(len(server.body)))
        self.end_headers()
        self.wfile.write(server.body[: server.cut])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body = write_yamnet(tmp_path / "weights.h5").read_bytes()
        server.status, server.cut, server.requests = 200, None, 0
        monkeypatch.setattr(yamnet, "URL", f"http://127.0.0.1:{server.server_port}/yamnet.h5")
        monkeypatch.setattr(yamnet, "SHA256", hashlib.sha256(server.body).hexdigest())
        monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache" / name)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_yamnet_is_downloaded_once_and_is_the_same_as_its_file(server, tmp_path):
    first, second = load_encoder("yamnet"), load_encoder("YAMNet")
    assert server.requests == 1
    assert first.encoder == second.encoder == load_encoder(f"yamnet:{tmp_path}/weights.h5").encoder


def test_a_damaged_copy_in_the_cache_is_replaced(server, tmp_path):
    load_encoder("yamnet")
    cached = tmp_path / "cache/sed-tf/yamnet.h5"
    cached.write_bytes(server.body[:1000])
    load_encoder("yamnet")
    assert cached.read_bytes() == server.body


@pytest.mark.parametrize(
    "fault, cause",
    [
        ({"status": 404}, "404"),
        ({"cut": 5000}, "IncompleteRead"),
        ({"body": b"<html>Sign in to this network</html>"}, "wrong checksum"),
    ],
)
def test_a_failed_download_says_why_and_leaves_nothing(server, tmp_path, fault, cause):
    vars(server).update(fault)
    with pytest.raises(EncoderError, match=f"could not download .*{cause}.* yamnet:FILE"):
        load_encoder("yamnet")
    assert not any(path.is_file() for path in (tmp_path / "cache").rglob("*"))


def test_a_server_that_is_down_gives_a_clear_error(server, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(yamnet, "URL", f"http://127.0.0.1:{closed.getsockname()[1]}/yamnet.h5")
        with pytest.raises(EncoderError, match="could not download .*refused"):
            load_encoder("yamnet")


def test_whisper_with_the_wrong_checksum_is_refused(tmp_path, monkeypatch):
    (tmp_path / "other").write_bytes(b"other weights")
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: tmp_path / "other")
    with pytest.raises(EncoderError, match="wrong checksum.* whisper-base:FILE"):
        load_encoder("whisper-base")


def test_whisper_from_hugging_face_to_detection(yamnet_copy, monkeypatch):
    try:
        address = huggingface_hub.hf_hub_url("openai/whisper-tiny", whisper.FILE)
        huggingface_hub.get_hf_file_metadata(address)
    except Exception as error:
        pytest.skip(f"Hugging Face cannot be reached: {error}")
    load_encoder("whisper-tiny")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", None)  # It is asked only once.
    corpus = yamnet_copy
    features = corpus.extract(encoder="whisper-tiny")
    model = sed_tf.train(features, corpus.model, **corpus.settings)
    assert [(e.name, e.dimensions) for e in model.encoders] == [("whisper-tiny", 3 * 384)]
    assert sed_tf.evaluate(model, features)["f1_micro"] > 0.8
    name = features.segments("test")[0].recording.name
    found = sed_tf.Detector(model).detect(corpus.audio / name)
    assert np.isclose(len(found), len(corpus.table[name]), rtol=0.3)
