"""The `--channel` setting: one channel of each file, or each channel as a recording of its own."""

import contextlib
import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from sed_tf import storage
from sed_tf.audio.info import MAX_CHANNELS
from sed_tf.audio.reading import probe
from sed_tf.errors import AudioError, SettingError
from sed_tf.parallel import workers
from sed_tf.settings import Settings, setting

_NUMBERS = {str(number): number for number in range(1, MAX_CHANNELS + 1)} | {"left": 1, "right": 2}
_CHANNEL_SUFFIX = re.compile(r"(?<=.)#[1-9]\d{0,2}$")


@dataclasses.dataclass(frozen=True)
class ChannelOptions(Settings):
    """Which channels to read. By default they are mixed."""

    channel: str | None = setting(
        None,
        "Read one channel (1, 2, ..., left or right) instead of their mix. "
        "With each, every channel is a recording of its own, named as in a.wav#2.",
    )

    def __post_init__(self) -> None:
        if self.channel is not None:
            object.__setattr__(self, "channel", str(self.channel).strip().lower())
            if not self.each and self.channel not in _NUMBERS:
                raise SettingError(
                    f"channel={self.channel} is unknown; "
                    "give a number counted from 1, left, right or each"
                )
        super().__post_init__()

    @property
    def each(self) -> bool:
        """Whether every channel is a recording of its own."""
        return self.channel == "each"

    @property
    def number(self) -> int | None:
        """The one channel that was chosen, counted from 1."""
        return _NUMBERS.get(self.channel or "")


class Track(NamedTuple):
    """A file, and its channel counted from 1, or None for the mix of all."""

    path: Path
    channel: int | None = None


def channel_names(name: str, channels: int) -> dict[str, int | None]:
    """A name for each channel of a file, with its number. A mono file keeps its name."""
    if channels == 1:
        return {name: None}
    return {f"{name}#{number}": number for number in range(1, channels + 1)}


def file_name(name: str) -> str:
    """A recording's name without the channel that `channel_names` added."""
    return _CHANNEL_SUFFIX.sub("", name) if "#" in name else name


def tracks(paths: Mapping[str, Path], channel: str | int | None = None) -> dict[str, Track]:
    """The recordings, by name, that a `--channel` setting makes of some named files."""
    options = ChannelOptions(None if channel is None else str(channel))
    if not options.each or not paths:
        return {name: Track(path, options.number) for name, path in paths.items()}

    def count(name: str) -> int:
        with contextlib.suppress(AudioError):  # Reading the file will say what is wrong.
            return probe(paths[name]).channels
        return 1

    threads = storage.readers(next(iter(paths.values())))
    return {
        track: Track(paths[name], number)
        for name, channels in workers.each(count, paths, None, threads, "headers")
        for track, number in channel_names(name, channels).items()
    }
