"""A network's probabilities for audio that it did not train on. Encoders are weighed on them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sed_tf import storage
from sed_tf.audio.frontend import Floats
from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import Segment
from sed_tf.evaluation.validation import Validation
from sed_tf.models.model import Model
from sed_tf.models.windows import Predict

HELD_OUT = "held_out.npz"


class HeldOutOutputs(NamedTuple):
    """Segments, with probabilities [frames, classes] from a network that did not train on them."""

    segments: Sequence[Segment]
    probabilities: Sequence[Floats]


def keep(model: Model, outputs: HeldOutOutputs) -> Model:
    """Store an earlier network's outputs in a staged model whose own has heard the val split."""
    with storage.replacing(model.folder / HELD_OUT, "wb") as file:
        np.savez(
            file,
            sounds=[segment.recording.content_hash for segment in outputs.segments],
            names=[segment.recording.name for segment in outputs.segments],
            frames=[(segment.start, segment.stop) for segment in outputs.segments],
            probabilities=np.concatenate(outputs.probabilities),
        )
    return model.with_files(HELD_OUT)


def outputs_of(model: Model, features: Features, predict: Predict) -> HeldOutOutputs:
    """The outputs that `keep` stored, or else those of `predict` on the val split."""
    if HELD_OUT not in model.checksums:
        validation = Validation(features, model.classes, model.recipe.windows)
        return HeldOutOutputs(validation.segments, validation.predict(predict))
    # Recordings may have been renamed since, and copies of one sound may differ in their labels.
    by_sound = {r.content_hash: r for r in features.recordings}
    by_both = {(r.content_hash, r.name): r for r in features.recordings}
    with np.load(model.folder / HELD_OUT) as kept:
        rows = zip(*(kept[key].tolist() for key in ("sounds", "names", "frames")), strict=True)
        segments = [Segment(by_both.get((s, n)) or by_sound[s], *frames) for s, n, frames in rows]
        ends = np.cumsum([segment.frames for segment in segments])
        return HeldOutOutputs(segments, np.split(kept["probabilities"], ends[:-1]))
