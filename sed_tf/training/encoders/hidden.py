"""Training a head's hidden part with Keras. Call `backend.start` before importing this."""

from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from sed_tf.audio.frontend import Floats
from sed_tf.models.head import Context, Hidden, Projection, hidden_logits, trim
from sed_tf.training.encoders.examples import Examples, Targets
from sed_tf.training.encoders.linear import project

_UNITS = 128
_LEARNING_RATE, _WEIGHT_DECAY = 3e-3, 0.1
_INPUT_DROPOUT, _HIDDEN_DROPOUT = 0.1, 0.2
_EPOCHS, _MAX_UPDATES, _WARM_UP = 30, 600, 10
_BATCH_STEPS, _CROP_REACHES, _MIX_STEPS = 1024, 8, 128


class _Table(NamedTuple):
    """Rows to draw crops from. `labels` holds targets and then weights, side by side."""

    components: Floats
    labels: Floats
    left_out: NDArray[np.int64]  # [rows, 2], for the two parts of a mix.


def _with_mixes(
    examples: Examples, components: Floats, projection: Projection, random: np.random.Generator
) -> _Table:
    """The examples, and then each mixed with another by the maximum of their embeddings."""
    embeddings, (values, weights), left_out = examples
    rows = np.arange(len(embeddings))
    # Partners run on in step for a while, so that their context stays in order.
    partners = (rows + random.integers(len(rows), size=len(rows))[rows // _MIX_STEPS]) % len(rows)
    # A mix is active if either part is, absent only if both are, and otherwise unknown.
    active = np.maximum(values, values[partners])
    surely_active = np.maximum(values * weights, (values * weights)[partners])
    known = np.maximum(np.minimum(weights, weights[partners]), surely_active)
    return _Table(
        np.concatenate([components, project(projection, embeddings, partners)]),
        np.block([[values, weights], [active, known]]),
        np.stack([np.tile(left_out, 2), np.concatenate([left_out, left_out[partners]])], axis=1),
    )


def _batch(
    table: _Table, members: int, reach: int, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """For each member, crops end to end: inputs [members, rows, components] and their labels."""
    length, crops = (_CROP_REACHES + 2) * reach, -(-_BATCH_STEPS // (_CROP_REACHES * reach))
    starts = random.integers(len(table.labels), size=(members, crops, 1))
    rows = (starts + np.arange(length)) % len(table.labels)
    inputs, labels = table.components[rows], table.labels[rows]
    kept = random.random((members, crops, 1, inputs.shape[-1])) >= _INPUT_DROPOUT
    inputs *= kept / np.float32(1 - _INPUT_DROPOUT)
    labels[:, :, :reach] = labels[:, :, -reach:] = 0  # Their context is another crop's.
    labels[(table.left_out[rows] == np.arange(members)[:, None, None, None]).any(axis=-1)] = 0
    shape = members, crops * length, -1
    return inputs.reshape(shape), trim(labels.reshape(shape), reach)


class _Ensemble(keras.Model):
    """Takes a batch whose first axis is the members."""

    def __init__(self, initial: Hidden, context: Context, seed: int) -> None:
        super().__init__(name="head", dtype="float32")
        self._reaches = tuple(context)
        self.parts = [
            self.add_weight(array.shape, keras.initializers.Constant(array), name=name)
            for name, array in initial._asdict().items()
        ]
        self.dropout = keras.layers.Dropout(_HIDDEN_DROPOUT, seed=seed)
        self.built = True

    def call(self, x: Any) -> Any:
        hidden = Hidden(*(ops.convert_to_tensor(part) for part in self.parts))
        context = Context(*self._reaches)
        return hidden_logits(ops, hidden, context, x, lambda h: self.dropout(h, training=True))


def _loss(labels: Any, logits: Any) -> Any:
    targets, weights = ops.split(labels, 2, axis=-1)
    return ops.sum(weights * ops.binary_crossentropy(targets, logits, from_logits=True), axis=-1)


def _initial(targets: Targets, members: int, inputs: int, random: np.random.Generator) -> Hidden:
    """Small random weights, and biases at each class's share of the time."""
    prior = ((targets.values * targets.weights).sum(0) + 0.1) / (targets.weights.sum(0) + 1)
    arrays = (
        random.normal(0, 0.5 / inputs**0.5, (members, inputs, _UNITS)),
        np.zeros((members, 1, _UNITS)),
        random.normal(0, 0.3 / (3 * _UNITS) ** 0.5, (members, 3 * _UNITS, len(prior))),
        np.tile(np.log(prior / (1 - prior)), (members, 1, 1)),
    )
    return Hidden(*(array.astype(np.float32) for array in arrays))


def fit_hidden(
    examples: Examples,
    components: Floats,
    projection: Projection,
    context: Context,
    members: int,
    random: np.random.Generator,
) -> Hidden:
    """Train an ensemble whose members each see their own crops. `components` are the examples'."""
    table = _with_mixes(examples, components, projection, random)
    initial = _initial(examples.targets, members, components.shape[1], random)
    network = _Ensemble(initial, context, int(random.integers(1 << 30)))
    updates = min(_WARM_UP + 1 + _EPOCHS * len(components) // _BATCH_STEPS, _MAX_UPDATES)
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, updates - _WARM_UP, warmup_target=_LEARNING_RATE, warmup_steps=_WARM_UP
    )
    optimizer = keras.optimizers.AdamW(rate, _WEIGHT_DECAY, beta_2=0.99)
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    network.compile(optimizer, _loss, jit_compile=keras.backend.backend() == "jax")
    for _ in range(updates):
        network.train_on_batch(*_batch(table, members, context.reach, random))
    return Hidden(*(np.asarray(part.numpy()) for part in network.parts))
