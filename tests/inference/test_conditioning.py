"""Audio that is fainter, or holds fewer bands, than what the model was trained on."""

import numpy as np
import pytest
import scipy.signal
import soxr
from log_mels import frames, front_end, noise
from sounds import event_f1, random_events, render

from sed_tf import AudioError, Detector, Event

EVENTS = random_events(999, 20)
WAVE = render(EVENTS, 20, 8000, seed=999)


def in_16_bits(wave):
    return np.round(wave * 32768).astype(np.int16)


def upsampled(wave, rate, through):
    return soxr.resample(soxr.resample(wave, rate, through), through, rate)


@pytest.mark.parametrize("decibels", [-45, -50])
@pytest.mark.parametrize("stored", [np.float32, in_16_bits])
def test_faint_events_are_found(detector, decibels, stored):
    found = detector.detect(stored(WAVE * 10 ** (decibels / 20)), 8000)
    assert event_f1(EVENTS, found, 0.1) > 0.9


def test_a_faint_tone_that_outlasts_a_window_is_one_event(detector):
    wave = render([Event(2, 14, "mid")], 16, 8000)
    faint, loud = (detector.detect(wave * gain, 8000) for gain in (0.003, 1))
    assert loud and event_f1(loud, faint, 0.1) == 1


@pytest.mark.parametrize("kind", ["white", "brown", "dither", "last bit"])
def test_faint_noise_stays_under_the_gate(detector, kind):
    random = np.random.default_rng(0)
    white = random.normal(size=8000 * 120)
    wave = {
        "white": white * 1e-5,
        "brown": scipy.signal.lfilter([1e-6], [1, -0.99], white),
        "dither": in_16_bits(random.triangular(-1, 0, 1, len(white)) / 32768),
        "last bit": in_16_bits(white * np.linspace(0.13, 0.3, len(white)) / 32768),
    }[kind]
    assert not detector.probabilities(wave, 8000).any()


def test_a_click_hides_neither_faint_events_nor_the_warning(detector, caplog):
    detector.detect(WAVE, 8000)
    assert "quieter" not in caplog.text
    wave = WAVE * 0.003
    wave[8000 * 9] = 0.9
    found = [event for event in detector.detect(wave, 8000) if event.offset - event.onset > 0.2]
    assert event_f1(EVENTS, found, 0.1) > 0.9 and "far quieter" in caplog.text


def test_windows_like_the_training_audio_are_left_alone(detector):
    windows = frames(detector.log_mel, [WAVE], 8000)[:768].reshape(6, 128, -1)
    np.testing.assert_array_equal(detector.conditioning(windows), windows)


@pytest.mark.parametrize("rate", [8000, 16000, 32000])
@pytest.mark.parametrize("kind", ["float", "16 bits", "cheap filter"])
def test_upsampled_audio_lacks_the_bands_that_its_first_rate_lacks(rate, kind):
    log_mel, low = front_end("default"), noise(rate * 14)
    wave = soxr.resample(low, rate, 44100)
    if kind == "cheap filter":
        wave = scipy.signal.resample_poly(low, 441, rate // 100)
    if kind != "float":
        wave = (in_16_bits(wave) / 32768).astype(np.float32)
    heard = frames(log_mel, np.array_split(wave, 5)) > log_mel.front_end.silence + 0.1
    assert np.abs(heard.sum(axis=1) - log_mel.front_end.bands_within(rate)).max() <= 2


@pytest.mark.parametrize("kind", ["tone", "brown", "calls over low noise"])
def test_sound_that_only_slopes_or_reaches_the_top_keeps_its_bands(kind):
    log_mel, time = front_end("default"), np.arange(44100 * 7) / 44100
    call = 0.05 * np.sin(2 * np.pi * 15000 * time) * (time % 2 < 0.03)
    wave = (
        noise(len(time), 1) / 3000
        + {
            "tone": 0.9 * np.sin(2 * np.pi * 1000 * time),
            "brown": scipy.signal.lfilter([0.01], [1, -1.9, 0.9025], noise(len(time))),
            "calls over low noise": upsampled(noise(len(time)), 44100, 8000) + call,
        }[kind]
    )
    assert frames(log_mel, [wave.astype(np.float32)]).min() > log_mel.front_end.silence + 0.1


def test_upsampled_audio_is_treated_as_its_original(detector, trained):
    with pytest.raises(AudioError, match="upsampled.*relies on.*--allow_low_rate"):
        detector.detect(upsampled(WAVE, 8000, 3000), 8000)
    with pytest.raises(AudioError, match="upsampled"):
        detector.stream(8000).push(upsampled(WAVE, 8000, 3000))
    lenient = Detector(trained.model, allow_low_rate=True)
    original = lenient.probabilities(soxr.resample(WAVE, 8000, 4000), 4000)
    wave = in_16_bits(soxr.resample(soxr.resample(WAVE, 8000, 4000), 4000, 44100))
    assert np.abs(lenient.probabilities(wave, 44100) - original).mean() < 0.02
