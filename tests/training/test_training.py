import csv
import importlib.util
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import refused
from helpers import sed_tf as command
from sounds import SMALL, TONES, make_corpus

import sed_tf
from data_prep import Request
from sed_tf import Goal, Model, SedError
from sed_tf.datasets.features import Features
from sed_tf.models import presets
from sed_tf.training import run as training
from sed_tf.training.job import Job

QUICK = SMALL | {"max_frames": 60_000}


def same_weights(a, b):
    return all(np.array_equal(*pair) for pair in zip(a.weights(), b.weights(), strict=True))


def test_the_default_learns_and_describes_itself(trained):
    scores, model = sed_tf.evaluate(trained.model, trained.features), Model.load(trained.model)
    assert scores["f1_micro"] > 0.95 and scores["event_f1_micro"] > 0.9
    assert (model.classes, model.front_end.sample_rate) == (sorted(TONES), 8000)
    assert model.recipe == presets.preset(max_frames=300_000, **SMALL)
    with (trained.model / "history.csv").open() as file:
        history = list(csv.DictReader(file))
    best = max(reversed(history), key=lambda row: float(row["val_f1"]))
    assert int(best["step"]) == model.summary["best_step"]
    assert list(trained.model.glob("logs/*/events.out.tfevents.*"))


def test_a_seed_fixes_the_model_and_an_earlier_one_is_kept(trained, tmp_path):
    first = sed_tf.train(trained.features, tmp_path / "a", **QUICK)
    assert same_weights(first, sed_tf.train(trained.features, tmp_path / "b", **QUICK))
    written = (tmp_path / "b/weights.npz").stat().st_mtime_ns
    sed_tf.train(trained.features, tmp_path / "b", **QUICK)
    assert (tmp_path / "b/weights.npz").stat().st_mtime_ns == written
    assert not same_weights(first, sed_tf.train(trained.features, tmp_path / "b", seed=1, **QUICK))
    assert same_weights(first, Model.load(tmp_path / "b/previous"))


def test_a_time_limit_ends_with_a_usable_model(trained, tmp_path):
    model = sed_tf.train(trained.features, tmp_path, effort=1000, max_minutes=0.1, **SMALL)
    assert model.summary["minutes"] >= 0.1
    assert sed_tf.Detector.load(tmp_path).detect(trained.audio / "r00.wav")


def test_a_model_that_detects_nothing_is_a_failure(trained, tmp_path):
    with pytest.raises(SedError, match="detects nothing.*Likely causes"):
        frozen = {"learning_rate": 0, "dropped_rate": 0, "schedule": "plateau", "patience": 1}
        tiny = {"conv_channels": (), "units": 4, "scheme": "sequences", "tune": False}
        sed_tf.train(trained.features, tmp_path / "new", **frozen, **tiny)
    good = shutil.copytree(trained.model, tmp_path / "good")
    with pytest.raises(SedError, match="keeps its model"):
        sed_tf.train(trained.features, good, **frozen, **tiny)
    assert same_weights(Model.load(good), Model.load(trained.model))


def test_fine_tuning_adds_classes_and_remembers_audio(trained, tmp_path):
    tones = {"low": 400, "mid": 1100, "new": 1700}
    corpus = make_corpus(tmp_path, 8, tones=tones, seed=100)
    corpus.extract(front_end=Request(mel_bands=32))
    with pytest.raises(SedError, match="--like"):
        sed_tf.train(corpus.features, corpus.model, init_from=trained.model)
    corpus.extract(like=trained.model)
    model = sed_tf.train(corpus.features, corpus.model, init_from=trained.model, max_frames=100_000)
    assert model.classes == ["low", "mid", "new", "high"]
    parent = Model.load(trained.model)
    assert model.class_bands["high"] == parent.class_bands["high"]
    assert model.min_bands >= parent.min_bands
    assert sed_tf.evaluate(corpus.model, corpus.features)["f1_micro"] > 0.9
    with pytest.raises(SedError, match="not test data"):
        sed_tf.evaluate(corpus.model, audio=trained.audio, labels=trained.labels)


def test_an_ensemble_trains_and_fine_tunes(trained, tmp_path):
    sed_tf.train(trained.features, tmp_path / "m", "accurate", members=2, **QUICK)
    corpus = make_corpus(tmp_path, 6, tones={"low": 400, "mid": 1100}, seed=100)
    corpus.extract(like=tmp_path / "m")
    model = sed_tf.train(corpus.features, corpus.model, init_from=tmp_path / "m", max_frames=60_000)
    assert (model.recipe.name, model.recipe.training.optimizer) == ("accurate", "adamw")
    assert model.classes == ["low", "mid", "high"] and model.recipe.network.members == 2
    assert sed_tf.evaluate(corpus.model, corpus.features)["f1_micro"] > 0.9


