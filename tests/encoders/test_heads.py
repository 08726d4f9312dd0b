"""Heads and their fusion, on small made-up arrays."""

import numpy as np
import pytest
import scipy.ndimage

from sed_tf.datasets.frame_labels import ABSENT, ACTIVE, TAGGED, UNKNOWN
from sed_tf.encoders.encoder import Encoder, Grid
from sed_tf.inference.fusing import FusionStream
from sed_tf.models.fusion import HEAD_CUES, NETWORK_CUES, Fusion, Term
from sed_tf.models.head import Context, Head, Hidden, Linear, Projection, hidden_logits, sliding_max
from sed_tf.training.encoders import hidden, linear
from sed_tf.training.encoders.examples import Examples, Targets, frame_targets
from sed_tf.training.encoders.weighing import Cells, choose_weights


@pytest.mark.parametrize("reach", [1, 2, 5, 12])
def test_the_sliding_maximum_is_scipys(reach):
    x = np.random.default_rng(reach).normal(size=(60, 3))
    expected = scipy.ndimage.maximum_filter1d(x, 2 * reach + 1, axis=0)[reach:-reach]
    np.testing.assert_array_equal(sliding_max(np, x, reach), expected)


def test_the_written_gradients_are_the_slopes_of_the_loss():
    random, context = np.random.default_rng(0), Context(2, 5)
    member = Hidden(*(random.normal(size=shape) for shape in [(4, 6), (1, 6), (18, 3), (1, 3)]))
    inputs, targets = random.normal(size=(30, 4)), Targets(*random.random((2, 20, 3)))

    def loss(arrays):
        logits = hidden_logits(np, Hidden(*arrays), context, inputs)
        return (targets.weights * (np.logaddexp(0, logits) - targets.values * logits)).sum()

    slopes = hidden.gradients(member, context, inputs, targets, np.ones((30, 6)))
    for index, slope in enumerate(slopes):
        move, moved = 1e-7 * random.normal(size=slope.shape), list(member)
        moved[index] = member[index] + move
        assert loss(moved) - loss(member) == pytest.approx((slope * move).sum(), rel=1e-3)


def test_the_hidden_part_learns_what_no_linear_one_can_and_skips_its_fold():
    random, context = np.random.default_rng(0), Context(1, 2)
    inputs = random.choice([-1.0, 1.0], (3000, 2)).astype(np.float32)
    differ = (inputs[:, :1] != inputs[:, 1:]).astype(np.float32)
    left_out = np.where(np.arange(3000) < 2000, 0, -1)
    # The rows that member 0 leaves out teach the opposite, and are the majority.
    values = np.where(left_out[:, None] == 0, 1 - differ, differ)
    examples = Examples(inputs.astype(np.float16), Targets(values, np.ones_like(values)), left_out)
    projection = Projection(np.eye(2, dtype=np.float32), np.zeros(2, np.float32))
    fitted = hidden.fit_hidden(examples, inputs, projection, context, 2, random)
    logits, wanted = hidden_logits(np, fitted, context, inputs)[..., 0], differ[2:-2, 0] > 0
    assert logits[0, wanted].mean() > 1 and logits[1, wanted].mean() < 0
    assert np.quantile(logits[0, wanted], 0.05) > np.quantile(logits[0, ~wanted], 0.95)


def test_unknown_time_moves_no_linear_head():
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 5)).astype(np.float32)
    values, weights = (x[:, :2] > 0).astype(np.float32), np.ones((200, 2), np.float32)
    weights[100:, 0] = 0
    results = []
    for guess in 0, 1:
        values[100:, 0] = guess
        examples = Examples(x, Targets(values, weights), np.full(200, -1))
        fitted = linear.fit_regression(examples, x, 1), linear.fit_prototypes(examples, x, 1, x, 1)
        results.append([head.weights[0] for head in fitted])
    np.testing.assert_array_equal(*results)
    assert [weights.argmax(axis=0).tolist() for weights in results[0]] == [[0, 1], [0, 1]]


def test_a_tag_takes_its_times_from_the_network():
    codes = np.array([[TAGGED, ABSENT], [TAGGED, ACTIVE], [UNKNOWN, ACTIVE // 2]], np.uint8)
    targets = frame_targets(codes, np.float32([[0.1, 0.9], [0.4, 0.1], [0.9, 0.1]]))
    np.testing.assert_allclose(targets.values, [[0.25, 0], [1, 1], [0, 0.5]], atol=1e-6)
    assert targets.weights.tolist() == [[1, 1], [1, 1], [0, 1]]


def test_weights_follow_the_evidence_and_drop_an_encoder_that_has_none():
    random, count = np.random.default_rng(0), 20_000
    network, useful, useless, *controls = random.normal(size=(5, count))
    targets = random.random(count) < scipy.special.expit(network + 2 * useful - 3)

    def cues(own, names):
        return np.stack([own if name == "own" else 0 * own + (name == "bias") for name in names], 1)

    cells = Cells(
        network=cues(network, NETWORK_CUES),
        heads=[cues(useless, HEAD_CUES), cues(useful, HEAD_CUES)],
        controls=[cues(control, HEAD_CUES) for control in controls],
        encoders=["useless", "useful"],
        targets=targets.astype(np.float32),
        counts=np.ones(count),
        pieces=np.arange(count) // 10,
    )
    weights = choose_weights(cells)
    assert list(weights.heads) == [1]
    assert [weights.network[0], weights.heads[1][0]] == pytest.approx([1, 2], abs=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_fusion_is_the_same_once_stored_and_however_its_inputs_are_cut(seed):
    random = np.random.default_rng(seed)

    def normal(*shapes):
        return [random.normal(0, 0.3, shape).astype(np.float32) for shape in shapes]

    encoder = Encoder("e", "hash", Grid(100, 30, 30), 4, "onnx", "")
    parts = Projection(*normal((4, 3), 3)), Linear(*normal((2, 3, 2), (2, 1, 2)))
    network = Hidden(*normal((2, 3, 5), (2, 1, 5), (2, 15, 2), (2, 1, 2)))
    head = Head(encoder, ["c", "a"], Context(1, 3), *parts, network)
    network_weights, weights = normal((len(NETWORK_CUES), 3), (len(HEAD_CUES), 2))
    fusion = Fusion(["a", "b", "c"], network_weights, [Term(head, weights)])
    frames = int(random.integers(1, 600))
    probabilities = random.random((frames, 3), np.float32)
    embeddings = normal((encoder.grid.step_count(frames * 0.02), 4))[0].astype(np.float16)
    whole = FusionStream(fusion, 0.02).push(probabilities, {encoder: embeddings}, last=True)

    def cut(rows):
        return np.split(rows, np.sort(random.integers(len(rows) + 1, size=20)))

    stream = FusionStream(Fusion.from_bytes(fusion.to_bytes()), 0.02)
    pieces = zip(cut(probabilities), cut(embeddings), strict=True)
    blocks = [stream.push(p, {encoder: e}, last=i == 20) for i, (p, e) in enumerate(pieces)]
    assert whole.shape == (frames, 3)
    np.testing.assert_allclose(np.concatenate(blocks), whole, atol=1e-5)
