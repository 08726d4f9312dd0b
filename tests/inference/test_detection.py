import dataclasses
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr
from helpers import COMMAND, SHARED, needs_shared, refused
from helpers import sed_tf as command
from sounds import event_f1, random_events, render

import sed_tf
from sed_tf import DetectOptions, Detector, Event, Overrides, SedError, detect_files
from sed_tf.labels import read_labels

EVENTS = random_events(999, 20)
WAVE = render(EVENTS, 20, 8000, seed=999)


def test_paths_and_arrays_of_any_layout_give_the_same_events(detector, tmp_path):
    whole = (WAVE * 32768).astype(np.int16)
    soundfile.write(tmp_path / "a.wav", whole, 8000)
    found = detector.detect(str(tmp_path / "a.wav"))
    assert event_f1(EVENTS, found, 0.06) > 0.9 and all(0 < e.confidence <= 1 for e in found)
    for array in (whole, whole / 32768, np.c_[whole, whole], np.stack([whole, whole])):
        assert detector.detect(array, 8000) == found
    with pytest.raises(SedError, match="sample_rate"):
        detector.detect(whole)


def test_bytes_and_file_objects_give_the_events_of_their_file(detector, tmp_path):
    soundfile.write(path := tmp_path / "a.flac", WAVE, 8000)
    with path.open("rb") as file:
        assert detector.detect(file) == detector.detect(path.read_bytes()) == detector.detect(path)
    with pytest.raises(SedError, match="sample_rate=16000 can have no effect"):
        detector.detect(path, 16000)


def test_channels_may_oppose_or_be_chosen(detector):
    found = detector.detect(WAVE, 8000)
    assert detector.detect(np.c_[WAVE, -WAVE], 8000) == found
    assert detector.detect(np.c_[WAVE[::-1], WAVE], 8000, channel=2) == found
    stream = detector.stream(8000, channels=2)
    notices = stream.push(np.c_[WAVE, -WAVE]) + stream.close()
    assert sorted(event for kind, event in notices if kind == "end") == sorted(found)


def test_a_stack_of_clips_is_not_mixed_as_channels(detector):
    clips = [render(random_events(seed, 4), 4, 8000, seed=seed) for seed in range(3)]
    for stack in (np.stack(clips), np.stack(clips[:2]), clips, [clips[0], clips[1][:-1]]):
        with pytest.raises(SedError, match="one clip at a time"):
            detector.detect(stack, 8000)


