"""Label files in, detections out. Each format has a module; `corpus` puts the files together."""

from sed_tf.labels.corpus import Labels, labels_for, read_labels
from sed_tf.labels.options import LabelOptions

__all__ = ["LabelOptions", "Labels", "labels_for", "read_labels"]
