"""Start times from metadata, names and tables, and their zones."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
import soundfile
from recorders import write_silence

from sed_tf import ClockOptions, SedError
from sed_tf.audio.metadata import read_metadata
from sed_tf.clock.names import compile_pattern, time_in_name
from sed_tf.clock.starts import Clock
from sed_tf.clock.zones import clock_hours, parse_zone

MOTH = "Recorded at 05:30:00 01/05/2024 (UTC{}) by AudioMoth 24E1440 at medium gain."


def iso(time):
    return time and time.isoformat()


@pytest.mark.parametrize(
    "metadata, start",
    [
        ({"comment": MOTH.format("")}, "2024-05-01T05:30:00+00:00"),
        ({"comment": MOTH.format("-7")}, "2024-05-01T05:30:00-07:00"),
        ({"comment": MOTH.format("+5:45")}, "2024-05-01T05:30:00+05:45"),
        ({"guano": "Timestamp: 2024-05-01T05:30:00.25Z"}, "2024-05-01T05:30:00.250000+00:00"),
        ({"guano": "Note: é\r\nTimestamp:2024-05-01 05:30:00\r"}, "2024-05-01T05:30:00"),
        ({"guano": "X|Timestamp: 1999-01-01T00:00:00"}, ""),
        ({"guano": "Timestamp: soon", "comment": MOTH.format("+2")}, "2024-05-01T05:30:00+02:00"),
        ({"comment": "Recorded at 05:30:00 31/02/2024 (UTC)"}, ""),
        ({}, ""),
    ],
)
def test_metadata(tmp_path, metadata, start):
    assert read_metadata(write_silence(tmp_path / "a.wav", 1, **metadata)).start == start


def test_a_comment_that_was_carried_into_flac(tmp_path):
    with soundfile.SoundFile(tmp_path / "a.flac", "w", 8000, 1) as file:
        file.comment = MOTH.format("+1")
        file.write(np.zeros(80))
    assert read_metadata(tmp_path / "a.flac").start == "2024-05-01T05:30:00+01:00"


def test_damaged_metadata_never_raises(tmp_path):
    path = write_silence(tmp_path / "a.wav", 0.1, guano="TE: 10", comment=MOTH.format("+2"))
    draw, whole = random.Random(0), path.read_bytes()
    for _ in range(300):
        data = bytearray(whole[: draw.randint(1, len(whole))])
        data[draw.randrange(len(data))] = draw.randrange(256)
        assert read_metadata(bytes(data)).time_expansion >= 1


@pytest.mark.parametrize(
    "name, start",
    [
        ("20240501_053000.WAV", "2024-05-01T05:30:00"),
        ("north/S4A01234_0+1_20240501$053000.wav#2", "2024-05-01T05:30:00"),
        ("20230101_000000/SITE_20240501_053000_123.wav", "2024-05-01T05:30:00"),
        ("20249999_20240501_053000.wav", "2024-05-01T05:30:00"),
        ("2024-05-01 05.30.00.flac", "2024-05-01T05:30:00"),
        ("north\\20240501\\053000.wav", "2024-05-01T05:30:00"),
        ("20240501T053000+1000_REC.wav", "2024-05-01T05:30:00+10:00"),
        ("Queens_20240501_053000_Z.WAV", "2024-05-01T05:30:00+00:00"),
        ("20240501_053000_Zoo.wav", "2024-05-01T05:30:00"),
        ("20240501_053000-0700.wav", "2024-05-01T05:30:00"),
        ("20240501_053000/REC001.wav", None),
        ("20112012_053000.wav", None),
        ("120240501_053000.wav", None),
    ],
)
def test_usual_names(name, start):
    assert iso(time_in_name(name)) == start


@pytest.mark.parametrize("pattern", ["%d.%m.%y_%H%M%S", "%Y/%j/(%H-%M-%S)", "%d%b%Y %H%M%S%z"])
def test_patterns_read_what_strftime_writes(pattern):
    draw = random.Random(1)
    for _ in range(100):
        time = datetime(2001, 1, 1) + timedelta(seconds=draw.randrange(10**9))
        time = time.replace(tzinfo=UTC if "%z" in pattern else None)
        assert time_in_name(f"unit7_{time:{pattern}}.wav", compile_pattern(pattern)) == time


@pytest.mark.parametrize("text", ["EST", "Mars/Olympus", "UTC+25", "../x"])
def test_unclear_zones_are_refused(text):
    with pytest.raises(SedError, match="is not a time zone"):
        parse_zone(text, "time_zone")


@pytest.mark.parametrize(
    "zone, change",
    [
        ("Europe/Helsinki", "2024-03-31T01:00Z"),
        ("America/Santiago", "2024-04-07T03:00Z"),
        ("Australia/Lord_Howe", "2024-04-06T15:00Z"),
        ("Pacific/Chatham", "2024-09-28T14:00Z"),
    ],
)
def test_pieces_agree_with_the_clock_minute_by_minute(zone, change):
    draw, zone, minute = random.Random(2), ZoneInfo(zone), 60_000_000
    for _ in range(10):
        start = datetime.fromisoformat(change) - timedelta(minutes=draw.randrange(200))
        pieces = dict(clock_hours(start.astimezone(zone), 300 * minute))
        for passed in range(300):
            true = (start + timedelta(minutes=passed)).astimezone(zone)
            piece = pieces[max(first for first in pieces if first <= passed * minute)]
            assert (piece.day, piece.hour) == (true.day, true.hour)


def start_of(name, noted="", **options):
    return iso(Clock(ClockOptions(**options), [name]).start(name, noted))


def test_the_order_of_sources(tmp_path):
    name, noted = "20240501_053000.wav", "2024-06-01T00:00:00"
    (tmp_path / "t.csv").write_text(f"filename,start\n{name},2024-07-01 12:00\n")
    assert start_of(name, noted) == noted
    assert start_of(name, noted, time_pattern="%Y%d%m_%H") == noted  # It ends inside a number.
    assert start_of(name, noted, time_pattern="%Y%d%m_%H%M%S") == "2024-01-05T05:30:00"
    assert start_of(name, noted, recordings=tmp_path / "t.csv") == "2024-07-01T12:00:00"


def test_zones_are_never_guessed():
    name = "20240501_233000.wav"
    with pytest.raises(SedError, match="states no time zone; give clock_zone="):
        start_of(name, time_zone="Europe/Helsinki")
    converted = start_of(name, time_zone="europe/helsinki", clock_zone="UTC")
    assert converted == "2024-05-02T02:30:00+03:00"
    assert start_of(name, clock_zone="UTC-3:30") == "2024-05-01T23:30:00-03:30"
    with pytest.raises(SedError, match="skipped for daylight saving"):
        start_of("20240331_033000.wav", clock_zone="Europe/Helsinki")


def test_doubtful_recordings_are_counted_and_named():
    clock = Clock(ClockOptions(clock_zone="Europe/Helsinki"), [])
    assert iso(clock.start("20241027_033000.wav")) == "2024-10-27T03:30:00+03:00"
    clock.start("20240501_053000.wav", "2024-05-01T02:30:01+00:00")
    clock.start("20240501_053100.wav", "2024-05-01T02:30:00+00:00")
    clock.start("x.wav")
    assert clock.start("20240501_060000T.WAV", was_read=False) is None
    zone, twice, differ, triggered, untimed = clock.notes()
    assert triggered.startswith("Triggered") and triggered.endswith("1 (20240501_060000T.WAV).")
    assert zone == "Times are in Europe/Helsinki." and twice.endswith("1 (20241027_033000.wav).")
    assert differ.endswith("1 (20240501_053100.wav).")
    assert untimed.endswith("time: 2 (x.wav, 20240501_060000T.WAV).")


@pytest.mark.parametrize(
    "text",
    [
        "filename\tstart\na.wav\t2024-05-13T17:30:00+02:00\n",
        "Survey 2024\n\nFile;Date;Time;Time zone\nA.WAV;13.5.2024;17.30;Europe/Paris\n",
        "Recording,Start Time,TZ\nnorth/a,5/13/2024 5:30 PM,UTC+2\n",
        "file,timestamp\na.wav,2024/05/13 17:30:00 UTC+2\n",
        "file,date,time,zone\na.wav,20240513,173000,+02:00\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    assert start_of("north/a.wav", recordings=tmp_path / "t.csv") == "2024-05-13T17:30:00+02:00"


@pytest.mark.parametrize(
    "rows, message",
    [
        ("a.wav,01/05/2024 05:30", "line 2: .* order of day, month and year is unclear"),
        ("a.wav,2024-05-01", "line 2: '2024-05-01' is not a date and time"),
        ("a.wav,2024-05-01 05:30 EST", "line 2: .* is not a date and time"),
        ("a.wav,2024-05-01 05:30\na.wav,2024-05-01 06:30", "line 3: a.wav has an earlier row"),
        ("b.wav,2024-05-01 05:30", "no name matches a recording"),
    ],
)
def test_unclear_tables_are_refused(tmp_path, rows, message):
    (tmp_path / "t.csv").write_text(f"filename,start\n{rows}\n")
    with pytest.raises(SedError, match=message):
        start_of("a.wav", recordings=tmp_path / "t.csv")
