"""A small example of each format version, as that version wrote it. These are never rewritten."""

import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
from sounds import random_events, render

import sed_tf
from sed_tf.datasets import manifest
from sed_tf.datasets.features import Features
from sed_tf.networks import builders

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("version", range(1, manifest.FORMAT_VERSION + 1))
def test_features(version, tmp_path):
    features = Features.load(STORED / f"features-{version}")
    first = features.recordings[0]
    assert (features.classes, first.name, first.duration) == (["high", "low", "mid"], "r00.wav", 4)
    assert first.events == random_events(0, 4)
    assert np.concatenate(list(features.blocks(first))).shape == (167, 16)
    sed_tf.train(features.folder, tmp_path, conv_channels=(), units=8, max_frames=20_000)


@pytest.mark.parametrize("name", sorted(path.parent.name for path in STORED.glob("*/model.json")))
@pytest.mark.parametrize("engine", ["onnx", "keras"])
def test_models(name, engine, monkeypatch):
    monkeypatch.delattr(builders, "build")  # A stored network owes nothing to today's builder.
    detector = sed_tf.Detector.load(STORED / name, engine=engine)
    found = detector.detect(render(random_events(9, 6), 6, 8000), 8000)
    expected = json.loads((STORED / f"{name}-events.json").read_text())
    assert expected and [list(event) for event in found] == [
        pytest.approx(e, abs=2e-3) for e in expected
    ]


@pytest.mark.parametrize("name", ["model-1-accurate", "model-1-thesis"])
def test_keras_saves_reloads_and_clones_a_network(name, tmp_path):
    network = sed_tf.Model.load(STORED / name).network()
    network.save(tmp_path / "network.keras")
    clone = keras.models.clone_model(network, recursive=True)
    clone.set_weights(network.get_weights())
    x = np.random.default_rng(0).normal(-5, 2, (1, 16, 16)).astype(np.float32)
    for copy in (keras.saving.load_model(tmp_path / "network.keras"), clone):
        np.testing.assert_allclose(copy(x), network(x), atol=1e-5)


def test_a_format_1_model_that_is_saved_again_keeps_its_network(tmp_path):
    old = sed_tf.Model.load(shutil.copytree(STORED / "model-1", tmp_path / "m")).save()
    assert sed_tf.Model.load(tmp_path / "m") == old
    assert len(sed_tf.Model.load(tmp_path / "m").network().weights) == len(old.weights())
