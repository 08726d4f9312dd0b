from sed_tf.events import Event
from sed_tf.labels.annotation import Annotation, Stretch


def test_nothing_is_known_of_an_unlabelled_recording():
    assert Annotation().known("owl") == []


def test_a_tag_leaves_its_own_class_unknown_and_the_others_absent():
    clip = Annotation([Event(1, 2, "owl")], tags=[Stretch(0, 10, "owl")], tagged=[(0, 10)])
    assert (clip.known("owl"), clip.known("frog")) == ([(1, 2)], [(0, 10)])


def test_doubt_yields_to_an_event_and_overrides_a_check():
    night = Annotation(
        [Event(3, 4, "owl")],
        checked=[Stretch(0, 10), Stretch(20, 21, "frog")],
        doubts=[Stretch(2, 6, "owl")],
    )
    assert night.known("owl") == [(0, 2), (3, 4), (6, 10)]
    assert night.known("frog") == [(0, 10), (20, 21)]
