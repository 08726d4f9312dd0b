"""`summarize` on tables whose right totals are known."""

import collections
import csv
import random
from datetime import datetime, timedelta

import pytest
from helpers import refused, sed_tf
from recorders import write_silence

from sed_tf import ClockOptions, LabelOptions, SedError, SummaryOptions, summarize

HEADER = "filename\tonset\toffset\tevent_label\tconfidence\n"


@pytest.fixture
def survey(tmp_path, monkeypatch):
    """Writes recordings of some lengths and a table of events. Returns their summary's rows."""
    monkeypatch.chdir(tmp_path)

    def make(lengths, events, by, audio="audio", **settings):
        for name, seconds in lengths.items():
            write_silence(tmp_path / "audio" / name, seconds)
        rows = ("\t".join(map(str, [*event, 0.9][:5])) + "\n" for event in events)
        (tmp_path / "events.tsv").write_text(HEADER + "".join(rows))
        make.summary = summarize("events.tsv", by, audio=audio, **settings)
        return [tuple(row.values()) for row in make.summary]

    return make


def test_the_command_shares_a_night_out_between_days(survey):
    lengths = {"north/20240501_235000.wav": 1200, "south/20240501_120000.wav": 60}
    events = [(590, 620, "owl"), (610, 630, "owl"), (600, 601, "fox")]
    survey(lengths, [("north/20240501_235000.wav", *event) for event in events], "site")
    done = sed_tf("summarize", "--by=site,day", "--audio=audio", "events.tsv")
    assert done.stdout.splitlines() == [
        "site\tday\tevent_label\tevents\tactive_seconds\trecorded_seconds",
        "north\t2024-05-01\tfox\t0\t0.000\t600.000",
        "north\t2024-05-01\towl\t1\t10.000\t600.000",
        "north\t2024-05-02\tfox\t1\t1.000\t600.000",
        "north\t2024-05-02\towl\t1\t30.000\t600.000",
        "south\t2024-05-01\tfox\t0\t0.000\t60.000",
        "south\t2024-05-01\towl\t0\t0.000\t60.000",
    ]
    assert "recorders' own clocks (no stated zone)" in done.stderr
    assert "--by=week will not do" in refused("summarize", "--by=week", "events.tsv")


def test_totals_agree_with_counting_second_by_second(survey):
    draw, lengths, events = random.Random(0), {}, []
    expected = collections.defaultdict(lambda: [0, 0, 0])
    for _ in range(8):
        start = datetime(2024, 2, 28, 22) + timedelta(seconds=draw.randrange(20_000))
        site, seconds = draw.choice("ab"), draw.randrange(1, 8000)
        name = f"{site}/{start:%Y%m%d_%H%M%S}.wav"
        lengths[name] = seconds
        times = [start + timedelta(seconds=second) for second in range(seconds)]
        keys = [(site, str(time.date()), time.hour) for time in times]
        for label in "xy":
            spans = [sorted(draw.choices(range(seconds), k=2)) for _ in range(draw.randrange(4))]
            events += [(name, *span, label) for span in spans]
            active = {second for span in spans for second in range(*span)}
            for column, some in enumerate(([s[0] for s in spans], active, range(seconds))):
                for second in some:
                    expected[(*keys[second], label)][column] += 1
    draw.shuffle(events)
    rows = survey(lengths, events, "site,day,hour")
    assert rows == sorted((*key, *figures) for key, figures in expected.items())


@pytest.mark.parametrize(
    "day, hours", [("20240331", {2: 1800, 4: 3600, 5: 1800}), ("20241027", {3: 5400, 4: 1800})]
)
def test_daylight_saving(survey, day, hours):
    name = f"{day}_003000.wav"
    clock = ClockOptions(time_zone="Europe/Helsinki", clock_zone="UTC")
    rows = survey({name: 7200}, [(name, 0, 7200, "rain")], "hour", clock=clock)
    assert {row[0]: row[3:] for row in rows} == {h: (s, s) for h, s in hours.items()}


