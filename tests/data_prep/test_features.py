import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import refused, sed_tf
from sounds import make_corpus, random_events, render

from data_prep import Request, extract_features
from sed_tf import Event, LabelOptions, SedError, SettingError
from sed_tf.datasets import levels
from sed_tf.datasets.features import Features
from sed_tf.datasets.shards import shard_name
from sed_tf.datasets.stats import corpus_stats, format_stats
from sed_tf.events import to_roll
from sed_tf.storage import folders
from sed_tf.training.data.records import read_pool, targets_and_weights


def split_of(features):
    return {recording.name: "+".join(recording.parts) for recording in features.recordings}


def shard_times(corpus):
    return {path.name: path.stat().st_mtime_ns for path in corpus.features.glob("shards/*/*")}


def test_tensorflow_reads_the_shards(tmp_path):
    corpus = make_corpus(tmp_path, 1, seconds=420)
    (tmp_path / "spans.tsv").write_text("filename\tonset\toffset\nr00.wav\t12\t408\n")
    features = corpus.extract(label_options=LabelOptions(spans=str(tmp_path / "spans.tsv")))
    (recording,) = features.recordings
    names = [shard_name(recording.key, index) for index in range(2)]
    paths = [str(features.folder / name) for name in names]
    log_mel, codes = read_pool(paths, features.label_records(names), 64, 3)
    np.testing.assert_array_equal(log_mel, np.concatenate(list(features.blocks(recording))))
    np.testing.assert_array_equal(codes, recording.frame_labels(features.classes, 0, 17500, 0.024))
    targets, weights = (part.numpy() for part in targets_and_weights(codes))
    roll = to_roll(corpus.table["r00.wav"], ["high", "low", "mid"], 17500, 0.024)
    np.testing.assert_array_equal(targets[500:17000], roll[500:17000])
    assert weights[500:17000].all() and not (weights > targets)[:500].any()


def test_one_recording_is_split_by_time_with_gaps(tmp_path):
    corpus = make_corpus(tmp_path, 1, seconds=100)
    arguments = f"--audio={corpus.audio}", f"--labels={corpus.labels}", f"--out={corpus.features}"
    assert "split by time" in sed_tf("features", *arguments).stderr
    parts = Features.load(corpus.features).recordings[0].parts
    assert parts == {"train": [(0, 59)], "val": [(61, 79)], "test": [(81, 100)]}


def test_splits_are_seeded_spread_and_kept_when_recordings_are_added(tmp_path):
    corpus = make_corpus(tmp_path, 10)
    first = split_of(corpus.extract())
    assert sorted(first.values()) == ["test"] * 2 + ["train"] * 6 + ["val"] * 2
    assert split_of(corpus.extract(out=tmp_path / "again")) == first
    assert split_of(corpus.extract(out=tmp_path / "other", seed=1)) != first
    for index in range(5):
        events = random_events(50 + index, 8)
        corpus.add(f"a{index}.wav", events, render(events, 8, 8000, seed=50 + index), 8000)
    for out in (corpus.features, tmp_path / "new"):
        assert split_of(corpus.extract(out=out)).items() >= first.items()


def test_copies_join_their_original_and_move_nothing(tmp_path):
    corpus = make_corpus(tmp_path, 10)
    first = split_of(corpus.extract())
    for index, name in enumerate(first):
        wave = soundfile.read(corpus.audio / name)[0]
        corpus.add(f"copy{9 - index}.{'mp3' if index % 2 else 'wav'}", [], 2 * wave[99:], 8000)
    for out in (corpus.features, tmp_path / "new"):
        found = [*split_of(corpus.extract(out=out)).values()]
        assert found[:10][::-1] == found[10:] == [*first.values()]


def test_exact_copies_that_are_added_under_shorter_names_move_nothing(tmp_path):
    corpus = make_corpus(tmp_path, 10, seconds=4)
    first = split_of(corpus.extract(preset="thesis"))
    for name, copy in zip(first, "abcdefghij", strict=True):
        shutil.copy(corpus.audio / name, corpus.audio / f"{copy}.wav")
        os.utime(corpus.audio / name, (1e9, 1e9))
        corpus.table[f"{copy}.wav"] = corpus.table[name]
    corpus.save_labels()
    found = [*split_of(corpus.extract(out=tmp_path / "new", preset="thesis")).values()]
    assert found[:10] == found[10:] == [*first.values()]


