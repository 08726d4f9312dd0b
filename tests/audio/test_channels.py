"""Mixing channels, and choosing among them."""

import io

import numpy as np
import pytest
import soundfile
from encoded import by_soundfile, chirps

from sed_tf import Event, audio
from sed_tf.errors import AudioError, SettingError
from sed_tf.labels.audio_corpus import Corpus
from sed_tf.labels.splits import read_splits

RATE = 16000
SOUND, OTHER = chirps(2), chirps(9, seed=1)[-2 * RATE :]


def mixed(samples, sizes=(1 << 30,), channel=None):
    mixer = audio.Mixer(RATE, samples.shape[1], channel)
    cuts = np.cumsum(np.resize(sizes, len(samples) // min(sizes) + 1))
    blocks = [mixer.push(block) for block in np.split(samples, cuts[cuts < len(samples)])]
    return np.concatenate([*blocks, mixer.push(samples[:0], last=True)])


@pytest.mark.parametrize("length", [1, 50, 1024, 1030, len(SOUND)])
def test_opposite_phase_gives_the_first_channel(length):
    left = SOUND[:length]
    assert len(mixed(np.c_[left, -left])) == length
    if length > 1:
        np.testing.assert_allclose(mixed(np.c_[left, -left]), left, atol=1e-6)


def test_opposite_phase_with_offsets_noise_and_a_late_start():
    left = np.r_[np.zeros(5000, np.float32), SOUND]
    noise = np.random.default_rng(0).normal(0.1, 0.01, (len(left), 2))
    mono = mixed(np.c_[left, -0.8 * left] + noise)
    assert np.corrcoef(mono[6000:], left[6000:])[0, 1] > 0.99 and mono[6000:].std() > 0.85 * 0.2


def test_ordinary_channels_give_their_mean_even_in_wind():
    wind = np.sin(np.arange(len(SOUND)) / 150)
    for samples in (np.c_[SOUND, OTHER], np.c_[SOUND + wind, SOUND - wind], np.c_[SOUND, 0 * wind]):
        np.testing.assert_allclose(mixed(samples), samples.mean(axis=1), atol=1e-6)


@pytest.mark.parametrize("sizes", [(7,), (1024,), (3, 5000, 999)])
@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_the_mix_does_not_depend_on_the_blocks(sizes, dtype):
    flips = np.sign(np.sin(np.arange(len(SOUND)) / 2000))
    samples = (np.c_[SOUND, SOUND * flips, OTHER] * 20000).astype(dtype)
    np.testing.assert_array_equal(mixed(samples, sizes), mixed(samples))


def test_one_channel_of_a_file_its_bytes_or_a_file_object(tmp_path):
    data = by_soundfile(np.c_[SOUND, OTHER], RATE, "WAV", "FLOAT")
    (tmp_path / "a.raw").write_bytes(data)
    pipe = type("Pipe", (), {"read": lambda self: data})()
    for given in (str(tmp_path / "a.raw"), bytearray(data), io.BytesIO(data), pipe):
        np.testing.assert_array_equal(audio.load(audio.as_source(given), RATE, channel=2), OTHER)
    with pytest.raises(AudioError, match="a.raw: has no channel 3; choose from 1 to 2"):
        audio.probe(tmp_path / "a.raw", 3)
    with pytest.raises(AudioError, match="mode 'rb'"):
        audio.as_source(io.StringIO("a"))


def test_each_channel_is_a_recording(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.c_[SOUND, OTHER], RATE)
    soundfile.write(tmp_path / "b.wav", SOUND, RATE)
    paths = audio.find_audio(tmp_path)
    each = {name: track.channel for name, track in audio.tracks(paths, "each").items()}
    assert each == {"a.wav#1": 1, "a.wav#2": 2, "b.wav": None}
    assert [*map(audio.file_name, each)] == ["a.wav", "a.wav", "b.wav"]
    assert audio.tracks(paths, "Right")["a.wav"] == (paths["a.wav"], 2)
    with pytest.raises(SettingError, match="counted from 1"):
        audio.tracks(paths, 0)


def test_labels_and_splits_name_a_file_or_one_of_its_channels(tmp_path):
    for name in ("a.wav", "b.wav"):
        soundfile.write(tmp_path / name, np.c_[SOUND, OTHER], RATE)
    soundfile.write(tmp_path / "c.wav", SOUND, RATE)
    dog, cat = Event(0.5, 1, "dog"), Event(1, 1.5, "cat")
    labels = {"a": [dog], "B.WAV#2": [cat], "c.wav": [cat]}
    corpus = Corpus.find(tmp_path, labels, channel="each")
    expected = {"a.wav#1": [dog], "a.wav#2": [dog], "b.wav#2": [cat], "c.wav": [cat]}
    assert corpus.labels.events == expected
    assert [info.channel for info in corpus.infos.values()] == [1, 2, 2, None]
    splits = read_splits({"a.wav": "val", "c": "train"}, corpus.paths)
    assert list(splits) == ["a.wav#1", "a.wav#2", "c.wav"]
    corpus = Corpus.find(tmp_path, {"a": [dog], "c": [cat]}, channel=2)
    assert corpus.infos["a.wav"].channel == 2 and "no channel 2" in corpus.failures["c.wav"]
