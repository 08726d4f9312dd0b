"""The flags of the commands that train."""

import dataclasses

from absl import flags

from sed_tf.cli import options
from sed_tf.models import presets
from sed_tf.models.recipe import GROUPS, Recipe


def define() -> None:
    flags.DEFINE_string("preset", "default", f"One of: {', '.join(presets.PRESETS)}.")
    options.define(*GROUPS.values(), show_defaults=False)


def read(parent: Recipe | None = None) -> Recipe:
    """The preset, changed by the flags. Fine-tuning takes the parent's preset unless told."""
    inherits = parent and parent.name in presets.PRESETS and not flags.FLAGS["preset"].present
    recipe = presets.preset(parent.name if parent and inherits else flags.FLAGS.preset)
    return dataclasses.replace(recipe, **{g: options.read(getattr(recipe, g)) for g in GROUPS})
