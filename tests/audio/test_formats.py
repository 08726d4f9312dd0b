"""All of a recording is read, at its true times, whatever its header or name says."""

import io
import logging
import struct

import numpy as np
import pytest
import soundfile
from encoded import by_ffmpeg, by_soundfile, chirps
from helpers import SHARED

from sed_tf import audio
from sed_tf.errors import AudioError

RATE = 16000
SOUND = chirps(7)
WHOLE = (SOUND * 32767).astype(np.int16)
EXACT = WHOLE / np.float32(32768)
LIST = (
    b"LIST" + struct.pack("<I", 25) + b"INFOINAM" + struct.pack("<I", 13) + b"caf\xe9 at dawn\0\0"
)
ID3 = b"ID3\x03\0\0\0\0\x01\0" + bytes(128)
ID3V1 = b"TAG" + b"caf\xe9".ljust(125, b"\0")


def read(data, *stretch, **options):
    blocks = audio.read_blocks(data, audio.probe(data), *stretch, **options)
    return np.concatenate([np.zeros(0, np.float32), *blocks])


def check(data, expected, warning=None, error=0.0):
    """The samples, the length known beforehand, and the warning."""
    info = audio.probe(data)
    assert info.samples == len(expected)
    np.testing.assert_allclose(read(data), expected, atol=error)
    assert warning in " ".join(info.warnings) if warning else not info.warnings


def stating(wav, size):
    at = wav.index(b"data") + 4
    riff = struct.pack("<I", min(size + at - 4, 2**32 - 1))
    return wav[:4] + riff + wav[8:at] + struct.pack("<I", size) + wav[at + 4 :]


FORMS = {
    "wav": lambda s: by_soundfile(s, RATE, "WAV", "PCM_24"),
    "adpcm": lambda s: by_soundfile(s, RATE, "WAV", "IMA_ADPCM"),
    "aiff": lambda s: by_soundfile(s, RATE, "AIFF", "PCM_24"),
    "au": lambda s: by_soundfile(s, RATE, "AU"),
    "caf": lambda s: by_soundfile(s, RATE, "CAF", "ALAC_16"),
    "flac": lambda s: by_soundfile(s, RATE, "FLAC"),
    "mp3": lambda s: by_soundfile(s, RATE, "MP3"),
    "mp3 at 44.1 kHz": lambda s: by_ffmpeg(s, 44100, "mp3", "libmp3lame"),
    "mp3 joined": lambda s: by_soundfile(s[:50000], RATE, "MP3") * 2,
    "mp2": lambda s: by_ffmpeg(s, RATE, "mp2", "mp2"),
    "vorbis": lambda s: by_soundfile(s, RATE, "OGG", "VORBIS"),
    "opus": lambda s: by_soundfile(s, RATE, "OGG", "OPUS"),
    "ogg flac": lambda s: by_ffmpeg(s, RATE, "ogg", "flac"),
    "wavpack": lambda s: by_ffmpeg(s, RATE, "wv", "wavpack"),
    "m4a": lambda s: by_ffmpeg(s, RATE, "mp4", "aac"),
    "aac": lambda s: by_ffmpeg(s, RATE, "adts", "aac"),
    "webm": lambda s: by_ffmpeg(s, 48000, "webm", "libopus"),
    "mpeg-ts": lambda s: by_ffmpeg(s, RATE, "mpegts", "aac"),
}


