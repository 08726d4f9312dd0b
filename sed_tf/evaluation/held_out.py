"""Probabilities for audio that a network did not train on.

A model that spent its validation labels on training keeps those from before it did. Its encoders
are weighed on them, and its rules tuned.
"""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sed_tf import spans, storage
from sed_tf.audio.frontend import Floats
from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import Segment
from sed_tf.evaluation.validation import Validation
from sed_tf.models.model import Model
from sed_tf.models.windows import Predict, predict_many

# The log-mel network's own outputs, and the same once the encoders are fused with them.
HELD_OUT, HELD_OUT_FUSED = "held_out.npz", "held_out_fused.npz"
MEASURED_EARLIER = "It was measured before the network trained on the validation labels too."


class HeldOutOutputs(NamedTuple):
    """Segments, with probabilities [frames, classes] from a network that did not train on them."""

    segments: Sequence[Segment]
    probabilities: Sequence[Floats]


def keep(model: Model, outputs: HeldOutOutputs, name: str = HELD_OUT) -> Model:
    """Store an earlier network's outputs in a staged model whose own has heard the val split."""
    with storage.replacing(model.folder / name, "wb") as file:
        np.savez(
            file,
            sounds=[segment.recording.content_hash for segment in outputs.segments],
            names=[segment.recording.name for segment in outputs.segments],
            frames=[(segment.start, segment.stop) for segment in outputs.segments],
            probabilities=np.concatenate(outputs.probabilities),
        )
    return model.with_files(name)


def kept(model: Model, features: Features, name: str = HELD_OUT) -> HeldOutOutputs:
    """What `keep` stored, if anything, for audio that the features hold outside of test."""
    if name not in model.checksums:
        return HeldOutOutputs([], [])
    # Recordings may have been renamed since, and copies of one sound may differ in their labels.
    by_sound = {r.content_hash: r for r in features.recordings}
    by_both = {(r.content_hash, r.name): r for r in features.recordings}
    with np.load(io.BytesIO((model.folder / name).read_bytes())) as stored:
        sounds, names, frames = (stored[key].tolist() for key in ("sounds", "names", "frames"))
        blocks = np.split(stored["probabilities"], np.cumsum(np.diff(frames))[:-1])
    segments, probabilities = [], []
    for sound, called, (start, stop), block in zip(sounds, names, frames, blocks, strict=True):
        if recording := by_both.get((sound, called)) or by_sound.get(sound):
            segment = Segment(recording, start, stop)
            time = segment.seconds(features.front_end.hop_seconds)
            if not spans.intersection([time], recording.parts.get("test", [])):
                segments.append(segment)
                probabilities.append(block)
    return HeldOutOutputs(segments, probabilities)


def outputs_of(model: Model, features: Features, predict: Predict) -> HeldOutOutputs:
    """The network's outputs that `keep` stored, or else those of `predict` on the val split."""
    if HELD_OUT not in model.checksums:
        validation = Validation(features, model.classes, model.recipe.windows)
        return HeldOutOutputs(validation.segments, validation.predict(predict))
    segments, earlier = kept(model, features)
    if len(model.classes) == len(features.classes):
        return HeldOutOutputs(segments, earlier)
    # Inherited classes had no examples here to learn, so the network's present outputs will do.
    log_mels = (np.concatenate(list(features.blocks(*segment))) for segment in segments)
    pairs = zip(earlier, predict_many(predict, model.recipe.windows, log_mels), strict=True)
    return HeldOutOutputs(segments, [np.hstack([a, b[:, a.shape[1] :]]) for a, b in pairs])
