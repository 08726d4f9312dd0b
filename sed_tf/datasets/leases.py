"""Keeping a folder's files while anyone reads them, though new features have replaced them."""

import contextlib
import sys
import weakref
from pathlib import Path

from sed_tf import storage

_MARKER = ".sed-tf-features"


def _lock(folder: Path, exclusive: bool, stack: contextlib.ExitStack) -> bool:
    """Lock the folder's marker until `stack` closes. Remote stores and Windows cannot."""
    if sys.platform == "win32" or storage.is_remote(folder):
        return False
    import fcntl

    file = stack.enter_context((folder / _MARKER).open("r+b" if exclusive else "rb"))
    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB if exclusive else fcntl.LOCK_SH)
    return True


class Lease:
    """A shared lock on a folder of features. It lasts as long as this object, or its process."""

    def __init__(self, folder: Path | None = None) -> None:
        stack = contextlib.ExitStack()
        weakref.finalize(self, stack.close)
        if folder:
            with contextlib.suppress(OSError):  # Without a marker, nothing writes the folder.
                _lock(folder, False, stack)


def has_readers(folder: Path) -> bool | None:
    """Whether any lease on the folder is held, or None where that cannot be known."""
    with contextlib.ExitStack() as stack:
        try:
            return False if _lock(folder, True, stack) else None
        except BlockingIOError:
            return True
        except OSError:
            return None
