"""The flags of the commands that train."""

from sed_tf.cli.options import Flags
from sed_tf.models import presets
from sed_tf.models.recipe import GROUPS, Recipe


def define(flags: Flags) -> None:
    flags.string("preset", "default", f"One of: {', '.join(presets.PRESETS)}.")
    flags.define(*GROUPS.values(), show_defaults=False)


def read(flags: Flags, parent: Recipe | None = None) -> Recipe:
    """The preset, changed by the flags. Fine-tuning takes the parent's preset unless told."""
    inherits = parent and parent.name in presets.PRESETS and not flags.given("preset")
    name = parent.name if parent and inherits else flags.value("preset")
    return presets.preset(name, **flags.changes(*GROUPS.values()))
