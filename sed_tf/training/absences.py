"""What a corpus says of the classes that a model inherits, of which it holds no example."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sed_tf.datasets.frame_labels import ABSENT, FrameLabels
from sed_tf.datasets.recordings import Segment
from sed_tf.labels.annotation import Annotation


def absences(segment: Segment, inherited: Sequence[str], hop: float) -> NDArray[np.bool_]:
    """Where each inherited class is absent [frames, classes]: in background audio, or by name.

    Whoever labelled a recording for the corpus's own classes may not have listened for these.
    """
    recording, known = segment.recording, segment.recording.annotation
    checked = [s for s in known.checked if recording.background or s.label in inherited]
    if not checked:
        return np.zeros((segment.frames, len(inherited)), bool)
    labels = FrameLabels(Annotation(checked=checked, doubts=known.doubts), recording.duration, hop)
    return np.asarray(labels.codes(inherited, segment.start, segment.frames) == ABSENT)
