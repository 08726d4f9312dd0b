"""Awkward files and channels, through detection, extraction and scoring."""

import numpy as np
import pytest
import soundfile
from encoded import by_ffmpeg, by_soundfile
from helpers import ROOT
from sounds import make_corpus, render

import sed_tf
from data_prep import extract_features
from sed_tf import Event
from sed_tf.labels import read_labels

MODEL, RATE = ROOT / "tests/stored/model-1", 8000
EVENTS = [Event(1, 2, "low"), Event(5.5, 6.5, "high")]
SOUND = render(EVENTS, 7, RATE)


def awkward_files():
    wav, flac = by_soundfile(SOUND, RATE, "WAV"), by_soundfile(SOUND, RATE, "FLAC")
    halves = np.split(SOUND, 2)
    return {
        "stale.wav": wav[:40] + (16000).to_bytes(4, "little") + wav[44:],
        "unknown.flac": flac[:22] + bytes(4) + flac[26:],
        "cut.flac": flac[:-100],
        "joined.mp3": b"".join(by_soundfile(half, RATE, "MP3") for half in halves),
        "chained.ogg": b"".join(by_soundfile(half, RATE, "OGG") for half in halves),
        "m4a.mp3": by_ffmpeg(SOUND, RATE, "mp4", "aac"),
        "no extension": flac,
        "opposed.wav": by_soundfile(np.c_[SOUND, -SOUND], RATE, "WAV"),
    }


def test_detect_and_features_hear_all_of_each_file(tmp_path):
    (folder := tmp_path / "audio").mkdir()
    for name, data in (files := awkward_files()).items():
        (folder / name).write_bytes(data)
    sed_tf.detect_files(MODEL, folder, tmp_path / "found.tsv")
    found = read_labels(tmp_path / "found.tsv").events
    for name in files:
        for expected in EVENTS:
            middle = (expected.onset + expected.offset) / 2
            assert expected.label in {e.label for e in found[name] if e.onset < middle < e.offset}
    labels, splits = dict.fromkeys(files, EVENTS), dict.fromkeys(files, "train")
    features = extract_features(folder, tmp_path / "features", labels, splits, like=MODEL)
    assert len(features.recordings) == len(files)
    for recording in features.recordings:
        assert recording.duration == pytest.approx(7, abs=0.35) and recording.events == EVENTS


def test_a_drowned_channel_is_read_apart(tmp_path):
    corpus = make_corpus(tmp_path, 3, seconds=6, seed=50)
    clean = sed_tf.evaluate(MODEL, audio=corpus.audio, labels=corpus.labels)["f1_micro"]
    for seed, path in enumerate(corpus.audio.iterdir()):
        left = soundfile.read(path, dtype="int16")[0]
        hiss = np.random.default_rng(seed).integers(-30000, 30000, len(left), np.int16)
        soundfile.write(path, np.c_[left, hiss], RATE)
    given = {"audio": corpus.audio, "labels": corpus.labels}
    scores = [sed_tf.evaluate(MODEL, **given, channel=c)["f1_micro"] for c in (1, "each", 2)]
    assert clean == scores[0] > scores[1] > scores[2]
    splits = {"r50.wav": "train", "r51.wav": "val", "r52.wav": "test"}
    features = corpus.extract(like=MODEL, channel="each", splits=splits)
    assert {r.name: (r.channel, *r.parts) for r in features.recordings} == {
        f"{name}#{number}": (number, split) for name, split in splits.items() for number in (1, 2)
    }
