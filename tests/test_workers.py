"""Each case is a program of its own, as one that has loaded TensorFlow is never forked."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
START = """
import os, threading
from sed_tf import SedError, workers
names, failures, here = [str(n) for n in range(1000)], {}, os.getpid()
"""


def printed(script):
    command = [sys.executable, "-c", START + script]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


@pytest.mark.parametrize(
    ("before", "forked"),
    [("", True), ("threading.Thread(target=threading.Event().wait, daemon=True).start()", False)],
)
def test_batches_keep_their_order_and_only_a_lone_thread_forks(before, forked):
    script = f"""
{before}
def work(name):
    if name.endswith("77"):
        raise SedError("bad " + name)
    return int(name), os.getpid() != here
results = list(workers.each(work, names, failures, 3, forks=True))
print(results == [(str(n), (n, {forked})) for n in range(1000) if n % 100 != 77], failures["577"])
"""
    assert printed(script) == "True bad 577"


def test_a_killed_worker_is_an_error_with_a_remedy():
    script = """
try:
    list(workers.each(lambda name: os.kill(os.getpid(), 9), names, failures, 2, forks=True))
except SedError as error:
    print(error)
"""
    assert "fewer --workers" in printed(script)


def test_workers_end_with_their_parent():
    # They share its standard output, which is read until the last of them has gone.
    script = "for _ in workers.each(len, names, failures, 3, forks=True): os.kill(here, 9)"
    done = subprocess.run([sys.executable, "-c", START + script], capture_output=True, timeout=60)
    assert done.returncode == -9