def test_a_copy_of_a_recording_that_is_split_by_time_is_left_out(tmp_path):
    corpus = make_corpus(tmp_path, 1, seconds=60)
    wave = soundfile.read(corpus.audio / "r00.wav")[0]
    corpus.add("r00.mp3", corpus.table["r00.wav"], wave, 8000)
    assert split_of(corpus.extract()) == {"r00.mp3": "", "r00.wav": "train+val+test"}


def test_copies_and_groups_stay_in_one_split(tmp_path):
    corpus = make_corpus(tmp_path, 8)
    wave = soundfile.read(corpus.audio / "r00.wav", dtype="int16")[0]
    corpus.add("copy.flac", corpus.table["r00.wav"], wave, 8000)
    rows = [
        f"r{i:02d}.wav,{'train' if i < 5 else 'test'},{'ab'[i > 5] * (i > 3)}" for i in range(8)
    ]
    (tmp_path / "s.csv").write_text("\n".join(["filename,split,group", *rows, "copy.flac,test,"]))
    found = split_of(corpus.extract(splits=tmp_path / "s.csv"))
    assert found["copy.flac"] == found["r00.wav"] != "test"
    assert found["r04.wav"] == found["r05.wav"] != "test"
    assert found["r06.wav"] == "test" and "val" in found.values()


def test_the_front_end_and_statistics_never_see_the_test_split(tmp_path):
    corpus = make_corpus(tmp_path, 3, seconds=4)
    brisk = [Event(0.04 * i, 0.04 * i + 0.02, "high") for i in range(700)]
    corpus.add("t.wav", brisk, 9 * render(brisk, 30, 16000), 16000)
    rows = "filename\tsplit\nr00.wav\ttrain\nr01.wav\ttrain\nr02.wav\tval\nt.wav\ttest\n"
    (tmp_path / "s.tsv").write_text(rows)
    features = corpus.extract(splits=tmp_path / "s.tsv")
    assert (features.front_end.sample_rate, features.front_end.hop_samples) == (8000, 192)
    frames = np.concatenate([b for r in features.recordings[:2] for b in features.blocks(r)])
    means, deviations, _ = levels.measure(features, features.segments("train"))
    np.testing.assert_allclose([means, deviations], [frames.mean(0), frames.std(0)], atol=1e-3)


def test_only_what_is_stale_is_redone(tmp_path, monkeypatch):
    corpus, fixed = make_corpus(tmp_path, 4, seconds=4), Request(min_hz=0, max_hz=4000)
    corpus.extract(front_end=fixed)
    before = shard_times(corpus)
    corpus.extract(front_end=fixed)
    assert shard_times(corpus) == before
    corpus.add("r01.wav", corpus.table["r01.wav"], render([], 5, 8000), 8000)
    assert corpus.extract(front_end=fixed).recordings[1].duration == 5
    assert len(shard_times(corpus).items() & before.items()) == 3 == len(shard_times(corpus)) - 1
    with monkeypatch.context() as patch:
        patch.setattr("data_prep.shards.extract", None)  # New labels must not need the audio.
        before = shard_times(corpus)
        corpus.table["r02.wav"] = [Event(1, 2, "new")]
        corpus.save_labels()
        relabelled = corpus.extract(front_end=fixed)
    assert shard_times(corpus) == before
    fresh = corpus.extract(front_end=fixed, out=tmp_path / "fresh")
    assert "new" in fresh.classes and relabelled.labels_file == fresh.labels_file
    assert corpus.extract(front_end=Request(mel_bands=20)).filterbank().shape[1] == 20


