"""A labelled corpus of overlapping sounds, mixed from isolated clips."""

from data_prep.mixtures.rendering import mix
from data_prep.mixtures.settings import MixSettings

__all__ = ["MixSettings", "mix"]
