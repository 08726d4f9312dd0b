"""Scores for sound event detection, in NumPy alone. The reference always comes first.

Scores are fractions, and None where they are undefined. docs/metrics.md defines each one.
"""

from sed_tf.metrics.inputs import Scored, ScoreOptions
from sed_tf.metrics.matching import count_hits
from sed_tf.metrics.probabilities import SedScoresWriter, precision_recall_curves
from sed_tf.metrics.scores import error_reduction, score
from sed_tf.metrics.text import format_scores

__all__ = [
    "ScoreOptions",
    "Scored",
    "count_hits",
    "error_reduction",
    "format_scores",
    "precision_recall_curves",
    "score",
    "SedScoresWriter",
]
