"""Which labels a run trains on and when, without training."""

import dataclasses
from unittest import mock

import numpy as np
import pytest
from sounds import make_corpus

from sed_tf.datasets.recordings import Recording
from sed_tf.labels.annotation import Annotation, Stretch
from sed_tf.training.curriculum import Curriculum
from sed_tf.training.draft import draft_model
from sed_tf.training.job import Job


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    """Plenty of complete labels."""
    return make_corpus(tmp_path_factory.mktemp("plenty"), count=10, seconds=20).extract()


def changed(features, change):
    return dataclasses.replace(features, recordings=list(map(change, features.recordings)))


def child_of(features, **changes):
    """A job that fine-tunes a model which has trained on these features' val split too."""
    draft = draft_model(features, Job.create())
    parent = dataclasses.replace(draft, summary={"spent_validation": True}, **changes)
    return Job.create(init_from=parent)


def test_complete_labels_are_not_scanned(features, monkeypatch):
    monkeypatch.delattr(Recording, "frame_labels")
    curriculum = Curriculum(features, Job.create())
    assert not (curriculum.estimates or curriculum.spends_validation)
    assert curriculum.lesson(0, None) is None


def test_labels_that_stand_in_for_an_empty_val_split_are_trained_on_in_the_end(features):
    all_training = changed(features, lambda r: r.with_parts({"train": [(0, r.duration)]}))
    curriculum = Curriculum(all_training, Job.create())
    assert curriculum.lesson(0, None) is None
    assert {piece.recording.name for piece in curriculum.lesson(0.7, None)[0]} == {
        recording.name for recording in features.recordings
    }


def test_labels_that_the_parent_learned_are_held_out_only_for_a_new_class(features):
    pieces, _ = Curriculum(features, child_of(features)).lesson(0, None)
    wanted = {r.name for r in features.recordings if "test" not in r.parts}
    assert {piece.recording.name for piece in pieces} == wanted
    curriculum = Curriculum(features, child_of(features, classes=["low", "mid", "other"]))
    assert curriculum.second_cycle and curriculum.lesson(0, None) is None


def test_encoders_are_weighed_only_before_the_val_split_is_learned(features):
    def checked_for_one(recording):
        checked = [Stretch(0, recording.duration, "low")]
        annotation = dataclasses.replace(recording.annotation, checked=checked)
        return dataclasses.replace(recording, annotation=annotation)

    partial = dataclasses.replace(changed(features, checked_for_one), encoders=[{}])
    teacher = mock.Mock(predict=lambda windows: np.zeros((*windows.shape[:2], 3), np.float32))
    teacher.correction.return_value = None
    curriculum = Curriculum(partial, Job.create(spend_validation=True))
    for progress in (0, 0.2, 0.7, 0.8):
        curriculum.lesson(progress, teacher)
    assert teacher.weigh_encoders.mock_calls == [mock.call(borrow=False), mock.call(borrow=True)]

    # This parent has learned it already, and the run is resumed part of the way through.
    teacher.reset_mock()
    Curriculum(partial, child_of(features)).lesson(0.2, teacher)
    assert teacher.correction.called and not teacher.weigh_encoders.called


def test_audio_that_the_parent_heard_without_labels_still_validates(features):
    def unlabelled(recording):
        if "val" not in recording.parts:
            return recording
        parts = {"train": recording.parts["val"]}
        return dataclasses.replace(recording, annotation=Annotation(), parts=parts)

    job = child_of(changed(features, unlabelled))
    assert not Curriculum(features, job).spends_validation
