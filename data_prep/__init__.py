"""The offline stage: from recordings and labels to TFRecords."""

from data_prep.choice import Request
from data_prep.extraction import extract_features
from data_prep.refit import refit_front_end

__all__ = ["Request", "extract_features", "refit_front_end"]
