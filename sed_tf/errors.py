"""The errors that users see. Each message is one line: where, what, and the remedy."""

import contextlib
import importlib.util
from collections.abc import Iterator


class SedError(Exception):
    """The base of every error that bad input causes."""


class SettingError(SedError):
    """A flag or argument is unknown, out of range, or can have no effect."""


class AudioError(SedError):
    """A recording cannot be read, or does not suit the model."""


class LabelError(SedError):
    """A table of labels, spans, splits or detections is unreadable or ambiguous."""


class DataError(SedError):
    """The data is readable but does not suit the job, such as an empty split or seen test audio."""


class StorageError(SedError):
    """A file or folder is missing, damaged, locked, or holds work that must not be replaced."""


class EncoderError(SedError):
    """An encoder cannot be downloaded, read or run."""


class TrainingError(SedError):
    """Training or conversion ran, and gave no usable model."""


class WorkerError(SedError):
    """A worker process died, or a cluster did not finish its work."""


class InstallError(SedError, ImportError):
    """The job needs a package that the slim install leaves out."""


@contextlib.contextmanager
def needing_whole_install() -> Iterator[None]:
    """In the slim install, turn a missing package into an InstallError. Also a decorator."""
    try:
        yield
    except ModuleNotFoundError as error:
        if importlib.util.find_spec("tensorflow"):
            raise
        raise InstallError(
            f"this needs {error.name}, which the slim install leaves out; for the whole install, "
            "run `pip install --constraint constraints.txt .` in sed-tf's source folder"
        ) from None
