"""Which encoder to suggest to a user who has few labels."""

import statistics

from sed_tf.datasets.features import Features
from sed_tf.training.scarce.holding_out import has_few_examples

_FEW_RECORDINGS = 4  # Of the median class.
_YAMNET_HZ, _BIRDNET_HZ = 7_500, 15_000
_SHORT_HOP_SECONDS = 0.015  # The front end gives such hops to calls that are brief, as birds' are.


def encoder_advice(features: Features) -> str:
    """A suggestion if the labels are few and no encoder has been tried, and otherwise ""."""
    front_end = features.front_end
    if features.encoders or front_end.preset == "thesis":
        return ""
    training = [recording for recording in features.recordings if "train" in recording.parts]
    holding = (sum(bool(r.examples[name]) for r in training) for name in features.classes)
    if not has_few_examples(features) and statistics.median(holding) >= _FEW_RECORDINGS:
        return ""
    options = {
        "yamnet": "--encoder=yamnet for everyday sound",
        "birdnet": "--encoder=birdnet:FILE for birds and other wildlife",
    }
    if front_end.min_hz >= _BIRDNET_HZ or front_end.sample_rate > 96_000:
        choice = "--encoder=onnx:FILE, with a network that hears ultrasound"
    elif front_end.min_hz >= _YAMNET_HZ:
        choice = options["birdnet"]
    elif front_end.hop_seconds < _SHORT_HOP_SECONDS:
        choice = f"{options['birdnet']}, or {options['yamnet']}"
    else:
        choice = f"{options['yamnet']}, or {options['birdnet']}"
    return (
        f"Labels are few, so a pretrained encoder may help a lot. Run sed-tf features again with "
        f"{choice}, and then this command again."
    )
