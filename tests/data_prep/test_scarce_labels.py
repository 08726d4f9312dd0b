"""Features from tags, few labels, unlabelled audio and background audio."""

import numpy as np
import pytest
import soundfile
from sounds import make_corpus, random_events, render

from data_prep import Request, extract_features
from sed_tf import Event, LabelOptions, SettingError
from sed_tf.datasets.folds import hold_out
from sed_tf.datasets.stats import corpus_stats, format_stats
from sed_tf.evaluation.summary import frequency_bounds


def write(path, seconds, seed):
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, render(random_events(seed, seconds), seconds, 8000, seed=seed), 8000)


def unlabelled_names(features):
    return {segment.recording.name for segment in features.unlabelled()}


def test_unlabelled_audio_is_trained_on_unless_it_is_near_held_out_audio(tmp_path):
    corpus = make_corpus(tmp_path, 3, seconds=5)
    for seed, name in enumerate(["free", "unnamed", "marked_test", "test_site"], 10):
        write(corpus.audio / f"{name}.wav", 5, seed)
    tested = soundfile.read(corpus.audio / "r02.wav")[0]
    soundfile.write(
        corpus.audio / "night.wav", np.r_[render([], 20, 8000, seed=9), tested / 2], 8000
    )
    rows = "r00.wav,train,", "r01.wav,val,", "r02.wav,test,b", "free.wav,train,a"
    rows += "marked_test.wav,test,", "test_site.wav,train,b", "night.wav,train,"
    (tmp_path / "s.csv").write_text("\n".join(["filename,split,group", *rows]))
    features = corpus.extract(splits=tmp_path / "s.csv")
    assert unlabelled_names(features) == {"free.wav"}
    assert [segment.recording.name for segment in features.segments("train")] == ["r00.wav"]
    assert corpus_stats(features)["train"]["unlabelled_seconds"] == 5
    for settings in ({"unlabelled_hours": 0}, {"preset": "thesis"}):
        assert len(corpus.extract(splits=tmp_path / "s.csv", **settings).recordings) == 3
    with pytest.raises(SettingError, match="unlabelled_hours=1 has no effect"):
        corpus.extract(preset="thesis", unlabelled_hours=1)


def test_unlabelled_audio_is_sampled_down_from_all_over_long_files(tmp_path):
    corpus = make_corpus(tmp_path, 1, seconds=100, events=lambda *_: [Event(1, 2, "low")])
    write(corpus.audio / "night.wav", 300, 5)
    (tmp_path / "spans.tsv").write_text("filename\tonset\toffset\nr00.wav\t0\t10\n")
    options = {"label_options": LabelOptions(spans=str(tmp_path / "spans.tsv"))}
    options["front_end"] = Request(hop_ms=20, min_hz=0, max_hz=4000)
    whole = corpus.extract(out=tmp_path / "whole", **options)
    assert corpus_stats(whole)["train"]["unlabelled_seconds"] == pytest.approx(390)
    features = corpus.extract(unlabelled_hours=80 / 3600, **options)
    assert 60 <= corpus_stats(features)["train"]["unlabelled_seconds"] <= 80
    excerpts = [recording for recording in features.recordings if recording.excerpt]
    assert len(excerpts) > 1 and features.audio_path(excerpts[0]) == corpus.audio / "night.wav"
    first = round(excerpts[-1].excerpt[0] / 0.02)
    np.testing.assert_allclose(
        next(features.blocks(excerpts[-1], 5, 50)),
        next(whole.blocks(whole.recordings[-1], first + 5, first + 50)),
        atol=1e-3,
    )


def test_background_is_absence_and_partly_held_out(tmp_path):
    corpus = make_corpus(tmp_path, 5, seconds=3)
    for index in range(5):
        write(tmp_path / "wind" / f"{index}.wav", 4, 20 + index)
    features = corpus.extract(background=tmp_path / "wind")
    stats = corpus_stats(features)
    assert [stats[split]["background_seconds"] for split in stats] == [16, 0, 4, 20]
    wind = next(recording for recording in features.recordings if recording.background)
    assert not wind.frame_labels(features.classes, 0, wind.frames, 0.024).any()
    assert features.audio_path(wind) == tmp_path / "wind/0.wav"


@pytest.mark.parametrize("length, hops", [(0.012, (32, 192)), (0.8, (384, 384))])
def test_tags_alone_choose_a_hop_that_resolves_the_sounds(tmp_path, length, hops):
    for index in range(4):
        events = random_events(index, 4, ["high"], (length, 1.2 * length), (0.3, 0.8))
        (tmp_path / "audio").mkdir(exist_ok=True)
        soundfile.write(
            tmp_path / f"audio/{index}.wav", render(events, 4, 16000, seed=index), 16000
        )
    tags = {f"{index}.wav": ["high"] for index in range(4)}
    features = extract_features(tmp_path / "audio", tmp_path / "f", tags)
    assert hops[0] <= features.front_end.hop_samples <= hops[1]
    assert corpus_stats(features)["train"]["class_tags"] == {"high": 4}
    assert "Tags" in format_stats(corpus_stats(features))


def test_frequency_bounds_of_training_labels_give_the_range(tmp_path):
    heading = "Selection\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tSpecies\n"
    for name, high in (("a", 1500), ("b", 1600), ("t", 7000)):
        soundfile.write(tmp_path / f"{name}.wav", render([], 3, 16000, seed=high), 16000)
        table = tmp_path / f"{name}.Table.1.selections.txt"
        table.write_text(f"{heading}1\t1\t2\t800\t{high}\towl\n")
    (tmp_path / "s.csv").write_text("filename,split\na.wav,train\nb.wav,val\nt.wav,test")
    features = extract_features(tmp_path, tmp_path / "f", splits=tmp_path / "s.csv")
    assert (features.front_end.min_hz, features.front_end.max_hz) == (500, 2000)
    assert frequency_bounds(features) == {"owl": [800, 1500]}


@pytest.mark.parametrize("recordings", [1, 4])
def test_eight_calls_all_train_and_some_can_be_held_out(tmp_path, recordings):
    calls = [Event(1 + 2 * i, 2 + 2 * i, "low") for i in range(8 // recordings)]
    corpus = make_corpus(tmp_path, recordings, 20, events=lambda *_: calls)
    write(corpus.audio / "other.wav", 5, 9)
    features = corpus.extract()
    assert corpus_stats(features)["train"]["events"] == 8
    divided = hold_out(features, 4)
    assert [corpus_stats(divided)[split]["events"] for split in ("train", "val")] == [6, 2]
    assert unlabelled_names(divided) == {"other.wav"}


@pytest.mark.parametrize("seed", range(3))
def test_the_share_that_is_held_out_is_the_one_nearest_to_a_third(tmp_path, seed):
    def calls(index, *_):
        return [Event(1 + 2 * i, 2 + 2 * i, "low") for i in range((1, 3, 4)[index])]

    features = make_corpus(tmp_path, 3, 10, events=calls).extract()
    assert corpus_stats(hold_out(features, 3, seed))["val"]["events"] == 3
