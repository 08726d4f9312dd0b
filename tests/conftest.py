import pytest
from sounds import SMALL, make_corpus

import sed_tf


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A corpus of three overlapping tones at 8 kHz, with its features and a default model."""
    corpus = make_corpus(tmp_path_factory.mktemp("tones"), count=20)
    corpus.extract()
    sed_tf.train(corpus.features, corpus.model, max_frames=300_000, **SMALL)
    return corpus


@pytest.fixture(scope="session")
def detector(trained):
    return sed_tf.Detector.load(trained.model)
