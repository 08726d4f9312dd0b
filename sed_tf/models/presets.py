"""Named, complete settings."""

import dataclasses
from typing import Any

from sed_tf.errors import SettingError
from sed_tf.models.effects import check_effects
from sed_tf.models.recipe import Recipe

_THESIS = Recipe(front_end="thesis").replace(
    layers=4,
    units=100,
    conv_channels=(),
    level_free=False,
    dropout=0.0,
    input_noise=0.03,
    uniform_init=0.1,
    window_frames=100,
    overlap_frames=0,
    scheme="sequences",
    batch_size=600,
    learning_rate=0.005,
    rho=0.9,
    momentum=0.0,
    weight_decay=0.0,
    schedule="plateau",
    tune=False,
)
_STRETCH: dict[str, Any] = {"stretch_factors": (0.7, 0.85, 1.2, 1.5)}
_MIX: dict[str, Any] = {"block_mixing": ("2of20", "3of7", "3of4")}

_RECIPES = {
    "default": Recipe(),
    "fast": Recipe().replace(early_strides=True),
    "accurate": Recipe().replace(
        loss="cross_entropy", optimizer="adamw", weight_decay=0.1, members=5, effort=0.7
    ),
    # The thesis takes this network from another paper and does not say how it was trained.
    "thesis_fnn": _THESIS.replace(
        architecture="fnn",
        layers=2,
        units=800,
        uniform_init=0.0,
        overlap_frames=6,
        sequence_frames=(100,),
        batch_size=20,
        learning_rate=0.0005,
        dropped_rate=0.0001,
        median_frames=10,
    ),
    "thesis_lstm": _THESIS.replace(architecture="lstm", units=200),
    "thesis_blstm": _THESIS,
    "thesis_blstm_ts": _THESIS.replace(**_STRETCH),
    "thesis_blstm_sfts": _THESIS.replace(subframe_shifts=4),
    "thesis_blstm_bm": _THESIS.replace(**_MIX),
    "thesis_blstm_all": _THESIS.replace(**_STRETCH, **_MIX, subframe_shifts=4),
    "thesis_blstm_da": _THESIS.replace(
        **_STRETCH, block_mixing=("2of20",), subframe_shifts=3, input_noise=0.2
    ),
}
PRESETS = {name: dataclasses.replace(recipe, name=name) for name, recipe in _RECIPES.items()}
# One name then serves both `features` and `train`.
PRESETS["thesis"] = PRESETS["thesis_blstm"]


def preset(name: str = "default", **changes: Any) -> Recipe:
    """A named recipe, with settings changed by their flag names. Each must have an effect."""
    if name not in PRESETS:
        raise SettingError(f"no preset is named {name!r}; choose from {', '.join(PRESETS)}")
    return change(PRESETS[name], **changes)


def change(recipe: Recipe, **changes: Any) -> Recipe:
    """A recipe with settings changed by their flag names. Each must have an effect."""
    recipe = recipe.replace(**changes)
    check_effects(recipe, changes)
    return recipe
