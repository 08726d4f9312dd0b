"""The default front end and network on corpora far from one another. Only the runs are short."""

import functools

import numpy as np
import pytest
from sounds import Corpus, event_f1, make_corpus, random_events, render

import sed_tf
from data_prep import Request
from sed_tf import Detector, Event, SedError


def learned(corpus, frames=250_000):
    corpus.extract()
    sed_tf.train(corpus.features, corpus.model, max_frames=frames)
    return Detector.load(corpus.model)


def songs(seed, seconds, tones):
    """Runs of 50 ms syllables, 20 ms apart."""
    events = []
    for onset, offset, label, _ in random_events(seed, seconds, tones, (0.3, 0.7), (0.4, 1.2)):
        events += [
            Event(t, t + 0.05, label) for t in np.arange(onset, offset - 0.05, 0.07).tolist()
        ]
    return events


def test_syllables_come_out_one_by_one(tmp_path):
    tones = {"a": 3000, "b": 5500}
    detector = learned(make_corpus(tmp_path, 10, 4, 32000, tones, events=songs))
    assert detector.model.front_end.sample_rate == 32000 and detector.hop_seconds <= 0.008
    events = songs(99, 6, tones)
    assert event_f1(events, detector.detect(render(events, 6, 32000, tones), 32000), 0.015) > 0.9


def test_bats_keep_their_rate_and_refuse_ordinary_audio(tmp_path):
    tones = {"pipistrelle": 48000, "noctule": 30000}
    calls = functools.partial(random_events, length=(0.004, 0.008), gap=(0.05, 0.12))
    detector = learned(make_corpus(tmp_path, 10, 1, 250_000, tones, events=calls))
    front_end = detector.model.front_end
    assert (
        front_end.sample_rate == 250_000
        and 4000 <= front_end.min_hz < 30000
        and front_end.max_hz > 48000
    )
    events = calls(99, 2, tones)
    assert (
        event_f1(events, detector.detect(render(events, 2, 250_000, tones), 250_000), 0.003) > 0.9
    )
    with pytest.raises(SedError, match="relies on"):
        detector.detect(np.zeros(48000), 48000)


def machine(seed, seconds):
    random = np.random.default_rng(seed)
    onset, wave = random.uniform(15, 40), render([], seconds, 8000, seed=seed)
    span = slice(round(onset * 8000), round((onset + 60) * 8000))
    wave[span] += np.convolve(random.normal(0, 0.01, 60 * 8000), np.ones(9), "same")[
        : len(wave[span])
    ]
    return [Event(onset, onset + 60, "pump")], wave


def test_one_class_of_minute_long_noise_is_one_event(tmp_path):
    corpus = Corpus(tmp_path, {})
    for index in range(6):
        corpus.add(f"{index}.wav", *machine(index, 120), 8000)
    events, wave = machine(99, 120)
    assert event_f1(events, learned(corpus).detect(wave, 8000), 0.2) == 1


def test_a_rare_class_and_events_shorter_than_a_frame_are_learned(tmp_path):
    tones = {"common": 500, "rare": 1500, "tick": 2800}

    def sparse(seed, seconds, _):
        rare = random_events(seed + 1000, seconds, ["rare"], (0.15, 0.25), (10, 30))
        ticks = random_events(seed + 2000, seconds, ["tick"], (0.008, 0.01), (1, 3))
        return random_events(seed, seconds, ["common"]) + rare + ticks

    corpus = make_corpus(tmp_path, 10, 60, 8000, tones, events=sparse)
    corpus.extract(front_end=Request(hop_ms=24))
    sed_tf.train(corpus.features, corpus.model, max_frames=700_000)
    scores = sed_tf.evaluate(corpus.model, corpus.features)["classes"]
    assert min(scores[name]["event_f1"] for name in tones) > 0.8
