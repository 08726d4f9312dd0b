"""A small example of each format version, as that version wrote it. These are never rewritten.

All were made from the generated tones of `sounds`. Only their absolute paths were replaced.
"""

import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
from reports import MODEL, mislabelled
from reviews import opened
from sounds import random_events, render

import sed_tf
from sed_tf.datasets import manifest, shards
from sed_tf.datasets.features import Features
from sed_tf.datasets.frame_labels import ABSENT, ACTIVE, TAGGED, UNKNOWN
from sed_tf.encoders.embedding import Embedder
from sed_tf.encoders.stored import embedding_blocks, encoders_of, folder_of
from sed_tf.evaluation import held_out
from sed_tf.labels import read_labels
from sed_tf.networks import builders
from sed_tf.training.data.records import read_codes

STORED = Path(__file__).parent / "stored"
SCARCE = STORED / "features-2-scarce"


@pytest.mark.parametrize("version", range(1, manifest.FORMAT_VERSION + 1))
def test_features(version, tmp_path):
    features = Features.load(STORED / f"features-{version}")
    first = features.recordings[0]
    assert (features.classes, first.name, first.duration) == (["high", "low", "mid"], "r00.wav", 4)
    assert first.events == random_events(0, 4)
    assert np.concatenate(list(features.blocks(first))).shape == (167, 16)
    sed_tf.train(features.folder, tmp_path, conv_channels=(), units=8, max_frames=20_000)


def test_features_with_tags_partial_labels_and_unlabelled_audio():
    features = Features.load(SCARCE)
    timed, tagged, judged, unlabelled = sorted(features.recordings, key=lambda r: r.name)[4:8]
    assert timed.events == random_events(4, 4) and timed.parts == {"val": [(0, 4)]}
    assert features.unlabelled()[-1] == (unlabelled, 0, 167)

    # In the order high, low, mid. Doubt for high, one low accepted, and mid rejected at first.
    verdicts = np.full((167, 3), UNKNOWN)
    verdicts[77:105, 1], verdicts[:20, 2] = ACTIVE, ABSENT
    assert judged.annotation.doubts == [(0, 0.48, "high")]
    for recording, expected in ((tagged, TAGGED), (judged, verdicts), (unlabelled, UNKNOWN)):
        stored = features.label_records([shards.shard_name(recording.key, 0)])
        np.testing.assert_array_equal(read_codes(stored, 3), expected)
        codes = recording.frame_labels(features.classes, 0, 167, features.front_end.hop_seconds)
        np.testing.assert_array_equal(codes, expected)


def test_embeddings_are_those_of_the_encoder_that_is_stored_with_them():
    features = Features.load(SCARCE)
    (encoder,) = encoders_of(features)
    stored = np.concatenate(list(embedding_blocks(features, encoder, features.recordings[0])))
    embedder = Embedder.load(folder_of(SCARCE, encoder), encoder)
    fresh = embedder.embed([render(random_events(0, 4), 4, 8000)], 8000)
    assert stored.shape == (25, 11)
    np.testing.assert_allclose(stored, fresh, atol=0.02)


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


def test_a_model_that_trained_on_its_val_split_is_tuned_on_the_outputs_from_before(tmp_path):
    model = sed_tf.Model.load(shutil.copytree(STORED / "model-2-encoder", tmp_path / "m"))
    features = Features.load(SCARCE)
    for name in (held_out.HELD_OUT, held_out.HELD_OUT_FUSED):
        segments, probabilities = held_out.kept(model, features, name)
        assert segments == features.segments("val")
        assert [block.shape for block in probabilities] == [(167, 3)] * 6
    summary = sed_tf.tune(model, features).summary
    assert summary["val_f1"] == pytest.approx(0.961, abs=0.01)
    assert held_out.MEASURED_EARLIER in summary["val_notes"]


def test_a_review_project_carries_on_though_its_audio_and_model_have_moved(tmp_path):
    project = shutil.copytree(STORED / "project-1", tmp_path / "project")
    a, b = read_labels(project / "verdicts.csv").annotations.values()
    assert a.events == [sed_tf.Event(1, 2, "low")] and a.doubts == [(5.952, 7.008, "high")]
    assert (a.known("low"), a.known("mid")) == ([(0.96, 2.016)], [(2.976, 4.032)])
    assert b.known("owl") == [(0, 0.5)]
    with opened(mislabelled(tmp_path).audio, project, model=MODEL) as app:
        state, waiting, similar = app.get("state"), app.queue(), app.queue("similar")
    assert ([model["name"] for model in state["models"]], state["verdicts"]) == (["given-1"], 3)
    assert [item["recording"] for item in waiting if item["confidence"] > 0.9] == ["b.wav"] * 3
    assert [(item["onset"], item["label"]) for item in similar[:2]] == [(3, "owl")] * 2


def test_detections_are_summarised_from_their_list_of_recordings():
    rows = sed_tf.summarize(STORED / "detections-1/events.tsv", "recording")
    assert [(row["recording"], row["events"], row["recorded_seconds"]) for row in rows] == [
        *[("a.wav", 1, 8)] * 3,
        *[("b.wav", 1, 8)] * 3,
        *[("quiet.wav", 0, 4)] * 3,
    ]
