import numpy as np
import pytest
import tensorflow as tf
from log_mels import frames, front_end
from sounds import make_corpus, random_events, render

from sed_tf.models import presets
from sed_tf.models.recipe import Sampling
from sed_tf.training.data import augment, pipeline, sampling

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
    return sampling.Layout(
        np.array(lengths), np.array(contexts), np.array(events, int).reshape(-1, 3)
    )


def run(plan, settings, x=X, y=Y):
    packed = np.packbits(np.c_[y, np.ones(len(y), bool)], axis=1)
    tensors = sampling.Plan(*map(tf.constant, plan))
    constants = settings, y.shape[1], np.zeros(x.shape[1], np.float32), -18.0
    for batch in tensors.batches:
        parts = augment.make_batch(tf.constant(x), tf.constant(packed), tensors, batch, *constants)
        yield [part.numpy() for part in parts]


def epoch(where=None, **changes):
    """The weighted frames of an epoch's augmented copies, as rows of log-mels and targets."""
    settings = Sampling("sequences", sequence_frames=(7,), augmented_frames=(25,), **changes)
    plan = sampling.thesis_plan(where or layout(), settings, np.random.default_rng(0))
    plan = plan._replace(batches=plan.batches[plan.batches[:, 2] == 25])
    return np.concatenate([np.dstack([x, y])[w > 0] for x, y, w in run(plan, settings)])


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
    plan = sampling.thesis_plan(layout((frames,)), settings, np.random.default_rng(0))
    first, stop, length = plan.batches.T
    for size, expected in ((10, 1), (25, 1 + copies), (100, 1 + copies)):
        assert (stop - first)[length == size].sum() * size / frames == pytest.approx(expected, 1e-3)
    assert 550 < (stop - first).min() <= (stop - first).max() <= 600
    assert len(set(length[:20])) > 1


def test_mixmax_is_close_to_really_summed_waveforms():
    log_mel = front_end(rate=8000, peak_normalize=False)
    waves = [render(random_events(seed, 10), 10, 8000, seed=seed) for seed in (1, 2)]
    a, b, summed = (frames(log_mel, [wave], 8000) for wave in (*waves, sum(waves)))
    settings = Sampling("sequences", augmented_frames=(400,), block_mixing=("2of2",))
    plan = sampling.thesis_plan(layout((800,)), settings, np.random.default_rng(0))
    plan = plan._replace(batches=plan.batches[plan.batches[:, 2] == 400])
    ((mixed, _, _),) = run(plan, settings, np.r_[a, b], np.zeros((800, 1), bool))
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
    x, factors = np.array([[[0, 2], [2, 8]]], np.float32), tf.constant([[0.5, 2.0]])
    changed = augment.change_contrast(tf.constant(x), factors, np.zeros(2, np.float32))
    assert changed.numpy().tolist() == [[[0, -2], [4, 10]]]


def test_crops_mix_within_a_context_favour_rare_classes_and_weigh_padding_0():
    where = layout((300, 10, 530), (0, 1, 1), [(0, 100, 0), (500, 4, 1)])
    settings = Sampling(mix_share=1, balance=1, **STILL)
    plan = sampling.crop_plan(where, settings, 16, 300, np.random.default_rng(0))
    assert ((plan.origin[:, 0] == 0) == (plan.origin[:, 1] == 0)).all()
    # The classes lack 0.281 and 0.395 of their 0.4; the rest of the crops fall evenly.
    assert np.mean(plan.origin[:, 0] > 0) == pytest.approx(
        0.395 + (1 - 0.395 - 0.281) * 540 / 840, abs=0.02
    )
    settings = Sampling(mix_share=0, **STILL)
    plan = sampling.crop_plan(layout((10,)), settings, 16, 1, np.random.default_rng(0))
    ((x, y, weights),) = run(plan, settings)
    assert weights[0].tolist() == [1] * 10 + [0] * 6
    np.testing.assert_allclose(np.c_[x[0, :10], y[0, :10]], np.c_[X, Y][:10], atol=1e-6)


def test_pools_cover_the_training_split_once_and_resume(tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "POOL_FRAMES", 500)
    features = make_corpus(tmp_path, 10, seconds=5).extract(preset="thesis")
    recipe = presets.preset("thesis", sequence_frames=(30,), batch_size=7)
    source = pipeline.Pipeline(features, recipe, np.zeros(40))
    batches = list(source.dataset().take(source.steps_per_epoch).as_numpy_iterator())
    stored = np.concatenate([b for s in features.segments("train") for b in features.blocks(*s)])
    assert_same_rows(np.concatenate([x[w > 0] for x, _, w in batches]), stored)
    np.testing.assert_array_equal(next(iter(source.dataset(skip=3)))[0], batches[3][0])
