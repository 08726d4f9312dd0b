"""The flags of the commands that train."""

from typing import Any

from sed_tf.cli.options import Flags
from sed_tf.models import presets
from sed_tf.models.recipe import GROUPS


def define(flags: Flags) -> None:
    flags.enum("preset", None, list(presets.PRESETS), "The recipe, if not the default one.")
    flags.string("network", None, "Your own network, as MODULE:FUNCTION; see docs/python.md.")
    flags.define(*GROUPS.values(), show_defaults=False)


def read(flags: Flags) -> dict[str, Any]:
    """The flags that were given, as keyword arguments of `train`."""
    named = {name: flags.value(name) for name in ("preset", "network") if flags.given(name)}
    return named | flags.changes(*GROUPS.values())
