"""Estimated labels and generated distractors, without training."""

import numpy as np
import soundfile
from log_mels import front_end
from sounds import Corpus, render

from data_prep import Request
from sed_tf.datasets.frame_labels import ABSENT, ACTIVE, TAGGED, UNKNOWN
from sed_tf.events import Event
from sed_tf.models.windows import Windows
from sed_tf.training.data import distractors
from sed_tf.training.scarce.estimation import Clip, fill_unknown, time_tags
from sed_tf.training.scarce.prototypes import Prototypes
from sed_tf.training.scarce.tag_times import TagTimer

FRAMES, SILENCE = 300, -18.4


def clip(*bumps, code=UNKNOWN):
    """Two classes, with probabilities from (column, start, stop, height)."""
    probabilities = np.full((FRAMES, 2), 0.005, np.float32)
    for column, start, stop, height in bumps:
        probabilities[start:stop, column] = height
    return Clip(np.full((FRAMES, 2), code, np.uint8), probabilities)


def filled(first, *others):
    """The estimates for some clips, which stand among empty ones, ten in all."""
    clips = [first, *others, *(clip() for _ in range(9 - len(others)))]
    return fill_unknown(clips, np.float32([0.2, 0.2]), richness=0.3)


def test_the_likeliest_clips_get_soft_targets_and_the_others_absences():
    likely, unlikely, *empty = filled(
        clip((0, 10, 50, 0.4), (0, 90, 99, 0.1)), clip((0, 10, 50, 0.3))
    )
    assert likely[[30, 95, 260], 0].tolist() == [80, 20, ABSENT]
    assert not likely[:, 1].any() and not unlikely.any() and not np.any(empty)


def test_a_common_class_is_ruled_out_nowhere():
    estimates = fill_unknown([clip((0, 10, 50, 0.2))] * 10, np.float32([0.2, 0.2]), richness=1)
    assert {codes[30, 0] for codes in estimates} == {40}


def test_an_accepted_sound_speaks_for_the_like_sounds_around_it():
    given = clip((0, 10, 50, 0.6), (0, 100, 140, 0.6))
    given.codes[10:50, 0] = ACTIVE
    assert filled(given)[0][120, 0] == ACTIVE


def test_prototypes_tell_a_class_from_another_sound_that_the_network_mistakes_for_it(tmp_path):
    corpus = Corpus(tmp_path, {})
    for index in range(4):
        events = [Event(1, 2, "mid")]
        corpus.add(f"{index}.wav", events, render(events, 4, 8000, seed=index), 8000)
    for index, name in enumerate(["mid", "high", "low"], 4):
        wave = render([Event(2, 3, name)], 4, 8000, seed=index)
        soundfile.write(corpus.audio / f"{name}.wav", wave, 8000)
    corpus.save_labels()
    features = corpus.extract(front_end=Request(min_hz=0, max_hz=4000))
    second = round(1 / features.front_end.hop_seconds)

    example = np.concatenate(list(features.blocks(*features.segments("train")[0])))
    loud = example.max() - 2

    def any_tone(log_mels):
        return 0.01 + 0.8 * (log_mels.max(-1, keepdims=True) > loud)

    prototypes = Prototypes(features, Windows(), any_tone, lambda log_mels: log_mels, 10_000)
    found = {}
    for segment in features.unlabelled():
        own = any_tone(np.concatenate(list(features.blocks(*segment))))
        assert own[5 * second // 2] > 0.8
        found[segment.recording.name] = prototypes.correct(segment, own)[5 * second // 2, 0]
    assert found["mid.wav"] > 0.5 > 0.1 > max(found["high.wav"], found["low.wav"])


def test_estimates_never_replace_a_label():
    given = clip((0, 10, 50, 0.9), (1, 100, 150, 0.9))
    given.codes[:, 0], given.codes[200:210, 1] = ABSENT, 120
    own = filled(given)[0]
    assert (own[:, 0] == ABSENT).all() and (own[200:210, 1] == 120).all()


def test_a_rejection_speaks_for_the_like_sounds_around_it():
    given = clip((0, 10, 50, 0.8), (0, 100, 140, 0.8))
    assert filled(given)[0][120, 0] == 160
    given.codes[10:50, 0] = ABSENT
    assert filled(given)[0][120, 0] == ABSENT


def test_confident_sounds_beyond_the_expected_number_are_never_taken_as_absent():
    estimates = fill_unknown([clip((0, 10, 50, 0.9))] * 20, np.float32([0.05, 0.05]), 0.3)
    assert {codes[30, 0] for codes in estimates} == {180}


def test_each_of_a_clips_tags_takes_its_own_sound():
    given = clip((0, 10, 50, 0.9), (1, 10, 50, 0.2), (1, 100, 150, 0.5), code=TAGGED)
    stands_out = np.repeat(given.probabilities.max(axis=1, keepdims=True) > 0.1, 2, axis=1)
    active = time_tags(given, stands_out, np.float32([0.1, 0.1])) >= ACTIVE / 2
    assert np.flatnonzero(active[:, 0]).tolist() == list(range(10, 50))
    assert np.flatnonzero(active[:, 1]).tolist() == list(range(100, 150))


def test_tags_are_timed_in_their_own_bands_and_a_steady_sound_fills_its_clip():
    random = np.random.default_rng(0)

    def scene(column):
        log_mels = random.normal(-8, 0.2, (FRAMES, 32)).astype(np.float32)
        log_mels[200:240, 2:8] += 2  # Something else, in every clip.
        codes = np.zeros((FRAMES, 2), np.uint8)
        if column == 0:
            log_mels[50:90, 20:24] += 2
        if column == 1:
            log_mels[:, 12:18] += 2.5
        if column is not None:
            codes[:, column] = TAGGED
        return log_mels, codes

    timer = TagTimer([scene(column) for column in (0, 1, None) * 4], SILENCE)
    call = np.flatnonzero(timer.active(scene(0)[0], [0])[:, 0])
    assert abs(call[0] - 50) <= 3 and abs(call[-1] - 89) <= 3 and len(call) >= 40
    assert timer.active(scene(1)[0], [1])[:, 1].all()


def test_distractors_are_seeded_finite_and_varied():
    settings = front_end().front_end
    means = np.full(settings.mel_bands, -8.0)
    scenes = distractors.generate(200, 32, settings, means, seed=1)
    np.testing.assert_array_equal(scenes[:5], distractors.generate(5, 32, settings, means, seed=1))
    assert np.isfinite(scenes).all() and scenes.min() >= np.float32(settings.silence)
    has_silence = (scenes < settings.silence + 0.1).any(axis=(1, 2))
    assert 0.05 < has_silence.mean() < 0.5 and (scenes.max(axis=(1, 2)) > -5).mean() > 0.3
