"""`detect`'s survey options, and summaries and clips of what it wrote."""

import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from helpers import ROOT, refused, sed_tf
from recorders import write_wav
from sounds import render

from sed_tf import (
    ClipOptions,
    ClockOptions,
    DetectOptions,
    LabelOptions,
    Overrides,
    SedError,
    cut_clips,
    detect_files,
    summarize,
)
from sed_tf.labels import read_detections
from sed_tf.labels.formats.writers import is_detections

MODEL = ROOT / "tests/stored/model-1"
NIGHT, SILENT, MOTH = "north/20240501_235956.wav", "north/20240503_120000.wav", "south/a.wav"
EVENTS = [(0.5, 1.5, "low"), (2.5, 3.3, "low"), (5, 6, "low"), (5, 6, "mid")]


@pytest.fixture(autouse=True)
def audio(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_wav(tmp_path / "audio" / NIGHT, render(EVENTS, 8, 8000), 8000)
    write_wav(tmp_path / "audio" / SILENT, np.zeros(24000), 8000)
    comment = "Recorded at 05:30:00 01/05/2024 (UTC+2) by AudioMoth"
    write_wav(tmp_path / "audio" / MOTH, render(EVENTS[2:], 7, 8000), 8000, comment=comment)
    return tmp_path / "audio"


def detect(out, given="audio", overrides=Overrides(), clock=ClockOptions(), **options):
    detect_files(MODEL, given, out, DetectOptions(workers=1, **options), overrides, clock=clock)


def counts(events, by, **settings):
    """Each row's keys, class, events and recorded seconds."""
    rows = (tuple(row.values()) for row in summarize(events, by, **settings))
    return [(*row[:-2], row[-1]) for row in rows]


def table(path, separator="\t"):
    with path.open() as file:
        return list(csv.DictReader(file, delimiter=separator))


@pytest.mark.parametrize(
    "out, form",
    [("e.tsv", None), ("e.csv", None), ("e.jsonl", None), ("e.txt", "raven")]
    + [("e", "raven"), ("e", "audacity")],
)
def test_any_output_is_summarized_without_the_audio(audio, out, form):
    detect(out, format=form)
    shutil.rmtree(audio)
    days = {
        ("north", "2024-05-01", 4): (0, 2, 0),
        ("north", "2024-05-02", 4): (0, 1, 1),
        ("north", "2024-05-03", 3): (0, 0, 0),
        ("south", "2024-05-01", 7): (0, 1, 1),
    }
    assert counts(out, "site,day") == [
        (site, day, label, number, seconds)
        for (site, day, seconds), numbers in days.items()
        for label, number in zip(("high", "low", "mid"), numbers, strict=True)
    ]


def test_tables_of_several_sites_stay_apart(audio):
    shutil.copy(audio / MOTH, audio / "north")
    detect("north.tsv", "audio/north", classes=["mid"])
    detect("south.tsv", "audio/south", classes=["mid"])
    both = ["north.tsv", "south.tsv"]
    assert counts(both, "site") == [("north", "mid", 2, 18), ("south", "mid", 1, 7)]
    assert len(counts(both, "recording")) == 4
    assert counts(both, "site", audio="audio") == counts(both, "site")
    with pytest.raises(SedError, match="would count twice"):
        summarize(["north.tsv", "north.tsv"])
    detect("south.tsv", "audio/south")
    with pytest.raises(SedError, match="only some of the tables were searched for high"):
        summarize(both)


@pytest.mark.parametrize(
    "files, given",
    [
        (["north/Data/a.wav", "south/Data/b.wav"], ["north", "south"]),
        (["north/Data/a.wav", "south/Data/a.wav"], ["north/Data", "south/Data"]),
        (["all/north/a.wav", "all/south/a.wav"], ["all/north", "all/south"]),
        (["all/north/a.wav", "all/south/a.wav"], ["all/north/a.wav", "all/south/a.wav"]),
        (["one/north/x/a.wav", "two/south/x/b.wav"], ["one/north", "two/south"]),
    ],
)
def test_each_folder_of_one_run_is_a_site(tmp_path, files, given):
    for name in files:
        write_wav(tmp_path / name, np.zeros(8000), 8000)
    detect("e.tsv", given, classes=["mid"])
    assert counts("e.tsv", "site") == [("north", "mid", 0, 1), ("south", "mid", 0, 1)]


def test_sites_of_separate_runs(tmp_path):
    for name in ("north/Data/a.wav", "south/Data/b.wav", "all/east/Data/a.wav"):
        write_wav(tmp_path / name, np.zeros(8000), 8000)
        detect("e.tsv", name.partition("/Data")[0], classes=["mid"])
    assert [row[0] for row in counts("e.tsv", "site")] == ["Data", "east/Data"]
    assert "several folders of one name: 1 (Data)" in summarize("e.tsv").notes[0]
    detect("e.tsv", ["north", "south", "all/east"], classes=["mid"])
    assert [row[0] for row in counts("e.tsv", "site")] == ["east", "north", "south"]


def test_a_triggered_audiomoth_has_true_clock_times(tmp_path):
    wave = np.round(render([(0.5, 1.5, "low"), (5, 6, "mid")], 8, 8000) * 32767).astype(np.int16)
    first = (512 * 90 - 44) // 2  # On a whole block of the file, after its header.
    blocks = 1 + 3600 * 8000 // 256
    wave[first : first + 256] = [1 if blocks >> bit & 1 else -1 for bit in range(32)] + [0] * 224
    write_wav(tmp_path / "moth/20240501_053000T.WAV", wave, 8000)
    detect("e.tsv", "moth", classes=["low", "mid"], clock_times=True)
    low, mid = table(tmp_path / "e.tsv")
    assert low["clock_onset"] == f"2024-05-01T05:30:{float(low['onset']):06.3f}"
    assert mid["clock_onset"] == f"2024-05-01T06:30:{float(mid['onset']):06.3f}"
    expected = [(5, "low", 1, 1800), (5, "mid", 0, 1800), (6, "low", 0, 1808), (6, "mid", 1, 1808)]
    assert counts("e.tsv", "hour") == expected
    events = read_detections("e.tsv")
    assert counts(events, "hour", audio="moth") == expected
    with pytest.raises(SedError, match="only its own WAV file says how much"):
        summarize(events, "hour")


def test_an_edited_table_is_read_as_it_stands(tmp_path):
    detect("e.tsv", classes=["mid"])
    lines = (tmp_path / "e.tsv").read_text().splitlines(keepends=True)
    (tmp_path / "e.tsv").write_text("".join(line for line in lines if "south" not in line))
    assert counts("e.tsv", "site") == [("north", "mid", 1, 11)]
    absent = LabelOptions(unmentioned="absent", label_map="mid=frog")
    assert counts("e.tsv", "site", label_options=absent)[1:] == [("south", "frog", 0, 7)]


def test_a_swapped_card_keeps_its_own_start(audio):
    detect("e.tsv", "audio/south", classes=["mid"])
    write_wav(audio / MOTH, render([], 5, 8000), 8000, guano="Timestamp: 2024-06-01T00:00:00")
    with pytest.raises(SedError, match="has moved or changed since detect"):
        cut_clips("e.tsv", "clips")
    with pytest.raises(SedError, match="lasts 5 s, but detect read 7 s"):
        cut_clips("e.tsv", "other", "audio")
    detect("e.tsv", "audio/south", classes=["mid"])
    assert counts("e.tsv", "site,day") == [
        ("south", "2024-05-01", "mid", 1, 7),
        ("south", "2024-06-01", "mid", 0, 5),
    ]


def test_clock_times(tmp_path, capsys):
    detect("plain.tsv")
    clock = ClockOptions(time_zone="Europe/Helsinki", clock_zone="UTC")
    for out in ("e.tsv", "e.jsonl", "e.selections.txt", None):
        detect(out, clock=clock, clock_times=True)
    assert capsys.readouterr().out == (tmp_path / "e.tsv").read_text()
    rows, plain = table(tmp_path / "e.tsv"), table(tmp_path / "plain.tsv")
    assert list(plain[0]) == ["filename", "onset", "offset", "event_label", "confidence"]
    assert list(rows[0]) == [*plain[0], "clock_onset", "clock_offset"]
    first, last = float(rows[0]["onset"]), float(rows[-1]["offset"])
    assert rows[0]["clock_onset"] == f"2024-05-02T02:59:{56 + first:06.3f}+03:00"
    assert rows[-1]["clock_offset"] == f"2024-05-01T06:30:{last:06.3f}+03:00"
    item = json.loads((tmp_path / "e.jsonl").read_text().splitlines()[0])
    selection = table(tmp_path / "e.selections.txt")[0]
    assert item["clock_onset"] == selection["Clock Onset"] == rows[0]["clock_onset"]
    for out in ("e.tsv", "e.jsonl", "e.selections.txt"):
        assert is_detections(tmp_path / out)
        assert {row[0] for row in counts(out, "hour")} == {2, 3, 6, 15}
    assert read_detections("e.tsv") == read_detections("e.jsonl") == read_detections("plain.tsv")


def test_classes_and_gaps_by_class(tmp_path):
    sed_tf(
        *("detect", f"--model={MODEL}", "--out=e.tsv", "--probabilities=p", f"audio/{NIGHT}"),
        *("--classes=low,high", "--class_gaps=low=1.3"),
    )
    (events,) = read_detections("e.tsv").values()
    assert [event.label for event in events] == ["low", "low"]
    np.testing.assert_allclose([event[:2] for event in events], [(0.5, 3.3), (5, 6)], atol=0.15)
    assert list(table(tmp_path / "p/20240501_235956.tsv")[0]) == ["onset", "offset", "high", "low"]
    with pytest.raises(SedError, match="other settings"):
        detect("e.tsv", "audio/south", Overrides(class_gaps={"low": 1.3}))


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"classes": ["owl"]}, "classes=owl: the model has no such class"),
        ({"overrides": Overrides(class_gaps={"owl": 1})}, "class_gaps=owl=...: the model has no"),
        ({"overrides": Overrides(class_gaps={"low": 1}), "classes": ["mid"]}, "no effect on low"),
        ({"clock": ClockOptions(time_zone="UTC")}, "has no effect without clock_times"),
        ({"clock_times": True, "format": "audacity"}, "no place for clock_times"),
        ({"clock_times": True, "clock": ClockOptions(time_zone="UTC")}, "states no time zone"),
    ],
)
def test_no_setting_is_ignored(settings, message):
    with pytest.raises(SedError, match=message):
        detect("e.tsv", **settings)


