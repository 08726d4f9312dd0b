"""Each kind of encoder, from its file to its embeddings.

Tests of the real YAMNet and BirdNET run if SED_TF_YAMNET and SED_TF_BIRDNET name their files.
"""

import os

import h5py
import numpy as np
import onnx
import pytest
from pretrained import write_spectrum, write_yamnet

from sed_tf.encoders.encoder import Grid
from sed_tf.encoders.sources import load_encoder
from sed_tf.errors import EncoderError, SettingError


def real(name):
    variable = f"SED_TF_{name.upper()}"
    return os.environ.get(variable) or pytest.skip(f"{variable} does not name the weights")


def noise(samples, seed=0):
    swell = 1.1 + np.sin(np.linspace(0, 30, samples))
    return (np.random.default_rng(seed).normal(0, 0.1, samples) * swell).astype(np.float32)


def yamnet_in_tensorflow(path, window):
    """The same maps by TensorFlow's own spectrogram, mel filters, padding and batch norm."""
    import tensorflow as tf

    wave = np.pad((window - window.mean()) * 0.05 / window.std(), 120)
    filters = tf.signal.linear_to_mel_weight_matrix(64, 257, 16000, 125, 7500)
    x = tf.math.log(tf.abs(tf.signal.stft(wave, 400, 160, 512)) @ filters + 0.001)[None, ..., None]
    cells, taps = {4: (4, 4), 6: (2, 2), 9: (1, 4), 12: (1, 4)}, []
    with h5py.File(path) as file:

        def layer(x, name, stride):
            (kernel,) = (array[()] for array in file[f"{name}/{name}"].values())
            convolve = tf.nn.depthwise_conv2d if "depthwise" in name else tf.nn.conv2d
            x = convolve(x, kernel, [1, stride, stride, 1], "SAME")
            beta, mean, variance = (array[()] for array in file[f"{name}/bn/{name}/bn"].values())
            return tf.nn.relu(tf.nn.batch_normalization(x, mean, variance, beta, None, 1e-4))

        x = layer(x, "layer1/conv", 2)
        for index in range(2, 13):
            if index == 7:  # A delay of one row centres the outputs on their steps.
                x = tf.pad(x, [[0, 0], [1, 0], [0, 0], [0, 0]])[:, :-1]
            x = layer(x, f"layer{index}/depthwise_conv", 2 if index in (3, 5, 7) else 1)
            x = layer(x, f"layer{index}/pointwise_conv", 1)
            if cell := cells.get(index):
                taps.append(np.reshape(tf.nn.avg_pool2d(x, cell, cell, "VALID"), (22, -1)))
    return np.hstack(taps)[3:-3]


@pytest.mark.parametrize("weights", ["random", "real"])
def test_yamnet_agrees_with_tensorflow(tmp_path, weights):
    path = real("yamnet") if weights == "real" else write_yamnet(tmp_path / "yamnet.h5")
    embedder = load_encoder(f"yamnet:{path}")
    window = noise(embedder.encoder.grid.window_samples)
    # The last steps lie within reach of the row that the delay pushes out.
    ours, expected = embedder.embed_window(window)[:-3], yamnet_in_tensorflow(path, window)[:-3]
    assert expected.std(axis=0).mean() > 0.01
    np.testing.assert_allclose(ours, expected, atol=0.005, rtol=0.005)
    quiet = embedder.embed_window(window / 300 + 0.01)[:-3]
    np.testing.assert_allclose(quiet, expected, atol=0.02, rtol=0.02)


def test_birdnet_gives_the_input_of_its_classifier():
    from ai_edge_litert.interpreter import Interpreter

    path, window = real("birdnet"), noise(144_000)
    whole = Interpreter(path, experimental_preserve_all_tensors=True)
    whole.allocate_tensors()
    whole.set_tensor(whole.get_input_details()[0]["index"], window[None])
    whole.invoke()
    (pooled,) = (t for t in whole.get_tensor_details() if t["name"].endswith("POOL/Mean"))
    ours = load_encoder(f"birdnet:{path}").embed_window(window)
    assert ours.shape == (1, 1024)
    np.testing.assert_allclose(ours, whole.get_tensor(pooled["index"]), atol=0.01)


