"""Shared by the tests: running the command, and finding the optional real data."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data is absent")
COMMAND = [sys.executable, "-m", "sed_tf"]


def sed_tf(*arguments, status=0, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def refused(*arguments, **options):
    """The one-line error of a command that must fail."""
    line = sed_tf(*arguments, status=1, **options).stderr.splitlines()[-1]
    assert line.startswith("error: ")
    return line


def contents(folder):
    """The bytes of the files under a folder, apart from locks."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(folder): path.read_bytes() for path in files}
