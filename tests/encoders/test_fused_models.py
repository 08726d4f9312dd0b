"""A model with an encoder, through every command."""

import json
import logging
import os
import shutil
import subprocess

import numpy as np
import pytest
import soundfile
from helpers import COMMAND, contents
from pretrained import write_spectrum
from sounds import TONES, make_corpus

import sed_tf
from data_prep import refit_front_end
from sed_tf.datasets.features import Features
from sed_tf.evaluation.info import info
from sed_tf.labels import read_labels
from sed_tf.models.model import WEIGHTS, Model
from sed_tf.training.crossval import Protocol, cross_validate


@pytest.fixture(scope="module")
def fused(with_yamnet):
    return sed_tf.Detector(with_yamnet.model)


def test_train_uses_the_stored_encoder_with_no_flag(with_yamnet):
    model = Model.load(with_yamnet.model)
    assert [encoder.name for encoder in model.encoders] == ["yamnet"]
    assert model.summary["val_f1"] > model.summary["network_val_f1"] + 0.1
    assert sed_tf.evaluate(model, with_yamnet.features)["f1_micro"] > 0.8


def test_stored_embeddings_give_what_the_audio_gives(with_yamnet, fused):
    features, blocks = Features.load(with_yamnet.features), []
    recording = features.recordings[0]
    fused.analyze_stored(features, recording, on_probabilities=blocks.append)
    from_audio = fused.probabilities(features.audio_path(recording))
    np.testing.assert_allclose(np.concatenate(blocks), from_audio, atol=1e-4)


@pytest.mark.parametrize("size", [997, 40_000])
def test_a_stream_finds_the_same_events_within_its_delay(with_yamnet, fused, size):
    wave = np.concatenate([soundfile.read(with_yamnet.audio / f"r0{i}.wav")[0] for i in range(3)])
    stream, ended = fused.stream(16000), []
    for first in range(0, len(wave), size):
        notices = stream.push(wave[first : first + size])
        ended += [notice.event for notice in notices if notice.kind == "end"]
        assert stream.seconds - stream.frames * fused.hop_seconds <= stream.delay_seconds
    assert ended
    ended += [notice.event for notice in stream.close() if notice.kind == "end"]
    assert [e[:3] for e in sorted(ended)] == [e[:3] for e in sorted(fused.detect(wave, 16000))]


def test_detect_and_listen_need_only_the_models_folder(with_yamnet, fused, tmp_path):
    for name in ("tensorflow", "keras", "h5py", "pooch", "huggingface_hub", "onnx"):
        (tmp_path / f"{name}.py").write_text("raise ImportError('detection must not need this')")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    model, audio = shutil.copytree(with_yamnet.model, tmp_path / "m"), with_yamnet.audio / "r00.wav"

    def lines(*arguments, **options):
        command = [*COMMAND, *map(str, arguments), f"--model={model}"]
        environment = os.environ | {"PYTHONPATH": path}
        return subprocess.check_output(command, env=environment, **options).decode().splitlines()

    expected = sorted((event.onset, event.label) for event in fused.detect(audio))
    rows = [line.split("\t") for line in lines("detect", audio)[1:]]
    assert sorted((float(row[1]), row[3]) for row in rows) == expected != []
    notices = map(json.loads, lines("listen", input=audio.read_bytes()))
    assert sorted({(notice["onset"], notice["event_label"]) for notice in notices}) == expected


@pytest.mark.parametrize("samples", [1, 3000, 16000 * 12])
def test_silence_of_any_length_holds_nothing(fused, samples):
    assert fused.detect(np.zeros(samples, np.float32), 16000) == []


def test_tune_report_and_info(yamnet_copy, tmp_path):
    corpus, before = yamnet_copy, Model.load(yamnet_copy.model)
    tuned = sed_tf.tune(corpus.model, corpus.features, sed_tf.Goal(objective="frame_f1"))
    assert tuned.encoders and tuned.summary["val_f1"] > before.summary["val_f1"] - 0.01
    sed_tf.write_report(corpus.model, tmp_path / "report", features=corpus.features)
    assert (tmp_path / "report/index.html").stat().st_size > 10_000
    for folder in corpus.model, corpus.features:
        assert info(folder)["encoders"][0].startswith("yamnet (")


