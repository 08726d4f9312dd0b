import dataclasses
import json
import shutil

import pytest
from helpers import ROOT

import sed_tf
from sed_tf import Model, SettingError
from sed_tf.models import migrations, presets
from sed_tf.models.recipe import GROUPS, Network
from sed_tf.training.job import Job

STORED = ROOT / "tests/stored"


@pytest.mark.parametrize(
    "changes",
    [{"layer": 2}, {"units": 0}, {"block_mixing": ("5of3",)}, {"time_pooling": 3}, {"loss": "l1"}],
)
def test_bad_settings_are_named(changes):
    with pytest.raises(SettingError, match=next(iter(changes))):
        presets.preset(**changes)


@pytest.mark.parametrize(
    ("context", "ignored"),
    [
        ({}, {"block_mixing": ("2of20",), "patience": 3}),
        ({}, {"sequence_frames": (8,), "dropped_rate": 0.1, "median_frames": 3}),
        ({"preset": "accurate"}, {"rho": 0.5, "momentum": 0.5}),
        ({"preset": "thesis"}, {"mix_share": 1, "balance": 0, "effort": 2, "time_pooling": 1}),
        ({"preset": "thesis"}, {"round_labels": True, "augmented_frames": (8,)}),
        ({"preset": "thesis_fnn"}, {"peepholes": True}),
        ({"init_from": STORED / "model-1"}, {"units": 8, "dropout": 0.2, "members": 2}),
    ],
)
def test_each_setting_that_can_have_no_effect_is_named(tmp_path, context, ignored):
    with pytest.raises(SettingError, match="can have no effect") as raised:
        sed_tf.train(STORED / "features-1", tmp_path / "m", **context, **ignored)
    assert all(f"{name}=" in str(raised.value) for name in ignored)
    assert not (tmp_path / "m").exists()


def test_a_setting_is_accepted_beside_the_one_that_gives_it_effect():
    recipe = presets.preset(schedule="plateau", patience=3, tune=False, median_frames=5)
    assert (recipe.training.patience, recipe.training.median_frames) == (3, 5)
    assert presets.preset("thesis_blstm_ts", round_labels=True).sampling.round_labels


def test_fine_tuning_takes_the_parents_preset_unless_told():
    parent = Model.load(STORED / "model-1-accurate")
    assert Job.create(init_from=parent).recipe.training.optimizer == "adamw"
    recipe = Job.create("default", parent).recipe
    assert (recipe.training.optimizer, recipe.network) == ("rmsprop", parent.recipe.network)


def test_fine_tuning_keeps_the_parents_windows():
    parent = Model.load(STORED / "model-1")
    parent = dataclasses.replace(parent, recipe=parent.recipe.replace(window_frames=512))
    assert Job.create(init_from=parent).recipe.windows.window_frames == 512
    assert Job.create(init_from=parent, window_frames=256).recipe.windows.window_frames == 256


def test_every_setting_says_what_its_absence_from_a_stored_model_means():
    declared = {group: {f.name for f in dataclasses.fields(kind)} for group, kind in GROUPS.items()}
    assert {group: set(old) for group, old in migrations.SETTINGS_IF_MISSING.items()} == declared


def test_a_missing_setting_does_not_take_todays_default(tmp_path, monkeypatch):
    path = shutil.copytree(STORED / "model-1", tmp_path / "m") / "model.json"
    stored = json.loads(path.read_text())
    del stored["recipe"]["network"]["level_free"]
    path.write_text(json.dumps(stored))
    defaults = tuple(vars(Network(level_free=False)).values())
    monkeypatch.setattr(Network.__init__, "__defaults__", defaults)
    assert not Network().level_free and Model.load(path.parent).recipe.network.level_free
