"""BirdNET 2.4, from the LiteRT file that comes with BirdNET-Analyzer."""

from pathlib import Path

from ai_edge_litert import schema_py_generated as schema

from sed_tf.encoders.encoder import Converted, Grid

GRID = Grid(48000, window_samples=3 * 48000, hop_samples=48000)


def convert(weights: Path) -> Converted:
    """Make the model give its embedding, the tensor before its species' scores, as its output."""
    network = bytearray(weights.read_bytes())
    if not schema.Model.ModelBufferHasIdentifier(network, 0):
        raise ValueError("it is not a LiteRT file")
    graph = schema.Model.GetRootAs(network).Subgraphs(0)
    shape = graph.Tensors(graph.Inputs(0)).ShapeAsNumpy().tolist()
    if shape != [1, GRID.window_samples]:
        raise ValueError(f"it takes {shape} values, not 3 s of audio")
    # Reading an inner tensor would make LiteRT keep them all, which is slower.
    graph.OutputsAsNumpy()[0] -= 1
    return Converted(bytes(network), "tflite", GRID)
