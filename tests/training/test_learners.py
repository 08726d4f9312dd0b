import keras
import numpy as np
import pytest

from sed_tf.models import presets
from sed_tf.networks import backend, builders
from sed_tf.networks.layers import BandStats
from sed_tf.training import hardware, losses
from sed_tf.training.learner import Learner
from sed_tf.training.side_by_side import SideBySide

RANDOM = np.random.default_rng(0)
TARGETS = np.array([[[1, 0], [0, 0], [1, 1]]], np.float32)
OUTPUTS = np.array([[[0.4, 0.8], [0, 0], [0, 0]]], np.float32)


def learner(stats=BandStats([-5.0] * 4, [2.0] * 4, -18.0)):
    design = presets.preset(conv_channels=(), architecture="fnn", units=4, level_free=False).network
    return Learner(builders.build(design, stats, 2), losses.rmse, keras.optimizers.SGD())


def test_rmse_sums_classes_averages_weighted_frames_and_takes_one_root():
    weights = np.array([[[1, 1], [1, 1], [0, 0]]], np.float32)
    assert float(losses.rmse(TARGETS, OUTPUTS, weights)) == pytest.approx(0.5**0.5)
    expected = -np.log(0.4 * 0.2) / 2
    assert float(losses.cross_entropy(TARGETS, OUTPUTS, weights)) == pytest.approx(expected, 1e-4)


def test_an_unknown_class_costs_nothing_and_its_frame_still_counts():
    weights = np.array([[[1, 0], [0, 1], [0, 0]]], np.float32)
    assert float(losses.rmse(TARGETS, OUTPUTS, weights)) == pytest.approx((0.36 / 2) ** 0.5)
    for from_logits in (False, True):
        loss = losses.from_keras(keras.losses.BinaryCrossentropy(from_logits))
        assert float(loss(TARGETS, OUTPUTS, weights)) == pytest.approx(-np.log(0.4) / 6, 1e-4)


@pytest.mark.parametrize("loss", losses.BY_NAME.values())
def test_a_soft_target_is_best_met_exactly(loss):
    ones, tried = np.ones((1, 1, 1), np.float32), np.arange(1, 10, dtype=np.float32) / 10
    assert np.argmin([float(loss(0.3 * ones, p * ones, ones)) for p in tried]) == 2


def test_members_take_turns_at_the_rows_of_a_batch():
    learners, x = [learner() for _ in range(4)], RANDOM.normal(-5, 2, (6, 8, 4))
    y, weights = RANDOM.random((2, 6, 8, 2), np.float32)
    pairs = zip(learners, [slice(first, None, 2) for first in (0, 1, 0, 1)], strict=True)
    expected = [losses.rmse(y[rows], one(x[rows]), weights[rows]) for one, rows in pairs]
    trainer = SideBySide(learners, parts=2)
    trainer.compute_loss(x, y, trainer(x), weights)
    np.testing.assert_allclose([one.mean_cost.result() for one in learners], expected, 1e-5)


def test_side_by_side_learners_start_each_mean_cost_anew():
    learners = [Learner(keras.Sequential(), losses.rmse, keras.optimizers.SGD()) for _ in "ab"]
    learners[1].mean_cost.update_state(3.0)
    SideBySide(learners).reset_metrics()
    assert learners[1].mean_cost.result() == 0


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_log_mels_are_normalised_before_they_are_rounded(policy):
    with backend.dtype_policy(policy):
        one = learner(BandStats([-10.0] * 4, [0.001] * 4, -18.0))
        trainer = SideBySide([one])
    # In 16 bits, both of these are -10.
    x = np.repeat([-10.001, -9.999], 4).reshape(2, 1, 4).astype(np.float32)
    for lower, higher in (one(x), trainer(x)[0]):
        assert np.abs(lower - higher).max() > 1e-4


def test_batch_norm_is_synchronised_only_between_replicas():
    for replicas in (1, 2):
        network = keras.Sequential([keras.Sequential([norm := keras.layers.BatchNormalization()])])
        hardware.adapt(network, replicas)
        assert norm.synchronized == (replicas == 2)


@pytest.mark.parametrize("loss", losses.BY_NAME.values())
def test_a_splits_cost_is_the_same_in_blocks(loss, monkeypatch):
    monkeypatch.setattr(losses, "_BLOCK_CELLS", 16)
    targets, outputs = RANDOM.random((2, 50, 2), np.float32)
    known = RANDOM.random((50, 2)) < np.linspace(0, 1, 50)[:, None]
    whole = float(loss(targets, outputs, known.astype(np.float32)))
    assert losses.over_split(loss, targets, outputs, known) == pytest.approx(whole, 1e-5)