def test_a_corrupt_file_costs_only_itself(tmp_path):
    corpus = make_corpus(tmp_path, 5, seconds=3)
    (corpus.audio / "r01.wav").write_bytes(b"junk")
    soundfile.write(corpus.audio / "r02.wav", np.full(24000, np.nan), 8000, "FLOAT")
    arguments = f"--audio={corpus.audio}", f"--labels={corpus.labels}", f"--out={corpus.features}"
    messages = sed_tf("features", *arguments, status=1).stderr
    assert all(name in messages for name in ("r01.wav", "r02.wav", "2 of 5"))
    assert list(split_of(Features.load(corpus.features))) == ["r00.wav", "r03.wav", "r04.wav"]


def test_mistakes_get_one_line_and_lose_nothing(tmp_path):
    corpus = make_corpus(tmp_path, 3, seconds=3)
    given = f"--audio={corpus.audio}", f"--labels={corpus.labels}"
    assert "no such folder" in refused("features", "--audio=nowhere", f"--out={tmp_path}/f")
    assert "holds other files" in refused("features", *given, f"--out={corpus.audio}")
    assert len(list(corpus.audio.iterdir())) == 3
    assert "--out is missing" in refused("features", *given)
    assert "mel_bands" in refused("features", "--mel_band=3")
    with folders.claim(corpus.features, "features"):
        assert "another run" in refused("features", *given, f"--out={corpus.features}")
    corpus.labels.write_text("filename\tonset\toffset\tevent_label\nr00.wav\t1\tsoon\ta\n")
    assert "labels.tsv, line 2" in refused("features", *given, f"--out={corpus.features}")


def test_damaged_and_newer_features_are_named(tmp_path, trained):
    folder = shutil.copytree(trained.features, tmp_path / "f")
    features = Features.load(folder)
    shard = folder / shard_name(features.recordings[0].key, 0)
    data = bytearray(shard.read_bytes())
    data[5000] ^= 1
    shard.write_bytes(data)
    with pytest.raises(SedError, match="tfrecord: is damaged"):
        list(features.blocks(features.recordings[0]))
    for text, message in ((json.dumps({"format_version": 99}), "newer"), ('{"form', "damaged")):
        (folder / "manifest.json").write_text(text)
        with pytest.raises(SedError, match=message):
            Features.load(folder)


def test_stats(tmp_path):
    corpus = make_corpus(tmp_path, 0)
    tables = [Event(0, 2, "low"), Event(1, 2, "mid")], [Event(0, 1, "low")], []
    for index, events in enumerate(tables):
        corpus.add(f"{index}.wav", events, render(events, 4, 8000, seed=index), 8000)
    (tmp_path / "s.csv").write_text("filename,split\n0.wav,train\n1.wav,val\n2.wav,test")
    corpus.extract(splits=tmp_path / "s.csv", preset="thesis")
    stats = corpus_stats(corpus.features)
    assert stats["train"]["polyphony_frames"] == [80, 40, 40]
    assert (stats["train"]["label_cardinality"], stats["train"]["label_density"]) == (0.75, 0.375)
    assert stats["all"]["classes"]["low"] == {"events": 2, "seconds": 3}
    assert "Missing from val: mid" in format_stats(stats)


def test_splits_survive_renaming_and_a_passing_failure(tmp_path):
    corpus = make_corpus(tmp_path, 10)
    before = corpus.extract()
    saved = {path: path.read_bytes() for path in sorted(corpus.audio.iterdir())[:6]}
    for path in saved:
        path.write_text("the drive is away")
    with pytest.raises(SedError, match="6 of 10"):
        corpus.extract()
    for path, data in saved.items():
        path.write_bytes(data)
    restored = corpus.extract()
    assert split_of(restored) == split_of(before)
    assert restored.identity("train", "val") == before.identity("train", "val")
    for index, name in enumerate(list(corpus.table)):
        (corpus.audio / name).rename(corpus.audio / f"{9 - index}.wav")
        corpus.table[f"{9 - index}.wav"] = corpus.table.pop(name)
    corpus.save_labels()
    assert [*split_of(corpus.extract()).values()][::-1] == [*split_of(before).values()]