def test_retuning(trained, tmp_path):
    folder = shutil.copytree(trained.model, tmp_path / "m")
    before = sed_tf.evaluate(folder, trained.features, "val")
    sed_tf.tune(folder, trained.features, Goal(min_precision=0.999))
    after = sed_tf.evaluate(folder, trained.features, "val")
    assert after["precision_micro"] >= 0.999 > before["precision_micro"]
    assert 0.5 < after["recall_micro"] < before["recall_micro"]
    printed = command(
        "tune", f"--model={folder}", f"--features={trained.features}", "--objective=event_f1"
    )
    assert len(printed.stdout.splitlines()) == 4


def test_features_that_do_not_fit_and_foreign_folders_are_refused(trained, tmp_path):
    given = "train", f"--features={trained.features}"
    assert "--preset=thesis" in refused(*given, "--preset=thesis_blstm", f"--out={tmp_path}/m")
    assert "holds other files" in refused(*given, f"--out={trained.audio}")
    assert "no such folder" in refused("train", "--features=none", f"--out={tmp_path}/m")
    other = trained.extract(out=tmp_path / "f", preset="thesis").folder
    assert "--like" in refused("evaluate", f"--model={trained.model}", f"--features={other}")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("weights.npz", "x", "damaged"),
        ("model.json", "[", "damaged"),
        ("model.json", '{"format_version": 9}', "newer"),
    ],
)
def test_a_damaged_or_newer_model_is_named(trained, tmp_path, name, text, message):
    folder = shutil.copytree(trained.model, tmp_path / "m")
    (folder / name).write_text(text)
    with pytest.raises(SedError, match=message):
        Model.load(folder)


@pytest.mark.parametrize("precision", ["float32", "mixed_float16"])
def test_restarts_side_by_side_come_out_as_ordinary_models(
    trained, tmp_path, monkeypatch, precision
):
    from sed_tf.networks import backend

    # The GPU's path: mixed precision and several steps a call.
    devices = backend.devices()._replace(gpu=True)
    monkeypatch.setattr(backend, "devices", lambda: devices)
    recipe = presets.preset(
        conv_channels=(), units=12, learning_rate=0.02, max_frames=120_000, precision=precision
    )
    outs = [tmp_path / "a", tmp_path / "b"]
    a, b = training.train_many(Features.load(trained.features), outs, Job(recipe))
    assert not same_weights(a, b)
    assert all(sed_tf.evaluate(out, trained.features)["f1_micro"] > 0.85 for out in outs)


def test_training_across_two_devices(trained, tmp_path):
    script = f"""
import tensorflow as tf, sed_tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
    sed_tf.train({str(trained.features)!r}, {str(tmp_path)!r}, max_frames=120_000, **{SMALL!r})
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert sed_tf.evaluate(tmp_path, trained.features)["f1_micro"] > 0.85


def test_an_overflow_on_any_device_skips_the_step_on_all():
    script = """
import tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from sed_tf.networks import backend
from sed_tf.networks import builders
from sed_tf.models import presets
from sed_tf.networks.layers import BandStats
from sed_tf.training import hardware, learner, losses, optimizers
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
recipe = presets.preset(conv_channels=(), units=2, architecture="fnn")
with strategy.scope(), backend.dtype_policy("mixed_float16"):
    network = builders.build(recipe.network, BandStats([0] * 4, [1] * 4, -18), 3)
    trainer = learner.Learner(network, losses.rmse, optimizers.built_in(recipe.training, network))
    hardware.compile_step(trainer, trainer.network_optimizer)
    optimizer = trainer.optimizer

def step(bad):
    replica = tf.distribute.get_replica_context().replica_id_in_sync_group
    size = tf.where(replica == bad, float("inf"), 1.0)
    optimizer.apply([size * tf.ones(v.shape) for v in network.weights], network.weights)

for bad in (0, 1, 2):
    tf.function(lambda: strategy.run(step, [bad]))()
    print(network.get_weights()[-1][0] == -3)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == ["True", "True", "False"]


@pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="JAX is not installed")
def test_restarts_on_jax_with_the_batched_scan(trained, tmp_path):
    script = f"""
from pathlib import Path
import sed_tf
from sed_tf.networks import backend
from sed_tf.models import presets
from sed_tf.datasets.features import Features
from sed_tf.training import run as training
devices = backend.devices()._replace(gpu=True)
backend.devices = lambda: devices
recipe = presets.preset(max_frames=120_000, **{SMALL!r})
features = Features.load({str(trained.features)!r})
training.train_many(features, [Path("a"), Path("b")], training.Job(recipe))
options = sed_tf.DetectOptions(engine="keras", workers=4)
sed_tf.detect_files("a", {str(trained.audio)!r}, "events.tsv", options)
"""
    environment = os.environ | {"KERAS_BACKEND": "jax"}
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path, env=environment)
    assert all(sed_tf.evaluate(tmp_path / n, trained.features)["f1_micro"] > 0.85 for n in "ab")
    history = np.genfromtxt(tmp_path / "a/history.csv", delimiter=",", names=True)
    assert 0 < history["loss"][-1] < history["loss"][0]
