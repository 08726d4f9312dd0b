"""A small example of each format version, as that version wrote it. These are never rewritten."""

import json
from pathlib import Path

import numpy as np
import pytest
from sounds import random_events, render

import sed_tf
from sed_tf.datasets import manifest
from sed_tf.datasets.features import Features
from sed_tf.models import model

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("version", range(1, manifest.FORMAT_VERSION + 1))
def test_features(version, tmp_path):
    features = Features.load(STORED / f"features-{version}")
    first = features.recordings[0]
    assert (features.classes, first.name, first.duration) == (["high", "low", "mid"], "r00.wav", 4)
    assert first.events == random_events(0, 4)
    assert np.concatenate(list(features.blocks(first))).shape == (167, 16)
    sed_tf.train(features.folder, tmp_path, conv_channels=(), units=8, max_frames=20_000)


@pytest.mark.parametrize("version", range(1, model.FORMAT_VERSION + 1))
@pytest.mark.parametrize("engine", ["onnx", "keras"])
def test_models(version, engine):
    detector = sed_tf.Detector.load(STORED / f"model-{version}", engine=engine)
    found = detector.detect(render(random_events(9, 6), 6, 8000), 8000)
    expected = json.loads((STORED / f"model-{version}-events.json").read_text())
    assert expected and [list(event) for event in found] == [
        pytest.approx(e, abs=2e-3) for e in expected
    ]
