import numpy as np
import pytest
import tensorflow as tf
from log_mels import frames, front_end
from sounds import make_corpus, random_events, render

from sed_tf.datasets.frame_labels import ACTIVE, TAGGED, UNKNOWN
from sed_tf.models import presets
from sed_tf.models.recipe import Sampling
from sed_tf.training.data import augment, pipeline, pools
from sed_tf.training.data.crops import Crops
from sed_tf.training.data.sequences import Sequences

FRAMES, CLASSES = 840, 9
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(FRAMES, 5)).astype(np.float32)
Y = RANDOM.random((FRAMES, CLASSES)) < 0.3
STILL = {
    "max_stretch": 0,
    "max_pitch_bands": 0,
    "max_gain_db": 0,
    "max_tilt_db": 0,
    "lowpass_share": 0,
    "max_contrast": 0,
}


def layout(lengths=(FRAMES,), contexts=(0,), events=()):
    return pools.Layout(
        np.array(lengths), np.array(contexts), *np.array(events, int).reshape(-1, 3).T
    )


def run(scheme, plan, indices, x=X, codes=ACTIVE * Y):
    pool = augment.Pool(tf.constant(x), tf.constant(codes.astype(np.uint8)), tf.range(len(x)))
    tensors = tf.nest.map_structure(tf.constant, plan)
    for index in indices:
        yield [part.numpy() for part in scheme.batch(pool, tensors, tf.constant(index))]


def sequences(where, length, x=X, codes=ACTIVE * Y, **changes):
    """The batches of an epoch's augmented copies."""
    settings = Sampling("sequences", sequence_frames=(7,), augmented_frames=(length,), **changes)
    plan = (scheme := Sequences(settings)).plan(where, np.random.default_rng(0))
    return run(scheme, plan, np.flatnonzero(plan.frames == length), x, codes)


def epoch(where=None, **changes):
    """The weighted frames of an epoch's augmented copies, as rows of log-mels and targets."""
    batches = sequences(where or layout(), 25, **changes)
    return np.concatenate([np.dstack([x, y])[w[..., 0] > 0] for x, y, w in batches])


def crops(where, **changes):
    scheme = Crops(Sampling(**STILL | changes), 16, 16, np.zeros(5), -18.0)
    return scheme, scheme.plan(where, np.random.default_rng(0))


def assert_same_rows(ours, expected):
    assert ours.shape == expected.shape
    key = np.linspace(1, 2, ours.shape[1])
    np.testing.assert_allclose(np.sort(ours @ key), np.sort(expected @ key), atol=1e-4)


def interpolated(positions):
    return np.stack([np.interp(positions, np.arange(FRAMES), c) for c in np.c_[X, Y].T], axis=1)


@pytest.mark.parametrize("factor", [0.7, 0.85, 1.2, 1.5])
def test_stretching_is_equation_4_5(factor):
    ours = epoch(stretch_factors=(factor,))
    assert abs(len(ours) - factor * FRAMES) <= 1
    assert_same_rows(ours, interpolated(np.arange(len(ours)) / factor))


def test_shifting_keeps_soft_labels_unless_asked():
    expected = np.concatenate([interpolated(np.arange(FRAMES) + a) for a in (0.2, 0.4, 0.6, 0.8)])
    assert_same_rows(epoch(subframe_shifts=4), expected)
    expected[:, 5:] = expected[:, 5:].round()
    assert_same_rows(epoch(subframe_shifts=4, round_labels=True), expected)


