"""Estimating unknown labels from a network's own probabilities, a clip at a time.

A sound seldom comes alone: a clip that holds a class once is likely to hold it again. So a class
is first placed in the clips with most evidence of it, and is then taken to be active in them
wherever it is near its peak. That teaches the network the variants that it was unsure of.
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
_LEAST_EVIDENCE, _MOST_PREVALENCE, _DOUBTFUL_RANKS = 0.15, 0.3, 1.5
_ACTIVE_SHARE, _ABSENT_SHARE = 0.4, 0.1  # Of the clip's evidence.
_NEGLIGIBLE = 0.03
_TAG_SHARE = 0.35
Flags = NDArray[np.bool_]


class Clip(NamedTuple):
    """A clip's stored labels and the network's probabilities, both [frames, classes]."""

    codes: Codes
    probabilities: Floats


def is_active(codes: Codes) -> Flags:
    return (codes >= ACTIVE // 2) & (codes <= ACTIVE)


def smoothed(probabilities: Floats) -> Floats:
    return np.asarray(ndimage.uniform_filter1d(probabilities, _SMOOTHING_FRAMES, axis=0))


def fill_unknown(clips: Sequence[Clip], prevalence: Floats, reach: float) -> list[Codes]:
    """Each clip's codes, with estimates for most of what was unknown.

    Args:
        prevalence: The share [classes] of the checked clips that hold each class.
        reach: How many of the clips that should then hold a class are given it, as a share.
    """
    tracks = [_with_labels(clip) for clip in clips]
    evidence = np.array([np.sort(t, axis=0)[-_EVIDENCE_FRAMES:].mean(axis=0) for t in tracks])
    is_open = np.array([(clip.codes == UNKNOWN).any(axis=0) for clip in clips])
    labelled = np.array([is_active(clip.codes).any(axis=0) for clip in clips])
    rejected = ~labelled & np.array([_is_rejected(clip) for clip in clips])

    # Similar classes fire together, so each is marked down by how far it trails the first.
    scores = (is_open & ~rejected) * evidence
    scores *= scores / np.maximum(scores.max(axis=1, keepdims=True), 1e-3)
    ranks = np.argsort(np.argsort(-scores * ~labelled, axis=0), axis=0)
    ranks += (labelled & is_open).sum(axis=0)
    expected = np.minimum((prevalence + prevalence.mean()) / 2, _MOST_PREVALENCE) * is_open.sum(0)
    holds = is_open & (labelled | (ranks < reach * expected) & (scores > _LEAST_EVIDENCE))
    doubtful = (
        is_open & ~holds & ~rejected & ((ranks < _DOUBTFUL_RANKS * expected) | (evidence > 0.5))
    )

    filled = []
    for clip, track, peaks, own, unsure in zip(
        clips, tracks, evidence, holds, doubtful, strict=True
    ):
        share = track / np.maximum(peaks, _LEAST_EVIDENCE)
        codes = np.full_like(clip.codes, ABSENT)
        codes[own & (share > _ABSENT_SHARE) | unsure & (track > _NEGLIGIBLE)] = UNKNOWN
        codes[own & (share > _ACTIVE_SHARE)] = ACTIVE
        filled.append(np.where(clip.codes == UNKNOWN, codes, clip.codes))
    return filled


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


def time_tags(clip: Clip, stands_out: Flags, least_peaks: Floats) -> Flags:
    """Where each tagged class is active [frames, classes].

    Args:
        stands_out: The same, as `TagTimer` guesses it.
        least_peaks: For each class, a peak under which the clip may not hold its sound at all.
    """
    track = clip.probabilities * (clip.codes == TAGGED)
    track /= np.maximum(track.max(axis=0), least_peaks)
    track *= track / np.maximum(track.max(axis=1, keepdims=True), 1e-6)
    return np.asarray(track * (0.7 + 0.3 * stands_out) > _TAG_SHARE)
