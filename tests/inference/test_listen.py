import datetime
import io
import json
import signal
import subprocess
import time

import numpy as np
import pytest
from encoded import by_ffmpeg, by_soundfile
from helpers import COMMAND, refused
from sounds import event_f1, random_events, render

from sed_tf import AudioError, Event, SettingError
from sed_tf.audio import to_mono
from sed_tf.audio.pcm import Chunk, Pcm, read_chunks
from sed_tf.inference.live import Arrivals, Clock, Listener, ListenOptions

WAVE = render(random_events(999, 12), 12, 8000, seed=999)
WHOLE = np.round(WAVE * 32768).astype("<i2")


class Trickle(io.BytesIO):
    """A pipe that gives a few bytes at a time."""

    def read(self, count):
        return super().read(min(count, 3 if self.tell() < 99 else 997))


def heard(data, **form):
    chunks = list(read_chunks(Trickle(data), Pcm(**form), "the pipe"))
    assert {chunk.sample_rate for chunk in chunks} == {8000}
    return np.concatenate([to_mono(chunk.samples) for chunk in chunks])


def lines(detector, samples, **options):
    chunks = [(Chunk(part, 8000), 0.0) for part in np.array_split(samples, 40)]
    return list(Listener(detector, ListenOptions(**options), "the pipe").lines(chunks))


def ended(printed):
    keys = ("onset", "offset", "event_label", "confidence")
    return sorted(Event(*map(line.get, keys)) for line in printed if line["type"] == "end")


@pytest.mark.parametrize("stated", ["length", "no length", "RF64"])
@pytest.mark.parametrize(
    "codec",
    [
        *(f"pcm_{kind}" for kind in ("u8", "s16le", "s24le", "s32le", "s64le", "f32le", "f64le")),
        *("pcm_alaw", "pcm_mulaw", "adpcm_ms", "adpcm_ima_wav"),
    ],
)
def test_any_wav_that_ffmpeg_writes(codec, stated):
    options = {"rf64": "always"} if stated == "RF64" else None
    data = by_ffmpeg(np.c_[WAVE, WAVE][:20000], 8000, "wav", codec, title="é", options=options)
    if stated == "no length":
        at = data.index(b"data") + 4
        data = data[:at] + b"\xff" * 4 + data[at + 4 :]
    samples = heard(data)
    assert 0 <= len(samples) - 20000 < 2100
    assert np.std(samples[:20000] - WAVE[:20000]) < 0.2 * WAVE[:20000].std()


def test_metadata_is_no_sound_and_all_that_follows_a_stated_length_is_heard(caplog):
    wav = by_soundfile(WHOLE, 8000, "WAV")
    tagged = wav + b"LIST\x05\0\0\0INFO!\0"
    np.testing.assert_array_equal(heard(tagged + wav + tagged), np.tile(WHOLE, 3) / 32768)
    assert not caplog.text
    np.testing.assert_array_equal(heard(wav + WHOLE.tobytes()), np.tile(WHOLE, 2) / 32768)
    assert "past the length" in caplog.text
    with pytest.raises(AudioError, match="another form"):
        heard(wav + by_soundfile(WHOLE, 16000, "WAV"))


@pytest.mark.parametrize(
    ("form", "codec"),
    [
        *[("mp3", "libmp3lame"), ("adts", "aac"), ("ac3", "ac3"), ("flac", "flac")],
        *[("ogg", "libopus"), ("matroska", "aac"), ("mp4", "aac"), ("mpegts", "mp2")],
        *[("wv", "wavpack"), ("au", "pcm_s16be"), ("caf", "pcm_s16le"), ("aiff", "pcm_s16be")],
    ],
)
def test_other_formats_are_not_taken_for_raw_pcm(form, codec):
    with pytest.raises(AudioError, match="not PCM.*ffmpeg"):
        heard(by_ffmpeg(WAVE, 48000, form, codec), sample_rate=8000)


def test_a_broadcast_that_is_joined_midway_is_not_taken_for_raw_pcm():
    data = by_ffmpeg(WAVE, 48000, "mp3", "libmp3lame")
    for start in (0, 1001, 2500):
        with pytest.raises(AudioError, match="not PCM"):
            heard(data[data.index(b"\xff\xfb") + start :], sample_rate=8000)


@pytest.mark.parametrize("seed", range(20))
def test_raw_pcm_is_never_taken_for_another_format(seed):
    random = np.random.default_rng(seed)
    tone = np.sin(np.arange(5000) * random.uniform(0, 3)) * 32000 * (seed % 2)
    samples = (tone + random.normal(0, 1.6**seed, 5000)).clip(-32768, 32767).astype("<i2")
    samples[0] = np.frombuffer([b"\xff\xf1", b"\x0b\x77", b"\xff\xfb"][seed % 3], "<i2")[0]
    np.testing.assert_array_equal(heard(samples.tobytes(), sample_rate=8000), samples / 32768)


