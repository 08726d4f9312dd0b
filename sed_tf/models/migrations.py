"""Reading the descriptions that earlier releases wrote."""

from typing import Any

# What a stored recipe means if it lacks a setting. Defaults change and these never do: a new
# setting gets the value that gives the behaviour from before it existed.
SETTINGS_IF_MISSING: dict[str, dict[str, Any]] = {
    "network": {
        "architecture": "blstm",
        "layers": 1,
        "units": 96,
        "peepholes": False,
        "conv_channels": (16, 32, 48, 64),
        "time_pooling": 4,
        "early_strides": False,
        "level_free": True,
        "dropout": 0.1,
        "members": 1,
        "input_noise": 0.0,
        "uniform_init": 0.0,
    },
    "windows": {"window_frames": 128, "overlap_frames": 64},
    "sampling": {
        "scheme": "crops",
        "batch_size": 16,
        "round_labels": False,
        "sequence_frames": (10, 25, 100),
        "augmented_frames": (25, 100),
        "block_mixing": (),
        "stretch_factors": (),
        "subframe_shifts": 0,
        "mix_share": 0.7,
        "max_stretch": 0.2,
        "max_pitch_bands": 3.0,
        "max_gain_db": 6.0,
        "max_tilt_db": 6.0,
        "max_contrast": 0.5,
        "lowpass_share": 0.1,
        "distractor_share": 0.0,
        "balance": 0.5,
    },
    "training": {
        "loss": "rmse",
        "optimizer": "rmsprop",
        "learning_rate": 0.003,
        "rho": 0.99,
        "momentum": 0.0,
        "weight_decay": 0.02,
        "schedule": "one_cycle",
        "effort": 1.0,
        "end_early": False,
        "self_training": False,
        "spend_validation": False,
        "dropped_rate": 0.001,
        "patience": 20,
        "max_frames": None,
        "max_minutes": None,
        "tune": True,
        "median_frames": 1,
        "precision": "auto",
        "seed": 0,
    },
}


def upgrade(stored: dict[str, Any]) -> dict[str, Any]:
    """The contents of a `model.json` of any format, as today's fields."""
    fields = dict(stored)
    if fields.pop("format_version") == 1:
        fields["heard"] = {"spans": fields.pop("seen")}
    recipe = fields["recipe"]
    groups = {name: old | recipe.get(name, {}) for name, old in SETTINGS_IF_MISSING.items()}
    return fields | {"recipe": recipe | groups}
