"""Scores for sound event detection, on plain arrays. The reference always comes first.

Scores are fractions, and None where they are undefined. docs/metrics.md defines each one.
"""

from sed_tf.metrics.items import Scored, items_of
from sed_tf.metrics.matching import count_hits
from sed_tf.metrics.options import ScoreOptions
from sed_tf.metrics.probabilities import precision_recall_curves
from sed_tf.metrics.scores import error_reduction, score
from sed_tf.metrics.sed_scores import SedScoresWriter, writing_sed_scores
from sed_tf.metrics.text import format_scores

__all__ = [
    "ScoreOptions",
    "Scored",
    "SedScoresWriter",
    "count_hits",
    "error_reduction",
    "format_scores",
    "items_of",
    "precision_recall_curves",
    "score",
    "writing_sed_scores",
]
