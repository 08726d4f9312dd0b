"""Encoders with tags, partial labels, verdicts and few labels."""

import logging

import numpy as np
import pytest
from sounds import TONES, render

import sed_tf
from data_prep import extract_features
from sed_tf.datasets.features import Features
from sed_tf.evaluation.held_out import HELD_OUT_FUSED, kept
from sed_tf.models.model import WEIGHTS
from sed_tf.training.encoders import fitting
from sed_tf.training.encoders.adding import add_encoders
from sed_tf.training.encoders.advice import encoder_advice
from sed_tf.training.encoders.weighing import NETWORK_ALONE, Weights


def write_table(path, header, rows):
    path.write_text("\n".join("\t".join(map(str, row)) for row in [header.split(), *rows]))
    return path


def test_every_kind_of_label_teaches_the_heads(yamnet_copy, tmp_path):
    """Each class is known in one way only: by events, by verdicts or by tags."""
    corpus = yamnet_copy
    names = [r.name for r in Features.load(corpus.features).recordings if "test" not in r.parts]
    events, verdicts, tags = [], [], []
    for index, name in enumerate(names):
        own = [event for event in corpus.table[name] if event.label != "high" or index % 2]
        corpus.add(name, own, render(own, 8, 16000, seed=index), 16000)
        events += [(name, *event[:3]) for event in own if event.label == "low"]
        for start in range(16):  # Half-second stretches that are wholly in or out of a tone.
            span = start / 2, start / 2 + 0.5
            near = [e for e in own if e.label == "mid" and e.onset < span[1] and span[0] < e.offset]
            if not near or near[0].onset <= span[0] and span[1] <= near[0].offset:
                verdicts.append((name, *span, "mid", "accepted" if near else "rejected"))
        tags.append((name, "high" if index % 2 else ""))
    columns = "filename onset offset event_label"
    spans = write_table(tmp_path / "spans.tsv", columns, [(n, "", "", "low") for n in names])
    labels = [
        write_table(tmp_path / "events.tsv", columns, events),
        write_table(tmp_path / "verdicts.tsv", f"{columns} verdict", verdicts),
        write_table(tmp_path / "tags.tsv", "filename event_labels", tags),
    ]
    features = extract_features(
        corpus.audio,
        tmp_path / "features",
        labels,
        like=corpus.model,
        label_options=sed_tf.LabelOptions(spans=str(spans)),
        unlabelled_hours=0,
    )
    model = sed_tf.train(features, tmp_path / "model", **corpus.settings)
    assert model.encoders and sorted(model.classes) == sorted(TONES)
    scores = sed_tf.evaluate(model, corpus.features)["classes"]
    assert min(scores["low"]["f1"], scores["mid"]["f1"]) > 0.8
    # So brief a run gives tags poor times, so only the ranking is checked. Chance is 0.3.
    assert scores["high"]["average_precision"] > 0.7


def test_few_labels_get_advice_and_then_teach_the_heads_from_val_too(
    yamnet_copy, caplog, monkeypatch
):
    corpus, whole = yamnet_copy, Features.load(yamnet_copy.features)
    assert encoder_advice(whole) == ""
    names = [r.name for r in whole.recordings if "train" in r.parts]
    corpus.table = {name: corpus.table[name] for name in names[:5]}
    corpus.save_labels()
    splits = {name: "val" if name in names[:2] else "train" for name in names}
    options = {"splits": splits, "out": corpus.root / "few"}
    with caplog.at_level(logging.INFO):
        alone = sed_tf.train(corpus.extract(**options), corpus.model, **corpus.settings)
    assert "--encoder=yamnet for everyday sound" in caplog.text
    assert alone.summary["spent_validation"]

    features = corpus.extract(encoder=corpus.encoder, **options)
    model = sed_tf.train(features, corpus.model, **corpus.settings)
    assert model.encoders and HELD_OUT_FUSED in model.checksums
    # The encoder corrects the estimates, so the network is trained again.
    assert model.checksums[WEIGHTS] != alone.checksums[WEIGHTS]
    assert sed_tf.evaluate(model, whole)["f1_micro"] > 0.75
    tuned = sed_tf.tune(model, features)
    assert tuned.summary["val_f1"] == pytest.approx(model.summary["val_f1"], abs=0.01)

    # The parent's outputs from before it learned the val split stand in, with its rules.
    caplog.clear()
    with caplog.at_level(logging.INFO):
        child = sed_tf.train(features, corpus.root / "child", init_from=tuned, max_frames=4_000)
    assert "so this run does too" in caplog.text
    assert child.encoders and child.rules == tuned.rules
    for own, parents in zip(kept(child, features)[1], kept(tuned, features)[1], strict=True):
        np.testing.assert_array_equal(own, parents)

    # Heads that seem not to help on audio which the network has learned are kept all the same.
    monkeypatch.setattr(fitting, "choose_weights", lambda cells: Weights(NETWORK_ALONE, {}))
    again = add_encoders(child, features, tuned)
    assert again.fusion().to_bytes() == tuned.fusion().to_bytes() and again.rules == tuned.rules
