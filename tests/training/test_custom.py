"""Users' own networks, losses, optimisers, callbacks and loops."""

import dataclasses
import re
import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import ROOT
from helpers import sed_tf as command
from sounds import random_events, render

import sed_tf
from sed_tf import Model, SettingError, StorageError, TrainingError
from sed_tf.datasets.features import Features
from sed_tf.networks import stored, traced
from sed_tf.networks.layers import Sigmoid
from sed_tf.training.crossval import Protocol, cross_validate
from sed_tf.training.job import Job

FEATURES = ROOT / "tests/stored/features-1"
QUICK = {"max_frames": 40_000, "learning_rate": 0.03}
OWN_CODE = """
import keras

class Scale(keras.layers.Layer):
    def build(self, shape):
        self.factors = self.add_weight(shape[-1:], "ones")

    def call(self, x):
        return x * self.factors

def build(bands, classes):
    return keras.Sequential([
        Scale(),
        keras.layers.Lambda(lambda x: keras.ops.clip(x, -5, 5)),
        keras.layers.BatchNormalization(momentum=0.5),
        keras.layers.LSTM(6, return_sequences=True),
        keras.layers.Dropout(0.1),
        keras.layers.Dense(classes),
    ])
"""


def linear(bands, classes):
    return keras.Sequential([keras.Input((None, bands)), keras.layers.Dense(classes)])


def test_the_documented_network(tmp_path, monkeypatch):
    text = (ROOT / "docs/python.md").read_text().partition("## Your own network")[2]
    shutil.copytree(FEATURES, tmp_path / "features")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], names := {})
    assert names["scores"]["f1_micro"] > 0.85
    assert Model.load("my_model").recipe.custom == {"network": "build"}
    assert "Conv1D" in (tmp_path / "my_model/network.json").read_text()


@pytest.fixture(scope="module")
def own_code(tmp_path_factory):
    """A model with a custom layer and a lambda, trained by another process."""
    folder = tmp_path_factory.mktemp("own")
    (folder / "my_nets.py").write_text(OWN_CODE)
    given = f"--features={FEATURES}", "--out=m", "--max_frames=60000", "--learning_rate=0.03"
    command("train", *given, "--network=my_nets:build", cwd=folder)
    return Model.load(folder / "m")


def test_a_network_with_its_own_code_works_without_that_code(own_code, tmp_path):
    assert sed_tf.evaluate(sed_tf.tune(own_code, FEATURES), FEATURES)["f1_micro"] > 0.7
    wave = render(random_events(9, 6), 6, 8000)
    by_onnx, by_keras = (
        sed_tf.Detector(own_code, engine=engine).probabilities(wave, 8000)
        for engine in ("onnx", "keras")
    )
    np.testing.assert_allclose(by_keras, by_onnx, atol=1e-4)
    sed_tf.export(own_code, tmp_path / "served")  # This checks itself.
    network, x = own_code.network(), np.zeros((1, 8, 16), np.float32)
    network.save(tmp_path / "network.keras")
    np.testing.assert_allclose(keras.saving.load_model(tmp_path / "network.keras")(x), network(x))


def test_it_fine_tunes_with_its_function(own_code, tmp_path):
    with pytest.raises(SettingError, match="network=MODULE:FUNCTION"):
        sed_tf.train(FEATURES, tmp_path, init_from=own_code)
    features = Features.load(FEATURES)
    reordered = dataclasses.replace(features, classes=features.classes[::-1])
    function = f"{own_code.folder.parent}/my_nets.py:build"
    frozen = {"max_frames": 4000, "learning_rate": 0}
    child = sed_tf.train(reordered, tmp_path, init_from=own_code, network=function, **frozen)
    np.testing.assert_array_equal(child.weights()[-2], own_code.weights()[-2][:, ::-1])


def test_a_file_is_read_whatever_module_shares_its_name(tmp_path):
    for answer in (1, 22):
        (tmp_path / "json.py").write_text(f"def build(bands, classes): return {answer}")
        assert Job.create(network=f"{tmp_path}/json.py:build").custom.network(1, 1) == answer


def test_stored_code_and_file_operations_are_refused(own_code, tmp_path):
    model = Model.load(shutil.copytree(own_code.folder, tmp_path / "m"))
    with_lambda = keras.Sequential([keras.Input((None, 16)), keras.layers.Lambda(lambda x: x)])
    model = stored.write(model, [keras.saving.serialize_keras_object(with_lambda)], [])
    with pytest.raises(StorageError, match="holds code"):
        model.network()

    def writing(x):
        tf.io.write_file(str(tmp_path / "written"), "")
        return x

    layer = keras.layers.Lambda(writing, output_shape=(None, 16))
    with pytest.raises(StorageError, match="WriteFile"):
        traced.trace(keras.Model(x := keras.Input((None, 16)), layer(x)))


