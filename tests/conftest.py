import pytest
from pretrained import write_yamnet
from sounds import SMALL, make_corpus

import sed_tf


def pytest_collection_modifyitems(items):
    """Start with the slow tests, so that no worker is left with them at the end."""
    items.sort(key=lambda item: item.path.parent.name not in ("training", "exporting"))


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


@pytest.fixture(scope="session")
def with_yamnet(tmp_path_factory):
    """Tones again, with a barely trained network that gains much from a stand-in for YAMNet."""
    corpus = make_corpus(tmp_path_factory.mktemp("yamnet"), count=20, rate=16000)
    corpus.encoder = f"yamnet:{write_yamnet(corpus.root / 'yamnet.h5')}"
    corpus.settings = SMALL | {"max_frames": 4_000}
    corpus.extract(encoder=corpus.encoder)
    sed_tf.train(corpus.features, corpus.model, **corpus.settings)
    return corpus