def test_recordings_with_no_time_stay_in_the_totals(survey):
    lengths = {"20240501_053000.wav": 10, "x.wav": 20}
    rows = survey(lengths, [("x.wav", 1, 2, "owl")], "day")
    assert rows == [("2024-05-01", "owl", 0, 0, 10), (None, "owl", 1, 1, 20)]
    assert "Recordings with no start time: 1 (x.wav)." in survey.summary.notes
    with pytest.raises(SedError, match="no recording has a start time"):
        survey({}, [("x.wav", 1, 2, "owl")], "day", audio=None)


def test_metadata_gives_the_start_and_the_time_expansion(survey, tmp_path):
    write_silence(tmp_path / "audio/a.wav", 100, guano="Timestamp: 2024-05-01T21:59:56\nTE: 10")
    rows = survey({}, [("a.wav", 30, 60, "bat")], "hour")
    assert rows == [(21, "bat", 1, 1, 4), (22, "bat", 0, 2, 6)]


def test_recorded_time_is_never_guessed(survey, tmp_path):
    events = [("n/20240501_055959.wav", 0, 3, "owl")]
    rows = survey({}, events, "hour", audio=None)
    assert rows == [(5, "owl", 1, 1, None), (6, "owl", 0, 2, None)]
    assert "unknown length: 1" in survey.summary.notes[-1]
    (tmp_path / "t.csv").write_text("filename,site,duration\n20240501_055959.wav,pond,60\n")
    clock = ClockOptions(recordings="t.csv")
    assert survey({}, events, "site", audio=None, clock=clock) == [("pond", "owl", 1, 3, 60)]
    with pytest.raises(SedError, match="has an event at 50 s, but lasts 10 s"):
        survey({"a.wav": 10}, [("a.wav", 50, 51, "owl")], "site")


def test_audio_is_found_where_the_table_says(survey):
    events = [("audio/a.wav", 1, 2, "owl")]
    assert survey({"a.wav": 10, "b.wav": 5}, events, "", audio=None) == [("owl", 1, 1, 10)]
    assert "zeros and recorded time may be missing" in survey.summary.notes[0]


def test_a_table_that_lists_silence_is_not_extended_to_other_audio(survey):
    lengths, events = dict.fromkeys(["a.wav", "b.wav", "c.wav"], 10), [("a.wav", 1, 2, "owl")]
    assert survey(lengths, events, "") == [("owl", 1, 1, 30)]
    events.append(("b.wav", "", "", "", ""))
    assert survey(lengths, events, "") == [("owl", 1, 1, 20)]
    assert "left out: 1 (c.wav)" in survey.summary.notes[0]
    absent = LabelOptions(unmentioned="absent")
    assert survey(lengths, events, "", label_options=absent) == [("owl", 1, 1, 30)]


def test_likely_copies_are_named(survey):
    survey({"a.wav": 10, "a.flac": 10, "b.wav": 10}, [("a.wav", 1, 2, "owl")], "site")
    assert "count once for each: 1 (a)" in survey.summary.notes[0]


def test_unreadable_audio_is_not_a_zero(survey, tmp_path):
    (tmp_path / "audio/b").mkdir(parents=True)
    (tmp_path / "audio/b/b.wav").write_text("junk")
    assert survey({"a/a.wav": 10}, [("a.wav", 1, 2, "owl")], "site") == [("a", "owl", 1, 1, 10)]
    assert "cannot be read, left out: 1 (b/b.wav)" in survey.summary.notes[0]


@pytest.mark.parametrize(
    "names, pattern, sites",
    [
        (["n/card1/a.wav", "s/a.wav"], None, ["n", "s"]),
        (["POND_A_20240501_053000.wav", "20240501_053000.wav"], None, ["", "POND_A"]),
        (["/data/n/card1/a.wav", "/data/s/card1/a.wav"], None, ["n", "s"]),
        (["D:\\data\\n\\a.wav"], None, ["n"]),
        (["2024/n/a.wav", "2024/s/a.wav"], "/(.*)/", ["n", "s"]),
    ],
)
def test_sites(survey, names, pattern, sites):
    events, options = [(name, 0, 1, "owl") for name in names], SummaryOptions(site_pattern=pattern)
    assert [row[0] for row in survey({}, events, "site", None, options=options)] == sites