def test_one_raven_table(audio, tmp_path):
    detect("e.tsv")
    detect("all.txt", format="raven")
    rows, plain = table(tmp_path / "all.txt"), [r for r in table(tmp_path / "e.tsv") if r["onset"]]
    assert [row["Selection"] for row in rows] == list("123456")
    for row, event in zip(rows, plain, strict=True):
        assert row["Begin Path"] == str(audio / event["filename"])
        assert row["File Offset (s)"] == event["onset"] and float(row["High Freq (Hz)"]) <= 4000
        before = {NIGHT: 0, MOTH: 8 + 3}[event["filename"]]
        assert float(row["End Time (s)"]) == pytest.approx(before + float(event["offset"]))
    assert read_detections("all.txt")["a.wav"] == read_detections("e.tsv")[MOTH]


def test_a_tab_in_a_name_leaves_ravens_columns_in_place(audio):
    shutil.copy(audio / MOTH, "a\tb.wav")
    detect("all.txt", "a\tb.wav", format="raven", classes=["mid"])
    assert [len(events) for events in read_detections("all.txt").values()] == [1]


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00+02:00", "9999-12-31T23:59:59Z"])
def test_a_placeholder_for_a_time_is_no_start(tmp_path, time):
    write_wav(tmp_path / "20240501_053000.wav", np.zeros(8000), 8000, guano=f"Timestamp: {time}")
    detect("e.tsv", "20240501_053000.wav", classes=["mid"])
    assert counts("e.tsv", "day") == [("2024-05-01", "mid", 0, 1)]


