"""Answers from a survey's detections: how often, where and when, and clips to listen to."""

from sed_tf.surveys.clips import ClipOptions, cut_clips
from sed_tf.surveys.summary import Summary, SummaryOptions, summarize

__all__ = ["ClipOptions", "Summary", "SummaryOptions", "cut_clips", "summarize"]
