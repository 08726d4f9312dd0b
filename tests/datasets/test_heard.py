"""What a model has heard is known again, in any form."""

import dataclasses
import shutil
from pathlib import Path

import pytest
import soundfile
from sounds import make_corpus

import sed_tf
from sed_tf.models.heard import HEARD

STORED = Path(__file__).parents[1] / "stored"


def having_heard(features, folder):
    model = sed_tf.Model.load(shutil.copytree(STORED / "model-1", folder))
    heard = model.heard.with_segments(features, features.segments("train"))
    return dataclasses.replace(model, heard=heard).save().folder


@pytest.mark.parametrize("name, gain, trimmed", [("a.mp3", 1, 0), ("a.wav", 4, 0), ("a.ogg", 1, 1)])
def test_a_copy_of_training_audio_is_not_test_data(tmp_path, name, gain, trimmed):
    corpus = make_corpus(tmp_path / "old", 5, seed=200)
    features = corpus.extract(like=STORED / "model-1")
    model = having_heard(features, tmp_path / "model")
    assert sed_tf.evaluate(model, features)["seen_recordings"] == 0
    other, trained = make_corpus(tmp_path / "new", 2, seed=300), features.segments("train")[0][0]
    wave = soundfile.read(corpus.audio / trained.name)[0]
    other.add(name, trained.events, gain * wave[trimmed:], 8000)
    stored = other.extract(like=model, splits=dict.fromkeys(other.table, "test"))
    for source in ({"audio": other.audio, "labels": other.labels}, {"features": stored}):
        with pytest.raises(sed_tf.DataError, match=f"1 of these recordings, such as {name}"):
            sed_tf.evaluate(model, **source)


def test_only_the_heard_time_of_a_recording_counts(tmp_path):
    corpus = make_corpus(tmp_path, 1, seconds=100, seed=200)
    features = corpus.extract(like=STORED / "model-1")
    model = having_heard(features, tmp_path / "model")
    assert sed_tf.evaluate(model, features)["seen_recordings"] == 0
    wave, other = soundfile.read(corpus.audio / "r200.wav")[0], make_corpus(tmp_path / "cuts", 0)
    for name, start in (("trained.wav", 30), ("tested.wav", 85)):
        other.add(name, [sed_tf.Event(1, 2, "low")], wave[start * 8000 :][:40_000] / 2, 8000)
    with pytest.raises(sed_tf.DataError, match="1 of these recordings, such as trained.wav"):
        sed_tf.evaluate(model, audio=other.audio, labels=other.labels)
    (model / HEARD).write_bytes(b"junk")
    with pytest.raises(sed_tf.StorageError, match="heard.npz: is damaged"):
        sed_tf.evaluate(model, features)


def test_a_format_1_model_knows_its_exact_audio(tmp_path):
    corpus = make_corpus(tmp_path, 1, seconds=4)
    with pytest.raises(sed_tf.DataError, match="r00.wav"):
        sed_tf.evaluate(STORED / "model-1", audio=corpus.audio, labels=corpus.labels)
