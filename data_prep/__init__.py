"""The offline stage: from recordings and labels to TFRecords."""

from data_prep.choice import Request
from data_prep.extraction import extract_features

__all__ = ["Request", "extract_features"]
