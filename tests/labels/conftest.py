import logging

import pytest


@pytest.fixture
def write(tmp_path):
    """Writes files from a dict of names and texts, and returns the path of the first."""

    def run(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / next(iter(files))

    return run


@pytest.fixture
def logged(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("sed_tf"), "propagate", True)
    caplog.set_level(logging.INFO, "sed_tf")
    return caplog