def test_flags_that_a_header_overrules_are_refused():
    wav = by_soundfile(WHOLE, 8000, "WAV")
    assert len(heard(wav, sample_rate=8000)) == len(WHOLE)
    for form in ({"sample_rate": 44100}, {"channels": 2}, {"encoding": "f32le"}):
        with pytest.raises(SettingError, match=f"{[*form][0]}=.* contradicts"):
            heard(wav, **form)


def test_a_nan_costs_only_its_own_samples(detector, caplog):
    broken = WAVE.copy()
    broken[[20000, 50000, 70000]] = np.nan, np.inf, 1e38
    found = [e for e in ended(lines(detector, broken[:, None])) if e.offset - e.onset > 0.1]
    assert event_f1(detector.detect(WAVE, 8000), found, 0.05) > 0.9
    assert caplog.text.count("NaN") == 1


def test_lines_give_the_source_channel_and_time_of_day(detector):
    options = {"source": "barn", "start_time": "2024-05-01T23:59:58+02:00", "channel": "each"}
    printed = lines(detector, np.c_[0 * WHOLE, WHOLE], **options)
    assert ended(printed) == sorted(detector.detect(WHOLE, 8000))
    start = datetime.datetime.fromisoformat(options["start_time"])
    for line in printed:
        passed = datetime.datetime.fromisoformat(line["onset_time"]) - start
        assert passed.total_seconds() == pytest.approx(line["onset"], abs=1e-3)
        assert (line["source"], line["channel"]) == ("barn", 2)
    with pytest.raises(SettingError, match="zone"):
        ListenOptions(start_time="2024-05-01T05:30:00")


@pytest.mark.parametrize(
    ("arrival", "truth"),
    [
        (lambda second: second * 1.0002, None),  # A slow sound card.
        (lambda second: second * 0.9998, None),
        (lambda second: second + 60 * (second > 5000), None),  # A minute was lost.
        (lambda second: max(second, 5030) if second > 5000 else second, lambda second: second),
    ],
)
def test_the_clock_follows_drift_gaps_and_bursts(arrival, truth):
    clock = Clock(None)
    for second in range(20000):
        clock.arrived(second, second + 1, 1e9 + arrival(second + 1))
    for second in (10, 4000, 6000, 19999):
        moment = datetime.datetime.fromisoformat(clock.text(second)).timestamp()
        assert moment - 1e9 == pytest.approx((truth or arrival)(second), abs=0.6)


def test_an_input_that_goes_flat_is_reported_once(detector, caplog):
    samples = np.r_[WHOLE, np.full(8000 * 15, 7, "<i2"), WHOLE][:, None]
    dead, alive = (line for line in lines(detector, samples, status_lines=True) if "at" in line)
    assert (dead["type"], dead["reason"], alive["type"]) == ("dead", "silent", "alive")
    assert 22 <= dead["at"] < 23 and 27 <= alive["at"] < 28
    assert caplog.text.count("may be dead") == 1


def test_an_input_that_stalls_is_reported(detector):
    def stalling():
        yield Chunk(WHOLE[:800, None], 8000)
        while not noticed:
            time.sleep(0.01)

    noticed, options = [], ListenOptions(dead_seconds=0.2, status_lines=True)
    for line in Listener(detector, options, "the pipe").lines(Arrivals(stalling())):
        noticed.append(line)
    assert noticed[0] == {"type": "dead", "reason": "stalled", "at": 0.1}


@pytest.mark.parametrize("stop", [None, signal.SIGTERM, signal.SIGINT])
def test_the_command_ends_open_events_however_it_stops(detector, trained, stop):
    samples = np.round(render([Event(1, 3, "low"), Event(2, 9, "mid")], 9, 8000) * 32768)
    command = [*COMMAND, "listen", f"--model={trained.model}", "--sample_rate=8000"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*command, "--dead_seconds=0.5"], **pipes) as process:
        process.stdin.write(samples.astype("<i2").tobytes())
        process.stdin.flush()
        if stop:
            next(line for line in process.stderr if b"sent nothing" in line)
            process.send_signal(stop)
        else:
            process.stdin.close()
        printed = [json.loads(line) for line in process.stdout]
        assert process.wait() == 0
    assert ended(printed) == sorted(detector.detect(samples / 32768, 8000))
    assert max(line.get("offset", 0) for line in printed) > 8.9
    assert list(printed[-1]) == ["type", "onset", "offset", "event_label", "confidence"]


def test_raw_input_needs_its_rate(trained):
    assert "--sample_rate" in refused("listen", f"--model={trained.model}", input="raw!")
