"""Fine-tuning on the absences of a class of which the new labels hold no example."""

import keras
import numpy as np
import pytest
import soundfile
from scipy import signal
from sounds import Corpus, make_corpus, random_events, render

import sed_tf
from data_prep import extract_features
from sed_tf.datasets.recordings import Recording, Segment
from sed_tf.datasets.shards import label_record
from sed_tf.events import Event
from sed_tf.labels.annotation import Annotation, Stretch
from sed_tf.training.absences import absences
from sed_tf.training.data import records
from sed_tf.training.data.augment import Batch, Sources, finish, mix_into
from sed_tf.training.distillation import DistillingLearner


def with_river(events, seconds, rate, seed):
    """Tones, and a band of noise that the parents take for "high" wherever a "river" is."""
    wave = render([e for e in events if e.label != "river"], seconds, rate, seed=seed)
    band = signal.butter(4, [2350, 2650], "band", fs=rate, output="sos")
    noise = signal.sosfilt(band, np.random.default_rng(seed).normal(size=len(wave)))
    for onset, offset, *_ in (e for e in events if e.label == "river"):
        during = slice(round(onset * rate), round(offset * rate))
        wave[during] += 0.07 * noise[during] / noise.std()
    return wave


def taken_for_high(model, rate):
    wave = with_river([Event(1, 2, "river"), Event(4, 5, "high")], 7, rate, seed=9)
    events = sed_tf.Detector.load(model).detect(wave, rate)
    return {"river" if e.onset < 3 else "high" for e in events if e.label == "high"}


def test_a_class_is_absent_only_by_name_or_in_background():
    def absent(known, **others):
        recording = Recording("r", "", "", 4, known, frames=4, **others)
        return absences(Segment(recording, 0, 4), ["owl", "fox"], 1).T.tolist()

    named = Annotation(checked=[Stretch(0, 4), Stretch(1, 4, "owl")], doubts=[Stretch(3, 4)])
    assert absent(named) == [[0, 1, 1, 0], [0, 0, 0, 0]]
    assert absent(Annotation.absent(4), background=True) == [[1, 1, 1, 1]] * 2


def test_a_mix_is_absent_if_both_parts_are_and_is_not_copied_if_one_holds_a_false_alarm():
    def crops(*absent):
        record = label_record("shards/0", np.array(absent, np.uint8)[:, None])
        codes = records.with_absences(np.zeros((len(absent), 0), np.uint8), [record], 1)[:, None]
        return Batch(np.zeros((len(absent), 1, 1), np.float32), *records.targets_and_weights(codes))

    mixes = mix_into(crops(1, 1, 0), np.arange(3), crops(1, 0, 0))
    zero, one = np.zeros((3, 1)), np.ones((3, 1))
    x, targets, weights = finish(mixes, Sources.of(zero, one, zero, one), round_labels=False)
    teacher = keras.Sequential([keras.layers.Rescaling(0, offset=0.75)])
    learner = DistillingLearner(None, lambda *batch: batch, None, teacher, [0])
    targets, _, weights = learner.cost(x, targets, None, weights)
    assert np.ravel(targets).tolist() == [0, 0.75, 0.75]
    assert np.ravel(weights).tolist() == [10, 0, 1]


def test_rejections_end_a_false_alarm_and_spare_the_true_sound(trained, tmp_path):
    corpus, rows = Corpus(tmp_path, {}), ["filename,onset,offset,event_label,verdict"]
    for index in range(6):
        name, events = f"{index}.wav", random_events(100 + index, 8, ["low", "river"])
        wave = with_river(events, 8, 8000, index)
        corpus.add(name, [e for e in events if e.label == "low"], wave, 8000)
        rivers = [e for e in events if e.label == "river"]
        rows += [f"{name},{e.onset},{e.offset},high,rejected" for e in rivers[::2]]
    (verdicts := tmp_path / "verdicts.csv").write_text("\n".join(rows))
    with pytest.raises(sed_tf.LabelError, match="accept or label a few true events"):
        extract_features(corpus.audio, corpus.features, verdicts, like=trained.model)

    extract_features(corpus.audio, corpus.features, [corpus.labels, verdicts], like=trained.model)
    sed_tf.train(corpus.features, corpus.model, init_from=trained.model, max_frames=100_000)
    assert taken_for_high(trained.model, 8000) == {"river", "high"}
    assert taken_for_high(corpus.model, 8000) == {"high"}


def test_background_ends_the_false_alarm_of_an_encoder(with_yamnet, tmp_path):
    corpus = make_corpus(tmp_path, 6, rate=16000, tones={"low": 400}, seed=100)
    (background := tmp_path / "background").mkdir()
    rivers = [Event(onset, onset + 1, "river") for onset in range(1, 12, 3)]
    soundfile.write(background / "river.wav", with_river(rivers, 13, 16000, seed=0), 16000)
    features = corpus.extract(like=with_yamnet.model, background=background)
    # So brief a run leaves the network nearly as it was.
    sed_tf.train(features, corpus.model, init_from=with_yamnet.model, max_frames=4_000)
    assert taken_for_high(with_yamnet.model, 16000) == {"river", "high"}
    assert taken_for_high(corpus.model, 16000) == {"high"}
