"""The queues, precision from the sample, and search by example."""

import dataclasses

import numpy as np
import pytest
from helpers import contents
from pretrained import write_spectrum
from reports import MODEL
from reviews import opened
from sounds import Corpus, make_corpus, render

from sed_tf import Detector, Event, Model
from sed_tf.review import orders, precision
from sed_tf.review.archive import Archive
from sed_tf.review.detections import Detections
from sed_tf.review.queues import SAMPLE, Queues
from sed_tf.review.scanning import Response
from sed_tf.review.verdicts import Change, Verdict, VerdictTable


def overlaps(item, events):
    return any(
        e.label == item["label"] and e.onset < item["offset"] and e.offset > item["onset"]
        for e in events
    )


def test_the_most_useful_are_long_doubtful_and_varied():
    chorus = [Event(t, t + 1, "frog", 0.6) for t in range(0, 50, 2)]
    detections = Detections(
        {
            "chorus": chorus,
            "blip": [Event(0, 0.02, "frog", 0.6)],
            "clear": [Event(0, 1, "owl", 0.99)],
            "confused": [Event(0, 1, "owl", 0.9), Event(0.5, 0.6, "dove", 0.9)],
        }
    )
    rows = orders.most_useful(detections, detections.of_class(None), np.zeros(29, bool))
    names = [detections.name(row) for row in rows]
    assert sorted(rows) == list(range(29)) and set(names[:4]) == {"chorus", "confused", "clear"}
    assert names.index("confused") < names.index("clear") < names.index("blip")


def test_the_interval_on_precision_covers_the_truth(tmp_path):
    covered = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        confidences = random.beta(1, 3, 3000)  # Most are low, unlike the sample.
        right = random.random(3000) < confidences
        events = [Event(i, i + 0.5, "owl", value) for i, value in enumerate(confidences)]
        table = VerdictTable(tmp_path / f"{seed}.csv")
        queues = Queues(Detections({"r": events}), table, {})
        asked = dict.fromkeys(queues.order("confident", "owl")[:50].tolist(), "confident")
        asked |= dict.fromkeys(queues.order(SAMPLE, "owl")[:100].tolist(), SAMPLE)
        kinds = ["rejected", "accepted"]
        rows = [Verdict("r", i, i + 0.5, "owl", kinds[int(right[i])], q) for i, q in asked.items()]
        queues.update(table.apply(Change(rows, [])).added)
        sample = precision.answered_sample(queues, table, "owl", "")
        assert len(sample.answers) == 100
        points = precision.precision_curve(
            sample.answers, [0, 0.3, 0.6], lambda answer, t: answer.detection.confidence >= t
        )
        covered += [p.low <= right[confidences >= p.threshold].mean() <= p.high for p in points]
    assert len(covered) == 60 and np.mean(covered) >= 0.9
    assert precision.wilson_interval(0.8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)


def test_the_stored_threshold_gives_the_precision_that_was_shown(tmp_path):
    # Tones that are off pitch get lower probabilities, and count as wrong.
    corpus, random = Corpus(tmp_path, {}), np.random.default_rng(0)
    for index, hz in enumerate([1100] * 12 + [*range(1150, 1750, 25)]):
        events = [Event(onset := random.uniform(1, 2), onset + 1, "mid")]
        wave = render(events, 4, 8000, {"mid": hz}, seed=index)
        corpus.add(f"{hz}-{index}.wav", events if hz < 1300 else [], wave, 8000)
    before = contents(MODEL)
    with opened(corpus.audio, tmp_path / "project", model=MODEL) as app:
        assert not app.get("precision", label="mid")["points"]
        for item in app.queue("sample", label="mid"):
            right = overlaps(item, corpus.table[item["recording"]])
            app.answer(item, "accepted" if right else "rejected", queue="sample")
        points = app.get("precision", label="mid")["points"]
        wanted = points[-1]["precision"]
        shown = next(point for point in points if point["precision"] >= wanted)
        assert points[0]["precision"] < wanted
        copy = app.post("threshold", label="mid", precision=wanted)
        assert app.get("state")["current"] == copy["name"]
    detector = Detector(copy["folder"])
    assert [rule.threshold for rule in detector.rules] == [0.75, 0.75, shown["threshold"]]
    firing = [
        bool(events)
        for name, events in corpus.table.items()
        if "mid" in {event.label for event in detector.detect(corpus.audio / name)}
    ]
    assert np.mean(firing) == pytest.approx(shown["precision"], abs=0.05)
    assert contents(MODEL) == before and Model.load(MODEL).rules[2].threshold == 0.75


