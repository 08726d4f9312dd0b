"""A local web app to check detections, correct them, and retrain."""

from sed_tf.review.options import ReviewOptions
from sed_tf.review.serving import review

__all__ = ["ReviewOptions", "review"]
