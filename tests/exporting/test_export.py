import dataclasses
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from sounds import random_events, render

import sed_tf
from sed_tf import Detector, Model
from sed_tf.exporting import conversion
from sed_tf.models import presets
from sed_tf.models.decoding import Rule
from sed_tf.networks import builders, stored

WAVE = render(random_events(5, 120), 120, 8000, seed=5)
WAVES = {
    "long": WAVE,
    "short": WAVE[8000:20001],
    "scrap": WAVE[:3],
    "none": WAVE[:0],
    "silent": 0 * WAVE[:9000],
}
CLIENT = """
import sys
sys.modules.update(sed_tf=None, data_prep=None)
import numpy as np, tensorflow as tf
with tf.compat.v1.Session(graph=tf.Graph()) as session:
    signatures = tf.compat.v1.saved_model.load(session, ["serve"], sys.argv[1]).signature_def
    def call(name, **inputs):
        signature = signatures[name]
        outputs = {key: value.name for key, value in signature.outputs.items()}
        found = session.run(outputs, {signature.inputs[k].name: v for k, v in inputs.items()})
        return {k: v.astype(bytes) if v.dtype == object else v for k, v in found.items()}
    for name, array in np.load("in.npz").items():
        if name == "log_mel":
            np.savez(name, **call("log_mel", log_mel=array))
        else:
            np.savez(name, **call("serving_default", waveform=array, sample_rate=8000))
    try:
        call("serving_default", waveform=[0.0], sample_rate=16000)
    except tf.errors.InvalidArgumentError as error:
        print(error.message)
"""


def untrained(trained, folder, name, **changes):
    """A model of a preset's design with random weights."""
    like = Model.load(trained.model)
    recipe = presets.preset(name, **changes)
    front_end = dataclasses.replace(like.front_end, peak_normalize=recipe.front_end == "thesis")
    rules = [Rule(0.5, 10, median=True), Rule(0.5, 4, 3, 2), Rule(0.45)]
    model = dataclasses.replace(
        like, folder=folder, recipe=recipe, front_end=front_end, rules=rules
    )
    folder.mkdir()
    random, configs, weights = np.random.default_rng(0), [], []
    for _ in range(recipe.network.members):
        network = builders.build(recipe.network, stored.band_stats(model), 3)
        configs.append(stored.describe(network))
        network.get_layer("classes").bias.assign(np.zeros(3))
        weights += [w + random.normal(0, 0.1, w.shape).astype("f4") for w in network.get_weights()]
    shutil.copy(trained.model / "filterbank.npy", folder)
    return conversion.write_onnx(stored.write(model, configs, weights)).save().folder


@pytest.mark.parametrize("kind", ["trained", "thesis_blstm"])
def test_the_saved_model_equals_the_engine_without_this_package(trained, tmp_path, kind):
    folder = (
        trained.model
        if kind == "trained"
        else untrained(trained, tmp_path / "m", kind, layers=1, units=8)
    )
    version, detector = sed_tf.export(folder, tmp_path / "export"), Detector.load(folder)
    assert version == tmp_path / "export/1"
    log_mel = np.concatenate(
        list(detector.log_mel.frames(lambda: [WAVE], 8000, "", sed_tf.audio.Counter()))
    )
    np.savez(tmp_path / "in.npz", log_mel=log_mel, **WAVES)
    done = subprocess.run(
        [sys.executable, "-c", CLIENT, version], cwd=tmp_path, capture_output=True, text=True
    )
    assert "takes audio at 8000 Hz" in done.stdout, done.stderr
    for name, wave in (WAVES | {"log_mel": WAVE}).items():
        served = np.load(tmp_path / f"{name}.npz")
        np.testing.assert_allclose(
            served["probabilities"], detector.probabilities(wave, 8000), atol=1e-3
        )
        assert served["class_names"].astype(str).tolist() == detector.classes
        assert served["hop_seconds"] == detector.hop_seconds
        # Decoding is compared on the same probabilities, as random weights hover at the threshold.
        expected = detector.decode(served["probabilities"], len(wave) / 8000)
        assert len(expected) > 10 or len(wave) < len(WAVE)
        assert served["event_labels"].astype(str).tolist() == [event.label for event in expected]
        found = np.column_stack(
            [served[f"event_{key}"] for key in ("onsets", "offsets", "confidences")]
        )
        wanted = np.array([(e.onset, e.offset, e.confidence) for e in expected]).reshape(-1, 3)
        np.testing.assert_allclose(found, wanted, atol=6e-4)
    graph = (version / "saved_model.pb").read_bytes()
    assert b"CudnnRNN" not in graph and b"PyFunc" not in graph


def test_saved_model_cli_runs_the_next_version(trained, tmp_path):
    (tmp_path / ".sed-tf-saved_model").touch()
    (tmp_path / "9").mkdir()
    version = sed_tf.export(trained.model, tmp_path)
    assert version.name == "10"
    tool = Path(sys.executable).with_name("saved_model_cli")
    inputs = "--input_exprs=waveform=[0.0, 0.1];sample_rate=8000"
    command = [
        tool,
        "run",
        "--dir",
        version,
        "--tag_set=serve",
        "--signature_def=serving_default",
        inputs,
    ]
    assert (
        "[b'high' b'low' b'mid']" in subprocess.run(command, capture_output=True, text=True).stdout
    )


# Presets that differ only in training share a design.
DESIGNS = {
    (r.network.replace(input_noise=0), r.windows): name for name, r in presets.PRESETS.items()
}


@pytest.mark.parametrize(
    ("name", "peepholes"), [*((name, False) for name in DESIGNS.values()), ("thesis", True)]
)
def test_onnx_equals_keras_for_every_design(trained, tmp_path, name, peepholes):
    folder = untrained(
        trained,
        tmp_path / "m",
        name,
        layers=min(presets.preset(name).network.layers, 2),
        units=8,
        peepholes=peepholes,
    )
    session = onnxruntime.InferenceSession(sed_tf.export(folder, tmp_path / "export", "onnx"))
    settings = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert settings == json.loads((tmp_path / "export/settings.json").read_text())
    assert settings["class_names"] == ["high", "low", "mid"]
    x = (
        np.random.default_rng(1)
        .normal(-6, 2, (5, settings["windows"]["window_frames"], 64))
        .astype("f4")
    )
    (found,) = session.run(["probabilities"], {"log_mel": x})
    assert found.std() > 0.003
    np.testing.assert_allclose(found, Model.load(folder).network()(x), atol=1e-4)
