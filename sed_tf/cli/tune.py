"""Usage: sed-tf tune --model=MODEL --features=FEATURES [--objective=NAME | --min_precision=P]

Chooses the model's thresholds, smoothing, shortest gap and shortest event again, on the validation
split, and stores them in the model. Prints them, with the widths in seconds.
"""

from absl import flags

from sed_tf.cli import options
from sed_tf.evaluation.tuning import Goal, tune

_MODEL = flags.DEFINE_string("model", None, "The folder that sed-tf train wrote.")
_FEATURES = flags.DEFINE_string("features", None, "The folder that sed-tf features wrote.")
options.define(Goal)


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    model = tune(options.required(_MODEL), options.required(_FEATURES), options.read(Goal()))
    print("class", "threshold", "smooth", "min_gap", "min_event", sep="\t")
    for name, rule in zip(model.classes, model.rules, strict=True):
        widths = rule.smooth_frames, rule.min_gap_frames, rule.min_event_frames
        seconds = (f"{frames * model.front_end.hop_seconds:.3f}" for frames in widths)
        print(name, rule.threshold, *seconds, sep="\t")