def test_a_stretch_is_heard_as_in_its_whole_recording(tmp_path):
    corpus = make_corpus(tmp_path, count=1, seconds=20)
    model = Model.load(MODEL)
    model = dataclasses.replace(model, recipe=model.recipe.replace(overlap_frames=55))
    detector, archive = Detector(model), Archive(corpus.audio, None)
    whole = detector.probabilities(corpus.audio / "r00.wav")
    for event in corpus.table["r00.wav"]:
        response = Response(detector, archive, "r00.wav", event)
        frames = slice(int(event.onset / detector.hop_seconds), None)
        wanted = whole[frames, detector.classes.index(event.label)]
        own = response._probabilities[int(response._first) : int(response._last), 0]
        np.testing.assert_allclose(own, wanted[: len(own)], atol=1e-4)


def test_another_detectors_table_gives_precision_but_no_threshold_for_the_model(tmp_path):
    corpus = make_corpus(tmp_path, count=1, events=lambda *_: [])
    rows = "".join(f"r00.wav,{i / 2},{i / 2 + 0.3},mid,{i / 16}\n" for i in range(16))
    (tmp_path / "table.csv").write_text(f"filename,onset,offset,event_label,confidence\n{rows}")
    with opened(
        corpus.audio, tmp_path / "out", model=MODEL, detections=tmp_path / "table.csv"
    ) as app:
        for item in app.queue("sample", label="mid"):
            app.answer(
                item, "accepted" if item["confidence"] >= 0.5 else "rejected", queue="sample"
            )
        curve = {
            p["threshold"]: p["precision"] for p in app.get("precision", label="mid")["points"]
        }
        assert (curve[0], curve[0.5]) == (0.5, 1)
        assert "not the model's" in app.post("threshold", 400, label="mid", precision=0.9)["detail"]


@pytest.mark.parametrize("by", ["log-mels", "embeddings"])
def test_one_example_finds_its_like(tmp_path, by):
    corpus = make_corpus(tmp_path, count=5, seconds=20, events=spaced_events)
    # Another rate, another level, and long enough to be searched in several chunks.
    late = [Event(290, 290.8, "mid")]
    corpus.add("long.flac", late, render(late, 300, 16000) / 30, 16000)
    encoder = f"onnx:{write_spectrum(tmp_path / 'spectrum.onnx')}"
    options = {"encoder": encoder} if by == "embeddings" else {}
    example = next(event for event in corpus.table["r00.wav"] if event.label == "mid")
    total = sum(event.label == "mid" for events in corpus.table.values() for event in events)
    with opened(corpus.audio, tmp_path / "project", **options) as app:
        app.post("classes", name="mid")
        app.post(
            "search", recording="r00.wav", onset=example.onset, offset=example.offset, label="mid"
        )
        app.wait()
    with opened(corpus.audio, tmp_path / "project") as app:
        best = app.queue("similar", label="mid")[: total - (by == "embeddings")]
    assert all(overlaps(item, corpus.table[item["recording"]]) for item in best)
    assert len(best) >= 10 and len({item["recording"] for item in best}) >= 5


def test_a_call_shorter_than_the_encoders_step_is_marked_where_it_is(tmp_path):
    corpus = Corpus(tmp_path, {})
    for index, onset in enumerate([0.52, 1.25, 2.18, 2.91]):
        events = [Event(onset, onset + 0.06, "mid"), Event(3.4, 3.9, "low")]
        corpus.add(f"{index}.wav", events, render(events, 4, 8000, seed=index), 8000)
    encoder = f"onnx:{write_spectrum(tmp_path / 'spectrum.onnx')}"
    with opened(corpus.audio, tmp_path / "project", encoder=encoder) as app:
        app.post("search", recording="0.wav", onset=0.52, offset=0.58, label="mid")
        app.wait()
        onsets = sorted(item["onset"] for item in app.queue("similar")[:4])
    assert onsets == pytest.approx([0.52, 1.25, 2.18, 2.91], abs=0.015)


def spaced_events(seed, seconds, tones):
    random = np.random.default_rng(seed)
    labels = random.permutation([*tones] * 3)
    return [
        Event(t := 2 * i + random.uniform(0.5, 1), t + 0.8, str(name))
        for i, name in enumerate(labels)
    ]
