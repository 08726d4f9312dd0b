"""Each case is a program of its own, as one that has loaded TensorFlow is never forked."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
START = """
import os, threading
from sed_tf import SedError
from sed_tf.parallel import workers
names, failures, here = [str(n) for n in range(1000)], {}, os.getpid()
"""


def printed(script):
    command = [sys.executable, "-c", START + script]
    return subprocess.check_output(command, text=True, timeout=60).strip()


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
results = list(workers.each(work, names, failures, 3, may_fork=True))
print(results == [(str(n), (n, {forked})) for n in range(1000) if n % 100 != 77], failures["577"])
"""
    assert printed(script) == "True bad 577"


def test_a_killed_worker_is_an_error_with_a_remedy():
    script = """
try:
    list(workers.each(lambda name: os.kill(os.getpid(), 9), names, failures, 2, may_fork=True))
except SedError as error:
    print(error)
"""
    assert "died on 0 " in printed(script)


def test_workers_end_with_their_parent():
    # They share its standard output, which is read until the last of them has gone.
    script = "for _ in workers.each(len, names, failures, 3, may_fork=True): os.kill(here, 9)"
    done = subprocess.run([sys.executable, "-c", START + script], capture_output=True, timeout=60)
    assert done.returncode == -9


def test_an_error_in_the_caller_stops_work_at_once():
    script = """
hang = lambda name: name == "0" or threading.Event().wait()
results = workers.each(hang, names[:9], failures, 2, may_fork=True)
print(next(results))
results.close()
"""
    assert printed(script) == "('0', True)"


def test_what_workers_log_reaches_the_callers_handler_once():
    script = """
import logging.handlers
logging.getLogger().addHandler(heard := logging.handlers.BufferingHandler(99))
warn = lambda name: logging.getLogger("sed_tf.audio").warning("about %s", name[-1])
list(workers.each(warn, names, failures, 2, may_fork=True))
print("".join(record.getMessage()[-1] for record in heard.buffer))
"""
    assert printed(script) == "0123456789"
