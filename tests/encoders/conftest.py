import copy
import shutil

import pytest


@pytest.fixture
def yamnet_copy(with_yamnet, tmp_path):
    """A copy that a test may change. Training it again keeps its log-mel network."""
    corpus = copy.deepcopy(with_yamnet)
    corpus.root = shutil.copytree(with_yamnet.root, tmp_path / "corpus")
    corpus.__post_init__()
    return corpus
