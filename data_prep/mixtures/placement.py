"""Planning mixtures: which clip goes where, and how loud.

Each split is mixed from its own clips. Classes take turns in shuffled rounds, as do the clips of a
class, until a recording has its share of active time. A clip may hang over either end, so the
ends are as busy as the middle.
"""

import collections
import dataclasses
import logging
from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from data_prep.mixtures.backgrounds import Stretch, find_backgrounds
from data_prep.mixtures.clips import HOP_SECONDS, Clip, assign_splits
from data_prep.mixtures.identity import Identity, copies_among
from data_prep.mixtures.settings import MixSettings
from sed_tf.errors import DataError, SettingError
from sed_tf.events import Event, frame_ranges
from sed_tf.labels.names import listed

log = logging.getLogger(__name__)
T = TypeVar("T")
_TIMES_TRIED, _CLIPS_TRIED = 30, 10  # In a row, before a recording counts as full.


class Sound(NamedTuple):
    """What planning needs to know of a clip. `spans` [stretches, 2] are its active seconds."""

    sample_rate: int
    identity: Identity
    spans: NDArray[np.float64]
    rms: float


class Placement(NamedTuple):
    """A clip in a mixture. `start` is in seconds, and may be negative."""

    path: Path
    start: float
    gain: float


@dataclasses.dataclass
class Mixture:
    """One recording to render. Mixtures share clips only within a `group`."""

    split: str
    group: str
    seed: int
    context: str = ""
    background: Stretch | None = None
    placements: list[Placement] = dataclasses.field(default_factory=list)
    events: list[Event] = dataclasses.field(default_factory=list)


def _rounds(items: Sequence[T], random: np.random.Generator) -> Iterator[T]:
    """All the items in a random order, over and over."""
    while True:
        yield from (items[index] for index in random.permutation(len(items)))


def _clips_by_group(
    clips: list[Clip],
    copies: Mapping[Path, Sequence[Hashable]],
    settings: MixSettings,
    random: np.random.Generator,
) -> dict[str, dict[str, list[Clip]]]:
    """Group -> class -> clips. A group is a split, or a part of train."""
    clips = assign_splits(clips, copies, settings.shares, random)
    if settings.train_groups > 1:
        training = [dataclasses.replace(clip, split="") for clip in clips if clip.split == "train"]
        clips = [clip for clip in clips if clip.split != "train"]
        clips += assign_splits(training, copies, settings.train_group_shares, random)
    groups: dict[str, dict[str, list[Clip]]] = collections.defaultdict(dict)
    for clip in clips:
        groups[clip.split].setdefault(clip.label, []).append(clip)
    return groups


def plan(clips: list[Clip], sounds: dict[Path, Sound], settings: MixSettings) -> dict[str, Mixture]:
    """Every mixture of the corpus, by its file's name."""
    random, classes = np.random.default_rng(settings.seed), {clip.label for clip in clips}
    most = min(len(classes), settings.max_polyphony or len(classes))
    if settings.polyphony >= most:
        raise SettingError(
            f"polyphony={settings.polyphony} is out of reach with at most {most} classes at a "
            f"time; give less than {most}"
        )
    copies = copies_among({path: sound.identity for path, sound in sounds.items()})
    pools = _clips_by_group(clips, copies, settings, random)
    shares = settings.train_group_shares | {
        s: n for s, n in settings.shares.items() if s != "train"
    }
    for group in shares:
        if missing := sorted(classes - set(pools[group])):
            log.warning("Classes with no source recording left for %s: %s", group, listed(missing))
    if not (shares := {group: share for group, share in shares.items() if pools[group]}):
        raise DataError("every clip is in a split with no share; raise --val_share or --test_share")
    # Backgrounds draw from their own generator, so adding them moves no event.
    scenery = np.random.default_rng([settings.seed, 1])
    folder = settings.backgrounds
    backgrounds = find_backgrounds(Path(folder), shares, scenery) if folder else {}
    mixtures, numbers = {}, collections.Counter[str]()
    for group, share in shares.items():
        split = "train" if group in settings.train_group_shares else group
        seconds = 60 * settings.minutes * share / sum(shares.values())
        count = max(round(seconds / settings.recording_seconds), 1)
        turns = {label: _rounds(own, random) for label, own in pools[group].items()}
        supply = (next(turns[label]) for label in _rounds(sorted(turns), random))
        contexts, reached = _rounds(sorted(backgrounds.get(group, [""])), scenery), 0.0
        for index in range(count):
            mixture = Mixture(split, group, int(random.integers(2**63)), next(contexts))
            if mixture.context:
                mixture.background = next(_rounds(backgrounds[group][mixture.context], scenery))
            # Each recording makes up for what the ones before it overshot.
            goal = min(settings.polyphony * (index + 1) - reached, settings.polyphony)
            reached += _fill(mixture, goal, supply, sounds, settings, random)
            mixtures[f"{split}_{numbers[split]:04d}.wav"] = mixture
            numbers[split] += 1
        message = "%s: %d recordings from %d clips, mean polyphony %.2f"
        log.info(message, group, count, sum(map(len, pools[group].values())), reached / count)
        if reached < 0.9 * settings.polyphony * count:
            log.warning("No more clips fit in %s; lower --polyphony, or allow more at once", group)
    return mixtures


def _fill(
    mixture: Mixture,
    goal: float,
    supply: Iterator[Clip],
    sounds: dict[Path, Sound],
    settings: MixSettings,
    random: np.random.Generator,
) -> float:
    """Place clips until the mean polyphony reaches the goal, and return what it is."""
    seconds = settings.recording_seconds
    frames = int(np.ceil(seconds / HOP_SECONDS))
    rolls: dict[str, NDArray[np.bool_]] = {}
    polyphony, total, failures = np.zeros(frames, np.int64), 0, 0
    while total < goal * frames and failures < _CLIPS_TRIED:
        clip, failures = next(supply), failures + 1
        sound, roll = sounds[clip.path], rolls.setdefault(clip.label, np.zeros(frames, bool))
        for start in random.uniform(-sound.spans[-1, 1], seconds - sound.spans[0, 0], _TIMES_TRIED):
            spans = (sound.spans + start).clip(0, seconds).round(6)
            spans = spans[spans[:, 1] > spans[:, 0]].tolist()
            ranges = frame_ranges(spans, HOP_SECONDS).clip(max=frames)
            new = np.unique(np.concatenate([np.arange(0), *(np.arange(*r) for r in ranges)]))
            new = new[~roll[new]]
            if len(new) and polyphony[new].max() < (settings.max_polyphony or np.inf):
                roll[new], total, failures = True, total + len(new), 0
                polyphony[new] += 1
                level = random.uniform(settings.min_level_db, settings.max_level_db)
                gain = 10 ** (level / 20) / sound.rms
                mixture.placements.append(Placement(clip.path, start, gain))
                mixture.events += [Event(onset, offset, clip.label) for onset, offset in spans]
                break
    return total / frames
