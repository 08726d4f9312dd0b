import json

import pytest
from helpers import ROOT, refused, sed_tf
from sounds import TONES, random_events

from sed_tf import Model
from sed_tf.evaluation.info import format_info, info
from sed_tf.version import VERSION

STORED = ROOT / "tests/stored"


def test_features():
    facts = json.loads(sed_tf("info", STORED / "features-1", "--json").stdout)
    assert (facts["kind"], facts["format_version"], facts["recordings"]) == ("features", 1, 5)
    assert facts["minutes"] == pytest.approx(20 / 60)
    labels = [event.label for seed in range(5) for event in random_events(seed, 4)]
    counts = {name: sum(row.values()) for name, row in facts["classes"].items()}
    assert counts == {name: labels.count(name) for name in TONES}


def test_a_model_gives_its_examples_scores_and_origin():
    facts, features = info(STORED / "model-2"), info(STORED / "features-1")
    assert (facts["format_version"], facts["preset"]) == (2, "default")
    assert facts["parent"].endswith("model-1") and facts["version"] <= VERSION
    rules = Model.load(STORED / "model-2").rules
    for (name, row), rule in zip(facts["classes"].items(), rules, strict=True):
        assert row["train_events"] == features["classes"][name]["train_events"]
        assert row["threshold"] == rule.threshold and row["val_f1"] > 0.8


def test_a_format_1_model_gives_what_it_recorded():
    facts = info(STORED / "model-1")
    assert (facts["heard_recordings"], facts["date"]) == (4, None)
    assert format_info(facts).splitlines()[-1].split()[:2] == ["mid", "0.750"]


def test_another_folder_is_refused():
    assert "no finished model or features" in refused("info", STORED)
