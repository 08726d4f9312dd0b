"""What is known of a recording's file before it is decoded, and the limits on it."""

import dataclasses
from typing import Literal

from sed_tf.audio.sources import Piece
from sed_tf.errors import AudioError

MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 100, 2_000_000
MAX_CHANNELS = 256
BLOCK_SAMPLES = 1 << 18
UNKNOWN_BYTES = 0x7FFF0000  # Programs that write to a pipe state 0, or this length or more.


@dataclasses.dataclass(frozen=True, slots=True)
class Part:
    """A stream that one decoder reads from start to end. Joined files have several."""

    decoder: Literal["linear", "sndfile", "ffmpeg"]
    pieces: tuple[Piece, ...]
    sample_rate: int
    channels: int
    samples: int
    encoding: str = ""  # A NumPy type for `linear`, or libsndfile's subtype.
    warnings: tuple[str, ...] = ()
    # Where some of an MP3's frames start, by their number. Excerpts fill it in for later ones.
    seek_points: dict[int, int] = dataclasses.field(default_factory=dict, compare=False, repr=False)

    def warn(self, *warnings: str) -> "Part":
        """A copy with more warnings."""
        return dataclasses.replace(self, warnings=(*self.warnings, *warnings))

    @property
    def block_samples(self) -> int:
        """How many samples to decode at a time, so that many channels take little memory."""
        return BLOCK_SAMPLES // max(self.channels // 8, 1)


@dataclasses.dataclass(frozen=True, slots=True)
class AudioInfo:
    """A recording's shape. `samples` is what the file holds, whatever its header says.

    `channel` is the one to read, counted from 1, or None for the mix of all.
    """

    sample_rate: int
    samples: int
    channels: int = 1
    channel: int | None = None
    parts: tuple[Part, ...] = ()

    @property
    def seconds(self) -> float:
        return self.samples / self.sample_rate

    @property
    def warnings(self) -> list[str]:
        """How the header misled or the file is damaged, as phrases that follow its name."""
        return list(dict.fromkeys(warning for part in self.parts for warning in part.warnings))


def check_shape(where: object, sample_rate: int, channels: int = 1) -> None:
    """Raise AudioError for a rate or channel count past the limits. `where` starts the message."""
    if not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE:
        raise AudioError(
            f"{where}: a sample rate of {sample_rate} Hz is outside the limits; "
            f"use {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz"
        )
    if not 1 <= channels <= MAX_CHANNELS:
        raise AudioError(f"{where}: {channels} channels; give 1 to {MAX_CHANNELS}")


def unreadable(where: object, cause: object) -> AudioError:
    """The error for a file that no decoder accepts."""
    return AudioError(
        f"{where}: cannot be read as audio ({str(cause).rstrip('.')}); "
        "check that it is a whole sound file"
    )


def wrong_length(stated_seconds: float) -> str:
    """The warning for a header whose length is not the file's."""
    return f"has a header that says {stated_seconds:.1f} s" if stated_seconds else NO_LENGTH


NO_LENGTH = "has a header that gives no length"
JOINED = "is several files joined"
CUT_SHORT = "was cut short or has a damaged end"
