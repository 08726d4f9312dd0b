"""What to train on when labels are incomplete: the labels, with estimates of the rest."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from sed_tf import spans
from sed_tf.datasets import shards
from sed_tf.datasets.features import Features
from sed_tf.datasets.frame_labels import ACTIVE, TAGGED, UNKNOWN
from sed_tf.datasets.recordings import Segment
from sed_tf.models.windows import Predict, Windows, predict_many
from sed_tf.training.absences import absences
from sed_tf.training.data.pools import Estimate
from sed_tf.training.scarce import estimation
from sed_tf.training.scarce.clips import Codes, Part, parts_of, sample
from sed_tf.training.scarce.estimation import Clip, is_active
from sed_tf.training.scarce.tag_times import TagTimer
from sed_tf.training.scarce.teacher import Teacher

_PROFILE_FRAMES, _PREVALENCE_FRAMES, _MOST_CELLS = 1_000_000, 5_000_000, 20_000_000
_UNLABELLED_DRAWS = 1.4  # The most for each labelled one.
_LEAST_RICHNESS = 0.3
_SHORTEST_EMPHASIS = 64  # A brief label, such as a verdict, is drawn like one of this many frames.
Lesson = tuple[list[Segment], dict[str, Estimate]]


class SelfTraining:
    """The train split of some features, with estimated labels that improve as a network does.

    Attributes:
        labelled_frames: The frames of which anything is known.
        unlabelled_frames: The others.
        unknown_share: How much of the split is unknown or only tagged, by frame and class.
        has_tags: Whether any of it is only tagged.
        has_unknown: Whether any of it is unknown, without even a tag.
        has_absences: Whether it says that an `inherited` class is absent anywhere. Such frames
            count as labelled, though validation cannot show what they teach.
        richness: How often the unlabelled audio is expected to hold a class, beside the labelled.
    """

    def __init__(
        self, features: Features, windows: Windows, seed: int, inherited: Sequence[str] = ()
    ) -> None:
        self._features, self._windows, self._inherited = features, windows, inherited
        self._random = np.random.default_rng(seed)
        self._complete: list[Part] = []
        self._incomplete: list[Part] = []
        self._unlabelled: list[Part] = []
        self._estimates: dict[str, Estimate] = {}
        self.labelled_frames = self.unlabelled_frames = unknown = 0
        self.has_tags = self.has_unknown = self.has_absences = False
        for part in parts_of(features.stretches("train")):
            own_labelled, own_unknown = part.frames, 0
            self.has_absences |= bool(self._absences(part).any())
            if not part.pieces[0].recording.is_complete:
                stored = part.codes(features)
                codes = np.concatenate([stored[rows] for rows in part.rows()])
                labelled = self._labelled(part, stored)
                own_labelled = sum(int(labelled[rows].sum()) for rows in part.rows())
                own_unknown = int(np.count_nonzero(codes > ACTIVE))
                self.has_tags |= bool((codes == TAGGED).any())
                self.has_unknown |= bool((codes == UNKNOWN).any())
            group = self._incomplete if own_labelled else self._unlabelled
            (group if own_unknown else self._complete).append(part)
            self.labelled_frames += own_labelled
            self.unlabelled_frames += part.frames - own_labelled
            unknown += own_unknown
        frames = self.labelled_frames + self.unlabelled_frames
        self.unknown_share = unknown / (frames * len(features.classes))
        self.richness = _richness(features)
        self._timer = self._tag_timer() if self.has_tags else None

    def from_labels(self) -> Lesson:
        """The labelled audio, with tags timed by the log-mels, or by the latest estimates."""
        for part in (part for part in self._incomplete if part.shard not in self._estimates):
            stored = part.codes(self._features)
            times = np.uint8(ACTIVE) * self._stands_out(part, stored)
            codes = np.where(stored == TAGGED, times, stored)
            self._estimates[part.shard] = _estimate(
                part, codes, _label_emphasis(self._labelled(part, stored))
            )
        pieces = [piece for part in self._complete + self._incomplete for piece in part.pieces]
        return pieces, dict(self._estimates)

    def from_network(self, teacher: Teacher, frames: int) -> Lesson:
        """The same, with new estimates for a sample of the incomplete and the unlabelled audio.

        `frames` is about the most of each to run the network on.
        """
        frames = min(frames, _MOST_CELLS // len(self._features.classes))
        incomplete = sample(self._incomplete, frames, self._random)
        unlabelled = sample(self._unlabelled, frames, self._random)
        parts = incomplete + unlabelled
        stored = [part.codes(self._features) for part in parts]
        probabilities = list(self._probabilities(parts, teacher.predict))
        if self.has_unknown and (correct := teacher.correction(self._features, frames)):
            for part, codes, values in zip(parts, stored, probabilities, strict=True):
                for piece, rows in zip(part.pieces, part.rows(), strict=True):
                    # A tag's class is not in doubt, and the network knows its times best.
                    better = correct(piece, values[rows])
                    np.copyto(values[rows], better, where=codes[rows] != TAGGED)
        estimated = self._estimated(parts, stored, probabilities)

        bare = [~self._labelled(*pair) for pair in zip(parts, stored, strict=True)]
        count = sum(int(frames.sum()) for frames in bare)
        emphasis = min(_UNLABELLED_DRAWS * self.labelled_frames / max(count, 1), 1)
        new = {
            part.shard: _estimate(part, codes, _label_emphasis(~own) + emphasis * own)
            for part, codes, own in zip(parts, estimated, bare, strict=True)
        }
        self._estimates |= {part.shard: new[part.shard] for part in incomplete}
        pieces, estimates = self.from_labels()
        return pieces + [piece for part in unlabelled for piece in part.pieces], estimates | new

    def _absences(self, part: Part) -> NDArray[np.bool_]:
        """The frames of a part's shard in which any inherited class is absent."""
        hop = self._features.front_end.hop_seconds
        return np.asarray(absences(part.whole, self._inherited, hop).any(axis=1))

    def _labelled(self, part: Part, stored: Codes) -> NDArray[np.bool_]:
        """The frames of a part's shard of which anything is known, given its codes."""
        return np.asarray((stored != UNKNOWN).any(axis=1) | self._absences(part))

    def _estimated(
        self,
        parts: Sequence[Part],
        stored: Sequence[Codes],
        probabilities: Sequence[NDArray[np.float32]],
    ) -> list[Codes]:
        """Each part's codes, with its tags timed and what was unknown estimated."""
        estimated = [codes.copy() for codes in stored]
        if self._timer:
            triples = list(zip(parts, estimated, probabilities, strict=True))
            peaks = np.array(
                [(values * (codes == TAGGED)).max(axis=0) for _, codes, values in triples]
            )
            typical = peaks.sum(axis=0) / np.maximum(np.count_nonzero(peaks, axis=0), 1)
            for part, codes, values in triples:
                stands_out, least = self._stands_out(part, codes), np.maximum(typical / 2, 0.05)
                for rows in part.rows():
                    clip = Clip(codes[rows], values[rows])
                    codes[rows] = estimation.time_tags(clip, stands_out[rows], least)
        clips = [
            Clip(codes[rows], values[rows])
            for part, codes, values in zip(parts, estimated, probabilities, strict=True)
            for rows in part.clips()
        ]
        filled = estimation.fill_unknown(clips, self._prevalence, self.richness)
        for clip, codes in zip(clips, filled, strict=True):
            clip.codes[:] = codes
        return estimated

    @functools.cached_property
    def _prevalence(self) -> NDArray[np.float32]:
        """For each class, the share of the clips that were checked for it which hold it."""
        holding, checked = np.zeros((2, len(self._features.classes)), np.float32)
        labelled = self._complete + self._incomplete
        for part in sample(labelled, _PREVALENCE_FRAMES, np.random.default_rng(0)):
            codes = part.codes(self._features)
            for clip in (codes[rows] for rows in part.clips()):
                known = clip != UNKNOWN
                is_checked = known[:: len(clip) // 8 + 1].mean(axis=0) > 0.5
                holding += is_checked & (known & (clip >= ACTIVE // 2)).any(axis=0)
                checked += is_checked
        return np.asarray((holding + 0.3) / (checked + 1))

    def _probabilities(
        self, parts: Sequence[Part], predict: Predict
    ) -> Iterator[NDArray[np.float32]]:
        """For each part, an array [shard's frames, classes] that is 0 outside its pieces."""
        features, classes = self._features, len(self._features.classes)
        pieces = (
            log_mels[rows]
            for part in parts
            for log_mels in [part.log_mels(features)]
            for rows in part.rows()
        )
        outputs = predict_many(predict, self._windows, pieces)
        for part in parts:
            whole = np.zeros((part.whole.frames, classes), np.float32)
            for rows in part.rows():
                whole[rows] = estimation.smoothed(next(outputs)[:, :classes])
            yield whole

    def _tag_timer(self) -> TagTimer:
        features = self._features
        parts = [
            *sample(self._incomplete, _PROFILE_FRAMES, self._random),
            *sample(self._complete, _PROFILE_FRAMES // 4, self._random),
        ]
        clips = (
            (log_mels[rows], codes[rows])
            for part in parts
            for log_mels, codes in [(part.log_mels(features), part.codes(features))]
            for rows in part.clips()
        )
        return TagTimer(clips, features.front_end.silence)

    def _stands_out(self, part: Part, codes: Codes) -> NDArray[np.bool_]:
        """Where a shard's tagged classes seem active [frames, classes], by the log-mels alone."""
        active, tagged = np.zeros(codes.shape, bool), codes == TAGGED
        if self._timer and tagged.any():
            log_mels = part.log_mels(self._features)
            for rows in part.clips():
                columns = np.flatnonzero(tagged[rows].any(axis=0))
                active[rows] = self._timer.active(log_mels[rows], columns)
        return active


def _richness(features: Features) -> float:
    """People pick a recording to label for one of its sounds, so only the others are typical.

    The more of the labelled recordings are empty, the less they were picked.
    """
    labelled = [r for r in features.recordings if r.labelled("train") and not r.background]
    counts = [len(recording.examples) for recording in labelled if recording.examples]
    picked = len(counts) / max(len(labelled), 1) * len(counts) / max(sum(counts), 1)
    return max(1 - picked, _LEAST_RICHNESS)


def _label_emphasis(labelled: NDArray[np.bool_]) -> NDArray[np.float32]:
    """How often to draw each frame for its labels."""
    emphasis = np.zeros(len(labelled), np.float32)
    for start, stop in spans.runs(labelled):
        emphasis[start:stop] = max(_SHORTEST_EMPHASIS / (stop - start), 1)
    return emphasis


def _estimate(part: Part, codes: Codes, emphasis: NDArray[np.float32]) -> Estimate:
    # With a frame's gap after each class, one search finds every class's runs.
    width = len(codes) + 1
    runs = spans.runs(np.pad(is_active(codes).T, [(0, 0), (0, 1)]).ravel())
    record = shards.label_record(part.shard, codes)
    # No frame is left without a chance, or a pool might have none to draw.
    kept = np.maximum(emphasis, 1e-4).astype(np.float16)
    return Estimate(record, runs % width, runs[:, 0] // width, kept)
