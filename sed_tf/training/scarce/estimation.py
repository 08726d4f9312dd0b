"""Estimating unknown labels from a network's own probabilities, a clip at a time.

In the clips with most evidence of a class, the network's probabilities become soft targets, which
it must then give under augmentation too. In the others, a rare class is taken to be absent.
Rounding to 0 or 1 would teach the network its own mistakes: on birdsong, half of them are wrong.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sed_tf.audio.frontend import Floats
from sed_tf.datasets.frame_labels import ABSENT, ACTIVE, TAGGED, UNKNOWN
from sed_tf.training.scarce.clips import Codes

_SMOOTHING_FRAMES, _EVIDENCE_FRAMES = 5, 24
_EXPLAINED = 0.3  # What is left of a probability where another class is labelled active.
_MOST_PREVALENCE = 0.3
_SUSPECTS = 1.5  # For each clip that is expected to hold a class.
_COMMON = 0.1  # A class in this share of the clips is too likely to be ruled out in any.
_CONFIDENT = 0.5
_LEVELS = 10  # Coarse estimates keep the label records small.
_NETWORK_SHARE = 0.4  # Of a tag's target; the rest is from the log-mels.
Flags = NDArray[np.bool_]


class Clip(NamedTuple):
    """A clip's stored labels and the network's probabilities, both [frames, classes]."""

    codes: Codes
    probabilities: Floats


def is_active(codes: Codes) -> Flags:
    return (codes >= ACTIVE // 2) & (codes <= ACTIVE)


def smoothed(probabilities: Floats) -> Floats:
    return np.asarray(ndimage.uniform_filter1d(probabilities, _SMOOTHING_FRAMES, axis=0).clip(0, 1))


def fill_unknown(clips: Sequence[Clip], prevalence: Floats, richness: float) -> list[Codes]:
    """Each clip's codes, with estimates for what was unknown.

    Args:
        prevalence: The share [classes] of the checked clips that hold each class.
        richness: How often unlabelled clips hold a class, beside those.
    """
    tracks = [_with_labels(clip) for clip in clips]
    evidence = np.array([np.sort(t, axis=0)[-_EVIDENCE_FRAMES:].mean(axis=0) for t in tracks])
    labelled = np.array([is_active(clip.codes).any(axis=0) for clip in clips])
    is_open = np.array([(clip.codes == UNKNOWN).any(axis=0) for clip in clips])
    is_open &= labelled | ~np.array([_is_rejected(clip) for clip in clips])

    is_unlabelled = np.array([(clip.codes == UNKNOWN).all() for clip in clips])
    chances = np.where(is_unlabelled, richness, 1) @ is_open
    expected = chances * np.minimum((prevalence + prevalence.mean()) / 2, _MOST_PREVALENCE)
    # Similar classes fire together, so each is marked down by how far it trails the first.
    scores = is_open * evidence
    scores *= scores / np.maximum(scores.max(axis=1, keepdims=True), 1e-3)
    ranks = np.argsort(np.argsort(-scores, axis=0), axis=0)
    likely = (ranks < _SUSPECTS * expected) | (expected >= _COMMON * is_open.sum(axis=0))
    suspected = is_open & (labelled | likely | (evidence > _CONFIDENT))

    filled = []
    for clip, track, suspects, holds in zip(clips, tracks, suspected, labelled, strict=True):
        codes = _as_codes(track * suspects)
        codes[holds & (track > _CONFIDENT)] = ACTIVE
        filled.append(np.where(clip.codes == UNKNOWN, codes, clip.codes))
    return filled


def _as_codes(probabilities: Floats) -> Codes:
    return (np.round(probabilities * _LEVELS) * (ACTIVE // _LEVELS)).astype(np.uint8)


def _is_rejected(clip: Clip) -> Flags:
    """For each class, whether a label denies it where the network is nearly as sure as anywhere."""
    denied = (clip.probabilities * (clip.codes == ABSENT)).max(axis=0)
    return np.asarray(denied > clip.probabilities.max(axis=0) / 2)


def _with_labels(clip: Clip) -> Floats:
    """The probabilities where a class is unknown, less those that a labelled sound explains."""
    explained = is_active(clip.codes).any(axis=1, keepdims=True)
    return np.asarray(
        clip.probabilities * (clip.codes == UNKNOWN) * np.where(explained, _EXPLAINED, 1),
        np.float32,
    )


def time_tags(clip: Clip, stands_out: Flags, least_peaks: Floats) -> Codes:
    """The clip's codes, with soft targets for its tags. Tags that compete share a frame out.

    Args:
        stands_out: Where `TagTimer` takes each class to be active [frames, classes].
        least_peaks: For each class, a peak under which the clip may not hold its sound at all.
    """
    track = clip.probabilities * (clip.codes == TAGGED)
    track /= np.maximum(track.max(axis=0), least_peaks)
    lead = track / np.maximum(track.max(axis=1, keepdims=True), 1e-6)
    blend = _NETWORK_SHARE * track + (1 - _NETWORK_SHARE) * stands_out
    return np.where(clip.codes == TAGGED, _as_codes(lead * blend), clip.codes)