def test_channels_keep_their_numbers(tmp_path):
    soundfile.write(
        "two.wav", np.c_[render(EVENTS[:1], 8, 8000), render(EVENTS[3:], 8, 8000)], 8000
    )
    detect("all.txt", "two.wav", format="raven", channel="each")
    detect("each", "two.wav", format="raven", channel=2)
    rows = table(tmp_path / "all.txt") + table(tmp_path / "each/two.wav.detections.selections.txt")
    assert [row["Channel"] + row["Annotation"] for row in rows] == ["1low", "2mid", "2mid"]
    assert rows[1]["Begin Time (s)"] == rows[2]["Begin Time (s)"]
    clip = cut_clips("all.txt", "clips")[1]
    samples, first = soundfile.read(clip.path)[0], round(clip.start * 8000)
    assert np.array_equal(samples, soundfile.read("two.wav")[0][first : first + len(samples), 1])


def test_clips_lead_back_to_their_source(audio, tmp_path):
    detect("e.tsv")
    for _ in range(2):
        sed_tf("clips", "e.tsv", "--out=clips", "--per_class=3", "--padding_seconds=1.5")
    rows, events = table(tmp_path / "clips/clips.tsv"), table(tmp_path / "e.tsv")
    best = sorted((e["confidence"] for e in events if e["event_label"] == "low"), reverse=True)[:3]
    assert [row["confidence"] for row in rows if row["event_label"] == "low"] == best
    assert len(rows) == 5 == len(list(tmp_path.glob("clips/*/*")))
    for row in rows:
        onset, offset, source = float(row["onset"]), float(row["offset"]), row["source"]
        name = f"{row['confidence']}_{source.replace('/', '__')}_{onset:.3f}-{offset:.3f}s.wav"
        assert row["clip"] == f"{row['event_label']}/{name}"
        cut = slice(round(max(onset - 1.5, 0) * 8000), round((offset + 1.5) * 8000))
        samples, rate = soundfile.read(tmp_path / "clips" / row["clip"])
        assert rate == 8000 and np.array_equal(samples, soundfile.read(audio / source)[0][cut])
    assert "holds other clips" in refused("clips", "e.tsv", "--out=clips")


