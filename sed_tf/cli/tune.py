"""Usage: sed-tf tune --model=MODEL --features=FEATURES [--objective=NAME | --min_precision=P]

Chooses the model's thresholds, smoothing, shortest gap and shortest event again, on the validation
split, and stores them in the model. Prints them, with the widths in seconds.
"""

from sed_tf.cli import options
from sed_tf.evaluation.tuning import Goal, tune

FLAGS = options.Flags()
_MODEL = FLAGS.string("model", None, "The folder that sed-tf train wrote.")
_FEATURES = FLAGS.string("features", None, "The folder that sed-tf features wrote.")
FLAGS.define(Goal)


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    model = tune(FLAGS.required(_MODEL), FLAGS.required(_FEATURES), FLAGS.read(Goal()))
    print("class", "threshold", "smooth", "min_gap", "min_event", sep="\t")
    for name, rule in zip(model.classes, model.rules, strict=True):
        widths = rule.smooth_frames, rule.min_gap_frames, rule.min_event_frames
        seconds = (f"{frames * model.front_end.hop_seconds:.3f}" for frames in widths)
        print(name, rule.threshold, *seconds, sep="\t")
