import os
import struct

import av
import numpy as np
import pytest
import soundfile
from helpers import SHARED, needs_shared

from sed_tf import SedError, audio

RATE = 16000
TONE = (0.5 * np.sin(2 * np.pi * 440 * np.arange(RATE) / RATE)).astype(np.float32)


def loudest_hz(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples)


@pytest.mark.parametrize(
    ("name", "form", "subtype", "error"),
    [
        ("a.wav", "WAV", "PCM_U8", 1e-2),
        ("a.WAV", "WAV", "PCM_16", 1e-4),
        ("é b.wav", "WAV", "PCM_24", 1e-6),
        ("a.wav", "WAV", "PCM_32", 1e-6),
        ("a.wav", "WAV", "DOUBLE", 1e-6),
        ("a.wav", "RF64", "FLOAT", 1e-6),
        ("a.flac", "FLAC", "PCM_24", 1e-6),
        ("a.aiff", "AIFF", "PCM_16", 1e-4),
        ("a.ogg", "OGG", "VORBIS", 0.1),
        ("a.mp3", "MP3", "MPEG_LAYER_III", 0.2),
    ],
)
def test_each_form_gives_the_mean_of_its_channels(tmp_path, name, form, subtype, error):
    soundfile.write(tmp_path / name, np.c_[1.5 * TONE, 0.5 * TONE], RATE, subtype, format=form)
    assert list(audio.find_audio(tmp_path)) == [name]
    assert not audio.probe(tmp_path / name).warnings
    np.testing.assert_allclose(audio.load(tmp_path / name, RATE), TONE, atol=error)


@pytest.mark.parametrize("name", ["a.m4a", "video.MP4"])
def test_aac_is_read_with_or_without_a_picture(tmp_path, name):
    with av.open(str(tmp_path / name), "w", format="mp4") as file:
        sound = file.add_stream("aac", RATE, layout="stereo")
        if "video" in name:
            picture = file.add_stream("mpeg4", 5, width=32, height=32)
            image = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), format="rgb24")
            file.mux([*picture.encode(image), *picture.encode(None)])
        frame = av.AudioFrame.from_ndarray(np.stack([TONE, TONE]), "fltp", "stereo")
        frame.sample_rate, frame.pts = RATE, 0
        file.mux([*sound.encode(frame), *sound.encode(None)])
    samples = audio.load(tmp_path / name, RATE)
    assert abs(len(samples) - RATE) < 2048 and abs(loudest_hz(samples) - 440) < 2
    np.testing.assert_array_equal(audio.load(tmp_path / name, RATE, 0.25, 0.5), samples[4000:8000])


@pytest.mark.parametrize("claimed", [None, 0])
def test_a_wav_cut_short_gives_what_it_holds(tmp_path, claimed):
    path = tmp_path / "a.wav"
    soundfile.write(path, TONE, RATE)
    data = bytearray(path.read_bytes()[: 44 + 2 * 5000 + 1])
    if claimed is not None:
        data[4:8], data[40:44] = struct.pack("<I", 36), struct.pack("<I", claimed)
    path.write_bytes(data)
    info = audio.probe(path)
    assert info.warnings and abs(info.samples - 5000) <= 1
    np.testing.assert_allclose(audio.load(path, RATE), TONE[:5000], atol=1e-4)


@pytest.mark.parametrize("name", ["a.wav", "a.m4a", "a.mp3"])
@pytest.mark.parametrize("content", [b"", b"not audio" * 999])
def test_a_file_that_is_not_audio_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SedError, match=f"{name}: cannot be read"):
        audio.probe(tmp_path / name)


@pytest.mark.parametrize(("rate", "channels"), [(50, 1), (3_000_000, 1), (8000, 300)])
def test_limits(tmp_path, rate, channels):
    soundfile.write(tmp_path / "a.wav", np.zeros((10, channels)), rate)
    with pytest.raises(SedError, match="limits|channels"):
        audio.probe(tmp_path / "a.wav")


def test_finding_passes_over_hidden_files_and_link_loops(tmp_path):
    (tmp_path / "site").mkdir()
    for name in ("site/b.Flac", "site/._b.Flac", "a.wav", "notes.txt"):
        (tmp_path / name).touch()
    (tmp_path / "site/up").symlink_to(tmp_path)
    assert list(audio.find_audio(tmp_path)) == ["a.wav", "site/b.Flac"]


