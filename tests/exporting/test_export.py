"""Each export, run as its users would run it, against the engine."""

import dataclasses
import json
import shutil
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import onnx
import onnxruntime
import pytest
import soxr
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from encoded import by_soundfile
from helpers import ROOT
from sounds import event_f1, random_events, render

import sed_tf
from sed_tf import Detector, Event, Model
from sed_tf.exporting import conversion
from sed_tf.exporting.examples import detect_litert
from sed_tf.exporting.graph import wav
from sed_tf.models import presets
from sed_tf.models.decoding import Rule
from sed_tf.networks import builders, custom, stored

WAVE = render(random_events(5, 120), 120, 8000, seed=5)
WAVES = {
    "long": WAVE,
    "short": WAVE[8000:20001],
    "scrap": WAVE[:3],
    "none": WAVE[:0],
    "silent": 0 * WAVE[:9000],
    "faint": WAVE[:80000] / 300,
    "upsampled": soxr.resample(soxr.resample(WAVE[:80000], 8000, 4000), 4000, 8000),
}
RULES = [Rule(0.5, 10, median=True), Rule(0.5, 4, 3, 2), Rule(0.45)]
NODE_MODULES = ROOT / "node_modules"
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
        elif name == "wav":
            np.savez(name, **call("wav", wav=[array.tobytes()]))
        else:
            np.savez(name, **call("serving_default", waveform=array, sample_rate=8000))
    try:
        call("serving_default", waveform=[0.0], sample_rate=16000)
    except tf.errors.InvalidArgumentError as error:
        print(error.message)
"""


class Ripple(keras.layers.Layer):
    """A layer of a user's own."""

    def call(self, x):
        return x + keras.ops.tanh(x)


def own_network(bands, classes):
    recurrent = keras.layers.GRU(4, return_sequences=True)
    convolution = keras.layers.Conv1D(4, 3, padding="same")
    chain = [keras.Input((None, bands)), convolution, Ripple(), recurrent]
    return keras.Sequential([*chain, keras.layers.Dense(classes)])


def untrained(trained, folder, name, build=None, **changes):
    """A model of a preset's design, or with a user's network, with random weights."""
    like, recipe = Model.load(trained.model), presets.preset(name, **changes)
    front_end = dataclasses.replace(like.front_end, peak_normalize=recipe.front_end == "thesis")
    model = dataclasses.replace(
        like, folder=folder, recipe=recipe, front_end=front_end, rules=RULES, checksums={}
    )
    folder.mkdir()
    random, configs, weights = np.random.default_rng(0), [], []
    for _ in range(recipe.network.members):
        if build:
            network = custom.build(build, recipe, stored.band_stats(model), 3)
        else:
            network = builders.build(recipe.network, stored.band_stats(model), 3)
            network.get_layer("classes").bias.assign(np.zeros(3))
        configs.append(stored.describe(network))
        weights += [w + random.normal(0, 0.1, w.shape).astype("f4") for w in network.get_weights()]
    shutil.copy(trained.model / "filterbank.npy", folder)
    model = stored.write(model.with_files("filterbank.npy"), configs, weights)
    return conversion.write_onnx(model).save()


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    """Gives the path of a kind of model's export, and its detector. Each is made once."""
    root, models, paths = tmp_path_factory.mktemp("exports"), {"trained": trained.model}, {}

    def get(kind, form):
        if kind == "thesis" and kind not in models:
            models[kind] = untrained(trained, root / kind, "thesis_blstm", layers=1, units=8)
        if kind not in models:
            models[kind] = untrained(
                trained, root / kind, "default", own_network, overlap_frames=85
            )
        if (kind, form) not in paths:
            paths[kind, form] = sed_tf.export(models[kind], root / f"{kind}-{form}", form)
        return paths[kind, form], Detector(models[kind], allow_low_rate=True)

    return get


def assert_same_events(found, expected, tolerance=2e-3):
    assert [event[2] for event in found] == [event[2] for event in expected]
    numbers = ([(e[0], e[1], e[3]) for e in events] for events in (found, expected))
    np.testing.assert_allclose(*numbers, atol=tolerance)


