"""When the allocator gives memory back to the system, and when Python looks for garbage."""

import ctypes
import gc
import sys

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3


def keep_freed_memory() -> None:
    """Stop glibc from returning each large array to the system, only to fault it in again.

    That takes up to a third of a training step. The setting holds for the whole process, so
    commands and training call this, and importing never does.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_TRIM_THRESHOLD, 2**31 - 1)
        mallopt(_TOP_PAD, 64 << 20)
        mallopt(_MMAP_THRESHOLD, 1 << 30)


def release_freed_memory() -> None:
    """Return what was kept to the system, after work whose arrays the next work cannot reuse."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def skip_full_collections() -> None:
    """Leave long-lived objects out of the search for cycles, in a command that will soon end.

    With many recordings or events, going through them again and again is slow and frees nothing.
    """
    gc.set_threshold(2000, 10, 1000)
