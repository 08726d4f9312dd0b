"""The field's metrics against sed_eval and sed_scores_eval, on seeded random cases."""

import numpy as np
import pytest
from pytest import approx

from sed_tf.events import Event, join_overlaps, to_roll
from sed_tf.metrics import Scored, ScoreOptions, count_hits, psds, score, writing_sed_scores
from sed_tf.metrics.files import score_files

pytestmark = pytest.mark.filterwarnings("ignore")
CLASSES = ["a", "b", "c"]


def random_events(random, duration, count):
    """At least one of each class."""
    onsets = random.uniform(0, duration - 0.2, count + len(CLASSES))
    offsets = np.minimum(onsets + 0.05 + random.exponential(0.8, len(onsets)), duration)
    labels = [*CLASSES, *random.choice(CLASSES, count).tolist()]
    return list(map(Event, onsets.tolist(), offsets.tolist(), labels))


@pytest.mark.parametrize("seed", range(24))
def test_segments_and_events_agree_with_sed_eval(seed):
    sed_eval = pytest.importorskip("sed_eval").sound_event
    random = np.random.default_rng(seed)
    options = ScoreOptions([1.0, 0.1, 0.7][seed % 3], [0.2, 0.5][seed % 2], 0.2 * (seed % 5), 0)
    digits = 1 if seed < 12 else 3  # Round times fall exactly on segment edges and collars.

    def jittered(event, spread):
        onset, offset = np.abs(event[:2] + random.normal(0, spread, 2)).round(digits).tolist()
        label = event.label if random.random() > spread else str(random.choice(CLASSES))
        return Event(onset, max(offset, onset + 0.1), label)

    items = []
    for index in range(5):
        events = random_events(random, 6, random.integers(20))
        reference = [jittered(e, 0) for e in events if index != 0]
        estimate = [jittered(e, 0.15) for e in events + events[::3] if index != 1]
        items.append(Scored(str(index), 5.5 if seed % 4 else None, reference, estimate))
    segments = sed_eval.SegmentBasedMetrics(CLASSES, options.segment_seconds)
    events = sed_eval.EventBasedMetrics(
        CLASSES, t_collar=options.collar_seconds, percentage_of_length=options.offset_ratio
    )
    for item in items:
        sides = [
            [{"onset": e.onset, "offset": e.offset, "event_label": e.label} for e in side]
            for side in (item.reference, item.estimate)
        ]
        segments.evaluate(*sides)
        events.evaluate(*sides)

    scores = score(items, CLASSES, 0.025, options)
    for unit, theirs in (("segment", segments.results()), ("event", events.results())):
        for key, part in (("micro", "overall"), ("macro", "class_wise_average")):
            assert scores[f"{unit}_f1_{key}"] == approx(theirs[part]["f_measure"]["f_measure"])
        assert scores[f"{unit}_error_rate"] == approx(theirs["overall"]["error_rate"]["error_rate"])
        for name, ours in scores["classes"].items():
            assert ours[f"{unit}_f1"] == approx(
                theirs["class_wise"][name]["f_measure"]["f_measure"]
            )
            rate = theirs["class_wise"][name]["error_rate"]["error_rate"]
            assert ours[f"{unit}_error_rate"] == approx(rate)
    hits = sum(
        count_hits(
            *([e[:2] for e in s if e.label == "a"] for s in (i.reference, i.estimate)), options
        )
        for i in items
    )
    assert hits == events.class_wise["a"]["Ntp"]


@pytest.mark.parametrize("seed", range(12))
def test_psds_agrees_with_sed_scores_eval(seed, tmp_path, monkeypatch):
    intersection_based = pytest.importorskip("sed_scores_eval").intersection_based
    random, hop, items = np.random.default_rng(seed), [0.064, 0.025][seed % 2], []
    # At 100 an hour, so little audio allows hardly one false alarm; a higher limit tests more.
    limit = [100, 1000, 5000][seed % 3]
    monkeypatch.setattr(psds, "MAX_FALSE_PER_HOUR", limit)
    for index in range(7):
        duration = round(hop * (random.uniform(8, 16) // hop), 3)
        reference = join_overlaps(random_events(random, duration, 4)) if index else []
        roll = to_roll(reference, CLASSES, int(np.ceil(duration / hop - 1e-6)), hop)
        logits = 3 * roll + np.roll(roll, 1, axis=1) + random.normal(-2, 1.5, roll.shape)
        logits = np.apply_along_axis(np.convolve, 0, logits, np.ones(5) / 5, "same")
        values = (1 / (1 + np.exp(-logits))).round(2 if seed % 4 else 7).astype(np.float32)
        items.append(Scored(f"r{index}", duration, reference, [], "", values))
        with (tmp_path / f"r{index}.tsv").open("w") as file:
            blocks = writing_sed_scores(file, np.array_split(values, 3), CLASSES, hop)
            np.testing.assert_array_equal(np.concatenate(list(blocks)), values)

    ours = score(items, CLASSES, hop, ScoreOptions(bootstrap=0))
    from_files = score_files({item.name: item.reference for item in items}, tmp_path)
    assert from_files["mean_average_precision"] == approx(ours["mean_average_precision"])
    for key, overlap, cross, cost in (("psds1", 0.7, None, 0), ("psds2", 0.1, 0.3, 0.5)):
        theirs = intersection_based.psds(
            tmp_path,
            {item.name: [event[:3] for event in item.reference] for item in items},
            {item.name: item.duration for item in items},
            dtc_threshold=overlap,
            gtc_threshold=overlap,
            cttc_threshold=cross,
            alpha_ct=cost,
            alpha_st=1,
            max_efpr=limit,
        )[0]
        assert 0.05 < theirs < 1 and ours[key] == approx(theirs, abs=1e-6)
        assert from_files[key] == approx(theirs, abs=1e-6)
