"""Usage: sed-tf tune --model=MODEL --features=FEATURES [--objective=NAME]
       sed-tf tune --model=MODEL --features=FEATURES --min_precision=P [--precision_by=detection]

Chooses the model's thresholds, smoothing, shortest gap and shortest event again, on the validation
split, and stores them in the model. Prints them, with the widths in seconds. With --min_precision,
also prints whether each class meets it, and its precision and recall if it does.
"""

from sed_tf.cli import options
from sed_tf.evaluation.tuning import Goal, tune
from sed_tf.labels.spreadsheets import guarded

FLAGS = options.Flags()
_MODEL = FLAGS.model()
_FEATURES = FLAGS.features()
FLAGS.define(Goal)


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    model = tune(FLAGS.required(_MODEL), FLAGS.required(_FEATURES), FLAGS.read(Goal()))
    results = model.summary.get("precision", {})
    more = ["met", "precision", "recall"] if results else []
    print("class", "threshold", "smooth", "min_gap", "min_event", *more, sep="\t")
    for name, rule in zip(model.classes, model.rules, strict=True):
        widths = rule.smooth_frames, rule.min_gap_frames, rule.min_event_frames
        cells = [f"{frames * model.front_end.hop_seconds:.3f}" for frames in widths]
        if results.get(name, {}).get("met"):
            cells += ["yes", *(f"{results[name][key]:.3f}" for key in ("precision", "recall"))]
        elif results:
            cells += ["no", "-", "-"]
        print(guarded(name), rule.threshold, *cells, sep="\t")
