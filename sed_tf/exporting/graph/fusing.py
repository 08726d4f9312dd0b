"""A network's probabilities joined with its encoders' embeddings, as `sed_tf.inference.fusing`."""

from collections.abc import Mapping

import keras
import tensorflow as tf

from sed_tf.encoders.encoder import Encoder
from sed_tf.exporting.graph.front_end import Tensor
from sed_tf.models.fusion import Fusion, head_reach, peak_reach, step_positions


def _rows(values: Tensor, index: Tensor) -> Tensor:
    """The first and last rows stand in for those past the ends."""
    return tf.gather(values, tf.clip_by_value(index, 0, tf.shape(values)[0] - 1))


def _extended(values: Tensor, reach: int) -> Tensor:
    return _rows(values, tf.range(-reach, tf.shape(values)[0] + reach))


def fuse(
    fusion: Fusion, probabilities: Tensor, embeddings: Mapping[Encoder, Tensor], hop_seconds: float
) -> Tensor:
    """The fused probabilities, from the network's [frames, classes] with at least one frame."""
    frames, evidence = tf.range(tf.shape(probabilities)[0], dtype=tf.float64), 0.0
    for term in fusion.terms:
        encoder = term.head.encoder
        given = _extended(embeddings[encoder], head_reach(term.head))
        by_step = fusion.evidence(keras.ops, term, given)
        positions = step_positions(frames, hop_seconds, encoder)
        before = tf.cast(tf.floor(positions), tf.int32)
        share = tf.cast(positions - tf.floor(positions), tf.float32)[:, None]
        evidence += _rows(by_step, before) * (1 - share) + _rows(by_step, before + 1) * share
    reach = peak_reach(hop_seconds)
    return fusion.fuse(keras.ops, _extended(probabilities, reach), reach, evidence)