def test_birdnet_tables(survey, tmp_path):
    survey({"n/20240501_053000.wav": 10, "s/20240501_053000.wav": 20}, [], "site")
    path = "D:\\survey\\n\\20240501_053000.wav"
    rows = [
        f"{times},Strix aluco,Tawny Owl,{path}" for times in ("0,3,0.8", "1.5,4.5,0.6", "9,12,0.7")
    ]
    header = "Start (s),End (s),Confidence,Scientific name,Common name,File"
    (tmp_path / "birdnet.csv").write_text("\n".join([header, *rows]))
    for least, figures in ((None, (3, 5.5)), (0.7, (2, 4))):
        options = SummaryOptions(min_confidence=least)
        found = summarize("birdnet.csv", audio="audio", options=options)
        assert [tuple(row.values()) for row in found] == [
            ("n", "Tawny Owl", *figures, 10),
            ("s", "Tawny Owl", 0, 0, 20),
        ]


def test_a_table_saved_by_a_spreadsheet_gives_the_same_rows(survey, tmp_path):
    rows = survey({"a.wav": 10}, [("a.wav", 1.5, 2.25, "owl")], "recording")
    text = (tmp_path / "events.tsv").read_text().replace("1.5", "1,5").replace("2.25", "2,25")
    for separator in "\t;":
        (tmp_path / "saved.csv").write_text(text.replace("\t", separator).replace("0.9", "0,9"))
        assert [
            tuple(r.values()) for r in summarize("saved.csv", "recording", audio="audio")
        ] == rows
    with pytest.raises(SedError, match="line 2: the second time"):
        survey({}, [("a.wav", 2, 1, "owl")], "site")


def test_out_replaces_only_summaries_and_keeps_names_as_text(survey, tmp_path):
    for _ in range(2):
        survey({"=n/a.wav": 10}, [("=n/a.wav", 1, 2, "@owl")], "site", out="new/s.csv")
    rows = list(csv.reader((tmp_path / "new/s.csv").read_text().splitlines()))
    assert rows[1] == ["'=n", "'@owl", "1", "1.000", "10.000"]
    with pytest.raises(SedError, match="exists, and is not a summary"):
        summarize("events.tsv", out="events.tsv")


@pytest.mark.parametrize(
    "by, settings, message",
    [
        ("site", {"clock": ClockOptions(time_zone="UTC")}, "time_zone=UTC has no effect"),
        ("day", {"clock": ClockOptions(time_pattern="%d-%m-%Y %H")}, "fits no name"),
        ("day", {"clock": ClockOptions(time_pattern="%Y%m%d")}, "lacks the year, month, day or"),
        ("day", {"options": SummaryOptions(site_pattern="a")}, "has no effect without by=site"),
        ("site", {"options": SummaryOptions(site_pattern="(")}, "is not a regular expression"),
        ("site", {"options": SummaryOptions(classes=["Owl"])}, "no such class; choose from owl"),
        ("recording", {"out": "a.html"}, "a page has no place"),
        ("site", {"out": "a.xlsx"}, "names no format"),
    ],
)
def test_no_setting_is_ignored(survey, by, settings, message):
    with pytest.raises(SedError, match=message):
        survey({}, [("20240501_053000.wav", 1, 2, "owl")], by, None, **settings)


def test_a_confidence_in_percent_is_refused(survey):
    with pytest.raises(SedError, match="min_confidence=80 would leave no event"):
        options = SummaryOptions(min_confidence=80)
        survey({"a.wav": 5}, [("a.wav", 1, 2, "owl")], "site", options=options)
    assert "nan is not a number" in refused("summarize", "events.tsv", "--min_confidence=nan")