def served_events(served, index=...):
    keys = ("onsets", "offsets", "labels", "confidences")
    rows = zip(*(np.asarray(served[f"event_{key}"])[index] for key in keys), strict=True)
    return [Event(on, off, label.decode(), mean) for on, off, label, mean in rows if label]


def printed_events(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = (line.split("\t") for line in done.stdout.splitlines())
    return [Event(float(on), float(off), label, float(mean)) for on, off, label, mean in rows]


@pytest.mark.parametrize("kind", ["trained", "thesis"])
def test_the_saved_model_equals_the_engine_without_this_package(exported, tmp_path, kind):
    (version, detector), log_mels = exported(kind, "saved_model"), []
    assert version.name == "1"
    detector.analyze(WAVE, 8000, on_log_mel=log_mels.append)
    file = np.frombuffer(by_soundfile(WAVE, 8000, "WAV", "FLOAT"), np.uint8)
    np.savez(tmp_path / "in.npz", log_mel=np.concatenate(log_mels), wav=file, **WAVES)
    done = subprocess.run(
        [sys.executable, "-c", CLIENT, version], cwd=tmp_path, capture_output=True, text=True
    )
    assert "takes audio at 8000 Hz" in done.stdout, done.stderr
    for name, wave in (WAVES | {"log_mel": WAVE}).items():
        served = np.load(tmp_path / f"{name}.npz")
        expected = detector.probabilities(wave, 8000)
        np.testing.assert_allclose(served["probabilities"], expected, atol=1e-3, err_msg=name)
        assert served["class_names"].astype(str).tolist() == detector.classes
        assert served["hop_seconds"] == detector.hop_seconds
        # Decoding is compared on the same probabilities, as random weights hover at the threshold.
        events = detector.decode(served["probabilities"], len(wave) / 8000)
        assert len(events) > 10 or len(wave) < len(WAVE)
        assert_same_events(served_events(served), events, 6e-4)
    from_file, from_samples = (np.load(tmp_path / f"{name}.npz") for name in ("wav", "long"))
    assert served_events(from_file, 0) == served_events(from_samples)
    graph = (version / "saved_model.pb").read_bytes()
    assert b"CudnnRNN" not in graph and b"PyFunc" not in graph


def test_the_saved_model_takes_a_batch_of_wav_files(exported):
    version, detector = exported("trained", "saved_model")
    serve = tf.saved_model.load(str(version)).signatures["wav"]

    def at(rate, seconds=10):
        return soxr.resample(WAVE[: 8000 * seconds], 8000, rate)

    files = [
        by_soundfile(at(8000), 8000, "WAV") + b"LIST\4\0\0\0INFO",
        by_soundfile(np.c_[at(44100, 7), -at(44100, 7)], 44100, "WAV", "PCM_24"),
        by_soundfile(np.c_[at(48000), at(48000)], 48000, "WAVEX", "FLOAT"),
        by_soundfile(at(11025), 11025, "RF64", "PCM_32"),
        by_soundfile(at(7000), 7000, "WAV", "DOUBLE"),
        by_soundfile(3 * at(16000), 16000, "WAV", "PCM_U8"),
        by_soundfile(WAVE[:0], 22050, "WAV"),
    ]
    served = serve(wav=tf.constant(files))
    for index, file in enumerate(files):
        expected, found = detector.analyze(file), served_events(served, index)
        assert served["durations"][index] == expected.duration
        assert served["event_counts"][index] == len(found) == len(expected.events)
        assert not found or event_f1(expected.events, found, 0.03) == 1
    assert min(served["event_counts"][:-1]) > 3
    for file, cause in (
        (by_soundfile(WAVE, 8000, "FLAC"), "not a WAV"),
        (b"", "not a WAV"),
        (files[0][:40], "cut short"),
        (by_soundfile(WAVE, 8000, "WAV", "ULAW"), "PCM or floats"),
        (by_soundfile(at(4000), 4000, "WAV"), "Hz or more"),
        (by_soundfile(WAVE * np.nan, 8000, "WAV", "FLOAT"), "finite"),
    ):
        with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
            serve(wav=tf.constant([file]))


@pytest.mark.parametrize(
    ("rate", "new_rate"), [(16000, 44100), (48000, 44100), (44100, 8000), (250_000, 48000)]
)
def test_the_graphs_resampler_equals_soxr(rate, new_rate):
    noise = np.random.default_rng(0).normal(0, 0.1, 20001).astype(np.float32)
    found = wav.resample(tf.constant(noise), tf.constant(rate), new_rate)
    np.testing.assert_allclose(found[9:], soxr.resample(noise, rate, new_rate)[9:], atol=5e-4)


def test_saved_model_cli_runs_the_export(exported):
    version, _ = exported("trained", "saved_model")
    command = [Path(sys.executable).with_name("saved_model_cli"), "run", "--dir", version]
    command += ["--tag_set=serve", "--signature_def=serving_default"]
    command += ["--input_exprs=waveform=[0.0, 0.1];sample_rate=8000"]
    printed = subprocess.run(command, capture_output=True, text=True).stdout
    assert "[b'high' b'low' b'mid']" in printed


@pytest.mark.parametrize("kind", ["trained", "thesis"])
def test_both_onnx_models_equal_the_engine(exported, kind):
    path, detector = exported(kind, "onnx")
    whole = onnxruntime.InferenceSession(path.with_name("waveform.onnx"))
    for name, wave in WAVES.items():
        (found,) = whole.run(["probabilities"], {"waveform": wave})
        expected = detector.probabilities(wave, 8000)
        np.testing.assert_allclose(found, expected, atol=1e-3, err_msg=name)
    network = onnxruntime.InferenceSession(path)
    settings = {k: json.loads(v) for k, v in network.get_modelmeta().custom_metadata_map.items()}
    assert settings == json.loads(path.with_name("settings.json").read_text())
    assert settings["class_names"] == ["high", "low", "mid"]
    shape = 5, settings["windows"]["window_frames"], 64
    log_mels = np.random.default_rng(1).normal(-6, 2, shape).astype("f4")
    (found,) = network.run(["probabilities"], {"log_mel": log_mels})
    assert found.std() > 0.003
    np.testing.assert_allclose(found, detector.model.network()(log_mels), atol=1e-4)


@pytest.mark.parametrize("kind", ["trained", "thesis"])
def test_litert_equals_the_engine(exported, kind):
    path, detector = exported(kind, "litert")
    run = Interpreter(model_path=str(path)).get_signature_runner()
    settings = json.loads(path.with_name("settings.json").read_text())
    for name, wave in WAVES.items():
        found = detect_litert.probabilities(run, wave, settings)
        expected = detector.probabilities(wave, 8000)
        np.testing.assert_allclose(found, expected, atol=1e-3, err_msg=name)
        events = detect_litert.decode(found, len(wave) / 8000, settings)
        assert_same_events(events, detector.decode(found, len(wave) / 8000))


@pytest.mark.parametrize("kind", ["trained", "thesis"])
@pytest.mark.parametrize("form", ["litert", "onnx"])
def test_the_examples_give_the_test_vectors_events_and_those_of_detect(exported, kind, form):
    if form == "onnx" and not (
        shutil.which("node") and (NODE_MODULES / "onnxruntime-web").exists()
    ):
        pytest.skip("needs Node, and npm install")
    path, detector = exported(kind, form)
    command = [sys.executable, "detect_litert.py"]
    if form == "onnx":
        command = ["node", "--liftoff-only", "detect.mjs"]  # Optimising would take longer.
        path.with_name("node_modules").symlink_to(NODE_MODULES)
    cases = json.loads(path.with_name("test_vector.json").read_text())
    found = printed_events(*command, "test_vector.f32", cwd=path.parent)
    assert_same_events(found, [Event(**event) for event in cases["waveform"]["events"]])
    WAVE[:80000].tofile(path.with_name("own.f32"))
    found = printed_events(*command, "own.f32", cwd=path.parent)
    assert found and event_f1(detector.detect(WAVE[:80000], 8000), found, 1e-4) > 0.95
    settings, case = json.loads(path.with_name("settings.json").read_text()), cases["decoding"]
    decoded = detect_litert.decode(np.array(case["probabilities"]), case["duration"], settings)
    assert decoded
    assert_same_events(decoded, [Event(**event) for event in case["events"]])


@pytest.mark.parametrize("form", ["saved_model", "onnx", "litert"])
def test_a_users_own_network_exports_with_three_windows_a_frame(exported, form):
    (path, detector), wave = exported("own", form), WAVE[:80000]
    if form == "saved_model":
        serve = tf.saved_model.load(str(path)).signatures["serving_default"]
        found = serve(waveform=wave, sample_rate=8000)["probabilities"]
    elif form == "onnx":
        session = onnxruntime.InferenceSession(path.with_name("waveform.onnx"))
        (found,) = session.run(None, {"waveform": wave})
    else:
        run = Interpreter(model_path=str(path)).get_signature_runner()
        settings = json.loads(path.with_name("settings.json").read_text())
        found = detect_litert.probabilities(run, wave, settings)
    np.testing.assert_allclose(found, detector.probabilities(wave, 8000), atol=1e-3)


def test_a_saved_model_holds_yamnet_and_takes_the_next_number(with_yamnet, tmp_path):
    detector = Detector(with_yamnet.model)
    assert detector.fusion
    (tmp_path / ".sed-tf-saved_model").touch()
    (tmp_path / "9").mkdir()
    assert sed_tf.export(with_yamnet.model, tmp_path) == tmp_path / "10"
    served = tf.saved_model.load(str(tmp_path / "10")).signatures
    wave = render(random_events(5, 12), 12, 16000, seed=5)
    for part in (wave, wave[:20001], wave[:3], wave[:0], 0 * wave[:9000]):
        found = served["serving_default"](waveform=part, sample_rate=16000)["probabilities"]
        np.testing.assert_allclose(found, detector.probabilities(part, 16000), atol=2e-3)
    file = by_soundfile(soxr.resample(wave, 16000, 44100), 44100, "WAV")
    found = served_events(served["wav"](wav=tf.constant([file])), 0)
    assert found and event_f1(detector.detect(file), found, 0.03) == 1


@pytest.mark.parametrize(
    ("form", "name"), [("onnx", "yamnet"), ("litert", "yamnet"), ("saved_model", "birdnet")]
)
def test_a_format_that_cannot_hold_an_encoder_says_so(with_yamnet, tmp_path, form, name):
    model = Model.load(with_yamnet.model)
    model = dataclasses.replace(model, encoders=[dataclasses.replace(*model.encoders, name=name)])
    with pytest.raises(sed_tf.SettingError, match=f"format={form} cannot hold .* {name}"):
        sed_tf.export(model, tmp_path / "out", form)
    assert not (tmp_path / "out").exists()


# Presets that differ only in training share a design.
DESIGNS = {
    (r.network.replace(input_noise=0), r.windows): name for name, r in presets.PRESETS.items()
}


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        *((name, {}) for name in DESIGNS.values()),
        ("thesis", {"peepholes": True}),
        # Winograd's tiles fit the third convolution's maps, and not the fourth's.
        ("default", {"window_frames": 88, "time_pooling": 8}),
    ],
)
def test_the_stored_graph_equals_keras_for_every_design(trained, tmp_path, name, changes):
    layers = min(presets.preset(name).network.layers, 2)
    model = untrained(trained, tmp_path / "m", name, layers=layers, units=8, **changes)
    shape = 5, model.recipe.windows.window_frames, 64
    log_mels = np.random.default_rng(1).normal(-6, 2, shape).astype("f4")
    found = Detector(model).network(log_mels)
    assert found.std() > 0.003
    np.testing.assert_allclose(found, model.network()(log_mels), atol=1e-4)


def test_only_the_stored_graph_trades_convolutions_for_products(trained, tmp_path):
    model = untrained(trained, tmp_path / "m", "default", units=8)
    graphs = map(onnx.load_from_string, (model.graph(), conversion.to_onnx(model, portable=True)))
    assert [sum(node.op_type == "Conv" for node in g.graph.node) for g in graphs] == [2, 4]
