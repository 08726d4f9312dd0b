import io

import numpy as np
import pytest
import soundfile
import soxr
from log_mels import frames, front_end
from sounds import random_events, render

from sed_tf.datasets.copies import find_copies
from sed_tf.datasets.fingerprints import LAG, fingerprint

RATE = 16000
LOG_MEL = front_end("default", RATE, min_hz=0, max_hz=8000)


def mark(wave, rate=RATE):
    return fingerprint([frames(LOG_MEL, [wave.astype(np.float32)], rate)], LOG_MEL.front_end)


def take(seed, seconds=6, noise_seed=None):
    noise_seed = seed if noise_seed is None else noise_seed
    return render(random_events(seed, seconds), seconds, RATE, seed=noise_seed)


def recoded(wave, form):
    file = io.BytesIO()
    soundfile.write(file, wave, RATE, format=form)
    return soundfile.read(io.BytesIO(file.getvalue()), dtype="float32")[0]


COPIES = {
    "mp3": lambda wave: mark(recoded(wave, "MP3")),
    "ogg": lambda wave: mark(recoded(wave, "OGG")),
    "quieter": lambda wave: mark(recoded(wave / 8, "WAV")),
    "less a sample": lambda wave: mark(wave[1:]),
    "an excerpt between frames": lambda wave: mark(wave[17 * 384 + 192 : 4 * RATE]),
    "resampled": lambda wave: mark(soxr.resample(wave, RATE, 8000), 8000),
    "inside a longer one": lambda wave: mark(np.r_[take(98, 30)[77:], wave, take(99, 30)]),
    "all at once": lambda wave: mark(recoded(3 * wave[5000:], "MP3")),
}


@pytest.fixture(scope="module")
def corpus():
    return [mark(take(seed)) for seed in range(30)]


@pytest.mark.parametrize("kind", COPIES)
def test_a_copy_is_matched_to_its_original_alone(corpus, kind):
    copy = COPIES[kind](take(7))
    assert {frozenset(pair) for pair in find_copies([*corpus, copy])} == {frozenset({7, 30})}
    assert find_copies([copy], [rows[::LAG] for rows in corpus]) == {(0, 7)}


def test_other_recordings_of_one_place_are_not_copies():
    same_noise = [take(seed, noise_seed=0) for seed in range(8)]
    same_calls = [take(0, noise_seed=seed) for seed in range(1, 8)]
    random = np.random.default_rng(0)
    # A loud machine that repeats itself exactly, and one clip in otherwise different audio.
    cycle, clip = random.normal(0, 0.1, 7680) * np.hanning(7680), random.normal(0, 0.1, 2 * RATE)
    machine = [np.tile(cycle, 12) + random.normal(0, 1e-3, 12 * 7680) for _ in range(4)]
    sharing = [np.r_[take(seed, 5), clip, take(seed + 9, 5)] for seed in range(20, 24)]
    silent = [np.zeros(n) for n in (10, RATE, 6 * RATE, 7 * RATE)]
    assert not find_copies([*map(mark, same_noise + same_calls + machine + sharing + silent)])


def test_blocks_do_not_change_a_fingerprint():
    log_mel = frames(LOG_MEL, [take(0)], RATE)
    pieces = fingerprint(np.split(log_mel, [1, 5, 5, 100]), LOG_MEL.front_end)
    assert np.mean(pieces == fingerprint([log_mel], LOG_MEL.front_end)) > 0.999


def test_long_recordings_are_copies_only_if_they_share_much():
    night, other = take(40, 150), take(41, 150)
    cut = mark(np.r_[other[: 70 * RATE + 99], night[20 * RATE : 100 * RATE]])
    jingle = mark(np.r_[other[: 120 * RATE], night[: 30 * RATE]])
    assert find_copies([cut, jingle], [mark(night)[::LAG]]) == {(0, 0)}