@pytest.mark.parametrize("samples", [0, 1, 191, 192, 193, 30000])
def test_silence_and_scraps_give_no_events(detector, samples):
    assert detector.detect(np.zeros(samples), 8000) == []
    assert detector.probabilities(np.zeros(samples), 8000).shape == (-(-samples // 192), 3)


def test_an_event_in_the_last_partial_window_is_found_at_the_end_of_an_hour(detector):
    wave = np.tile(render([], 60, 8000), 61)[: 8000 * 3601 + 77]
    wave[-16000:] = render([Event(1.5, 2, "mid")], 2, 8000)
    onset, offset, label, _ = max(detector.detect(wave, 8000), key=lambda e: e.offset - e.onset)
    assert label == "mid" and 3601 < offset <= len(wave) / 8000
    assert onset == pytest.approx(offset - 0.5, abs=0.05)


@pytest.mark.parametrize("rate", [22050, 44100, 96000])
def test_any_rate_gives_the_same_events(detector, rate):
    found = detector.detect(soxr.resample(WAVE, 8000, rate), rate)
    assert event_f1(detector.detect(WAVE, 8000), found, 0.03) > 0.95


def test_audio_that_lacks_a_needed_band_is_refused(detector, trained):
    with pytest.raises(SedError, match="nothing above 1500 Hz.*relies on"):
        detector.detect(soxr.resample(WAVE, 8000, 3000), 3000)
    narrow = Detector.load(trained.model, allow_low_rate=True).detect(
        soxr.resample(WAVE, 8000, 3000), 3000
    )
    assert "low" in {event.label for event in narrow}
    assert event_f1(EVENTS, detector.detect(soxr.resample(WAVE, 8000, 7000), 7000), 0.06) > 0.9


def test_gain_hardly_matters(detector):
    found = detector.detect(WAVE, 8000)
    for gain in (0.1, 10):
        assert event_f1(found, detector.detect(WAVE * gain, 8000), 0.03) > 0.95


def test_a_bang_changes_only_its_own_windows(detector):
    banged = WAVE.copy()
    banged[8000:8200] += np.random.default_rng(0).normal(0, 30, 200)
    before, after = (detector.probabilities(wave, 8000)[200:] for wave in (WAVE, banged))
    np.testing.assert_array_equal(before, after)


def test_the_keras_engine_agrees(detector, trained):
    keras = Detector.load(trained.model, engine="keras")
    np.testing.assert_allclose(
        keras.probabilities(WAVE, 8000), detector.probabilities(WAVE, 8000), atol=1e-4
    )


@pytest.mark.parametrize(("seed", "rate"), [(0, 8000), (1, 8000), (2, 11025), (3, 48000)])
def test_a_stream_gives_the_events_of_detect_within_its_delay(detector, seed, rate):
    wave, random = soxr.resample(WAVE, 8000, rate), np.random.default_rng(seed)
    stream, notices, heard = detector.stream(rate), [], 0
    for chunk in np.split(wave, np.sort(random.integers(0, len(wave), [400, 3][seed % 2]))):
        for kind, event in stream.push(chunk):
            assert (
                heard / rate - (event.onset if kind == "start" else event.offset)
                <= stream.delay_seconds
                <= 5
            )
            notices.append((kind, event))
        heard += len(chunk)
    notices += stream.close()
    expected = detector.detect(wave, rate)
    assert sorted(event for kind, event in notices if kind == "end") == sorted(expected)
    assert sorted(e.onset for kind, e in notices if kind == "start") == [e.onset for e in expected]


def test_a_stream_refuses_what_it_cannot_hear_live(detector):
    with pytest.raises(SedError, match="transpose"):
        detector.stream(8000).push(np.zeros((1, 256)))
    peaked = dataclasses.replace(detector.model.front_end, peak_normalize=True)
    with pytest.raises(SedError, match="whole recording"):
        Detector(dataclasses.replace(detector.model, front_end=peaked)).stream(8000)


@pytest.fixture
def archive(tmp_path):
    (tmp_path / "in/é site").mkdir(parents=True)
    soundfile.write(tmp_path / "in/é site/=1+1.WAV", WAVE, 8000)
    soundfile.write(tmp_path / "in/quiet.flac", np.zeros(8000), 8000)
    return tmp_path / "in"


@pytest.mark.parametrize("form", ["tsv", "csv", "jsonl", "audacity", "raven"])
def test_every_format_reads_back(detector, trained, archive, tmp_path, form):
    out = tmp_path / f"events.{form}"
    detect_files(
        trained.model,
        [archive],
        out,
        DetectOptions(form if len(form) > 5 or form == "raven" else None),
    )
    table = {
        name: [e[:3] for e in sorted(events)] for name, events in read_labels(out).events.items()
    }
    expected = [e[:3] for e in sorted(detector.detect(archive / "é site/=1+1.WAV"))]
    assert table == {"é site/=1+1.WAV": expected, "quiet.flac": []}


def test_users_files_and_corrected_detections_are_never_overwritten(trained, archive, tmp_path):
    given = "detect", f"--model={trained.model}", archive
    labels = shutil.copy(trained.labels, tmp_path)
    assert "move it" in refused(*given, f"--out={labels}")
    assert (tmp_path / "labels.tsv").read_text() == trained.labels.read_text()
    for threshold in (0.3, 0.6):
        detect_files(
            trained.model, [archive], archive, DetectOptions("audacity"), Overrides(threshold)
        )
    (archive / "quiet.flac.detections.txt").write_text("0\t1\tmine\n")
    shutil.copy(archive / "quiet.flac", archive / "12:30.flac")
    assert "kept" in command(*given, "--format=audacity", f"--out={archive}").stderr
    assert (archive / "12:30.flac.detections.txt").exists()
    assert "mine" in (archive / "quiet.flac.detections.txt").read_text()


def test_a_bad_file_costs_only_itself_and_only_stale_files_are_redone(trained, archive, tmp_path):
    (archive / "bad.wav").write_text("junk")
    (archive / "cut.wav").write_bytes((archive / "é site/=1+1.WAV").read_bytes()[:99999])
    given = "detect", f"--model={trained.model}", f"--out={tmp_path}/e.tsv", archive
    messages = command(*given, status=1).stderr
    assert "bad.wav: cannot be read" in messages and "cut.wav was cut short" in messages
    assert len(read_labels(tmp_path / "e.tsv").events) == 3
    soundfile.write(archive / "bad.wav", WAVE, 8000)
    assert "3 recordings are already done" in command(*given).stderr
    assert read_labels(tmp_path / "e.tsv").events["bad.wav"]
    assert "already done" not in command(*given, "--threshold=0.9").stderr


def test_names_that_clash_keep_their_folders(trained, archive, tmp_path):
    other = shutil.copytree(archive, tmp_path / "other")
    printed = command("detect", f"--model={trained.model}", "in", "other", cwd=other.parent).stdout
    assert "in/quiet.flac\t" in printed and "other/quiet.flac\t" in printed


def test_evaluate_scores_exactly_what_detect_writes(trained, tmp_path):
    from sed_tf.metrics.files import score_files

    arguments = {"overrides": Overrides(min_event_seconds=0.8), "seen": "skip"}
    stored = sed_tf.evaluate(trained.model, trained.features, **arguments)
    direct = sed_tf.evaluate(trained.model, audio=trained.audio, labels=trained.labels, **arguments)
    assert stored | {"split": None} == direct and direct["recordings"] == 4
    everything = sed_tf.evaluate(
        trained.model, audio=trained.audio, labels=trained.labels, **arguments | {"seen": "include"}
    )
    detect_files(
        trained.model,
        [trained.audio],
        tmp_path / "e.tsv",
        overrides=Overrides(min_event_seconds=0.8),
    )
    scored = score_files(trained.labels, tmp_path / "e.tsv")
    for key in ("event_f1_micro", "segment_f1_macro", "segment_error_rate"):
        assert 0 < scored[key] == everything[key] < 1
    assert everything["seen_recordings"] == 16


def test_unlabelled_stretches_are_not_scored(trained, tmp_path):
    soundfile.write(tmp_path / "a.wav", WAVE, 8000)
    rows = [
        f"{max(e.onset, 5)}\t{min(e.offset, 11)}\t{e.label}\n"
        for e in EVENTS
        if e.onset < 11 and e.offset > 5
    ]
    (tmp_path / "a.txt").write_text("".join(rows))
    (tmp_path / "spans.tsv").write_text("filename\tonset\toffset\na.wav\t5\t11\n")
    options = sed_tf.LabelOptions(spans=str(tmp_path / "spans.tsv"))
    scores = sed_tf.evaluate(trained.model, audio=tmp_path, label_options=options)
    assert scores["f1_micro"] > 0.9 and scores["seconds"] == pytest.approx(6, abs=0.05)


def test_detection_imports_no_tensorflow(trained):
    done = subprocess.run(
        [
            sys.executable,
            "-X",
            "importtime",
            *COMMAND[1:],
            "detect",
            f"--model={trained.model}",
            trained.audio,
        ],
        capture_output=True,
        text=True,
        check=True,
    )
    assert (
        "onnxruntime" in done.stderr and "keras" not in done.stderr and "librosa" not in done.stderr
    )


@needs_shared
def test_real_audio_of_every_form(trained, tmp_path):
    detect_files(trained.model, [SHARED / "audio_forms"], tmp_path / "e.tsv")
    assert len(read_labels(tmp_path / "e.tsv").events) == 15
