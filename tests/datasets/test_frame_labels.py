import numpy as np
import pytest

from sed_tf import Event
from sed_tf.datasets import shards
from sed_tf.datasets.frame_labels import ACTIVE, TAGGED, UNKNOWN
from sed_tf.datasets.recordings import Recording, segments_of, unlabelled_of
from sed_tf.labels.annotation import Annotation, Stretch


def recording(seconds=10, **known):
    parts = {"train": [(0, seconds)]}
    return Recording("r", "", "", seconds, Annotation(**known), parts=parts, frames=10)


def drawn(codes):
    signs = {0: ".", ACTIVE: "#", ACTIVE // 4: "+", TAGGED: "t", UNKNOWN: "?"}
    return ["".join(signs[code] for code in column) for column in codes.T]


def test_each_kind_of_label_gives_its_code():
    labelled = recording(
        events=[Event(1, 3, "a"), Event(2, 4, "a", 0.25), Event(0, 9, "other")],
        checked=[Stretch(0, 6, "a"), Stretch(7, 8, "b")],
        doubts=[Stretch(2, 5, "a"), Stretch(9, 10)],
        tags=[Stretch(6, 10, "b")],
        tagged=[(6, 10)],
    )
    assert drawn(labelled.frame_labels("abc", 0, 10, 1)) == [
        ".##+?....?",
        "??????t.t?",
        "??????...?",
    ]
    assert drawn(labelled.frame_labels("ba", 3, 4, 1)) == ["???t", "+?.."]


def test_a_short_last_frame_is_known():
    assert drawn(recording(9.1, checked=[Stretch(0, 9.1)]).frame_labels("a", 0, 10, 1)) == [
        "." * 10
    ]


def test_a_split_is_its_segments_and_its_unlabelled_frames():
    partial = recording(events=[Event(7.1, 7.2, "a")], checked=[Stretch(0.3, 4.9)])
    assert [s[1:] for s in segments_of([partial], "train", 1)] == [(1, 4), (7, 8)]
    assert [s[1:] for s in unlabelled_of([partial], "train", 1)] == [(0, 1), (4, 7), (8, 10)]
    assert not segments_of([recording()], "train", 1)


@pytest.mark.parametrize("seed", range(3))
def test_tf_ops_read_back_any_codes(seed):
    from sed_tf.training.data.records import read_codes

    random = np.random.default_rng(seed)
    pool = [random.choice([0, 1, ACTIVE, TAGGED, UNKNOWN], (n, 3)).astype("u1") for n in (40, 1, 7)]
    pool.insert(seed, np.zeros((5, 3), np.uint8))
    records = [shards.label_record("shards/a", codes) for codes in pool]
    np.testing.assert_array_equal(read_codes(records, 3), np.concatenate(pool))
