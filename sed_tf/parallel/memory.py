"""When the allocator gives memory back to the system, and when Python looks for garbage."""

import ctypes
import gc
import sys

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -2, -3, -8


def keep_freed_memory() -> None:
    """Stop glibc from returning each large array to the system, only to fault it in again.

    That takes up to a third of a training step. The setting holds for the whole process, so
    commands and training call this, and importing never does.
    """
    _call_glibc("mallopt", _TRIM_THRESHOLD, 2**31 - 1)
    _call_glibc("mallopt", _TOP_PAD, 64 << 20)
    _call_glibc("mallopt", _MMAP_THRESHOLD, 1 << 30)


def share_one_heap() -> None:
    """Let each new thread reuse what others have freed. TensorFlow's would each keep their own."""
    _call_glibc("mallopt", _ARENA_MAX, 1)


def release_freed_memory() -> None:
    """Return what was kept to the system, between stages that need it for different things."""
    gc.collect()
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)


def skip_full_collections() -> None:
    """Leave long-lived objects out of the search for cycles, in a command that will soon end.

    With many recordings or events, going through them again and again is slow and frees nothing.
    """
    gc.set_threshold(2000, 10, 1000)
