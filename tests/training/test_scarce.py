"""Short runs of the default recipe on incomplete labels, steady sounds and faulty audio."""

import numpy as np
import pytest
import soundfile
from sounds import SMALL, TONES, Corpus, make_corpus, random_events, render

import sed_tf
from data_prep import extract_features
from sed_tf import Detector, Event, LabelOptions
from sed_tf.events import to_roll

RATE = 8000


def frame_f1(model, events, wave):
    detector = Detector(model)
    frames = int(len(wave) / RATE / 0.01)
    wanted, found = (
        to_roll(own, model.classes, frames, 0.01) for own in (events, detector.detect(wave, RATE))
    )
    return 2 * (wanted & found).sum() / (wanted.sum() + found.sum())


def tone_f1(model):
    events = random_events(99, 30)
    return frame_f1(model, events, render(events, 30, RATE, seed=99))


def test_clips_in_folders_give_a_model_that_tells_times(tmp_path):
    for index in range(48):
        name = [*TONES, "noise"][index % 4]
        events = random_events(index, 4, [name], gap=(0.5, 2)) if name in TONES else []
        (tmp_path / "audio" / name).mkdir(parents=True, exist_ok=True)
        wave = render(events, 4, RATE, seed=index)
        soundfile.write(tmp_path / "audio" / name / f"{index}.wav", wave, RATE)
    options = LabelOptions(folder_tags=True)
    features = extract_features(tmp_path / "audio", tmp_path / "features", label_options=options)
    model = sed_tf.train(features, tmp_path / "model", max_frames=400_000, **SMALL)
    assert model.classes == sorted(TONES) and model.summary["val_scored_by"] == "clip"
    assert tone_f1(model) > 0.85


def test_a_class_is_learned_from_the_few_recordings_checked_for_it(tmp_path):
    corpus = make_corpus(tmp_path, count=24)
    checked = {name: list(TONES)[index % 3] for index, name in enumerate(corpus.table)}
    for name, label in checked.items():
        corpus.table[name] = [event for event in corpus.table[name] if event.label == label]
    corpus.save_labels()
    spans = tmp_path / "spans.tsv"
    rows = "".join(f"{name}\t\t\t{label}\n" for name, label in checked.items())
    spans.write_text(f"filename\tonset\toffset\tevent_label\n{rows}")
    features = corpus.extract(label_options=LabelOptions(spans=str(spans)))
    model = sed_tf.train(features, corpus.model, max_frames=400_000, **SMALL)
    assert tone_f1(model) > 0.85


def test_a_few_calls_are_all_trained_on_and_unlabelled_audio_teaches_what_they_are_not(tmp_path):
    corpus = Corpus(tmp_path, {})
    for index in range(4):
        events = [Event(1, 1.5, "mid"), Event(3, 3.6, "mid")]
        corpus.add(f"{index}.wav", events, render(events, 5, RATE, seed=index), RATE)
    for index in range(4, 16):
        wave = render(random_events(index, 10, gap=(2, 6)), 10, RATE, seed=index)
        soundfile.write(corpus.audio / f"{index}.wav", wave, RATE)
    features = corpus.extract()
    model = sed_tf.train(features, corpus.model, max_frames=400_000, **SMALL)
    assert model.summary["spent_validation"] and model.summary["examples"]["mid"]["events"] == 8
    assert any("before" in note for note in model.summary["val_notes"])
    assert set(model.heard.spans) == {r.content_hash for r in features.recordings}
    assert tone_f1(model) > 0.85


def leak(seed):
    """A minute of noise, 20 dB over a floor of the same colour."""
    random = np.random.default_rng(seed)
    onset, wave = random.uniform(15, 40), random.normal(0, 0.002, 120 * RATE)
    wave[round(onset * RATE) : round((onset + 60) * RATE)] *= 10
    return [Event(onset, onset + 60, "leak")], wave.astype(np.float32)


def test_a_steady_sound_is_told_by_its_level(tmp_path):
    corpus = Corpus(tmp_path, {})
    for index in range(6):
        corpus.add(f"{index}.wav", *leak(index), RATE)
    model = sed_tf.train(corpus.extract(), corpus.model, max_frames=250_000, **SMALL)
    assert model.summary["steady_classes"] == ["leak"]
    assert frame_f1(model, *leak(99)) > 0.97


@pytest.mark.parametrize("fault", ["offset", "dropouts"])
def test_recording_faults_are_not_events(detector, fault):
    wave = render([], 20, RATE)
    if fault == "offset":
        wave += 0.2
    else:
        wave[np.arange(len(wave)) % 7000 < 600] = 0
    assert detector.detect(wave, RATE) == []