def test_samples_of_clips():
    events = {MOTH: [(i / 20, i / 20 + 0.01, "x", 0.1 if i < 90 else i / 100) for i in range(100)]}

    def picked(out, **options):
        clips = cut_clips(events, out, "audio", ClipOptions(per_class=10, **options))
        return [clip.confidence for clip in clips], {clip.onset for clip in clips}

    assert picked("a", pick="random") == picked("b", pick="random")
    assert picked("a", pick="random")[1] != picked("c", pick="random", seed=1)[1]
    assert picked("d", pick="spread")[0].count(0.1) < 6 < picked("a", pick="random")[0].count(0.1)


def test_clips_of_any_table_stay_in_their_folder(tmp_path):
    labels = ["../up", "Owl", "owl", "clips.tsv"]
    events = {MOTH: [(1, 2, label) for label in labels], "gone.wav": [(1, 2, "owl")]}
    options = LabelOptions(label_case="keep", literal_labels=True)
    with pytest.raises(SedError, match="give its folder as audio=DIR"):
        cut_clips(events, "out", label_options=options)
    with pytest.raises(SedError, match="1 of 2 recordings failed"):
        cut_clips(events, "out", "audio", label_options=options)
    folders = {path.parent.name for path in tmp_path.glob("out/*/*.wav")}
    assert folders == {"_._up", "Owl", "owl_2", "clips.tsv_2"}


def test_summaries_need_no_heavy_library():
    detect("e.tsv")
    script = (
        "import sys, sed_tf; sed_tf.summarize('e.tsv', out='a.html')"
        "\nsed_tf.cut_clips('e.tsv', 'c')"
        "\nassert not {'scipy', 'tensorflow', 'onnxruntime', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
