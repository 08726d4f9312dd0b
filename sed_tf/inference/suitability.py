"""Whether a recording suits a model: the bands that it holds, and its level."""

import collections
import logging

import numpy as np

from sed_tf.audio.bandwidth import DB
from sed_tf.audio.frontend import Floats
from sed_tf.errors import AudioError
from sed_tf.models.conditioning import Conditioning
from sed_tf.models.model import Model

log = logging.getLogger(__name__)
_NARROW_SHARE, _QUIET_SHARE = 0.8, 0.5
_QUIET, _QUIET_IF_GATED = -26 * DB, -13 * DB
_BAND_SLACK = 2  # The edge of the same audio is judged within this many bands.


class BandCheck:
    """Refuses audio that lacks bands which a model needs, or says once what their loss costs."""

    def __init__(self, model: Model, conditioning: Conditioning, allow_low_rate: bool) -> None:
        self._model, self._allow_low_rate = model, allow_low_rate
        self._noted: set[int] = set()
        means = conditioning.bandwidth.blank(np.array([[model.band_means]], np.float32))
        self._trained_bands = int(_bands_heard(means, conditioning)[0])

    def by_rate(self, name: str, sample_rate: int) -> None:
        """Judge a recording by its sample rate."""
        what = f"audio at {sample_rate} Hz holds nothing above {sample_rate // 2} Hz"
        self._check(name, self._model.front_end.bands_within(sample_rate), what)

    def by_content(self, name: str, bands: int) -> None:
        """Judge a recording that has sound in only its lowest `bands`."""
        if bands < self._trained_bands - _BAND_SLACK:
            hertz = self._model.front_end.band_edges_hz()[bands + 1]
            what = f"the audio holds nothing above about {hertz:.0f} Hz, as if upsampled"
            self._check(name, bands, what, doubt=1)

    def _check(self, name: str, bands: int, what: str, doubt: int = 0) -> None:
        model, front_end = self._model, self._model.front_end
        if bands + doubt < model.min_bands and not self._allow_low_rate:
            top = front_end.band_edges_hz()[model.min_bands]
            raise AudioError(
                f"{name}: {what}, but the model relies on sound up to {top:.0f} Hz; record at "
                f"{front_end.rate_for(model.min_bands)} Hz or more, or detect with --allow_low_rate"
            )
        if bands < front_end.mel_bands and bands not in self._noted:
            self._noted.add(bands)
            missing = front_end.mel_bands - bands
            log.info("%s: %s, so it lacks the model's top %d bands.", name, what, missing)
            if lost := [label for label, needed in model.class_bands.items() if needed > bands]:
                log.warning("warning: in such audio the model will mostly miss %s", ", ".join(lost))


def _bands_heard(windows: Floats, conditioning: Conditioning) -> np.ndarray:
    """For each window, the bands up to the last that is not digital silence."""
    heard = windows.max(axis=1) > conditioning.audible
    return np.asarray((heard * np.arange(1, heard.shape[1] + 1)).max(axis=1))


class Monitor:
    """Conditions one recording's windows, and tallies those that are narrow or quiet."""

    def __init__(
        self, conditioning: Conditioning, check: BandCheck, name: str, bands_by_rate: int
    ) -> None:
        self._conditioning, self._check, self._name = conditioning, check, name
        self._bands_by_rate, self._bands = bands_by_rate, collections.Counter[int]()
        self._quiet, self._reported = 0, False

    @property
    def windows(self) -> int:
        """How many windows have held any sound."""
        return self._bands.total()

    def condition(self, windows: Floats) -> Floats:
        """As `Conditioning` does."""
        conditioning = self._conditioning
        blanked = conditioning.bandwidth.blank(windows)
        peak, level = loudness = conditioning.loudness(blanked)
        self._bands.update(bands for bands in _bands_heard(blanked, conditioning).tolist() if bands)
        limit = np.where(peak > conditioning.min_level, _QUIET, _QUIET_IF_GATED)
        self._quiet += int(np.sum(level < limit))
        return np.asarray(conditioning.amplify(blanked, loudness))

    def report(self) -> None:
        """Refuse or warn about what most windows so far have shown. Only the first call does."""
        if self._reported or not self.windows:
            return
        self._reported = True
        bands = int(np.quantile([*self._bands.elements()], _NARROW_SHARE, method="higher"))
        if bands < self._bands_by_rate:
            self._check.by_content(self._name, bands)
        if self._quiet >= _QUIET_SHARE * self.windows:
            log.warning(
                "warning: %s is far quieter than the model's training audio, so only sounds that "
                "stand clear of its noise are found",
                self._name,
            )