def test_a_name_that_is_not_utf8_opens(tmp_path):
    soundfile.write(os.fsencode(tmp_path) + b"/caf\xe9.wav", TONE, RATE)
    (path,) = audio.find_audio(tmp_path).values()
    assert audio.probe(path).samples == RATE


def test_a_lossless_copy_has_the_same_fingerprint(tmp_path):
    whole = (TONE * 30000).astype(np.int16)
    for name, samples in (("a.wav", whole), ("b.flac", whole), ("c.wav", whole[::-1])):
        soundfile.write(tmp_path / name, samples, RATE)
    paths = sorted(tmp_path.iterdir())
    a, b, c = (audio.SampleHash(audio.read_blocks(p, audio.probe(p))).hex for p in paths)
    assert a == b != c


@needs_shared
def test_real_files_decode_to_their_stated_length():
    paths = audio.find_audio(SHARED / "audio_forms")
    assert len(paths) == 15
    for path in paths.values():
        info = audio.probe(path)
        samples = audio.load(path, info.sample_rate)
        assert np.isfinite(samples).all() and not info.warnings
        assert abs(len(samples) - info.samples) < 0.1 * info.sample_rate


def encoded(container, codec, wave, layout="mono"):
    """As a stream, with no going back to fill in the length."""
    pipe = type("Pipe", (), {"data": bytearray(), "write": lambda self, b: self.data.extend(b)})()
    with av.open(pipe, "w", format=container) as file:
        sound = file.add_stream(codec, RATE, layout=layout)
        frame = av.AudioFrame.from_ndarray(np.tile(wave, (sound.channels, 1)), "fltp", layout)
        frame.sample_rate, frame.pts = RATE, 0
        file.mux([*sound.encode(frame), *sound.encode(None)])
    return bytes(pipe.data)


def test_streams_without_a_length_or_with_changing_channels(tmp_path):
    (tmp_path / "a.webm").write_bytes(encoded("webm", "libopus", TONE))
    (tmp_path / "a.aac").write_bytes(
        encoded("adts", "aac", TONE) + encoded("adts", "aac", TONE, "stereo")
    )
    assert audio.probe(tmp_path / "a.webm").seconds == pytest.approx(1, abs=0.05)
    assert audio.probe(tmp_path / "a.aac").seconds == pytest.approx(2, abs=0.2)


def test_an_excerpt_far_into_compressed_audio_is_in_its_place(tmp_path):
    wave = np.r_[np.zeros(9 * RATE, np.float32), TONE]
    (tmp_path / "a.mkv").write_bytes(encoded("matroska", "flac", wave))
    whole, part = (audio.load(tmp_path / "a.mkv", RATE, *times) for times in ((), (8.5, 9.5)))
    onsets = [np.argmax(samples > 0.25) / RATE for samples in (whole, part)]
    assert len(part) == RATE and onsets[0] == pytest.approx(8.5 + onsets[1], abs=0.002)


def test_a_folder_search_goes_by_content_and_counts_the_rest(tmp_path, caplog):
    soundfile.write(tmp_path / "REC001.DAT", TONE, RATE, format="FLAC")
    for name in ("a.txt", "b.TXT", "c.jpg", "README", ".d.wav"):
        (tmp_path / name).write_text("not sound", encoding="utf-16")
    with caplog.at_level("INFO", "sed_tf"):
        assert list(audio.find_audio(tmp_path)) == ["REC001.DAT"]
    assert "passed over 5 files that are not audio: 2 .txt (a.txt, ...), 1 .jpg" in caplog.text
    assert "1 hidden (.d.wav), 1 with no extension (README)" in caplog.text


def test_windows_gets_names_as_text(tmp_path, monkeypatch):
    soundfile.write(tmp_path / "żaba.flac", TONE, RATE)
    names, original = [], soundfile.SoundFile._open
    monkeypatch.setattr("sed_tf.audio.decoders.sndfile.sys", type("sys", (), {"platform": "win32"}))
    monkeypatch.setattr(
        soundfile.SoundFile, "_open", lambda s, n, *a: names.append(n) or original(s, n, *a)
    )
    assert len(audio.load(tmp_path / "żaba.flac", RATE)) == RATE
    assert names == [str(tmp_path / "żaba.flac")]
