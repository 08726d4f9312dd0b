"""Output folders: kept apart from users' files, and locked against a second run."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import filelock

from sed_tf.errors import SedError, StorageError
from sed_tf.storage.files import PARTIAL
from sed_tf.storage.paths import is_remote, names_in
from sed_tf.storage.remote import upload

LOCK = ".sed-tf.lock"
# File managers and file systems leave these in folders that users think of as empty.
_CLUTTER = {".DS_Store", "Thumbs.db", "lost+found", LOCK}


@contextlib.contextmanager
def locked(lock: Path, out: Path) -> Iterator[None]:
    """Hold the file `lock` while writing `out`, or raise StorageError if another run holds it.

    The system drops the lock if the process dies. Remote stores have no locks.
    """
    if is_remote(lock):
        yield
        return
    try:
        holder = filelock.FileLock(lock).acquire(blocking=False)
    except filelock.Timeout:
        raise StorageError(f"{out}: another run is writing here; wait, or change --out") from None
    with holder:
        yield


def own(out: Path, kind: str) -> Path:
    """Mark a folder as holding output of this `kind`, and return the marker file.

    Raises StorageError unless the folder is new, empty, or already so marked.
    """
    marker = out / f".sed-tf-{kind}"
    if out.is_file() and not out.is_dir():
        raise StorageError(f"{out}: is a file; give --out a new or empty folder")
    out.mkdir(parents=True, exist_ok=True)
    names = names_in(out) - _CLUTTER
    if names and marker.name not in names:
        raise StorageError(
            f"{out}: holds other files, such as {max(names)}; give --out a new or empty folder"
        )
    marker.touch()
    return marker


@contextlib.contextmanager
def claim(out: Path, kind: str) -> Iterator[None]:
    """Own and lock a folder. If the block fails before it writes anything, the mark is removed."""
    marker = own(out, kind)
    with locked(out / LOCK, out):
        for name in names_in(out):
            if name.endswith(PARTIAL):
                (out / name).unlink()
        try:
            yield
        except SedError:
            if names_in(out) <= {marker.name, LOCK}:
                marker.unlink()
            raise


@contextlib.contextmanager
def claim_local(out: Path, kind: str) -> Iterator[Path]:
    """Claim a folder for work that can only write to a local disk, and give where to write.

    That is `out` itself, or for a URL a temporary folder that is uploaded when the block succeeds.
    It starts with `out`'s subfolders, empty, so that numbered versions can be counted.
    """
    with claim(out, kind):
        if not is_remote(out):
            yield out
            return
        with tempfile.TemporaryDirectory() as folder:
            for name in names_in(out):
                if (out / name).is_dir():
                    Path(folder, name).mkdir()
            yield Path(folder)
            upload(Path(folder), out)
