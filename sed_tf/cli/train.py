"""Usage: sed-tf train --features=FEATURES --out=MODEL [--preset=NAME] [--flagfile=FILE] [flags]

Trains a model. Run the same command again to carry on after a stop. Flags change the preset.
"""

from sed_tf.cli import options, recipe_flags

FLAGS = options.Flags()
_FEATURES = FLAGS.features()
_OUT = FLAGS.string("out", None, "The folder to write the model into.")
_INIT_FROM = FLAGS.string(
    "init_from", None, "A model to fine-tune; its network and preset are kept."
)
recipe_flags.define(FLAGS)


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    from sed_tf.training.run import train

    features, out = FLAGS.required(_FEATURES), FLAGS.required(_OUT)
    train(features, out, init_from=_INIT_FROM.value, **recipe_flags.read(FLAGS))
    print(out)
