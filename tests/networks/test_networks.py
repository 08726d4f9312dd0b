import keras
import numpy as np
import pytest
import tensorflow as tf

from sed_tf.models import presets
from sed_tf.networks import builders, transfer
from sed_tf.networks.layers import BandStats
from sed_tf.networks.lstm import PeepholeCell, run_together

RANDOM = np.random.default_rng(0)


def build(name, classes=61, bands=40, **changes):
    stats = BandStats([-5.0] * bands, [2.0] * bands, -18.0)
    return builders.build(presets.preset(name, **changes).network, stats, classes)


@pytest.mark.parametrize(
    ("name", "changes", "weights"),
    [
        ("thesis_blstm", {}, 847_461),
        ("thesis_blstm", {"peepholes": True}, 849_861),
        ("thesis_fnn", {}, 1_652_061),
    ],
)
def test_weight_counts(name, changes, weights):
    network = build(name, **changes)
    assert network.count_params() == weights
    if "blstm" in name:
        assert all(0.08 < np.abs(array).max() <= 0.1 for array in network.get_weights())


@pytest.mark.parametrize("name", ["default", "accurate", "thesis_blstm"])
def test_the_stack_is_stock_bidirectional_lstm(name):
    both = [layer for layer in build(name).layers if type(layer) is keras.layers.Bidirectional]
    assert both and all(type(layer.forward_layer) is keras.layers.LSTM for layer in both)


def test_the_peephole_cell_follows_equations_3_29_to_3_33():
    layer, x = (
        keras.layers.RNN(PeepholeCell(3), return_sequences=True),
        RANDOM.normal(size=(1, 6, 4)),
    )
    layer.build(x.shape)
    layer.set_weights([RANDOM.normal(size=w.shape) for w in layer.get_weights()])
    peep, kernel, recurrent, bias = layer.get_weights()
    h, c, expected = np.zeros(3), np.zeros(3), []
    for frame in x[0]:
        i, f, g, o = np.split(frame @ kernel + h @ recurrent + bias, 4)
        i, f = 1 / (1 + np.exp(-i - peep[0] * c)), 1 / (1 + np.exp(-f - peep[1] * c))
        c = f * c + i * np.tanh(g)
        h = np.tanh(c) / (1 + np.exp(-o - peep[2] * c))
        expected.append(h)
    np.testing.assert_allclose(layer(x)[0], expected, atol=1e-5)


def test_layers_run_together_equal_stock_ones_in_outputs_and_gradients():
    layers = [
        keras.layers.Bidirectional(keras.layers.LSTM(5, return_sequences=True)) for _ in "abc"
    ]
    inputs = [tf.constant(RANDOM.normal(size=(2, 7, 4)), tf.float32) for _ in layers]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(inputs)
        stock = tf.stack([layer(x) for layer, x in zip(layers, inputs, strict=True)])
        fast = tf.stack(run_together(layers, inputs))
        losses = [tf.reduce_sum(tf.sin(3 * outputs)) for outputs in (stock, fast)]
    np.testing.assert_allclose(fast, stock, atol=1e-5)
    sources = inputs + [variable for layer in layers for variable in layer.trainable_weights]
    for expected, found in zip(*(tape.gradient(loss, sources) for loss in losses), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_fnn_reads_five_frames():
    network, x = build("thesis_fnn", units=8), RANDOM.normal(-5, 2, (1, 12, 40))
    changed = x.copy()
    changed[0, 6] += 1
    assert np.flatnonzero(np.any(network(x) != network(changed), axis=2)).tolist() == [
        4,
        5,
        6,
        7,
        8,
    ]


def test_input_noise_is_fresh_and_only_in_training():
    network, x = build("thesis_blstm", layers=1, units=4), RANDOM.normal(-5, 2, (1, 5, 40))
    assert np.any(network(x, training=True) != network(x, training=True))
    assert np.all(network(x) == network(x))


@pytest.mark.parametrize("columns", [[2, None, 0], [2, None, 0, 1]])
def test_inherited_outputs_follow_their_classes(columns):
    parent = build("default", 3, conv_channels=(3, 3), units=3)
    parent.set_weights([abs(RANDOM.normal(0, 0.1, w.shape)) for w in parent.get_weights()])
    x = RANDOM.normal(-5, 2, (1, 16, 40))
    child = transfer.inherit(lambda count: transfer.resized(parent, count), parent, columns)
    np.testing.assert_allclose(child(x).numpy()[..., [0, 2]], parent(x).numpy()[..., [2, 0]], 1e-5)
