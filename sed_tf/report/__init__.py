"""A page that opens offline, to see and hear what a model does."""

from sed_tf.report.excerpts import ReportOptions
from sed_tf.report.page import write_report

__all__ = ["ReportOptions", "write_report"]
