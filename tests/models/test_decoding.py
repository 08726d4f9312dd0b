import itertools

import numpy as np
import pytest

from sed_tf import Overrides, SedError
from sed_tf.models.decoding import LEVELS, DecodeStream, Rule, decode
from sed_tf.models.windows import Windows, WindowStream, mirror, predict_many


def plainly(probabilities, rule):
    levels, width = np.floor(probabilities.astype(float) * LEVELS), rule.smooth_frames
    runs = []
    for t in range(len(levels)):
        near = levels[np.clip(np.arange(width) + t - width // 2, 0, len(levels) - 1)]
        if (np.sort(near)[width // 2] if rule.median else near.mean()) >= rule.threshold * LEVELS:
            if runs and t - runs[-1][-1] - 1 < rule.min_gap_frames:
                runs[-1].append(t)
            else:
                runs.append([t])
    kept = [run for run in runs if run[-1] + 1 - run[0] >= rule.min_event_frames]
    return [(run[0], run[-1] + 1, pytest.approx(levels[run].mean() / LEVELS)) for run in kept]


def random_case(seed):
    random = np.random.default_rng(seed)
    probabilities = random.random((random.integers(1, 150), 3)).astype(np.float32)
    rules = [
        Rule(random.choice([0.375, 0.5, 0.625]), *random.integers(1, 7, 3).tolist(), seed % 3 == 0)
        for _ in range(3)
    ]
    return probabilities, rules, np.sort(random.integers(0, len(probabilities), 25))


def test_known_answer():
    probabilities = np.array([[0, 0.5, 1, 0, 0.75, 0, 0, 0.9, 0, 0, 0.49]], np.float32).T
    assert [run[:2] for run in decode([probabilities], [Rule()])] == [(1, 3), (4, 5), (7, 8)]
    rule = Rule(min_gap_frames=2, min_event_frames=2)
    assert decode([probabilities], [rule]) == [(1, 5, 0, 0.75)]
    assert decode([], [rule]) == []


@pytest.mark.parametrize("seed", range(40))
def test_any_blocks_give_the_plainly_stated_events(seed):
    probabilities, rules, cuts = random_case(seed)
    whole = decode([probabilities], rules)
    for column, rule in enumerate(rules):
        own = [(run.start, run.stop, run.confidence) for run in whole if run.column == column]
        assert own == plainly(probabilities[:, column], rule)
    stream = DecodeStream(rules, live=True)
    notices = [run for block in np.split(probabilities, cuts) for run in stream.push(block)]
    notices += stream.push(probabilities[:0], last=True)
    assert sorted(run for run in notices if run.stop) == whole
    starts = sorted((run.start, run.column) for run in notices if run.stop is None)
    assert starts == sorted((run.start, run.column) for run in whole)


def test_sums_stay_right_past_the_range_of_int32():
    assert decode([np.ones((300_000, 1), np.float32)], [Rule(0.9, 5)]) == [(0, 300_000, 0, 1.0)]


def test_overrides():
    overrides = Overrides(0.2, ("a=b=0.7",), min_gap_seconds=0.1)
    changed = overrides.apply([Rule(smooth_frames=3)] * 2, ["x", "a=b"], 0.025)
    assert changed == [Rule(0.2, 3, 4), Rule(0.7, 3, 4)]
    assert Overrides(class_thresholds={"x": 0.7}).apply([Rule()], ["x"], 0.025) == [Rule(0.7)]
    for entry in ("y=0.5", "x=high", "x=7"):
        with pytest.raises(SedError):
            Overrides(class_thresholds=(entry,)).apply([Rule()], ["x"], 0.025)


def test_mirror():
    assert mirror(np.arange(8), 3).tolist() == [0, 1, 2, 2, 1, 0, 0, 1]


@pytest.mark.parametrize(("overlap", "batch"), list(itertools.product([0, 6, 8, 11, 14], [1, 3])))
def test_windows_cover_every_frame_once_however_they_arrive(overlap, batch):
    windows, random = Windows(16, overlap), np.random.default_rng(overlap)

    def contextual(x):
        return x + x.mean(axis=1, keepdims=True)

    def through(predict, pieces):
        stream = WindowStream(predict, windows, 2, batch)
        return np.concatenate([*map(stream.push, pieces), stream.push(pieces[0][:0], last=True)])

    for length in range(1, 70):
        frames = random.random((length, 2)).astype(np.float32)
        pieces = np.split(frames, np.sort(random.integers(0, length, 5)))
        same = through(lambda x: x, pieces)
        np.testing.assert_array_equal(same, frames)
        streamed = through(contextual, pieces)
        np.testing.assert_allclose(
            streamed, next(predict_many(contextual, windows, [frames])), 1e-6
        )


@pytest.mark.parametrize("overlap", [6, 8, 11, 14])
def test_each_window_fades_in_over_the_earlier_ones(overlap):
    windows, stride = Windows(16, overlap), 16 - overlap
    outputs = np.random.default_rng(0).random((9, 16, 2)).astype(np.float32)
    share = np.clip((np.arange(overlap) - 1.5) / (overlap - 4), 0, 1)[:, None]
    expected = outputs[0]
    for output in outputs[1:]:
        faded = (1 - share) * expected[-overlap:] + share * output[:overlap]
        expected = np.concatenate([expected[:-overlap], faded, output[overlap:]])
    (found,) = predict_many(lambda _: outputs, windows, [np.zeros((8 * stride + 16, 1))])
    np.testing.assert_allclose(found, expected, atol=1e-6)
