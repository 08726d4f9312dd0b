"""LSTM steps that Keras lacks: peepholes, and many stock layers run as one batched product."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from sed_tf.networks.layers import register


def lstm_step(summed: Any, cell: Any, peepholes: Any = None) -> tuple[Any, Any]:
    """Equations 3.29 to 3.33: the output and cell, from the summed inputs of the four terminals."""
    enter, forget, candidate, leave = ops.split(summed, 4, axis=-1)
    if peepholes is not None:
        enter, forget = enter + peepholes[0] * cell, forget + peepholes[1] * cell
    cell = ops.sigmoid(forget) * cell + ops.sigmoid(enter) * ops.tanh(candidate)
    if peepholes is not None:
        leave = leave + peepholes[2] * cell
    return ops.sigmoid(leave) * ops.tanh(cell), cell


@register
class PeepholeCell(keras.layers.LSTMCell):
    """The thesis's memory block, whose gates also read the cell."""

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        self.peepholes = self.add_weight((3, self.units), self.bias_initializer, name="peepholes")
        super().build(input_shape)

    def call(self, inputs: Any, states: Any, training: bool = False) -> tuple[Any, list[Any]]:
        summed = ops.matmul(inputs, self.kernel) + ops.matmul(states[0], self.recurrent_kernel)
        output, cell = lstm_step(summed + self.bias, states[1], self.peepholes)
        return output, [output, cell]


def run_together(layers: Sequence[keras.layers.Bidirectional], inputs: Sequence[Any]) -> list[Any]:
    """What each stock `Bidirectional(LSTM)` gives for its input [batch, frames, features].

    A GPU idles on one small product per step, so all directions of all layers share each step.
    The layers' own variables are used, so there is nothing to convert.
    """
    dtype = layers[0].compute_dtype
    cells = [part.cell for both in layers for part in (both.forward_layer, both.backward_layer)]
    kernel, recurrent, bias = (
        ops.cast(ops.stack([getattr(cell, name).value for cell in cells]), dtype)
        for name in ("kernel", "recurrent_kernel", "bias")
    )
    lanes = ops.stack([lane for x in inputs for lane in (x, ops.flip(x, 1))])
    projected = ops.einsum("lbtf,lfg->tlbg", ops.cast(lanes, dtype), kernel) + bias[:, None]

    def step(state: Any, summed: Any) -> tuple[Any, Any]:
        state = lstm_step(summed + ops.matmul(state[0], recurrent), state[1])
        return state, state

    zeros = ops.zeros_like(projected[0, :, :, : cells[0].units])
    outputs = ops.scan(step, (zeros, zeros), projected)[1][0]
    outputs = ops.transpose(outputs, (1, 2, 0, 3))  # [lanes, batch, frames, units]
    return [
        ops.concatenate([outputs[lane], ops.flip(outputs[lane + 1], 1)], axis=-1)
        for lane in range(0, len(cells), 2)
    ]
