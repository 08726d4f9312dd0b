"""Usage: python -m experiments.yamnet_baseline --features=FEATURES --weights=yamnet.h5

Scores the usual way to use YAMNet: a linear classifier on its embedding of a 0.96 s patch every
0.48 s. The features give the audio, labels, splits and frames. The classifier's penalty, and each
class's threshold and smoothing, are chosen on the val split. Prints the test micro frame F1.
"""

import sys
from pathlib import Path

import h5py
import numpy as np
import scipy.special

from sed_tf import audio, cli
from sed_tf.audio.frontend import Floats
from sed_tf.cli import options
from sed_tf.datasets.features import Features
from sed_tf.datasets.recordings import SPLITS, Segment
from sed_tf.encoders import yamnet
from sed_tf.encoders.embedding import Embedder
from sed_tf.encoders.encoder import Encoder, Grid
from sed_tf.encoders.graph import Graph
from sed_tf.evaluation.counting import RuleCounter, labelled_with_probabilities, pooled
from sed_tf.evaluation.rules import WIDTHS, best_rules
from sed_tf.evaluation.segments import to_items
from sed_tf.models.decoding import Rule
from sed_tf.models.fusion import interpolate, step_positions
from sed_tf.training.encoders.examples import Stretch, Targets, frame_targets, step_targets
from sed_tf.training.encoders.linear import regress

FLAGS = options.Flags()
_FEATURES = FLAGS.string("features", None, "Features of a corpus with timed events.")
_WEIGHTS = FLAGS.string("weights", None, "Google's yamnet.h5.")
_PENALTIES = (30, 100, 300, 1000)
_BIAS_INPUT, _MAX_DELAY_FRAMES = 30.0, 200


def patch_embedder(weights: Path) -> Embedder:
    """YAMNet as its makers run it: all 14 layers, and the mean of the last maps."""
    grid = Grid(16000, window_samples=15600, hop_samples=7680)
    graph = Graph(grid.window_samples)
    maps = yamnet.log_mels(graph, graph.waveform, 0)
    with h5py.File(weights) as file:
        for layer in range(1, 15):
            maps = yamnet.add_layer(graph, file, maps, layer)
        size = len(file["layer14/pointwise_conv/bn/layer14/pointwise_conv/bn/beta:0"])
    output = graph.add("Reshape", graph.add("ReduceMean", maps, [2, 3]), [1, 1, -1])
    return Embedder(Encoder("patches", "", grid, size, "onnx", ""), graph.serialize(output))


def _embed(features: Features, embedder: Embedder, segment: Segment) -> Stretch:
    path = features.audio_path(segment.recording)
    info = audio.probe(path, segment.recording.channel)
    patches = embedder.embed(audio.read_blocks(path, info), info.sample_rate)
    frames, hop = np.arange(segment.start, segment.stop), features.front_end.hop_seconds
    return Stretch(patches, step_positions(frames, hop, embedder.encoder).clip(0, len(patches) - 1))


def _f1(counters: list[RuleCounter], rules: list[Rule]) -> float:
    return pooled([c.frames(rule) for c, rule in zip(counters, rules, strict=True)]).f1


def baseline_f1(features: Features, weights: Path) -> float:
    """The test micro frame F1 of a logistic regression on standardised patch embeddings."""
    embedder, classes, hop = (
        patch_embedder(weights),
        features.classes,
        features.front_end.hop_seconds,
    )
    segments = {split: features.segments(split) for split in SPLITS}
    stretches = {k: [_embed(features, embedder, s) for s in own] for k, own in segments.items()}
    parts = [
        step_targets(stretch, frame_targets(segment.frame_labels(classes, hop), None), 0)
        for segment, stretch in zip(segments["train"], stretches["train"], strict=True)
    ]
    targets = Targets(*map(np.concatenate, zip(*parts, strict=True)))
    training = np.concatenate([s.embeddings for s in stretches["train"]], dtype=np.float32)
    mean, deviation = training.mean(axis=0), training.std(axis=0) + 1e-3

    def inputs(embeddings: np.ndarray) -> Floats:
        return np.pad(
            (embeddings - mean) / deviation, ((0, 0), (0, 1)), constant_values=_BIAS_INPUT
        )

    def counters(classifier: Floats, split: str) -> list[RuleCounter]:
        probabilities = [
            interpolate(scipy.special.expit(inputs(s.embeddings) @ classifier), s.positions)
            for s in stretches[split]
        ]
        items = to_items(segments[split], hop, probabilities)
        labelled = labelled_with_probabilities(items, classes, hop)
        return [RuleCounter(labelled, column, max(WIDTHS)) for column in range(len(classes))]

    def validation_f1(classifier: Floats) -> float:
        own = counters(classifier, "val")
        f1 = max(_f1(own, [Rule(tenths / 10)] * len(own)) for tenths in range(1, 10))
        print(f"validation F1 at one threshold: {f1:.3f}", file=sys.stderr)
        return f1

    best = max((regress(inputs(training), targets, p) for p in _PENALTIES), key=validation_f1)
    rules = best_rules(counters(best, "val"), "frame_f1", _MAX_DELAY_FRAMES, 1, 0.3)
    return _f1(counters(best, "test"), rules)


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    features = Features.load(FLAGS.required(_FEATURES))
    print(f"{baseline_f1(features, Path(FLAGS.required(_WEIGHTS))):.3f}")


if __name__ == "__main__":
    sys.exit(cli.run(sys.modules[__name__], sys.argv[1:]))