@pytest.mark.parametrize("rate", [8000, 44100])
def test_embeddings_lie_at_their_times_however_the_audio_is_cut(tmp_path, rate):
    embedder = load_encoder(f"onnx:{write_spectrum(tmp_path / 'e.onnx')}")
    time = np.arange(round(7.33 * rate)) / rate
    wave = (np.sin(2 * np.pi * 1100 * time) * ((time >= 3) & (time < 5))).astype(np.float32)
    whole = embedder.embed([wave], rate)
    assert embedder.encoder.grid.step_seconds == 0.2 and whole.shape == (37, 16)
    assert np.flatnonzero(whole[:, 4] > 5).tolist() == list(range(15, 25))
    cuts = np.sort(np.random.default_rng(0).integers(len(wave), size=40))
    np.testing.assert_array_equal(embedder.embed(np.split(wave, cuts), rate), whole)
    assert embedder.embed([wave[:5]], rate).shape == (1, 16)


def clip_encoder(path, samples="samples", outputs=("embedding",), **metadata):
    """A network with one embedding for a whole clip: its peak."""
    describe, single = onnx.helper.make_tensor_value_info, onnx.TensorProto.FLOAT
    nodes = [onnx.helper.make_node("ReduceMax", ["x"], [name], axes=[1]) for name in outputs]
    results = [describe(name, single, ["batch", 1]) for name in outputs]
    graph = onnx.helper.make_graph(nodes, "g", [describe("x", single, ["batch", samples])], results)
    opsets = [onnx.helper.make_opsetid("", 13)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9)
    onnx.helper.set_model_props(model, {"sample_rate": "32000"} | metadata)
    onnx.save(model, path)
    return f"onnx:{path}"


@pytest.mark.parametrize(
    "given, grid",
    [
        ({}, Grid(32000, 96000, 32000)),
        ({"samples": 160000, "outputs": ("label", "embedding")}, Grid(32000, 160000, 32000)),
        ({"window_seconds": "1", "hop_seconds": "0.25"}, Grid(32000, 32000, 8000)),
    ],
)
def test_the_onnx_contract_sets_the_grid(tmp_path, given, grid):
    assert load_encoder(clip_encoder(tmp_path / "e.onnx", **given)).encoder.grid == grid


@pytest.mark.parametrize(
    "given, message",
    [
        ({"sample_rate": "16 kHz"}, "its sample_rate is '16 kHz'"),
        ({"outputs": ("a", "b")}, r"none of its outputs \(a, b\) is named embedding"),
        ({"samples": 100, "window_seconds": "1"}, "its input takes 100"),
        ({"hop_seconds": "4"}, "hop_seconds is '4', not a number from 0.01 to 3"),
    ],
)
def test_an_onnx_file_that_breaks_the_contract_is_told_how(tmp_path, given, message):
    with pytest.raises(EncoderError, match=f"e.onnx: .*{message}"):
        load_encoder(clip_encoder(tmp_path / "e.onnx", **given))


def test_an_onnx_file_without_a_rate_is_told_how_to_add_it(tmp_path):
    with pytest.raises(EncoderError, match="no sample_rate; add it .*set_model_props"):
        load_encoder(f"onnx:{write_spectrum(tmp_path / 'e.onnx', sample_rate=None)}")


@pytest.mark.parametrize("name", ["yamnet", "whisper-tiny", "birdnet", "onnx"])
def test_a_wrong_or_missing_file_is_named(tmp_path, name):
    (tmp_path / "page.html").write_text("<html>Not found</html>")
    with pytest.raises(EncoderError, match="page.html: cannot be used as"):
        load_encoder(f"{name}:{tmp_path}/page.html")
    with pytest.raises(EncoderError, match="absent: no such file"):
        load_encoder(f"{name}:{tmp_path}/absent")


@pytest.mark.parametrize(
    "source, message", [("perch", "choose from yamnet"), ("birdnet", "as birdnet:FILE")]
)
def test_a_name_that_will_not_do_gets_the_choices(source, message):
    with pytest.raises(SettingError, match=message):
        load_encoder(source)
