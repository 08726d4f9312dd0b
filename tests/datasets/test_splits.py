import collections
import dataclasses

import numpy as np
import pytest

from sed_tf import DataError, Event
from sed_tf.datasets.groups import find_groups
from sed_tf.datasets.recordings import SPLITS, Recording
from sed_tf.datasets.splits import Splitter
from sed_tf.labels.annotation import Annotation, Stretch


def recording(name, seconds=9, classes="a", spans=None, **fields):
    checked = [Stretch(*span) for span in spans or [(0, seconds)]]
    events = [Event(index, index + 1, label) for index, label in enumerate(classes)]
    return Recording(name, "", name, seconds, Annotation(events, checked), **fields)


def split(recordings, given=(), earlier=(), seed=0, spend_scarce=False):
    before = {r.name: r.parts for r in earlier}
    return Splitter(seed, dict(given), before, spend_scarce).split(find_groups(recordings))


def homes(recordings):
    return {r.name: "+".join(r.parts) for r in recordings}


def random_names(count, seed):
    letters = np.random.default_rng(seed).choice(list("abcdefgh"), (count, 12))
    return ["".join(row) + ".wav" for row in letters]


@pytest.mark.parametrize("seed", range(10))
def test_adding_recordings_moves_none_though_nothing_is_remembered(seed):
    many = [recording(name, classes="abc"[i % 3]) for i, name in enumerate(random_names(300, seed))]
    first, second = homes(split(many[:60], seed=seed)), homes(split(many, seed=seed))
    assert first.items() <= second.items()
    assert 150 < list(second.values()).count("train") < 210
    assert second != homes(split(many, seed=seed + 1))


@pytest.mark.parametrize("seed", range(5))
def test_numbered_recordings_of_each_class_are_spread_exactly(seed):
    clips = [recording(f"{c}/take{i:02d}.wav", classes=c) for c in "abc" for i in range(10)]
    counts = collections.Counter((r.name[0], *r.parts) for r in split(clips, seed=seed))
    assert counts == {(c, s): n for c in "abc" for s, n in zip(SPLITS, (6, 2, 2), strict=True)}


@pytest.mark.parametrize("seed", range(20))
def test_no_split_is_empty_and_training_has_every_class(seed):
    names = random_names(6, seed)
    dealt = split([recording(n, classes=c) for n, c in zip(names, "aaaabc", strict=True)])
    assert set(homes(dealt).values()) == set(SPLITS)
    assert {r.events[0].label for r in dealt if "train" in r.parts} == set("abc")


@pytest.mark.parametrize("seed", range(30))
def test_uneven_lengths_still_give_training_much_of_the_audio(seed):
    lengths = np.random.default_rng(seed).lognormal(5, 1.5, 3 + seed % 10)
    dealt = split([recording(str(i), s) for i, s in enumerate(lengths)], seed=seed)
    train, val, test = (sum(b - a for r in dealt for a, b in r.labelled(s)) for s in SPLITS)
    assert train > 0.33 * lengths.sum() and min(val, test) > 0


@pytest.mark.parametrize("sites", [3, 4, 7])
def test_groups_added_later_fill_every_split_as_in_a_new_folder(sites):
    plain = [recording(f"{i}.wav") for i in range(70)]
    grouped = [dataclasses.replace(r, group="abcdefg"[i % sites]) for i, r in enumerate(plain)]
    dealt = split(grouped, earlier=split(plain))
    assert len({(r.group, *r.parts) for r in dealt}) == sites
    assert set(homes(dealt).values()) == set(SPLITS) and dealt == split(grouped)


def test_groups_that_would_empty_a_given_split_are_refused():
    sites = [recording(f"{i}.wav", group="ab"[i % 2]) for i in range(6)]
    given = {r.name: "train" if i < 4 else "test" for i, r in enumerate(sites)}
    with pytest.raises(DataError, match="every test recording shares its group"):
        split(sites, given)
    with pytest.raises(DataError, match="2 groups cannot fill"):
        split(sites)


def test_one_training_group_still_gives_validation_audio():
    sites = [recording(f"{i}.wav", group="ab"[i // 5]) for i in range(10)]
    dealt = split(sites, {r.name: {"a": "train", "b": "test"}[r.group] for r in sites})
    assert sorted(homes(dealt).values()) == ["test"] * 5 + ["train"] * 4 + ["val"]


def test_the_channels_of_a_file_stay_together():
    dealt = homes(split([recording(f"{i}.wav#{c}") for i in range(10) for c in (1, 2)]))
    assert all(dealt[f"{i}.wav#1"] == dealt[f"{i}.wav#2"] for i in range(10))


def test_scarce_labels_go_to_training_unless_the_user_says_otherwise():
    calls = [recording(f"{i}.wav") for i in range(8)]
    assert set(homes(split(calls, spend_scarce=True)).values()) == {"train"}
    given = {r.name: "train" for r in calls} | {"0.wav": "test"}
    assert homes(split(calls, given, spend_scarce=True)) == given
    night = split([recording("night.wav", 3600, "a" * 8)], spend_scarce=True)
    assert night[0].parts == {"train": [(0, 3600)]}
    more = split([recording("night.wav", 3600, "a" * 30)], earlier=night, spend_scarce=True)
    assert list(more[0].parts) == list(SPLITS)


def test_a_fifth_of_the_background_is_held_out():
    calls = [recording(f"{i}.wav") for i in range(5)]
    wind = [recording(f"wind{i}.wav", 100, "", background=True) for i in range(5)]
    assert sorted([*homes(split(calls + wind)).values()][5:]) == ["test"] + ["train"] * 4
    assert split(calls + wind[:1])[-1].parts == {"train": [(0, 79)], "test": [(81, 100)]}
    assert split(calls + wind)[:5] == split(calls)


def test_the_only_recording_with_events_reaches_every_split():
    quiet = [recording(name, 60, "") for name in "bc"]
    assert len(split([recording("a", 60), *quiet])[0].parts) == 3


def test_newly_labelled_time_is_shared_without_moving_the_old():
    first = split([recording("night", 30000, spans=[(0, 300)])])
    more = [recording("night", 30000, spans=[(0, 300), (3600, 7200)])]
    second = split(more, earlier=first)
    assert second[0].parts == {
        "train": [(0, 177.5), (3600, 5757.5)],
        "val": [(182.5, 237.5), (5762.5, 6477.5)],
        "test": [(242.5, 300), (6482.5, 7200)],
    }
    assert split(more, earlier=second) == second


def test_a_validation_part_cut_from_training_stays_when_audio_is_added():
    given = {"a": "train", "t": "test", "b": "train"}
    old = [recording("a", 3600), recording("t", 60)]
    first = split(old, given)
    assert split([*old, recording("b", 10)], given, first)[:2] == first
    assert list(first[0].parts) == ["train", "val"]