@pytest.mark.parametrize("stereo", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_blocks_from_any_start_equal_one_whole_read(form, stereo, monkeypatch, capfd, tmp_path):
    flips = np.sign(np.sin(np.arange(len(SOUND)) / 9000))
    data = FORMS[form](np.c_[SOUND, SOUND * flips] if stereo else SOUND)
    info, whole = audio.probe(data), read(data)
    assert abs(info.samples - len(whole)) <= 0.002 * info.sample_rate and len(whole) >= 100000
    assert not capfd.readouterr().err
    monkeypatch.setattr("sed_tf.audio.info.BLOCK_SAMPLES", 5003)
    for start in (0, 1, 49999, 70001, 99000, len(whole) - 5, len(whole) + 5):
        part = read(data, start, start + 20000)
        np.testing.assert_allclose(part, whole[start : start + 20000], atol=1e-6)
    (tmp_path / "no extension").write_bytes(data)
    (path,) = audio.find_audio(tmp_path).values()
    np.testing.assert_array_equal(read(path), whole)


@pytest.mark.parametrize("form", ["wav", "aiff", "caf", "flac", "mp3", "vorbis", "opus", "adpcm"])
def test_samples_are_those_of_one_read_by_libsndfile(form):
    data = FORMS[form](SOUND)
    check(data, soundfile.read(io.BytesIO(data), dtype="float32")[0], error=1e-6)


@pytest.mark.parametrize("form", ["m4a", "mpeg-ts", "opus", "vorbis", "wavpack"])
def test_an_approximate_excerpt_is_in_its_place(form):
    data = FORMS[form](SOUND)
    excerpt = read(data, 90000, 100000, approximate=True)
    assert np.corrcoef(excerpt, read(data)[90000:100000])[0, 1] > 0.95


@pytest.mark.parametrize("after", [b"", LIST, LIST + b"id3 \x8a\0\0\0" + ID3, ID3V1])
@pytest.mark.parametrize(
    ("stated", "warning"),
    [(64000, "says 2.0 s"), (0, "no length"), (2**32 - 1, "no length"), (224000, None)],
)
def test_a_wav_ends_where_its_samples_do(stated, warning, after):
    check(stating(by_soundfile(WHOLE, RATE, "WAV"), stated) + after, EXACT, warning)


@pytest.mark.parametrize("after", [bytes(500), ID3, LIST[:20]])
def test_padding_and_tags_after_a_wav_are_not_sound(after):
    check(by_soundfile(WHOLE, RATE, "WAV") + after, EXACT)


def test_a_stale_header_before_digital_silence():
    samples = np.r_[WHOLE[:32000], np.zeros(999, np.int16), WHOLE]
    check(stating(by_soundfile(samples, RATE, "WAV"), 64000), samples / 32768, "says 2.0 s")


def test_stale_headers_in_other_encodings():
    data = by_soundfile(WHOLE, RATE, "WAV", "ULAW")
    check(stating(data, 16000), read(data), "says 1.0 s")
    data = by_soundfile(WHOLE, RATE, "AIFF")
    at = data.index(b"SSND") + 4
    check(data[:at] + struct.pack(">I", 32008) + data[at + 4 :], EXACT, "says 1.0 s")
    data = by_soundfile(WHOLE, RATE, "RF64")
    check(data[:28] + bytes(16) + data[44:], EXACT, "no length")


def test_joined_wavs_may_differ_in_rate_and_channels():
    first = by_soundfile(WHOLE, RATE, "WAV")
    check(first + LIST + first, np.r_[EXACT, EXACT], "joined")
    tone = np.sin(np.arange(RATE) / 10) / 2
    data = first + by_soundfile(np.c_[tone, tone][::2], RATE // 2, "WAV") + first
    assert audio.probe(data).seconds == 15
    np.testing.assert_allclose(read(data, 112500, 127500), tone[500:15500], atol=1e-3)
    np.testing.assert_array_equal(read(data, 8 * RATE), EXACT)


def test_a_wav_past_four_gigabytes(tmp_path):
    path, header = tmp_path / "a.wav", by_soundfile(WHOLE, RATE, "WAV")[:44]
    with path.open("wb") as file:  # The file is sparse.
        file.write(header)
        file.seek(2**32, io.SEEK_CUR)
        file.write(WHOLE.tobytes() + LIST)
    info = audio.probe(path)
    assert info.samples == 2**31 + len(WHOLE) and "says 7.0 s" in info.warnings[0]
    np.testing.assert_array_equal(read(path, 2**31), EXACT)


@pytest.mark.parametrize(
    ("stated", "warning"), [(0, "no length"), (32000, "says 2.0 s"), (320000, "says 20.0 s")]
)
def test_a_flac_has_the_length_of_its_frames(stated, warning):
    data = by_soundfile(WHOLE, RATE, "FLAC")
    check(data[:22] + struct.pack(">I", stated) + data[26:], EXACT, warning)


@pytest.mark.parametrize("length", [1, 192, 4096, 4097, 4096 * 130 + 300])
def test_an_ordinary_flac_is_known_from_its_last_frame(length, monkeypatch):
    monkeypatch.setattr("sed_tf.audio.decoders.ffmpeg.describe", None)
    samples = np.resize(WHOLE, length)
    check(ID3 + by_soundfile(samples, RATE, "FLAC") + ID3V1, samples / 32768)


@pytest.mark.parametrize("length", [50000, len(WHOLE)])
def test_joined_flacs(length):
    data = by_soundfile(WHOLE, RATE, "FLAC") + by_soundfile(WHOLE[:length], RATE, "FLAC")
    check(data, np.r_[EXACT, EXACT[:length]], "joined")


def test_a_flac_cut_in_its_last_frame():
    check(by_soundfile(WHOLE, RATE, "FLAC")[:-300], EXACT[: 27 * 4096], "cut short")


def test_damage_inside_a_flac_keeps_later_times(caplog):
    data = by_soundfile(WHOLE, RATE, "FLAC")
    samples = read(data[:50000] + bytes(9000) + data[59000:])
    assert len(samples) == len(EXACT) and "is damaged" in caplog.text
    np.testing.assert_array_equal(samples[-50000:], EXACT[-50000:])


def test_an_mp3_without_a_xing_header_is_read_past_the_guess():
    loud_then_quiet = np.r_[SOUND[:RATE], np.zeros(5 * RATE), SOUND[:RATE]]
    data = by_soundfile(loud_then_quiet, RATE, "MP3", bitrate_mode="VARIABLE")
    bare = data[data.index(data[:2], 100) :]
    assert soundfile.info(io.BytesIO(bare)).duration < 6
    assert audio.probe(bare).samples == len(read(bare))
    # Only the Xing header tells of the 1,105 samples that coding adds at the start.
    np.testing.assert_allclose(read(bare, 1105, 1105 + 7 * RATE), read(data), atol=1e-6)


@pytest.mark.parametrize("rate", [8000, 44100])
@pytest.mark.parametrize("header", ["lame", "xing alone", "none"])
def test_excerpts_of_an_mp3_match_the_whole_and_print_nothing(rate, header, capfd):
    sound, options = chirps(25, rate), {"write_xing": str(int(header != "none"))}
    data = by_ffmpeg(np.c_[sound, sound / 2], rate, "mp3", "libmp3lame", options=options)
    if header == "xing alone":
        at = data.index(b"Info") + 120
        data = data[:at] + bytes(36) + data[at + 36 :]
    info, whole = audio.probe(data), read(data)
    capfd.readouterr()
    for start in [len(whole) - 100, *np.random.default_rng(0).integers(1, len(whole), 8).tolist()]:
        blocks = audio.read_blocks(data, info, start, start + rate, approximate=True)
        np.testing.assert_allclose(np.concatenate([*blocks]), whole[start:][:rate], atol=1e-4)
    assert len(info.parts[0].seek_points) > 1 and not capfd.readouterr().err


def test_joined_mp3s_keep_their_times(capfd):
    first, second = (by_soundfile(s, RATE, "MP3") for s in (SOUND, np.c_[SOUND, SOUND][:50000]))
    expected = np.r_[read(first), read(first), read(second)]
    check(ID3 + first + ID3V1 + ID3 + first + second + ID3V1, expected, "joined", 1e-6)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("form", ["mp3", "vorbis", "opus", "wavpack", "ogg flac", "au"])
def test_a_cut_file_gives_its_start(form):
    data = FORMS[form](SOUND)
    cut = data[: len(data) * 3 // 4]
    assert 3 < audio.probe(cut).seconds < 6
    check(cut, read(data)[: audio.probe(cut).samples], "cut short", 1e-6)


@pytest.mark.parametrize("forms", [("vorbis",) * 3, ("opus", "vorbis", "ogg flac")])
def test_every_link_of_a_chained_ogg_is_read(forms):
    links = [FORMS[form](SOUND[:40000]) for form in forms]
    check(b"".join(links), np.concatenate([read(link) for link in links]))


@pytest.mark.parametrize(("form", "codec"), [("matroska", "flac"), ("mp4", "aac")])
@pytest.mark.parametrize("starts", [(0, 9), (2, 6.096)])
def test_gaps_and_a_late_start_keep_the_containers_time(form, codec, starts):
    burst = np.r_[np.zeros(30000), SOUND[:5536], np.zeros(30000)]
    data = by_ffmpeg(dict.fromkeys(starts, burst), RATE, form, codec, picture=True)
    loud = np.flatnonzero(np.abs(read(data)) > 0.1) / RATE
    onsets = loud[np.diff(loud, prepend=-9) > 1]
    np.testing.assert_allclose(onsets, np.add(starts, 30000 / RATE), atol=0.01)
    assert audio.probe(data).samples == pytest.approx(len(read(data)), abs=32)


def test_a_gap_in_an_ogg_keeps_later_times():
    first, second = np.zeros(3 * 48000), np.r_[np.zeros(96000), SOUND[:9000], np.zeros(48000)]
    data = by_ffmpeg({0: first, 7: second}, 48000, "ogg", "libopus")
    loud = np.flatnonzero(np.abs(read(data)) > 0.1) / 48000
    np.testing.assert_allclose(loud[[0, -1]], [9, 9 + 9000 / 48000], atol=0.01)


@pytest.mark.parametrize("form", ["vorbis", "opus"])
def test_damage_inside_an_ogg_keeps_later_times(form):
    data = FORMS[form](SOUND)
    broken = data[: len(data) // 2] + bytes(9) + data[len(data) // 2 + 9 :]
    info = audio.probe(broken)
    assert info.warnings == ["is damaged in the middle"]
    ends = [audio.load(given, RATE)[-16000:] for given in (data, broken)]
    assert info.seconds == pytest.approx(7, abs=0.02) and np.corrcoef(*ends)[0, 1] > 0.9


@pytest.mark.parametrize(("form", "codec"), [("wv", "wavpack"), ("matroska", "flac")])
def test_latin_1_tags(form, codec):
    data = by_ffmpeg(SOUND, RATE, form, codec, title="cafX")
    assert b"cafX" in data
    check(data.replace(b"cafX", b"caf\xe9"), SOUND, error=0.01)


@pytest.mark.parametrize("form", ["wav", "flac", "mp3", "vorbis", "m4a"])
@pytest.mark.parametrize("failure", [ConnectionError("reset"), None, KeyboardInterrupt()])
def test_a_failed_read_is_not_the_end_of_the_recording(form, failure):
    class Failing(io.BytesIO):
        armed = False

        def read(self, size):
            if self.armed and self.tell() <= len(data) // 2 < self.tell() + size:
                if failure:
                    raise failure
                return b""
            return super().read(size)

    file = Failing(data := FORMS[form](SOUND))
    info, file.armed = audio.probe(file), True
    with pytest.raises(KeyboardInterrupt if type(failure) is KeyboardInterrupt else AudioError):
        list(audio.read_blocks(file, info))


@pytest.mark.parametrize("form", FORMS)
def test_random_damage_gives_samples_or_a_clear_error(form):
    random, data = np.random.default_rng(0), FORMS[form](SOUND[:9000])
    for _ in range(25):
        broken = bytearray(data[: random.choice([len(data), random.integers(1, len(data)), 50])])
        for at in random.integers(0, random.choice([min(80, len(broken)), len(broken)]), 3):
            broken[at] = random.integers(256)
        try:
            assert read(bytes(broken), 0, 99999).ndim == 1
        except AudioError as error:
            assert str(error).startswith("the audio data: ")


def test_a_playlist_opens_no_other_file(tmp_path):
    (tmp_path / "a.wav").write_bytes(FORMS["wav"](SOUND))
    (tmp_path / "b.m4a").write_text("ffconcat version 1.0\nfile a.wav\n")
    with pytest.raises(AudioError, match="b.m4a: cannot be read"):
        audio.probe(tmp_path / "b.m4a")


def test_the_warning_gives_both_lengths(tmp_path, caplog):
    (path := tmp_path / "a.wav").write_bytes(stating(by_soundfile(WHOLE, RATE, "WAV"), 64000))
    with caplog.at_level(logging.WARNING):
        audio.log_warnings(path, audio.probe(path))
    assert "a.wav has a header that says 2.0 s; using the 7.0 s that it holds" in caplog.text


@pytest.mark.skipif(not (SHARED.parent / "cases").is_dir(), reason="needs ../shared/cases")
@pytest.mark.parametrize(
    ("name", "seconds"),
    [
        ("mp3_vbr_no_xing/rec.mp3", 7.09),
        ("mp3_joined/rec.mp3", 14),
        ("mp3_block_dropouts/rec.mp3", 14),
        ("wav_stale_header/rec.wav", 7),
        ("flac_unknown_length/rec.flac", 7),
        ("flac_cut_last_frame/rec.flac", 6.91),
        ("m4a_named_mp3/rec.mp3", 7.04),
        ("wavpack_skipped/b.wv", 7),
    ],
)
def test_shared_cases(name, seconds):
    path = SHARED.parent / "cases/audio" / name
    info = audio.probe(path)
    assert len(read(path)) == info.samples and round(info.seconds, 2) == seconds
