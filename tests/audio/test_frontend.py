import librosa
import numpy as np
import pytest
from log_mels import frames, front_end, noise

from sed_tf import SedError
from sed_tf.events import Event, Timeline, frame_ranges, join_overlaps, to_roll


def test_the_thesis_front_end_has_the_thesis_values():
    chosen = front_end().front_end
    assert (chosen.frame_samples, chosen.hop_samples, chosen.mel_bands) == (2205, 1102, 40)
    mels = 2595 * np.log10(1 + chosen.band_edges_hz() / 700)
    np.testing.assert_allclose(
        mels, np.linspace(0, 2595 * np.log10(1 + 22050 / 700), 42), atol=1e-6
    )


@pytest.mark.parametrize("preset", ["thesis", "default"])
def test_log_mels_equal_librosas(preset):
    log_mel, wave = front_end(preset), noise(30000)
    f = log_mel.front_end
    scaled = wave / np.abs(wave).max() if f.peak_normalize else wave
    lead = f.lead_samples + (f.fft_samples - f.frame_samples) // 2
    expected = librosa.feature.melspectrogram(
        y=np.pad(scaled, (lead, 5000)),
        sr=44100,
        n_fft=f.fft_samples,
        win_length=f.frame_samples,
        hop_length=f.hop_samples,
        window=f.window,
        center=False,
        power=1,
        n_mels=f.mel_bands,
        htk=True,
        norm=None,
    )
    expected *= 2 / librosa.filters.get_window(f.window, f.frame_samples).sum()
    ours = frames(log_mel, [wave])
    np.testing.assert_allclose(ours, np.log(expected.T[: len(ours)] + 1e-8), atol=1e-3)


@pytest.mark.parametrize(
    ("rate", "request_"),
    [(44100, {}), (8000, {"mel_bands": 16}), (250_000, {"min_hz": 20000, "max_hz": 90000})],
)
@pytest.mark.parametrize("preset", ["thesis", "default"])
def test_the_filterbank_equals_librosas(preset, rate, request_):
    log_mel = front_end(preset, rate, **request_)
    f = log_mel.front_end
    limits = {"fmin": f.min_hz, "fmax": f.max_hz, "htk": True, "norm": None}
    expected = librosa.filters.mel(sr=rate, n_fft=f.fft_samples, n_mels=f.mel_bands, **limits)
    np.testing.assert_allclose(log_mel.filterbank, expected.T, atol=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_frames_do_not_depend_on_the_blocks(seed):
    random, log_mel = np.random.default_rng(seed), front_end("default")
    rate, wave = [44100, 48000][seed % 2], noise(random.integers(1, 40000), seed)
    pieces = np.split(wave, np.sort(random.integers(0, len(wave), 9)))
    whole = frames(log_mel, [wave], rate)
    assert len(whole) == -(-round(len(wave) * 44100 / rate) // 1024)
    np.testing.assert_allclose(frames(log_mel, pieces, rate), whole, atol=1e-4)


def test_silence_is_finite_and_nan_is_refused():
    silent = frames(front_end(), [np.zeros(5000, np.float32)])
    np.testing.assert_allclose(silent, np.log(1e-8), rtol=1e-6)
    with pytest.raises(SedError, match="NaN"):
        frames(front_end("default"), [np.full(5000, np.nan, np.float32)])


def test_a_click_at_the_end_of_an_hour_lands_in_its_frame():
    log_mel, minute = front_end(peak_normalize=False), np.zeros(44100 * 60, np.float32)
    last = minute.copy()
    last[44100 * 59] = 1
    loudest = frames(log_mel, [minute] * 59 + [last]).sum(axis=1).argmax()
    hop = log_mel.front_end.hop_seconds
    assert loudest * hop <= 3599 < (loudest + 1) * hop
    assert frame_ranges([(3599, 3599.001)], hop).tolist() == [[loudest, loudest + 1]]


def test_bands_above_a_recordings_own_are_marked_missing():
    log_mel = front_end("default")
    missing = (frames(log_mel, [noise(8000)], 16000) == np.float32(log_mel.front_end.silence)).all(
        0
    )
    np.testing.assert_array_equal(missing, log_mel.front_end.band_edges_hz()[1:-1] > 7200)


@pytest.mark.parametrize("rate", [200, 2000, 8000, 22050, 250_000, 500_000])
@pytest.mark.parametrize("preset", ["thesis", "default"])
def test_every_band_holds_a_bin_at_any_rate(preset, rate):
    assert front_end(preset, rate).filterbank.any(axis=0).all()


@pytest.mark.parametrize(
    "request_",
    [{"hop_ms": 90}, {"min_hz": 9000, "max_hz": 800}, {"max_hz": 30000}, {"frame_ms": 0.1}],
)
def test_impossible_settings_are_refused(request_):
    with pytest.raises(SedError, match="--"):
        front_end(**request_)


def test_rolls():
    events = [Event(0.14, 0.36, "a"), Event(0.41, 0.42, "b"), Event(0, 9, "other")]
    assert to_roll(events, ["a", "b"], 5, 0.1).T.tolist() == [[0, 1, 1, 1, 0], [0, 0, 0, 0, 1]]
    assert to_roll(events, ["a"], 2, 0.1, start=3).T.tolist() == [[1, 0]]
    joined = join_overlaps([Event(2, 3, "a"), Event(0, 1.5, "a"), Event(1, 2, "a")])
    assert joined == [Event(0, 2, "a"), Event(2, 3, "a")]


@pytest.mark.parametrize("seed", range(20))
def test_times_and_frames_agree_at_any_distance(seed):
    random = np.random.default_rng(seed)
    hop = random.integers(32, 2000) / random.choice([8000, 44100, 250_000])
    first = random.integers(0, int(200_000 / hop), 100)
    ranges = np.c_[first, first + random.integers(1, 50, 100)]
    np.testing.assert_array_equal(frame_ranges((ranges * hop).round(6), hop), ranges)
    spans = np.sort(random.uniform(0, 20 * hop, (100, 2)))
    found = frame_ranges(spans, hop)
    assert (found[:, 1] > found[:, 0]).all() and np.abs(found * hop - spans).max() <= hop


@pytest.mark.parametrize("seed", range(4))
def test_a_timeline_misses_nothing_in_any_order(seed):
    random = np.random.default_rng(seed)
    spans = [
        (a, a + b)
        for a, b in zip(random.integers(0, 99, 60), random.integers(0, 4, 60), strict=True)
    ]
    for items in (spans, sorted(spans)):
        near = Timeline(items)
        for start in range(103):
            touching = {span for span in spans if span[0] <= start + 2 and span[1] >= start}
            assert touching <= set(near(start, start + 2))
    assert len(near(50, 52)) < 15
