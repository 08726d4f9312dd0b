import keras
import numpy as np
import pytest
import tensorflow as tf

from sed_tf import SedError
from sed_tf.models import presets
from sed_tf.models.recipe import Training
from sed_tf.networks import builders
from sed_tf.networks.lstm import PeepholeCell, run_together
from sed_tf.training.schedule import Schedule, Standing, State, cycle_frames
from sed_tf.training.team import Team, cost

RANDOM = np.random.default_rng(0)


def build(name, classes=61, bands=40, **changes):
    shape = builders.Shape(classes, [-5.0] * bands, [2.0] * bands, -18.0)
    return builders.build(presets.preset(name, **changes).network, shape)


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


def test_rmse_sums_classes_averages_weighted_frames_and_takes_one_root():
    targets = np.array([[[1, 0], [0, 0], [1, 1]]], np.float32)
    outputs = np.array([[[0.4, 0.8], [0, 0], [0, 0]]], np.float32)
    weights = np.array([[1, 1, 0]], np.float32)
    assert float(cost("rmse", targets, outputs, weights)) == pytest.approx(0.5**0.5)
    expected = -np.log(0.4 * 0.2) / 2
    assert float(cost("cross_entropy", targets, outputs, weights)) == pytest.approx(expected, 1e-4)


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


def test_inherited_outputs_follow_their_classes():
    parent, child, x = build("default", 3), build("default", 3), RANDOM.normal(-5, 2, (1, 16, 40))
    builders.inherit(child, parent, [2, None, 0])
    np.testing.assert_allclose(child(x).numpy()[..., [0, 2]], parent(x).numpy()[..., [2, 0]], 1e-5)


def test_the_thesis_schedule_drops_on_a_rise_and_halts_on_validation_cost():
    standing, settings = Standing(), presets.preset("thesis").training
    schedule, rates, halted = Schedule(settings, 1000, 100, 30), [], []
    for epoch in range(23):
        standing.epoch_costs = [(1.0 if epoch == 3 else 0.9 - epoch / 100, 30)]
        standing.end_epoch(abs(epoch - 2), settings.patience)
        rates.append(schedule.rate(State([standing]), standing))
        halted.append(standing.halted)
    assert rates == [0.005] * 3 + [0.001] * 20 and halted == [False] * 22 + [True]


def test_a_time_limit_squeezes_the_whole_cycle():
    schedule, standing = Schedule(Training(max_minutes=1), 10**6, 2048, 500), Standing()
    rates = [schedule.rate(State([standing], 1, seconds), standing) for seconds in (0, 6, 60)]
    assert rates[1] == pytest.approx(Training().learning_rate) and max(rates[::2]) < rates[1] / 10
    assert cycle_frames(10**4, 1) < cycle_frames(10**6, 1)


@pytest.mark.parametrize(
    "changes",
    [{"layer": 2}, {"units": 0}, {"block_mixing": ("5of3",)}, {"time_pooling": 3}, {"loss": "l1"}],
)
def test_bad_settings_are_named(changes):
    with pytest.raises(SedError, match=next(iter(changes))):
        presets.preset(**changes)


def test_members_take_turns_at_the_rows_of_a_batch():
    members = [build("default", 2, conv_channels=(), units=2) for _ in range(4)]
    team, x = Team(members, Training(), shares=2), RANDOM.normal(-5, 2, (6, 8, 40))
    y, weights = RANDOM.random((6, 8, 2), np.float32), RANDOM.random((6, 8), np.float32)
    rows = [slice(first, None, 2) for first in (0, 1, 0, 1)]
    expected = [cost("rmse", y[r], m(x[r]), weights[r]) for m, r in zip(members, rows, strict=True)]
    team.compute_loss(x, y, team(x), weights)
    np.testing.assert_allclose([metric.result() for metric in team.costs], expected, 1e-5)