def test_beam_embeds_and_detects_as_one_machine_does(with_yamnet, tmp_path):
    pytest.importorskip("apache_beam")
    corpus = make_corpus(tmp_path, 3, seconds=4, rate=16000, seed=50)
    for name, beam_args in (("local", ()), ("beam", ["--runner=DirectRunner"])):
        corpus.extract(out=tmp_path / name, like=with_yamnet.model, beam_args=beam_args)
        out = tmp_path / f"{name}.tsv"
        sed_tf.detect_files(with_yamnet.model, corpus.audio, out, beam_args=beam_args)
    embeddings = contents(tmp_path / "local/embeddings")
    assert len(embeddings) == 4 and embeddings == contents(tmp_path / "beam/embeddings")
    assert read_labels(tmp_path / "local.tsv").events == read_labels(tmp_path / "beam.tsv").events
    assert read_labels(tmp_path / "beam.tsv").classes == sorted(TONES)


def test_new_labels_and_names_remake_no_embeddings(yamnet_copy, caplog):
    corpus = yamnet_copy
    (corpus.audio / "r00.wav").rename(corpus.audio / "renamed.wav")
    corpus.table["renamed.wav"] = corpus.table.pop("r00.wav")[:1]
    (corpus.audio / "r01.wav").unlink()
    del corpus.table["r01.wav"]
    corpus.save_labels()
    with caplog.at_level(logging.INFO):
        corpus.extract(encoder=corpus.encoder)
    assert "0 recordings to embed" in caplog.text
    assert len(list(corpus.features.glob("embeddings/**/*.tfrecord"))) == 19


def test_an_encoder_that_does_not_help_is_left_out_of_the_model(yamnet_copy, tmp_path, caplog):
    corpus, network = yamnet_copy, (yamnet_copy.model / WEIGHTS).read_bytes()
    deaf = f"onnx:{write_spectrum(tmp_path / 'deaf.onnx', rate=200)}"  # Under every tone.
    with caplog.at_level(logging.INFO):
        both = corpus.extract(encoder=[deaf, corpus.encoder])
        model = sed_tf.train(both, corpus.model, **corpus.settings)
    assert "deaf.onnx does not help" in caplog.text
    assert [encoder.name for encoder in model.encoders] == ["yamnet"]

    model = sed_tf.train(corpus.extract(encoder=deaf), corpus.model, **corpus.settings)
    detector = sed_tf.Detector(model)
    assert (detector.fusion, detector.embedders) == (None, [])
    assert not [*corpus.model.glob("encoder-*"), *corpus.model.glob("fusion*")]
    assert (corpus.model / WEIGHTS).read_bytes() == network


def test_features_without_the_encoder_are_refused_with_the_remedy(yamnet_copy, caplog):
    features = yamnet_copy.extract()
    assert "no longer have the yamnet encoder" in caplog.text
    with pytest.raises(sed_tf.DataError, match="lack the model's encoder, yamnet .* --like="):
        sed_tf.evaluate(yamnet_copy.model, features)
    with pytest.raises(sed_tf.SettingError, match="thesis presets use log-mels alone"):
        yamnet_copy.extract(encoder=yamnet_copy.encoder, preset="thesis")


def test_a_damaged_encoder_is_refused(yamnet_copy):
    (path,) = yamnet_copy.model.glob("encoder-*")
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(sed_tf.StorageError, match=path.name):
        sed_tf.Detector(yamnet_copy.model)


def test_fine_tuning_adds_a_class_and_keeps_the_heads_of_the_old_ones(with_yamnet, tmp_path):
    corpus = make_corpus(tmp_path, 12, rate=16000, tones={"new": 1700}, seed=100)
    features = corpus.extract(like=with_yamnet.model)
    model = sed_tf.train(features, corpus.model, init_from=with_yamnet.model, max_frames=4_000)
    assert sed_tf.evaluate(model, features)["classes"]["new"]["f1"] > 0.8
    old = sed_tf.evaluate(model, with_yamnet.features)["classes"]
    assert min(old[name]["f1"] for name in TONES) > 0.7
    # Its labels were few, so it is tuned on the fused outputs from before it trained on them all.
    assert model.summary["spent_validation"]
    assert sed_tf.tune(model, features).summary["val_f1"] == model.summary["val_f1"] > 0.8


def test_cross_validation_uses_the_encoder_in_each_fold(with_yamnet, tmp_path):
    protocol = Protocol(folds=4, restarts=1, fold=1)
    summary = cross_validate(
        with_yamnet.features,
        tmp_path,
        protocol=protocol,
        refit=refit_front_end,
        **with_yamnet.settings,
    )
    assert Model.load(tmp_path / "fold1/restart1").encoders
    assert summary["mean"]["f1_micro"] > 0.8
