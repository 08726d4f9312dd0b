import numpy as np
import pytest

from sed_tf import spans


def cells(found):
    return {cell for start, end in found for cell in range(start, end)}


@pytest.mark.parametrize(
    "function, expected",
    [
        (lambda a, b: spans.union(a + b), set.union),
        (spans.difference, set.difference),
        (spans.intersection, set.intersection),
    ],
)
def test_spans_behave_as_sets_of_time(function, expected):
    random = np.random.default_rng(0)
    for _ in range(500):
        a, b = (
            [(s, s + int(random.integers(9))) for s in random.integers(40, size=size).tolist()]
            for size in random.integers(6, size=2)
        )
        found = function(a, b)
        assert cells(found) == expected(cells(a), cells(b))
        assert (np.diff(np.ravel(found)) > 0).all()


def test_merge_closes_only_gaps_under_the_least():
    ranges = np.array([[0, 9], [2, 3], [9, 10], [12, 13]])
    assert [part.tolist() for part in spans.merge(ranges)] == [
        [[0, 9], [9, 10], [12, 13]],
        [0, 2, 3],
    ]
    assert spans.merge(ranges, 2)[0].tolist() == [[0, 10], [12, 13]]
    assert spans.merge(ranges, 3)[0].tolist() == [[0, 13]]
    assert spans.merge(ranges[:0])[0].shape == (0, 2)


def test_overlap_counts_shared_time():
    others = np.array([[2, 4], [4, 5], [8, 9]])
    ranges = np.array([[0, 2], [0, 20], [3, 9], [5, 8], [4, 4]])
    assert spans.overlap(ranges, others).tolist() == [0, 4, 3, 0, 0]
    assert spans.overlap(ranges, others[:0]).tolist() == [0] * 5
