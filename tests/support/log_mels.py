"""A small front end, and its frames for some samples."""

import numpy as np

from data_prep import Request, choice
from data_prep.evidence import Sample
from sed_tf import audio
from sed_tf.audio.frontend import LogMel, mel_filterbank


def front_end(preset="thesis", rate=44100, **request):
    sample = Sample(None, audio.AudioInfo(rate, rate), (0, 1), [])
    chosen = choice.choose(preset, Request(**request), [sample])
    return LogMel(chosen, mel_filterbank(chosen))


def frames(log_mel, blocks, rate=44100):
    return np.concatenate(list(log_mel.frames(lambda: blocks, rate, "x", audio.Counter())))


def noise(samples, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, samples).astype(np.float32)
