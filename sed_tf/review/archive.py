"""The folder of recordings under review. The app reads no audio but through this."""

import dataclasses
import functools
import math
from collections.abc import Collection
from pathlib import Path
from typing import Any

from sed_tf import audio, storage
from sed_tf.audio.frontend import FrontEnd, LogMel, mel_filterbank
from sed_tf.errors import AudioError, DataError
from sed_tf.pages import images, sound

_BANDS = 64
_SHORTEST_HOP, _SHORTEST_FRAME = 128, 512  # In samples.
_EXCERPT_FRAMES = 1500
_LONGEST_EXCERPT = 12  # In usual lengths.


@functools.lru_cache(16)
def _log_mel(rate: int, hop: int, max_hz: float) -> LogMel:
    frame = max(2 * hop, _SHORTEST_FRAME)
    front_end = FrontEnd(
        preset="default",
        sample_rate=rate,
        frame_samples=frame,
        hop_samples=hop,
        fft_samples=frame,
        mel_bands=_BANDS,
        min_hz=0.0,
        max_hz=max_hz,
        window="hann",
        peak_normalize=False,
        magnitude_floor=1e-8,
    )
    # The narrowest band must hold a frequency bin.
    bins = 2 ** math.ceil(math.log2(1.1 * rate / front_end.band_edges_hz()[2]))
    front_end = dataclasses.replace(front_end, fft_samples=max(frame, bins))
    return LogMel(front_end, mel_filterbank(front_end))


def plain_log_mel(rate: int, hop_seconds: float, max_hz: float = math.inf) -> LogMel:
    """A log-mel transform that needs no model, with about the wanted hop."""
    hop = 2 ** round(math.log2(max(rate * hop_seconds, _SHORTEST_HOP)))
    return _log_mel(rate, hop, min(rate / 2, max_hz))


class Archive:
    """`names` are the recordings that may be shown, in order."""

    def __init__(self, folder: Path, channel: str | None) -> None:
        self.folder, self._tracks = folder, audio.tracks(audio.find_audio(folder), channel)
        self.names = list(self._tracks)
        self._infos: dict[str, tuple[str, audio.AudioInfo]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._tracks

    def leave_out(self, names: Collection[str]) -> None:
        self._tracks = {name: track for name, track in self._tracks.items() if name not in names}
        self.names = list(self._tracks)

    def path(self, name: str) -> Path:
        """The file of a recording. Raises an error for any other name."""
        if name not in self._tracks:
            raise DataError(f"{name}: is not among the recordings under review")
        path = self._tracks[name].path
        if not (storage.is_remote(path) or path.resolve().is_relative_to(self.folder.resolve())):
            raise AudioError(
                f"{name}: is a link that leads out of the audio folder, so it is not served; "
                "review the folder that really holds it"
            )
        return path

    def channel(self, name: str) -> int | None:
        """A recording's one channel, counted from 1, or None for the mix."""
        return self._tracks[name].channel

    def info(self, name: str) -> audio.AudioInfo:
        """A recording's rate and length. They are kept, as some formats take long to measure."""
        stamp = storage.stamp(path := self.path(name))
        if self._infos.get(name, [None])[0] != stamp:
            self._infos[name] = stamp, audio.probe(path, self.channel(name))
        return self._infos[name][1]

    def excerpt(self, name: str, onset: float, offset: float, max_hz: float) -> dict[str, Any]:
        """The spectrogram and sound around a stretch, up to `max_hz`, as the viewer takes them.

        A stretch of no length asks for a longer excerpt that starts there, to browse in.
        """
        info = self.info(name)
        rate, duration = info.sample_rate, info.seconds
        if onset >= duration:
            raise DataError(f"{name}: ends at {duration:.2f} s, so it has nothing at {onset:.2f} s")
        usual = max(min(240_000 / rate, 10), 80_000 / rate)
        if offset > onset:
            seconds = min(max(usual, 2 * (offset - onset)), _LONGEST_EXCERPT * usual)
            start = onset - max((seconds - (offset - onset)) / 2, usual / 4)
        else:
            seconds, start = 2 * usual, onset
        start = max(min(start, duration - seconds), 0)
        end = min(start + seconds, duration)
        log_mel = plain_log_mel(rate, (end - start) / _EXCERPT_FRAMES, max_hz)
        samples = sound.read_span(self.path(name), info, start, end)
        return {
            "start": start,
            "end": end,
            "duration": duration,
            "sound": sound.playable(samples, rate, log_mel.front_end, small=False),
            **images.spectrogram(images.log_mels(log_mel, samples, rate, name), log_mel.front_end),
        }