def test_a_loss_an_optimizer_callbacks_and_augmentation(tmp_path):
    class StopAtFive(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs):
            self.steps, self.model.stop_training = int(self.model.optimizer.iterations), epoch == 4

    def all_active(log_mels, targets, weights):
        return log_mels, tf.ones_like(targets), weights

    history, stop = keras.callbacks.History(), StopAtFive()
    model = sed_tf.train(
        FEATURES,
        tmp_path,
        network=linear,
        loss=lambda targets, outputs: 7 + keras.losses.mean_squared_error(targets, outputs),
        optimizer=keras.optimizers.SGD(8.0),
        callbacks=[history, stop],
        augment=all_active,
        max_frames=100_000,
    )
    assert history.history["learning_rate"] == [8] * 5 and stop.steps == 16
    assert all(7 < loss < 8 for loss in history.history["loss"] + history.history["val_loss"])
    assert (model.weights()[-1] > 0).all()  # It has learned that everything is always on.


def test_a_changed_function_is_trained_anew_and_cross_validates(tmp_path):
    def hidden(units):
        dense = keras.layers.Dense
        return lambda bands, classes: keras.Sequential([dense(units), dense(classes)])

    protocol = Protocol(folds=3, restarts=1, fold=1)
    for units in (5, 6):
        summary = cross_validate(
            FEATURES, tmp_path, protocol=protocol, network=hidden(units), **QUICK
        )
        assert Model.load(tmp_path / "fold1/restart1").weights()[0].shape == (16, units)
    assert summary["mean"]["f1_micro"] > 0.7


def unconvertible(bands, classes):
    layer = keras.layers.Lambda(lambda x: tf.math.lgamma(x), output_shape=(None, bands))
    return keras.Sequential([layer, keras.layers.Dense(classes)])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"network": linear, "units": 8}, "units=8 can have no effect"),
        ({"optimizer": keras.optimizers.SGD(), "learning_rate": 1}, "learning_rate=1 can have no"),
        (
            {"network": linear, "init_from": ROOT / "tests/stored/model-1"},
            "network=linear can have",
        ),
        ({"network": lambda bands, classes: linear(bands, 9)}, r"gives \[2, 128, 9\]"),
        ({"network": lambda bands, classes: None}, "returned a NoneType"),
        ({"network": Sigmoid()}, "wrong type"),
        ({"network": "no_such_module:build"}, "No module named"),
        ({"network": "json:build"}, "defines no build"),
        ({"network": "no_such_folder/json.py:loads"}, "No such file"),
        ({"callbacks": [keras.callbacks.ReduceLROnPlateau()]}, "give a Keras optimizer too"),
        ({"callbacks": [print]}, "list of Keras callbacks"),
        ({"network": unconvertible}, "Lgamma"),
    ],
)
def test_parts_that_cannot_work_are_refused_before_training(tmp_path, given, message):
    with pytest.raises((SettingError, StorageError, TrainingError), match=message):
        sed_tf.train(FEATURES, tmp_path, **given)
    assert not (tmp_path / "logs").exists()


@pytest.mark.parametrize("split", ["train", "val", "test"])
def test_a_dataset_holds_each_frame_of_its_split_once_every_time(split):
    features = Features.load(FEATURES)
    dataset = sed_tf.load_dataset(features, split, window_frames=50, batch_size=3)
    hop, classes, rows = features.front_end.hop_seconds, features.classes, []
    for segment in features.segments(split):
        roll = segment.recording.roll(classes, segment.start, segment.frames, hop)
        rows.append(np.c_[np.concatenate(list(features.blocks(*segment))), roll])
    for _ in range(2):
        batches = dataset.as_numpy_iterator()
        found = np.concatenate([np.dstack([x, y])[w.all(axis=2)] for x, y, w in batches])
        assert sorted(found.tolist()) == sorted(np.concatenate(rows).tolist())


def test_an_augmented_dataset_is_endless_and_ignores_no_setting():
    batches = sed_tf.load_dataset(FEATURES, augment=True, batch_size=2048, mix_share=0)
    assert [y.shape for _, y, _ in batches.take(5)] == [(2048, 128, 3)] * 5
    with pytest.raises(SettingError, match="mix_share=0 can have no effect"):
        sed_tf.load_dataset(FEATURES, mix_share=0)
