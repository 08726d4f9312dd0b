"""What is known of recordings, read from label files of any format or from Python objects.

`formats` turns each file into a `Sheet`, `matching` finds the recordings that it is for, and
`merging` makes one `Annotation` of all that is said of each.
"""

from sed_tf.labels.annotation import Annotation, Labels, Stretch
from sed_tf.labels.corpus import labels_for, read_labels
from sed_tf.labels.detections import read_detections
from sed_tf.labels.options import LabelOptions
from sed_tf.labels.sources import LabelSources

__all__ = [
    "Annotation",
    "LabelOptions",
    "LabelSources",
    "Labels",
    "Stretch",
    "labels_for",
    "read_detections",
    "read_labels",
]
