"""The calls of docs/python.md, each given what another returned."""

import io
import re

import pytest
import soundfile
from helpers import ROOT
from sounds import SMALL, random_events, render

import data_prep
import sed_tf
from sed_tf import Features

EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)


def test_the_first_example_while_the_features_are_extracted_again(trained, tmp_path, monkeypatch):
    from sed_tf.training import fit

    def extract_and_fit(*arguments):
        trained.extract(out="features", front_end=data_prep.Request(mel_bands=20))
        return real_fit(*arguments)

    real_fit = fit.fit
    monkeypatch.setattr(fit, "fit", extract_and_fit)
    monkeypatch.chdir(tmp_path)
    for name, target in ("audio", trained.audio), ("labels.tsv", trained.labels):
        (tmp_path / name).symlink_to(target)
    (tmp_path / "night.wav").symlink_to(trained.audio / "r00.wav")
    quick = EXAMPLES[0].replace("max_minutes=10", "max_frames=100_000, **SMALL")
    exec(quick, names := {"SMALL": SMALL})
    assert names["scores"]["f1_micro"] > 0.85 and names["label"] in names["model"].classes
    assert (tmp_path / "served/1/saved_model.pb").exists()
    assert Features.load("features").front_end.mel_bands == 20


def test_audio_in_every_form_gives_the_same_events(detector, tmp_path):
    wave, path = render(random_events(50, 6), 6, 8000), tmp_path / "a.wav"
    soundfile.write(path, wave, 8000, "FLOAT")
    expected = detector.detect(wave, 8000)
    for form in str(path), path, path.read_bytes(), io.BytesIO(path.read_bytes()):
        assert expected and detector.detect(form) == expected
    exec(EXAMPLES[1], names := {"detector": detector, "chunks": []})
    assert names["last_notices"] == []


def test_calls_take_what_others_return(trained, detector, tmp_path):
    model, features = sed_tf.Model.load(trained.model), Features.load(trained.features)
    assert sed_tf.evaluate(detector, features) == sed_tf.evaluate(model, trained.features)
    assert sed_tf.info(model) == sed_tf.info(trained.model)
    own = sed_tf.Detector.load(model, sed_tf.Overrides(class_thresholds={"low": 0.99}))
    assert own.rules[own.classes.index("low")].threshold == 0.99

    found = {name: detector.detect(trained.audio / name) for name in trained.table}
    assert sed_tf.score_files(trained.table, found)["f1_micro"] > 0.9
    relabelled = data_prep.extract_features(trained.audio, tmp_path / "f", found, like=model)
    assert sed_tf.evaluate(model, relabelled, "train")["f1_micro"] == pytest.approx(1, abs=0.01)