def test_a_class_recorded_at_a_higher_rate_keeps_its_band(tmp_path, trained):
    corpus, calls = make_corpus(tmp_path, 7, seconds=3), [Event(1, 2, "bat")]
    for index in range(3):
        corpus.add(f"b{index}.wav", calls, render(calls, 3, 96000, {"bat": 40000}, index), 96000)
    assert corpus.extract().front_end.max_hz > 40000
    corpus.add("slow.wav", [], render([], 3, 1000), 1000)
    with pytest.raises(SedError, match="1 of 11"):
        corpus.extract(like=trained.model)


def test_new_labels_keep_a_front_end_that_will_do(tmp_path):
    corpus = make_corpus(tmp_path, 3, seconds=20)
    assert corpus.extract().front_end.hop_samples == 192
    for length, hop in ((0.04, 192), (0.012, 32)):
        corpus.table["r00.wav"] = [Event(i, i + length, "tick") for i in range(1, 7)]
        corpus.table["r01.wav"] = corpus.table["r02.wav"] = corpus.table["r00.wav"]
        corpus.save_labels()
        assert corpus.extract().front_end.hop_samples == hop


def test_features_that_are_being_read_outlast_a_new_extraction(tmp_path):
    corpus = make_corpus(tmp_path, 3, seconds=3)
    corpus.extract()
    reader = Features.load(corpus.features)
    corpus.extract(front_end=Request(mel_bands=20))
    assert reader.filterbank().shape[1] == next(reader.blocks(reader.recordings[0])).shape[1] == 64
    assert reader.label_records([shard_name(reader.recordings[0].key, 0)])
    assert len(shard_times(corpus)) == 6
    del reader
    corpus.extract(front_end=Request(mel_bands=20))
    assert len(shard_times(corpus)) == 3 and len(list(corpus.features.glob("labels/*"))) == 1


def test_format_1_is_updated_in_place_with_its_splits(tmp_path):
    corpus = make_corpus(tmp_path, 5, seconds=4)
    shutil.copytree(Path(__file__).parents[1] / "stored/features-1", corpus.features)
    (corpus.features / ".sed-tf-features").touch()
    old = Features.load(corpus.features, lease=False)
    log_mel = next(old.blocks(old.recordings[0]))
    new = corpus.extract(front_end=Request(mel_bands=16))
    assert split_of(new) == split_of(old) and len(shard_times(corpus)) == 5
    assert [r.annotation for r in new.recordings] == [r.annotation for r in old.recordings]
    np.testing.assert_allclose(next(new.blocks(new.recordings[0])), log_mel, atol=1e-4)


def test_labels_may_be_python_objects(tmp_path):
    corpus = make_corpus(tmp_path, 3, seconds=4)
    features = extract_features(corpus.audio, tmp_path / "f", corpus.table)
    assert features.recordings == corpus.extract().recordings


def test_settings_that_can_have_no_effect_are_refused(tmp_path):
    corpus, model = (
        make_corpus(tmp_path, 3, seconds=3),
        Path(__file__).parents[1] / "stored/model-1",
    )
    (tmp_path / "s.csv").write_text("filename,split\nr00.wav,train\nr01.wav,val\nr02.wav,test")
    for name, settings in {
        "seed=1": {"seed": 1, "splits": tmp_path / "s.csv"},
        "hop_ms=5": {"like": model, "front_end": Request(hop_ms=5)},
        "preset=thesis": {"like": model, "preset": "thesis"},
        "workers=2": {"workers_count": 2, "beam_args": ["--runner=DirectRunner"]},
    }.items():
        with pytest.raises(SettingError, match=name):
            corpus.extract(**settings)


def test_recordings_that_all_overlap_are_all_kept_for_training(tmp_path, caplog):
    corpus, wave = make_corpus(tmp_path, 0), render(random_events(0, 60), 60, 8000)
    for start in range(0, 40, 10):
        corpus.add(f"{start}.wav", random_events(0, 20), wave[start * 8000 :][:160_000], 8000)
    assert [*split_of(corpus.extract()).values()] == ["train"] * 4
    assert "test is empty" in caplog.text
