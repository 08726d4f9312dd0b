"""A network that holds Python code, kept as the TensorFlow operations that the code produced.

Only operations that convert to ONNX are accepted. None of them touches a file or calls Python.
"""

import base64
from collections.abc import Sequence
from typing import Any

import keras

from sed_tf.errors import SettingError, StorageError
from sed_tf.networks.layers import register

# The converter removes or rewrites these before it looks for their ONNX counterparts.
_STRUCTURAL_OPS = {"Assert", "NoOp", "PartitionedCall", "StatefulPartitionedCall"}


def _nodes(graph: Any) -> list[Any]:
    return [*graph.node, *(node for f in graph.library.function for node in f.node_def)]


def _check_operations(graph: Any) -> None:
    import tf2onnx.convert  # noqa: F401 - This registers the operations.
    from tf2onnx.handler import tf_op

    known = _STRUCTURAL_OPS | {function.signature.name for function in graph.library.function}
    for opsets in tf_op.get_opsets().values():
        known.update(*opsets)
    if unknown := {node.op for node in _nodes(graph)} - known:
        raise StorageError(
            f"the network uses {', '.join(sorted(unknown))}, which a stored network may not; "
            "build it from plain tensor operations"
        )


@register
class Traced(keras.layers.Layer):
    """Runs a graph of TensorFlow operations, as the traced network ran outside training.

    Args:
        graph: A serialised `GraphDef`, in base 64.
        inputs: The names of its placeholders: the log-mels, then each weight.
        output: The name of its result [batch, frames, classes].
        weight_specs: The shape and dtype of each weight.
    """

    def __init__(
        self,
        graph: str,
        inputs: Sequence[str],
        output: str,
        weight_specs: Sequence[tuple[Sequence[int], str]],
        class_count: int,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        if keras.backend.backend() != "tensorflow":
            raise SettingError("this network runs only on TensorFlow; unset KERAS_BACKEND")
        import tensorflow as tf

        self._arguments: dict[str, Any] = {
            "graph": graph,
            "inputs": list(inputs),
            "output": output,
            "weight_specs": [[list(shape), dtype] for shape, dtype in weight_specs],
            "class_count": class_count,
        }
        definition = tf.compat.v1.GraphDef.FromString(base64.b64decode(graph))
        _check_operations(definition)
        self._definition = definition
        self._load()
        for shape, dtype in weight_specs:
            self.add_weight(tuple(shape), "zeros", dtype, trainable=False)
        self.built = True

    def _load(self) -> None:
        import tensorflow as tf

        whole = tf.compat.v1.wrap_function(
            lambda: tf.import_graph_def(self._definition, name=""), []
        )
        self._run = whole.prune(self._arguments["inputs"], self._arguments["output"])

    def fix_batch_of_one(self) -> None:
        """Tell the recurrent layers' loops their batch size, which LiteRT needs to know."""
        import tensorflow as tf

        suffix = "_batch_of_one"  # TensorFlow refuses a changed function under its old name.
        for function in self._definition.library.function:
            function.signature.name += suffix
        for node in _nodes(self._definition):
            for attribute in node.attr.values():
                if attribute.HasField("func"):
                    attribute.func.name += suffix
            if node.op == "Const" and node.name.endswith("element_shape"):
                shape = tf.make_ndarray(node.attr["value"].tensor)
                if shape.size > 1 and shape[0] == -1:
                    node.attr["value"].tensor.CopyFrom(
                        tf.make_tensor_proto([1, *shape[1:]], tf.int32)
                    )
        self._load()

    def call(self, log_mels: Any) -> Any:
        import tensorflow as tf

        result = self._run(log_mels, *(tf.convert_to_tensor(w.value) for w in self.weights))
        return tf.ensure_shape(result, self.compute_output_shape(log_mels.shape))

    def compute_output_shape(self, input_shape: Any) -> tuple[int | None, ...]:
        return *input_shape[:2], self._arguments["class_count"]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self._arguments}


def trace(network: keras.Model) -> keras.Model:
    """A network without Python code, which takes the same `set_weights` to give the same output."""
    if keras.backend.backend() != "tensorflow":
        raise SettingError(
            "a network with its own layer classes or functions trains only on TensorFlow; "
            "unset KERAS_BACKEND"
        )
    import tensorflow as tf

    def run(log_mels: Any, *weights: Any) -> Any:
        with keras.StatelessScope(list(zip(network.weights, weights, strict=True))):
            return network(log_mels, training=False)

    weight_specs = [(tuple(weight.shape), weight.dtype) for weight in network.weights]
    specs = [tf.TensorSpec(network.input_shape), *(tf.TensorSpec(*spec) for spec in weight_specs)]
    function = tf.function(run).get_concrete_function(*specs)
    if len(function.inputs) > len(specs):
        raise SettingError(
            "the network reads tensors that are not among its weights; "
            "make each with add_weight, or keep it as a NumPy array"
        )
    layer = Traced(
        base64.b64encode(function.graph.as_graph_def().SerializeToString()).decode(),
        [tensor.name for tensor in function.inputs],
        function.outputs[0].name,
        weight_specs,
        network.output_shape[-1],
    )
    log_mels = keras.Input(network.input_shape[1:])
    return keras.Model(log_mels, layer(log_mels))
