"""Runs a command, then prints its status, seconds, CPU seconds and peak megabytes on a last line.

A process of its own, since Linux counts a large parent's memory in its child's peak.
"""

import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    started = time.perf_counter()
    status = subprocess.call(sys.argv[1:])
    seconds, usage = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    print("", status, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, end="")