def test_block_mixing_is_equations_4_3_and_4_4_within_each_context():
    both, expected = np.c_[X, Y], []
    for context in (both[:403], both[403:]):
        blocks = context[: len(context) // 4 * 4].reshape(4, -1, both.shape[1])
        expected += [np.delete(blocks, left_out, axis=0).max(axis=0) for left_out in range(4)]
    ours = epoch(layout((100, 303, 437), (0, 0, 1)), block_mixing=("3of4",))
    assert_same_rows(ours, np.concatenate(expected))


@pytest.mark.parametrize(
    ("name", "copies"),
    [("", 0), ("_ts", 4.25), ("_sfts", 4), ("_bm", 15.5), ("_all", 23.75), ("_da", 16.75)],
)
def test_an_epoch_has_the_thesis_proportions(name, copies):
    settings, frames = presets.preset(f"thesis_blstm{name}").sampling, 280_000
    plan = Sequences(settings).plan(layout((frames,)), np.random.default_rng(0))
    first, stop, length = plan.first, plan.stop, plan.frames
    for size, expected in ((10, 1), (25, 1 + copies), (100, 1 + copies)):
        assert (stop - first)[length == size].sum() * size / frames == pytest.approx(expected, 1e-3)
    assert 550 < (stop - first).min() <= (stop - first).max() <= 600
    assert len(set(length[:20])) > 1


def test_mixmax_is_close_to_really_summed_waveforms():
    log_mel = front_end(rate=8000, peak_normalize=False)
    waves = [render(random_events(seed, 10), 10, 8000, seed=seed) for seed in (1, 2)]
    a, b, summed = (frames(log_mel, [wave], 8000) for wave in (*waves, sum(waves)))
    both, codes = np.r_[a, b], np.zeros((800, 1))
    ((mixed, _, _),) = sequences(layout((800,)), 400, both, codes, block_mixing=("2of2",))
    assert np.abs(mixed[0] - summed).mean() < 0.3 < np.abs(a - summed).mean()
    assert np.corrcoef(mixed.ravel(), summed.ravel())[0, 1] > 0.97


def test_pitch_and_gain():
    pitch, tilt = tf.constant([1.0, -0.5]), tf.constant([[0.0] * 5, [2.0] + [0] * 4])
    up, down = augment.reshape_spectrum(
        tf.stack([X, X]), pitch, tilt, np.zeros(5, np.float32)
    ).numpy()
    np.testing.assert_allclose(up[:, 1:], X[:, :-1], atol=1e-5)
    np.testing.assert_allclose(down[:, :-1], (X[:, :-1] + X[:, 1:]) / 2 + 2, atol=1e-5)


def test_contrast():
    x, factors = np.array([[[0, 2], [2, 8]]], np.float32), tf.constant([[0.5], [2.0]])
    changed = augment.change_contrast(tf.constant(x), *factors, np.zeros(2, np.float32))
    assert changed.numpy().tolist() == [[[0, -2], [4, 10]]]


def test_crops_mix_within_a_context_favour_rare_classes_and_weigh_padding_0():
    where = layout((300, 10, 530), (0, 1, 1), [(0, 100, 0), (500, 4, 1)])
    origin = crops(where, mix_share=1, balance=1)[1].sources.origin
    assert ((origin[:, 0] == 0) == (origin[:, 1] == 0)).all()
    # The classes lack 0.281 and 0.395 of their 0.4; the rest of the crops fall evenly.
    assert np.mean(origin[:, 0] > 0) == pytest.approx(
        0.395 + (1 - 0.395 - 0.281) * 540 / 840, abs=0.02
    )
    ((x, y, weights),) = run(*crops(layout((10,)), mix_share=0), [0])
    assert weights[0].T.tolist() == [[1] * 10 + [0] * 6] * CLASSES
    np.testing.assert_allclose(np.c_[x[0, :10], y[0, :10]], np.c_[X, Y][:10], atol=1e-6)


def test_pools_cover_the_training_split_once_and_resume(tmp_path, monkeypatch):
    monkeypatch.setattr(pools, "POOL_FRAMES", 500)
    features = make_corpus(tmp_path, 10, seconds=5).extract(preset="thesis")
    recipe = presets.preset("thesis", sequence_frames=(30,), batch_size=7)
    source = pipeline.Pipeline(features, recipe, np.zeros(40))
    batches = list(source.dataset().take(source.batches_per_epoch).as_numpy_iterator())
    stored = np.concatenate([b for s in features.segments("train") for b in features.blocks(*s)])
    assert_same_rows(np.concatenate([x[w[..., 0] > 0] for x, _, w in batches]), stored)
    np.testing.assert_array_equal(next(iter(source.dataset(skip=3)))[0], batches[3][0])


def test_a_mix_is_active_if_either_part_is_and_absent_only_if_both_are():
    soft = round(0.3 * ACTIVE)
    cases = [  # The two parts' codes, then the mix's target and weight.
        (0, 0, 0, 1),
        (ACTIVE, 0, 1, 1),
        (ACTIVE, UNKNOWN, 1, 1),
        (UNKNOWN, ACTIVE, 1, 1),
        (0, UNKNOWN, 0, 0),
        (UNKNOWN, 0, 0, 0),
        (TAGGED, 0, 0, 0),
        (soft, 0, 0.3, 1),
        (soft, UNKNOWN, 0, 0),
    ]
    *parts, targets, weights = np.array(cases).T
    codes = np.repeat(parts, 8, axis=0)
    ((_, y, w),) = sequences(layout((16,)), 8, X[:16], codes, block_mixing=("2of2",))
    np.testing.assert_allclose(y[0], [targets] * 8, atol=1e-6)
    np.testing.assert_array_equal(w[0], [weights] * 8)


def test_stretching_never_blends_a_known_state_with_an_unknown_one():
    codes = np.array([[UNKNOWN, 0], [ACTIVE, ACTIVE], [UNKNOWN, 0]])
    ((_, y, w),) = sequences(layout((3,)), 9, X[:3], codes, stretch_factors=(3,))
    assert y[0, :, 0].tolist() == w[0, :, 0].tolist() == [0, 0, 1, 1, 1, 0, 0, 0, 0]
    np.testing.assert_allclose(3 * y[0, :, 1], [0, 1, 2, 3, 2, 1, 0, 0, 0], atol=1e-5)
    assert w[0, :, 1].all()
