"""A model with an encoder, through every command."""

import numpy as np
import pytest
import soundfile

import sed_tf
from sed_tf.datasets.features import Features
from sed_tf.models.model import Model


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
